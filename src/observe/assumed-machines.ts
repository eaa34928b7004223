import { apiVersionOf, referenceTo, withFields } from '../api/build.js';
import { clusterApiVersionOf, pathsOf } from '../api/versions.js';
import { Kind } from '../kube/kinds.js';
import { matchesLabels } from '../kube/label-selector.js';
import { Annotation, Label, TinkerbellLabel } from '../kube/names.js';
import { isType, type KubeObject, type OwnerReference } from '../kube/objects.js';
import { type Cluster, MOST_NODES } from '../model/cluster.js';
import type { Group } from '../model/group.js';
import type { Host } from '../model/host.js';
import type { Objects } from '../model/objects.js';
import { labelSelectorSchema, selects } from '../model/selector.js';
import { isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { numberAt, objectAt, objectsAt, valueAt } from '../support/json.js';

const HEALTHY = ['Ready', 'Available', 'NodeHealthy', 'UpToDate'].map((type) => ({ type, status: 'True' }));

/** A group at its full size and in good health. The hosts that it claims are taken out of `spares`. */
export function populate(cluster: Cluster, group: Group, objects: Objects, spares: Set<Host>): KubeObject[] {
  const { object, replicas } = group;
  if (replicas > MOST_NODES) {
    const message = `${object.kind}/${object.metadata.name} has more than the limit of ${MOST_NODES} replicas.`;
    throw new RefitError('bad-input', message);
  }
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

/** The provider takes the best weight, which is the last matching term's, and then the lowest name. */
function claim({ selector, replicas }: Group, template: KubeObject | undefined, spares: Set<Host>): Host[] {
  if (!selector) return [];
  const preferences = objectsAt(template, 'spec.template.spec.hardwareAffinity.preferred').map((term) => ({
    weight: numberAt(term, 'weight') ?? 0,
    selector: labelSelectorSchema.safeParse(valueAt(term, 'hardwareAffinityTerm.labelSelector')).data ?? {},
  }));
  const weightOf = (host: Host) =>
    preferences.findLast((preference) => matchesLabels(preference.selector, host.labels))?.weight ?? 0;
  const candidates: Host[] = [];
  for (const host of spares) {
    if (preferences.length === 0 && candidates.length === replicas) break;
    if (selects(selector, host.labels)) candidates.push(host);
  }
  const best = candidates.sort((a, b) => weightOf(b) - weightOf(a)).slice(0, replicas);
  for (const host of best) spares.delete(host);
  return best;
}

/** The object with the status of one whose controller has nothing left to do. */
function settled(object: KubeObject, { replicas, version, role }: Group): KubeObject {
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
    [pathsOf(object).upToDateReplicas]: replicas,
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

/** A Machine, its infrastructure machine, and its Hardware as the claim leaves it. */
function machineOf(name: string, parts: MachineParts): (KubeObject | undefined)[] {
  const { cluster, group, owner, template, host } = parts;
  const generation = clusterApiVersionOf(group.object);
  const metadata = { name, namespace: cluster.namespace, labels: labelsOf(parts) };
  const hardware = host?.object.metadata;
  const providerID = hardware && `tinkerbell://${hardware.namespace}/${hardware.name}`;
  const infrastructure = template && {
    apiVersion: template.apiVersion,
    kind: template.kind.replace(/(Template|Pool)$/, ''),
    metadata: { ...metadata, annotations: { [Annotation.clonedFrom]: template.metadata.name } },
    spec: { providerID, hardwareName: hardware?.name },
    status: { ready: true },
  };
  const machine = {
    apiVersion: apiVersionOf(Kind.machine, generation),
    kind: Kind.machine.kind,
    metadata: { ...metadata, ownerReferences: ownedBy(owner) },
    spec: {
      clusterName: cluster.name,
      version: group.version,
      providerID,
      infrastructureRef: infrastructure && referenceTo(generation, infrastructure),
    },
    status: { phase: 'Running', nodeRef: { name: hardware?.name ?? name }, conditions: HEALTHY },
  };
  const claimLabels = { [TinkerbellLabel.owner]: name, [TinkerbellLabel.ownerNamespace]: cluster.namespace };
  return [machine, infrastructure, host && withFields(host.object, { 'metadata.labels': claimLabels })];
}
