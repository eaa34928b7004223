import { controlPlaneOf, deploymentOf, referenceTo, withFields } from '../../api/build.js';
import { clusterApiVersionOf } from '../../api/versions.js';
import { DEFAULT_PROFILE, profileOf } from '../../control-planes/registry.js';
import { Kind } from '../../kube/kinds.js';
import { Annotation, Label } from '../../kube/names.js';
import { instanceKind, type KubeObject } from '../../kube/objects.js';
import { missingDefaults, variableValues } from '../../model/class-variables.js';
import { CONTROL_PLANE_MACHINES, classOf, slotIn, workerSlotId } from '../../model/cluster-class.js';
import type { Objects } from '../../model/objects.js';
import { annotationsOf, classSettings, defaultedSize, type Entry, entriesOf } from '../../model/topology.js';
import { isDefined } from '../../support/collections.js';
import { type JsonObject, objectAt, textMap } from '../../support/json.js';
import { variablesOf, versionOf, WORKER_PARTS } from './views.js';

const WORKERS = {
  machineDeployments: { type: Kind.machineDeployment, label: Label.topologyDeployment },
  machinePools: { type: Kind.machinePool, label: Label.topologyPool },
};

interface Topology {
  cluster: KubeObject;
  clusterClass?: KubeObject;
  templateIn(slotId: string): KubeObject | undefined;
}

/** What the topology controller has made of a Cluster and its class. The class's patches are not applied. */
export function renderTopology(cluster: KubeObject, objects: Objects): KubeObject[] {
  const clusterClass = objects.get(classOf(cluster));
  const templateIn = (slotId: string) => objects.get(slotIn(clusterClass, slotId)?.template);
  const topology = { cluster, clusterClass, templateIn };
  const generation = clusterApiVersionOf(cluster);
  const metadata = { name: `${cluster.metadata.name}-control-plane`, namespace: cluster.metadata.namespace };

  const template = cloneOf(templateIn(CONTROL_PLANE_MACHINES), metadata);
  const settings = objectAt(templateIn('controlPlane'), 'spec.template.spec');
  const type = slotIn(clusterClass, 'controlPlane')?.template;
  const built = controlPlaneOf(profileOf(type) ?? DEFAULT_PROFILE, generation, {
    metadata,
    replicas: defaultedSize(cluster, clusterClass),
    version: versionOf(cluster),
    strategy: objectAt(settings, 'rollout.strategy') ?? objectAt(settings, 'rolloutStrategy'),
    template,
  });
  const controlPlane =
    type && !profileOf(type)
      ? { ...built, apiVersion: `${type.group}/${type.version}`, kind: instanceKind(type) }
      : built;
  const reconciled = withFields(cluster, {
    'spec.controlPlaneRef': referenceTo(generation, controlPlane),
    'spec.topology.variables': storedVariables(cluster, clusterClass),
    'status.conditions': [{ type: 'TopologyReconciled', status: 'True' }],
  });
  const workers = entriesOf(cluster).flatMap((entry) => renderWorkers(entry, topology));
  return [reconciled, controlPlane, template, ...workers].filter(isDefined);
}

/** A MachineDeployment or MachinePool, and the two objects that it refers to. */
function renderWorkers(entry: Entry, { cluster, clusterClass, templateIn }: Topology) {
  const { type, label } = WORKERS[entry.list];
  const metadata = {
    name: `${cluster.metadata.name}-${entry.name}`,
    namespace: cluster.metadata.namespace,
    labels: { [label]: entry.name },
    annotations: textMap(annotationsOf(entry, clusterClass)),
  };
  const [template, bootstrap] = WORKER_PARTS.map((part) => {
    const clone = cloneOf(templateIn(workerSlotId(entry.list, entry.class, part)), metadata);
    return clone && type === Kind.machinePool ? instanceOf(clone) : clone;
  });
  // The class need not be written in the Cluster's generation.
  const strategy = [entry.content, classSettings(clusterClass, entry)]
    .map((settings) => objectAt(settings, 'rollout.strategy') ?? objectAt(settings, 'strategy'))
    .find(isDefined);
  const parts = {
    metadata,
    cluster: cluster.metadata.name,
    replicas: defaultedSize(cluster, clusterClass, entry),
    version: versionOf(cluster),
    strategy,
    template,
    bootstrap,
  };
  return [deploymentOf(clusterApiVersionOf(cluster), parts, type), template, bootstrap];
}

function cloneOf(template: KubeObject | undefined, owner: KubeObject['metadata']): KubeObject | undefined {
  if (!template) return undefined;
  const annotations = { [Annotation.clonedFrom]: template.metadata.name };
  return { ...template, metadata: { name: `${owner.name}-1`, namespace: owner.namespace, annotations } };
}

/** The webhook writes the class's defaults into the Cluster, which a later change of default does not reach. */
function storedVariables(
  cluster: KubeObject,
  clusterClass: KubeObject | undefined,
): JsonObject[] | undefined {
  const values = variableValues([], clusterClass);
  const defaults = missingDefaults(cluster, clusterClass).map((name) => ({ name, value: values[name] }));
  return defaults.length > 0 ? [...variablesOf(cluster), ...defaults] : undefined;
}

/** A pool has objects of its own where a MachineDeployment has templates. */
function instanceOf(template: KubeObject): KubeObject {
  return { ...template, kind: instanceKind(template), spec: objectAt(template, 'spec.template.spec') };
}
