import { generationOf, inGeneration } from '../../api/conversion.js';
import { defaultsFor, togglesDefault } from '../../control-planes/planners.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { variableValues } from '../../model/class-variables.js';
import { CONTROL_PLANE_MACHINES, slotIn, workerSlotId } from '../../model/cluster-class.js';
import { type Entry, entriesOf, topologySettings } from '../../model/topology.js';
import type { Certainty } from '../../plan/steps/base.js';
import { leavesOf } from '../../planner/manifests/triggers.js';
import { isKnown, isToken } from '../../planner/manifests/unknowns.js';
import type { Scope } from '../../planner/scope.js';
import { revealed } from '../../planner/secrets.js';
import { mapStrings, placeholdersIn } from '../../secrets/placeholders.js';
import { diffFields, type FieldChange } from '../../support/fields.js';
import { type Json, type JsonObject, objectAt, sameJson, valueAt, withValue } from '../../support/json.js';
import { clusterBuiltins, type GeneratedNames, groupBuiltins } from './builtins.js';
import type { Blueprint } from './classes.js';
import { type Rendering, render } from './patches.js';
import { readGroupSettings, variablesOf, versionOf } from './views.js';

/** A Cluster and its class at one moment. */
export interface State {
  cluster: KubeObject;
  blueprint?: Blueprint;
  /** In a chained upgrade, the control plane's version while the workers wait for the topology's. */
  hop?: string;
}

/** The version that the controller gives a group in that state. No entry means the control plane. */
export const versionFor = ({ cluster, hop }: State, entry?: Entry) => (!entry && hop) || versionOf(cluster);

/** One group at one moment: all that the topology controller builds it from. */
export interface GroupSource extends State {
  /** Absent for the control plane. */
  entry?: Entry;
  version?: string;
  names?: GeneratedNames;
}

/** What the controller generates from a template: a group's two, the control plane, or the cluster's infrastructure. */
export type Part = 'infrastructure' | 'bootstrap' | 'controlPlane' | 'infrastructureCluster';

export function slotIdOf({ entry }: GroupSource, part: Part): string {
  if (part === 'infrastructureCluster') return 'infrastructure';
  if (part === 'controlPlane') return 'controlPlane';
  return entry ? workerSlotId(entry.list, entry.class, part) : CONTROL_PLANE_MACHINES;
}

/** The Cluster's variables under the group's overrides, with the class's defaults. */
export function ownVariables({ cluster, blueprint, entry }: GroupSource, part: Part): JsonObject {
  const settings = part === 'infrastructureCluster' ? {} : topologySettings(cluster, entry);
  const overrides = readGroupSettings(settings).overrides.map(({ written }) => written);
  return variableValues([...variablesOf(cluster), ...overrides], blueprint?.object);
}

export interface Generated extends Rendering {
  /** The class's template, patched. */
  template: KubeObject;
  /** As the class has it. */
  unpatched: KubeObject;
  /** refit has the template in another API version than the patches are written for. */
  isConverted: boolean;
}

type Known = Map<string, Generated | undefined>;

/** By Cluster, class and group. Every prediction and check asks for the same few renderings again. */
const renderings = new WeakMap<KubeObject, Map<Blueprint | undefined, Known>>();

/** What the controller would generate, in the Cluster's generation. Nothing if refit has not seen the template. */
export function generated(source: GroupSource, part: Part): Generated | undefined {
  const { cluster, blueprint, entry, version, names } = source;
  const byClass = renderings.get(cluster) ?? new Map<Blueprint | undefined, Known>();
  const known = byClass.get(blueprint) ?? new Map<string, Generated | undefined>();
  renderings.set(cluster, byClass.set(blueprint, known));
  const key = JSON.stringify([part, entry?.list, entry?.content, version, names]);
  if (!known.has(key)) known.set(key, generate(source, part));
  return known.get(key);
}

