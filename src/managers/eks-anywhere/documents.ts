import { EksaKind } from '../../kube/kinds.js';
import { isType } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { groupBy, unique } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import { numberAt, withValue } from '../../support/json.js';
import { eksaClusterView, machineConfigView } from './views.js';

/**
 * EKS Anywhere's own examples leave the namespace off a template config, though its controller looks only
 * beside the Cluster. Such a config is taken to be where the machine configs that name it are.
 */
export function withWorkflowsPlaced(documents: Document[]): Document[] {
  const objects = documents.map(({ object }) => object);
  const users = groupBy(
    objects.filter((object) => isType(object, EksaKind.machineConfig)),
    (object) => machineConfigView.read(object).templateRef?.name,
  );
  return documents.map((document) => {
    const { object } = document;
    const { name, namespace, uid } = object.metadata;
    if (!isType(object, EksaKind.templateConfig) || namespace !== 'default' || uid) return document;
    const [home, ...others] = unique((users.get(name) ?? []).map(({ metadata }) => metadata.namespace));
    if (!home || others.length > 0) return document;
    return { ...document, object: { ...object, metadata: { ...object.metadata, namespace: home } } };
  });
}

/** YAML reads an unquoted 1.30 as the number 1.3. EKS Anywhere reads it as it was typed. */
export function withVersionsAsTyped(document: Document): Document {
  if (!isType(document.object, EksaKind.cluster)) return document;
  const { workers: groups } = eksaClusterView.read(document.object);
  const workers = groups.map((_group, index) => ['spec', 'workerNodeGroupConfigurations', index]);
  const object = [['spec'], ...workers].reduce((cluster, holder) => {
    const path = [...holder, 'kubernetesVersion'];
    if (numberAt(cluster, path.join('.')) === undefined) return cluster;
    const typed = document.sourceText(path);
    if (typed !== undefined) return withValue(cluster, path.join('.'), typed);
    throw new RefitError('bad-input', 'put kubernetesVersion in quotes.', {
      location: document.locate(holder),
    });
  }, document.object);
  return { ...document, object };
}
