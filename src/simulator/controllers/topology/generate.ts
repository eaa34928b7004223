// Mirrors `internal/controllers/topology/cluster/reconcile_state.go` in Cluster API.
import { Kind } from '../../../kube/kinds.js';
import { Annotation, Label } from '../../../kube/names.js';
import { instanceKind, type KubeObject, keyOf, objectKey, refTo } from '../../../kube/objects.js';
import { isPlaceholder, REDACTED } from '../../../secrets/placeholders.js';
import { isDefined } from '../../../support/collections.js';
import {
  applyMergePatch,
  isObject,
  type Json,
  type JsonObject,
  keysOfBoth,
  nested,
  objectAt,
  sameJson,
  valueAt,
} from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import { ReconcileError } from '../../engine/pass.js';
import { abandonedFields, patched, transmitted } from '../../store/content.js';
import { bootstrapTemplateOf, CONTROL_PLANE_KINDS, machineTemplateOf, pathsOf } from '../../upstream.js';
import { referenceTo } from '../cluster-api/machines.js';
import { contentOf, patchBetween } from '../common.js';
import {
  type Member,
  metadataOf,
  nameOf,
  type Rendered,
  renderMember,
  type Scope,
  templateInUse,
  type Use,
  WORKER_KINDS,
} from './scope.js';

/** Fields that a group takes from its worker entry, or else its class, with their paths in the group. */
const INHERITED_FIELDS = {
  replicas: 'spec.replicas',
  strategy: 'spec.strategy',
  rollout: 'spec.rollout',
  failureDomain: 'spec.template.spec.failureDomain',
  nodeDrainTimeout: 'spec.template.spec.nodeDrainTimeout',
  'deletion.order': 'spec.deletion.order',
  'deletion.nodeDrainTimeoutSeconds': 'spec.template.spec.deletion.nodeDrainTimeoutSeconds',
};

function blank({ cluster }: Scope, apiVersion: string, kind: string, name: string): KubeObject {
  const labels = { [Label.cluster]: cluster.metadata.name, [Label.topologyOwned]: '' };
  return { apiVersion, kind, metadata: { name, namespace: cluster.metadata.namespace, labels } };
}

/** The object that a template stands for, such as a DockerCluster for a DockerClusterTemplate. */
export function instantiate(scope: Scope, { template, content }: Rendered, name: string) {
  const object = blank(scope, template.apiVersion, instanceKind(template), name);
  return scope.pass.create({ ...object, spec: content });
}

function renderRequired(scope: Scope, member: Member, use: Use, version: string): Rendered {
  const rendered = renderMember(scope, member, use, version);
  if (!rendered) throw new ReconcileError(`the class names no ${use} template for ${member.name}`);
  return rendered;
}

/** Like a forced apply: it reverts edits to these fields, drops those it no longer sets, and leaves the rest. */
async function forceApply({ pass }: Scope, object: KubeObject, fields: JsonObject): Promise<KubeObject> {
  const applied = pass.memory<JsonObject>('applied fields');
  const abandoned = abandonedFields(object, applied.get(keyOf(object)) ?? {}, fields);
  const written = await pass.put(patched(patched(object, abandoned), fields));
  applied.set(keyOf(object), transmitted(fields));
  return written;
}

/** A snapshot hides a text whole, while a Go template puts it together from hidden parts, so those two cannot be compared. */
function couldBeSame(found: Json | undefined, rendered: Json | undefined): boolean {
  if (typeof rendered === 'string' && rendered.includes(REDACTED) && !isPlaceholder(rendered))
    return typeof found === 'string' && found.includes(REDACTED);
  if (Array.isArray(found) && Array.isArray(rendered))
    return (
      found.length === rendered.length && found.every((item, index) => couldBeSame(item, rendered[index]))
    );
  if (isObject(found) && isObject(rendered))
    return keysOfBoth(found, rendered).every((key) => couldBeSame(found[key], rendered[key]));
  return found === rendered;
}

