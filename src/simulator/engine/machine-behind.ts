import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, objectKey, splitApiVersion } from '../../kube/objects.js';
import { textAt } from '../../support/json.js';
import type { Cache } from './cache.js';

/** The Machine that an object is, or works for. A Workflow, a Job and a host reach it through the provider's machine. */
export function machineBehind(object: KubeObject, cache: Cache): KubeObject | undefined {
  const served = servedBy(object, cache);
  return [object, served, served && servedBy(served, cache)].find(
    (each) => each && isType(each, Kind.machine),
  );
}

function servedBy(object: KubeObject, cache: Cache): KubeObject | undefined {
  const { namespace, ownerReferences = [] } = object.metadata;
  const consumer = (field: string) => textAt(object, `spec.consumerRef.${field}`) ?? '';
  const { apiVersion, kind, name } = ownerReferences.find((owner) => owner.kind.endsWith('Machine')) ?? {
    apiVersion: consumer('apiVersion'),
    kind: consumer('kind'),
    name: consumer('name'),
  };
  return cache.byKey(objectKey({ group: splitApiVersion(apiVersion).group, kind, namespace, name }));
}
