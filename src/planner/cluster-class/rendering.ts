import { type KubeObject, objectName, refTo, splitApiVersion } from '../../kube/objects.js';
import { variableValues } from '../../model/class-variables.js';
import { classOf, slotsOf, workerSlotId } from '../../model/cluster-class.js';
import { generationOf, inGeneration } from '../../model/conversion.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { redactedPaths } from '../../model/secrets.js';
import { diffFields, type FieldChange } from '../../support/fields.js';
import { type Json, type JsonObject, objectAt, objectsAt, textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { isBlank } from '../cluster-api/merge.js';
import { type Cause, causeOf, leavesOf } from '../cluster-api/triggers.js';
import type { Blueprint } from './classes.js';
import { isUncertain, type Rendering, render } from './patches.js';
import type { Entry } from './topology.js';

/** One group at one moment: all that the topology controller builds it from. */
export interface GroupSource {
  cluster: KubeObject;
  blueprint?: Blueprint;
  /** Absent for the control plane. */
  entry?: Entry;
  version?: string;
}

export type Part = 'infrastructure' | 'bootstrap' | 'controlPlane';

export function slotIdOf({ entry }: GroupSource, part: Part): string {
  if (entry && part !== 'controlPlane') return workerSlotId(entry.list, entry.class, part);
  return part === 'controlPlane' ? 'controlPlane' : 'controlPlane.machineInfrastructure';
}

export function settingsOf({ cluster, entry }: GroupSource): JsonObject {
  return entry?.content ?? objectAt(cluster, 'spec.topology.controlPlane') ?? {};
}

function variablesOf(source: GroupSource): JsonObject {
  const { cluster, blueprint, entry, version } = source;
  const settings = settingsOf(source);
  const { name, namespace, labels, annotations } = cluster.metadata;
  const own = {
    version,
    replicas: settings.replicas,
    metadata: settings.metadata,
    class: entry?.class,
    topologyName: entry?.name,
  };
  const role = entry ? entry.list.slice(0, -1) : 'controlPlane';
  const className = classOf(cluster)?.name;
  const topology = {
    version: textAt(cluster, 'spec.topology.version'),
    class: className,
    classRef: { name: className },
  };
  const variables = [
    ...objectsAt(cluster, 'spec.topology.variables'),
    ...objectsAt(settings, 'variables.overrides'),
  ];
  return {
    ...variableValues(variables, blueprint?.object),
    builtin: {
      cluster: {
        name,
        namespace,
        metadata: { labels, annotations },
        topology,
        network: valueAt(cluster, 'spec.clusterNetwork'),
      },
      [role]: own,
    },
  };
}

/** The template that the controller would generate, in the Cluster's generation. */
export function generated(
  source: GroupSource,
  part: Part,
): (Rendering & { template: KubeObject }) | undefined {
  const { blueprint, cluster, entry } = source;
  const id = slotIdOf(source, part);
  const stored = blueprint?.templates.get(id);
  if (!blueprint || !stored) return undefined;
  // Patches are written for the version in which the class names the template.
  const apiVersion =
    textAt(slotsOf(blueprint.object).find((slot) => slot.id === id)?.written, 'apiVersion') ?? '';
  const named = splitApiVersion(apiVersion).version === 'v1beta1' ? 'v1beta1' : 'v1beta2';
  const template = inGeneration(stored, named);
  const rendering = render(blueprint.object, {
    template,
    user: entry ?? 'controlPlane',
    variables: variablesOf(source),
  });
  const patched = inGeneration(
    { ...template, spec: { template: { spec: rendering.spec } } },
    generationOf(cluster),
  );
  return { ...rendering, spec: valueAt(patched, 'spec.template.spec'), template: patched };
}

interface Difference {
  /** With paths under `spec`, as they are in a generated control plane. */
  changes: FieldChange[];
  causes: Cause[];
}

const isKnown = ({ before, after }: FieldChange) => !isUncertain(before) && !isUncertain(after);
const isFaint = ({ before, after }: FieldChange) =>
  [before, after].every((side: Json | undefined) => side === undefined || isBlank(side));

/** How one of a group's generated objects will differ, and whether that replaces machines. */
export function compare(
  before: GroupSource,
  after: GroupSource,
  part: Part,
  changedSecrets: string[],
): Difference {
  const [old, next] = [generated(before, part), generated(after, part)];
  if (!old || !next) return { changes: [], causes: unseen(before, after, part) };
  const changes = diffFields(old.spec ?? {}, next.spec ?? {}, 'spec').flatMap(leavesOf);
  const secrets = changedSecrets.map(
    (path): FieldChange => ({ path: path.replace(/^spec\.template\./, '') }),
  );
  const effectOf = (change: FieldChange): Cause['certainty'] | undefined => {
    const effect =
      part === 'controlPlane'
        ? causeOf(next.template.kind.replace(/Template$/, ''), change)?.certainty
        : 'certain';
    const isSure = secrets.includes(change)
      ? !next.isPatched
      : isKnown(change) && !isFaint(change) && !next.external;
    return effect && (isSure ? effect : 'possible');
  };
  const causes = (['certain', 'possible'] as const).flatMap((certainty): Cause[] => {
    const fields = [...changes, ...secrets]
      .filter((change) => effectOf(change) === certainty)
      .map(({ path }) => path.replace(/^spec\./, ''));
    const verb = certainty === 'certain' ? 'changes' : 'may change';
    return fields.length > 0
      ? [{ certainty, message: `its ${next.template.kind} ${verb} in ${listOf(fields, 3)}` }]
      : [];
  });
  const [was, is] = [old, next].map(
    ({ template }) =>
      `${template.metadata.namespace}/${annotationOf(template, Mark.templateOf) ?? template.metadata.name}`,
  );
  if (was !== is && causes.length === 0 && redactedPaths(next.spec ?? null).length > 0) {
    causes.push({
      certainty: 'possible',
      message: `its new ${next.template.kind} holds secrets, which were not compared with the old one's`,
    });
  }
  if (old.external !== next.external) {
    causes.push({
      certainty: 'possible',
      message: 'an external patch is given other input, and refit cannot run it',
    });
  }
  return { changes, causes };
}

/** Without the class or one of its templates, any change to what it is given may change what it makes. */
function unseen(before: GroupSource, after: GroupSource, part: Part): Cause[] {
  const inputs = (source: GroupSource): Json => {
    const slot =
      source.blueprint && slotsOf(source.blueprint.object).find(({ id }) => id === slotIdOf(source, part));
    if (source.blueprint && !slot) return null;
    const made = slot?.template?.name ?? `${classOf(source.cluster)?.name}/${source.entry?.class}`;
    return {
      made,
      patches: valueAt(source.blueprint?.object, 'spec.patches'),
      ...variablesOf(source),
      builtin: undefined,
    };
  };
  if (diffFields(inputs(before), inputs(after)).length === 0) return [];
  const subject = after.blueprint
    ? `a template of ${objectName(refTo(after.blueprint.object))}`
    : 'its class';
  return [
    { certainty: 'possible', message: `refit has not seen ${subject}, so cannot tell what the change does` },
  ];
}
