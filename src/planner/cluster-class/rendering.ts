import type { KubeObject } from '../../kube/objects.js';
import { variableValues } from '../../model/class-variables.js';
import { CONTROL_PLANE_MACHINES, classOf, slotIn, workerSlotId } from '../../model/cluster-class.js';
import { generationOf, inGeneration } from '../../model/conversion.js';
import { type Entry, topologySettings } from '../../model/topology.js';
import { diffFields, type FieldChange } from '../../support/fields.js';
import { type JsonObject, objectsAt, textAt, valueAt, withValue } from '../../support/json.js';
import { leavesOf } from '../cluster-api/triggers.js';
import type { Blueprint } from './classes.js';
import { type Rendering, render } from './patches.js';

/** One group at one moment: all that the topology controller builds it from. */
export interface GroupSource {
  cluster: KubeObject;
  blueprint?: Blueprint;
  stalled?: boolean;
  /** Absent for the control plane. */
  entry?: Entry;
  version?: string;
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
  const given = [
    ...objectsAt(cluster, 'spec.topology.variables'),
    ...objectsAt(settings, 'variables.overrides'),
  ];
  return variableValues(given, blueprint?.object);
}

function builtinVariables({ cluster, entry, version }: GroupSource, part: Part): JsonObject {
  const { name, namespace, labels, annotations } = cluster.metadata;
  const className = classOf(cluster)?.name;
  const ofCluster = {
    name,
    namespace,
    metadata: { labels, annotations },
    topology: {
      version: textAt(cluster, 'spec.topology.version'),
      class: className,
      classRef: { name: className },
    },
    network: valueAt(cluster, 'spec.clusterNetwork'),
  };
  if (part === 'infrastructureCluster') return { cluster: ofCluster };
  const { replicas, metadata } = topologySettings(cluster, entry);
  const role = entry ? entry.list.replace(/s$/, '') : 'controlPlane';
  return {
    cluster: ofCluster,
    [role]: { version, replicas, metadata, class: entry?.class, topologyName: entry?.name },
  };
}

export interface Generated extends Rendering {
  /** The class's template, patched. */
  template: KubeObject;
}

/** What the controller would generate, in the Cluster's generation. Nothing if refit has not seen the template. */
export function generated(source: GroupSource, part: Part): Generated | undefined {
  const { blueprint, cluster, entry } = source;
  const id = slotIdOf(source, part);
  const stored = blueprint?.templates.get(id);
  if (!blueprint || !stored) return undefined;
  // Patches are written for the version in which the class names the template.
  const isNamedOld = slotIn(blueprint.object, id)?.template?.version === 'v1beta1';
  const template = inGeneration(stored, isNamedOld ? 'v1beta1' : 'v1beta2');
  const rendering = render(blueprint.object, {
    template,
    user: part === 'infrastructureCluster' ? part : (entry ?? 'controlPlane'),
    variables: { ...ownVariables(source, part), builtin: builtinVariables(source, part) },
  });
  const patched = inGeneration(
    withValue(template, 'spec.template.spec', rendering.spec),
    generationOf(cluster),
  );
  return { ...rendering, spec: valueAt(patched, 'spec.template.spec'), template: patched };
}

/** With paths under `spec`, as they are in the generated object. */
export function changesBetween(old: Generated | undefined, next: Generated | undefined): FieldChange[] {
  return old && next ? diffFields(old.spec ?? {}, next.spec ?? {}, 'spec').flatMap(leavesOf) : [];
}