function generate(source: GroupSource, part: Part): Generated | undefined {
  const { blueprint, cluster, entry } = source;
  const id = slotIdOf(source, part);
  const stored = blueprint?.templates.get(id);
  if (!blueprint || !stored) return undefined;
  // Patches are written for the version in which the class names the template.
  const { written: reference, template: named } = slotIn(blueprint.object, id) ?? {};
  const converted = inGeneration(stored, named?.version === 'v1beta1' ? 'v1beta1' : 'v1beta2');
  const template = defaultsFor(converted)?.fill(converted) ?? converted;
  const isForCluster = part === 'infrastructureCluster';
  const builtin = { cluster: clusterBuiltins(cluster), ...(!isForCluster && groupBuiltins(source)) };
  const rendering = render(blueprint.object, {
    template,
    reference,
    user: isForCluster ? part : (entry ?? 'controlPlane'),
    variables: { ...ownVariables(source, part), builtin },
    texts: blueprint.texts,
  });
  const patched = inGeneration(
    withValue(template, 'spec.template.spec', rendering.spec),
    generationOf(cluster),
  );
  return {
    ...rendering,
    spec: valueAt(patched, 'spec.template.spec'),
    template: patched,
    unpatched: stored,
    isConverted: refTo(stored).version !== named?.version,
  };
}

/** The controller makes its copy of a template in the Cluster's namespace, which need not be the class's. */
export function asBuilt({ template }: Generated, { cluster }: State): KubeObject {
  return { ...template, metadata: { ...template.metadata, namespace: cluster.metadata.namespace } };
}

/** A value in a generated object that is unknown, or hidden. */
export const isUnreadable = (value: unknown) =>
  isToken(value) || (typeof value === 'string' && placeholdersIn(value).size > 0);

/** The two objects that the controller generates for a group. */
export function partsOf({ entry }: GroupSource) {
  return ['infrastructure', entry ? 'bootstrap' : 'controlPlane'] as const;
}

/** A generated object, and whom it is for. */
export interface Use extends Generated {
  entry?: Entry;
  part: Part;
  /** `web`, `the control plane` or `the infrastructure`. */
  subject: string;
}

/** All that a class generates for a cluster. */
export function allGenerated(state: State): Use[] {
  const { cluster, blueprint } = state;
  const use = (source: GroupSource, part: Part, subject: string) => {
    const made = generated(source, part);
    return made ? [{ ...made, entry: source.entry, part, subject }] : [];
  };
  const ofGroups = [undefined, ...entriesOf(cluster)].flatMap((entry) => {
    const source = { cluster, blueprint, entry, version: versionFor(state, entry) };
    return partsOf(source).flatMap((part) => use(source, part, entry?.name ?? 'the control plane'));
  });
  return [...ofGroups, ...use({ cluster, blueprint }, 'infrastructureCluster', 'the infrastructure')];
}

/** With paths under `spec`, as they are in the generated object. */
export function changesBetween(
  old: Pick<Generated, 'spec'> | undefined,
  next: Generated | undefined,
): FieldChange[] {
  if (!old || !next) return [];
  const changes = diffFields(old.spec ?? {}, next.spec ?? {}, 'spec').flatMap(leavesOf);
  return defaultsFor(next.template) ? changes.filter((change) => !togglesDefault(change)) : changes;
}

/** Changes to a template's kind, its own settings or its machines' metadata. The controller replaces a template for those too. */
export function outerChanges(old: KubeObject, next: KubeObject): FieldChange[] {
  const outer = (template: KubeObject) => ({
    ...objectAt(template, 'spec'),
    ...objectAt(template, 'spec.template'),
    template: {},
    kind: template.kind,
    spec: {},
  });
  return diffFields(outer(old), outer(next)).flatMap(leavesOf);
}

/**
 * Whether two values really differ. A patch can move a text from a place that shows it to one that hides it, and a
 * saved snapshot's hidden text cannot be compared with any.
 */
export function certaintyOf(scope: Scope, change: FieldChange): Certainty | undefined {
  const { before, after } = change;
  if (!isKnown(change)) return 'possible';
  if (before === undefined || after === undefined) return 'certain';
  const [old, next] = [revealed(scope, before), revealed(scope, after)];
  if (sameJson(old, next)) return undefined;
  const shapeOf = (value: Json) => mapStrings(value, () => '');
  return placeholdersIn([old, next]).size > 0 && sameJson(shapeOf(old), shapeOf(next))
    ? 'possible'
    : 'certain';
}
