import { clusterView, workersView } from '../api/cluster-api.js';
import { groupIn, referenceAt } from '../api/view.js';
import { asStoredControlPlane, profileOf, readerOf, settingsOf } from '../control-planes/registry.js';
import { INVENTORIES } from '../hosts/registry.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, type ObjectRef, objectKey, refOf } from '../kube/objects.js';
import { isDefined, uniqueBy } from '../support/collections.js';
import { isObject, type Json, objectAt, textAt } from '../support/json.js';
import { slotsOf } from './cluster-class.js';
import type { Role } from './group.js';

/** Where other providers' control planes name their machine template, whatever their API version. */
const OTHER_TEMPLATE_PATHS = [
  'spec.machineTemplate.spec.infrastructureRef',
  'spec.machineTemplate.infrastructureRef',
  'spec.infrastructureTemplate',
  'spec.infrastructureRef',
];

export function referencePaths(object: KubeObject, role: Role): string[] {
  if (role === 'worker')
    return [workersView.pathOf(object, 'template'), workersView.pathOf(object, 'bootstrap')];
  const isOther = object.kind.endsWith('ControlPlane') && !profileOf(object);
  return isOther ? OTHER_TEMPLATE_PATHS : [readerOf(object).view.pathOf(object, 'template')];
}

/** What a Cluster, a class or a group refers to. */
export function referencesOf(object: KubeObject): ObjectRef[] {
  if (isType(object, Kind.clusterClass)) return slotsOf(object).flatMap(({ template }) => template ?? []);
  const paths = isType(object, Kind.cluster)
    ? [clusterView.pathOf(object, 'controlPlane'), clusterView.pathOf(object, 'infrastructure')]
    : [...referencePaths(object, 'control-plane'), ...referencePaths(object, 'worker')];
  const stored = asStoredControlPlane(object);
  return paths.map((path) => referenceAt(stored, path)).filter(isDefined);
}

/** Fields that name a Secret without saying its kind. */
const SECRET_FIELDS = ['secret', 'userData', 'metaData', 'networkData'];

/** The objects, such as Secrets, that a template or a control plane names and that its machines are built from. */
export function objectsNamedIn(holder: KubeObject): ObjectRef[] {
  const visit = (value: Json | undefined, field: string): ObjectRef[] => {
    if (Array.isArray(value)) return value.flatMap((item) => visit(item, field));
    if (!isObject(value)) return [];
    const [name, kind] = [textAt(value, 'name'), textAt(value, 'kind')];
    const type = kind ? { group: groupIn(value), kind } : SECRET_FIELDS.includes(field) && Kind.secret;
    if (name && type) return [refOf(type, textAt(value, 'namespace') ?? holder.metadata.namespace, name)];
    return Object.entries(value).flatMap(([key, member]) => visit(member, key));
  };
  const found = [objectAt(holder, 'spec.template.spec'), settingsOf(holder)].flatMap((root) =>
    visit(root, ''),
  );
  return uniqueBy(
    [...INVENTORIES.flatMap(({ objectsNamedBy }) => objectsNamedBy?.(holder) ?? []), ...found],
    objectKey,
  );
}
