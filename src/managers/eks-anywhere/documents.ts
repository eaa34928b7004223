import { EksaKind } from '../../kube/kinds.js';
import { isType } from '../../kube/objects.js';
import { type Document, withVersionsAsTyped } from '../../model/desired.js';
import { groupBy, unique } from '../../support/collections.js';
import { badInput } from '../../support/errors.js';
import { machineConfigView } from './views.js';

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

/** EKS Anywhere reads an unquoted 1.30 as it was typed. */
export function withMinorsAsTyped(document: Document): Document {
  if (!isType(document.object, EksaKind.cluster)) return document;
  return withVersionsAsTyped(document, 'workerNodeGroupConfigurations', (holder) => {
    throw badInput('put kubernetesVersion in quotes.', document.locate(holder));
  });
}
