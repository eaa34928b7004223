import { deploymentOf, referenceTo, withFields } from '../../api/build.js';
import { clusterView } from '../../api/cluster-api.js';
import { clusterApiVersionOf } from '../../api/versions.js';
import { controlPlaneOf } from '../../control-planes/build.js';
import { DEFAULT_PROFILE, profileOf } from '../../control-planes/registry.js';
import { Kind } from '../../kube/kinds.js';
import { Annotation, Label } from '../../kube/names.js';
import { instanceKind, type KubeObject, type Metadata } from '../../kube/objects.js';
import { missingDefaults, variableValues } from '../../model/class-variables.js';
import { classOf, slotIn } from '../../model/cluster-class.js';
import type { Objects } from '../../model/objects.js';
import { asStored } from '../../model/stored.js';
import { annotationsOf, classSettings, defaultedSize, type Entry, entriesOf } from '../../model/topology.js';
import { isToken } from '../../planner/manifests/unknowns.js';
import { type HiddenTexts, mapStrings } from '../../secrets/placeholders.js';
import { variableShower } from '../../secrets/variables.js';
import { isDefined } from '../../support/collections.js';
import { type JsonObject, objectAt, textMap } from '../../support/json.js';
import { perObject } from '../../support/memoized.js';
import { blueprintIn } from './classes.js';
import { instanceOf, templateNamedBy } from './hosts.js';
import { generated, type Part, type State } from './rendering.js';
import { variablesOf, versionOf, WORKER_PARTS } from './views.js';

const WORKERS = {
  machineDeployments: { type: Kind.machineDeployment, label: Label.topologyDeployment },
  machinePools: { type: Kind.machinePool, label: Label.topologyPool },
};

/** What the topology controller has made of the Clusters for which files hold only a spec. */
export function renderTopologies(objects: Objects, texts: HiddenTexts): KubeObject[] {
  const show = variableShower(objects.ofType(Kind.clusterClass), [texts]);
  const blueprintOf = perObject((clusterClass: KubeObject) =>
    blueprintIn(objects, show(clusterClass), texts),
  );
  return objects
    .ofType(Kind.cluster)
    .map(clusterView.read)
    .filter(({ topology, controlPlane }) => topology && !controlPlane)
    .flatMap(({ object }) => {
      const clusterClass = objects.get(classOf(object));
      const state = { cluster: show(object), blueprint: clusterClass && blueprintOf(clusterClass) };
      return renderTopology(object, state, objects);
    });
}

/** A template of the class as it is patched for a group, whose object and templates are named after `owner`. */
function patched(state: State, part: Part, owner: Metadata, entry?: Entry): KubeObject | undefined {
  const names = { group: owner.name, infrastructure: `${owner.name}-1`, bootstrap: `${owner.name}-1` };
  const template = generated({ ...state, entry, names, version: versionOf(state.cluster) }, part)?.template;
  return template && mapStrings(template, (text) => (isToken(text) ? 'unknown' : text));
}

/** `state` has the variables that the class puts in readable places in clear. The Cluster itself keeps them hidden. */
function renderTopology(cluster: KubeObject, state: State, objects: Objects): KubeObject[] {
  const clusterClass = objects.get(classOf(cluster));
  const generation = clusterApiVersionOf(cluster);
  const metadata = { name: `${cluster.metadata.name}-control-plane`, namespace: cluster.metadata.namespace };

  const own = patched(state, 'controlPlane', metadata);
  const settings = objectAt(own, 'spec.template.spec');
  const named = own && templateNamedBy(asStored(instanceOf(own)));
  const template = cloneOf(patched(state, 'infrastructure', metadata), metadata) ?? objects.get(named);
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
  const workers = entriesOf(cluster).flatMap((entry) => renderWorkers(entry, state));
  return [reconciled, controlPlane, template, ...workers].filter(isDefined);
}

/** A MachineDeployment or MachinePool, and the two objects that it refers to. */
function renderWorkers(entry: Entry, state: State) {
  const { cluster } = state;
  const clusterClass = state.blueprint?.object;
  const { type, label } = WORKERS[entry.list];
  const metadata = {
    name: `${cluster.metadata.name}-${entry.name}`,
    namespace: cluster.metadata.namespace,
    labels: { [label]: entry.name },
    annotations: textMap(annotationsOf(entry, clusterClass)),
  };
  const [template, bootstrap] = WORKER_PARTS.map((part) => {
    const clone = cloneOf(patched(state, part, metadata, entry), metadata);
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
  const { failureDomain, failureDomains } = { ...classSettings(clusterClass, entry), ...entry.content };
  const group = withFields(deploymentOf(clusterApiVersionOf(cluster), parts, type), {
    'spec.template.spec.failureDomain': failureDomain,
    'spec.failureDomains': failureDomains,
  });
  return [group, template, bootstrap];
}

function cloneOf(template: KubeObject | undefined, owner: Metadata): KubeObject | undefined {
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