/** Any change of content makes a template with a new name, even a change back. See `reconcileReferencedTemplate`. */
async function rotatedTemplate(scope: Scope, member: Member, use: Use, version: string) {
  const { pass } = scope;
  const rendered = renderMember(scope, member, use, version);
  if (!rendered) return undefined;
  const { template, content } = rendered;
  const current = pass.get(templateInUse(member, use));
  const metadata = objectAt(template, 'spec.template.metadata');
  const ownSettings = (each: KubeObject) => ({ ...objectAt(each, 'spec'), template: undefined });
  const isSame =
    current?.kind === template.kind &&
    sameJson(objectAt(current, 'spec.template.metadata') ?? {}, metadata ?? {}) &&
    sameJson(ownSettings(current), ownSettings(template)) &&
    (pass.baselines.has(current.metadata.uid) ? sameJson : couldBeSame)(contentOf(current, pass), content);
  if (isSame) return current;
  const name = nameOf(scope, { ...member, live: undefined }, use);
  const object = blank(scope, template.apiVersion, template.kind, name);
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = template.metadata.annotations ?? {};
  object.metadata.annotations = { ...annotations, [Annotation.clonedFrom]: template.metadata.name };
  const created = await pass.create({
    ...object,
    spec: { ...ownSettings(template), template: { metadata, spec: content } },
  });
  pass.baselines.set(created.metadata.uid, content);
  return created;
}

/** A pool has objects of its own in place of templates, and keeps them. */
async function poolPart(scope: Scope, member: Member, use: Use, version: string): Promise<KubeObject> {
  const live = scope.pass.get(templateInUse(member, use));
  return live ?? instantiate(scope, renderRequired(scope, member, use, version), nameOf(scope, member, use));
}

export async function writeControlPlane(scope: Scope, version: string): Promise<KubeObject> {
  const { controlPlane: member, pass } = scope;
  const { live, entry } = member;
  const { template, content } = renderRequired(scope, member, 'kubeadm', version);
  const name = nameOf(scope, member, 'group');
  const object = live ?? blank(scope, template.apiVersion, instanceKind(template), name);
  const machine = await rotatedTemplate(scope, member, 'machine', version);
  const spec = patchBetween(
    objectAt(live, 'spec') ?? {},
    pass.baselines.get(live?.metadata.uid) ?? {},
    content,
  );
  const forced = applyMergePatch(
    { spec: { version, replicas: entry.replicas, rollout: entry.rollout } },
    machine ? nested(pathsOf(object).controlPlaneTemplate, referenceTo(machine, object)) : {},
  );
  const written = await forceApply(scope, patched(object, { spec }), forced);
  pass.baselines.set(written.metadata.uid, content);
  return written;
}

export async function writeWorker(scope: Scope, member: Member, version: string): Promise<void> {
  const { list = 'machineDeployments', entry, defaults, live } = member;
  const { kind } = WORKER_KINDS[list].type;
  const clusterName = scope.cluster.metadata.name;
  const object = live ?? blank(scope, scope.cluster.apiVersion, kind, nameOf(scope, member, 'group'));
  const { metadata, matchLabels } = metadataOf(scope, member);
  const isPool = list === 'machinePools';
  const referenceFor = async (use: Use) => {
    const target = await (isPool ? poolPart : rotatedTemplate)(scope, member, use, version);
    return target && referenceTo(target, object);
  };
  const machine = {
    clusterName,
    version,
    infrastructureRef: await referenceFor('machine'),
    bootstrap: { configRef: await referenceFor('kubeadm') },
  };
  const selector = isPool || live ? objectAt(live, 'spec.selector') : { matchLabels };
  const inherited = Object.entries(INHERITED_FIELDS).map(([field, path]) => {
    const value = valueAt(entry, field) ?? valueAt(defaults, field);
    return value === undefined ? {} : nested(path, value);
  });
  const own = { metadata, spec: { clusterName, selector, template: { metadata, spec: machine } } };
  await forceApply(scope, object, inherited.reduce(applyMergePatch, own));
}

/** Deletes the generated templates that nothing refers to. See `internal/controllers/topology/machineset/`. */
export async function deleteUnusedTemplates({ cluster, pass }: Scope): Promise<void> {
  const id = refTo(cluster);
  const inUse = [...CONTROL_PLANE_KINDS, Kind.machineDeployment, Kind.machineSet]
    .flatMap((type) => pass.find(Index.inCluster(type, id)))
    .flatMap((user) => [machineTemplateOf(user), bootstrapTemplateOf(user)])
    .filter(isDefined);
  const kept = new Set(inUse.map(objectKey));
  for (const index of new Set(inUse.map((ref) => Index.inCluster(ref, id)))) {
    for (const template of pass.find(index)) {
      const isGenerated = Label.topologyOwned in (template.metadata.labels ?? {});
      if (isGenerated && !kept.has(keyOf(template))) await pass.delete(template);
    }
  }
}
