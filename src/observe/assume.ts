import { apiVersionOf, referenceTo, withFields } from '../api/build.js';
import { generationOf } from '../api/conversion.js';
import { clusterApiVersionOf } from '../api/versions.js';
import { groupViewOf } from '../control-planes/registry.js';
import { Kind } from '../kube/kinds.js';
import { Annotation, Label } from '../kube/names.js';
import { isType, type KubeObject, type OwnerReference, objectName } from '../kube/objects.js';
import { MANAGER_PLANNERS } from '../managers/planners.js';
import { MANAGERS } from '../managers/registry.js';
import { type Cluster, groupsOf, MOST_NODES } from '../model/cluster.js';
import { readFleet } from '../model/fleet.js';
import type { Group } from '../model/group.js';
import { type Host, isSpare } from '../model/host.js';
import { Objects } from '../model/objects.js';
import { selects } from '../model/selector.js';
import type { HiddenTexts } from '../secrets/placeholders.js';
import { isDefined } from '../support/collections.js';
import { badInput } from '../support/errors.js';
import { objectAt } from '../support/json.js';

const HEALTHY = ['Ready', 'Available', 'NodeHealthy', 'UpToDate'].map((type) => ({ type, status: 'True' }));

/**
 * Returns the objects that healthy controllers would have made for the clusters of which `known` has only specs.
 * A returned object replaces any in `known` that has the same key.
 */
export function assumeHealthy(known: readonly KubeObject[], texts: HiddenTexts): KubeObject[] {
  const objects = new Objects(known);
  const rendered = [...MANAGERS, ...Object.values(MANAGER_PLANNERS)].flatMap(
    (manager) => manager.assume?.(objects, texts) ?? [],
  );

  const fleet = readFleet([...known, ...rendered]);
  const spares = new Set([...fleet.hosts.values()].filter(isSpare));
  const machines = [...fleet.clusters.values()]
    .filter((cluster) => groupsOf(cluster).every((group) => group.machines.length === 0))
    .flatMap((cluster) =>
      groupsOf(cluster).flatMap((group) => populate(cluster, group, fleet.objects, spares)),
    );
  return [...rendered, ...machines];
}

/** Fills a group with healthy Machines. The hosts that they claim are removed from `spares`. */
function populate(cluster: Cluster, group: Group, objects: Objects, spares: Set<Host>): KubeObject[] {
  const { object, replicas } = group;
  if (replicas > MOST_NODES)
    throw badInput(`${objectName(object)} has more than the limit of ${MOST_NODES} replicas.`);
  const template = objects.get(group.infrastructureTemplate);
  const set = isType(object, Kind.machineDeployment) ? machineSetOf(cluster, group) : undefined;
  const hosts = claim(group, template, spares);
  const prefix = group.role === 'worker' ? object.metadata.name : `${cluster.name}-control-plane`;
  const machines = Array.from({ length: replicas }, (_, index) => {
    const name = `${prefix}-m${String(index + 1).padStart(String(replicas).length, '0')}`;
    return machineOf(name, { cluster, group, owner: set ?? object, template, host: hosts[index] });
  });
  return [settled(object, group), set, ...machines.flat()].filter(isDefined);
}

/** Claims the most preferred spares. Ties go by the fleet's order, as they do for the provider. */
function claim(
  { inventory, selector, replicas }: Group,
  template: KubeObject | undefined,
  spares: Set<Host>,
): Host[] {
  if (!selector || !template) return [];
  const weightOf = inventory?.weigherFor(template);
  const candidates: Host[] = [];
  for (const host of spares) {
    if (!weightOf && candidates.length === replicas) break;
    if (host.inventory === inventory && selects(selector, host)) candidates.push(host);
  }
  if (weightOf) candidates.sort((a, b) => weightOf(b) - weightOf(a));
  const best = candidates.slice(0, replicas);
  for (const host of best) spares.delete(host);
  return best;
}

/** Gives the object the status that it has once its controller has finished. */
function settled(object: KubeObject, group: Group): KubeObject {
  const { version, role } = group;
  const replicas = group.isHosted ? (groupViewOf(object).readField(object, 'replicas') ?? 1) : group.replicas;
  const generation = object.metadata.generation ?? 1;
  return withFields(object, {
    'metadata.generation': generation,
    'spec.replicas': replicas,
    'status.version': role === 'control-plane' ? version : undefined,
    status: {
      observedGeneration: generation,
      replicas,
      readyReplicas: replicas,
      availableReplicas: replicas,
    },
    [groupViewOf(object).pathOf(object, 'upToDateCount')]: replicas,
  });
}

function ownedBy({ apiVersion, kind, metadata }: KubeObject): OwnerReference[] {
  return [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '', controller: true }];
}

function machineSetOf(cluster: Cluster, group: Group): KubeObject {
  const { apiVersion, metadata } = group.object;
  const labels = { [Label.cluster]: cluster.name, [Label.deployment]: metadata.name };
  const { namespace } = cluster;
  const set = {
    apiVersion,
    kind: Kind.machineSet.kind,
    metadata: { name: `${metadata.name}-set`, namespace, labels, ownerReferences: ownedBy(group.object) },
    spec: { clusterName: cluster.name, template: objectAt(group.object, 'spec.template') },
  };
  return settled(set, group);
}

interface MachineParts {
  cluster: Cluster;
  group: Group;
  owner: KubeObject;
  template?: KubeObject;
  host?: Host;
}

function labelsOf({ cluster, group, owner }: MachineParts): Record<string, string> {
  const labels = { [Label.cluster]: cluster.name };
  const { name } = group.object.metadata;
  if (group.role === 'control-plane') return { ...labels, [Label.controlPlane]: '' };
  if (owner === group.object) return { ...labels, [Label.machinePool]: name };
  return { ...labels, [Label.deployment]: name, [Label.machineSet]: owner.metadata.name };
}

/** A Machine, its infrastructure machine, and its claimed host. */
function machineOf(name: string, parts: MachineParts): (KubeObject | undefined)[] {
  const { cluster, group, owner, template, host } = parts;
  const generation = generationOf(group.object) ?? clusterApiVersionOf(cluster.object);
  const metadata = { name, namespace: cluster.namespace, labels: labelsOf(parts) };
  const claimed = host?.inventory.assumeClaim(host.object, metadata);
  const infrastructure = template && {
    apiVersion: template.apiVersion,
    kind: template.kind.replace(/(Template|Pool)$/, ''),
    metadata: {
      ...metadata,
      annotations: { [Annotation.clonedFrom]: template.metadata.name, ...claimed?.annotations },
    },
    spec: claimed?.spec ?? {},
    status: { ready: true },
  };
  const machine = {
    apiVersion: apiVersionOf(Kind.machine, generation),
    kind: Kind.machine.kind,
    metadata: { ...metadata, ownerReferences: ownedBy(owner) },
    spec: {
      clusterName: cluster.name,
      version: group.version,
      providerID: claimed?.spec.providerID,
      infrastructureRef: infrastructure && referenceTo(generation, infrastructure),
    },
    status: { phase: 'Running', nodeRef: { name: host?.object.metadata.name ?? name }, conditions: HEALTHY },
  };
  return [machine, infrastructure, claimed?.host];
}
