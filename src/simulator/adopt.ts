import { EksaKind, Kind, Metal3Kind, TinkerbellKind } from '../kube/kinds.js';
import { Label } from '../kube/names.js';
import { hasCondition, type KubeObject, refTo } from '../kube/objects.js';
import { numberAt, objectAt, textAt } from '../support/json.js';
import { hasHealthyNode, hasNode, hostOf } from './controllers/cluster-api/machines.js';
import { Failure, generationsOf, liveControlPlane, readSpec } from './controllers/eks-anywhere/spec.js';
import { hostBehind } from './controllers/metal/hosts.js';
import { stateOf, statusFor } from './controllers/metal3/host.js';
import type { Engine } from './engine/engine.js';
import { patched } from './store/content.js';
import type { MemoryApi } from './store/memory-api.js';
import { bootstrapTemplateOf, CONTROL_PLANE_KINDS, controlPlaneOf, machineTemplateOf } from './upstream.js';

/** An EKS Anywhere cluster that has a control plane and no `reconciledGeneration` is assumed to be reconciled. */
function asReconciled(cluster: KubeObject, { cache }: Engine): KubeObject[] {
  if (numberAt(cluster, 'status.reconciledGeneration') !== undefined || !liveControlPlane(cluster, cache))
    return [];
  try {
    return [patched(cluster, { status: generationsOf(readSpec(cluster, cache)) })];
  } catch (error) {
    // The controller will meet the same failure, and report it.
    if (error instanceof Failure) return [];
    throw error;
  }
}

/** An empty template stands in for any that old files leave out. It claims no host, so only its name matters. */
function missingTemplates(group: KubeObject, { cache }: Engine): KubeObject[] {
  return [bootstrapTemplateOf(group), machineTemplateOf(group)].flatMap((ref) => {
    if (!ref || cache.get(ref)) return [];
    const { kind, name, namespace } = ref;
    return {
      apiVersion: `${ref.group}/${refTo(group).version}`,
      kind,
      metadata: { name, namespace },
      spec: {},
    };
  });
}

function labelledControlPlane(cluster: KubeObject, { cache }: Engine): KubeObject[] {
  const controlPlane = cache.get(controlPlaneOf(cluster));
  if (!controlPlane) return [];
  return [patched(controlPlane, { metadata: { labels: { [Label.cluster]: cluster.metadata.name } } })];
}

/** A BareMetalHost from a file has no status. It is taken to be available, or installed if it is claimed. */
function asSettled(host: KubeObject): KubeObject[] {
  if (stateOf(host) !== undefined) return [];
  const isClaimed = objectAt(host, 'spec.consumerRef') !== undefined;
  const spec = isClaimed ? { image: objectAt(host, 'spec.image') ?? { url: 'unknown' } } : {};
  return [patched(host, { spec, status: statusFor(isClaimed ? 'provisioned' : 'available') })];
}

/** Adds what a snapshot lacks, and injects faults for the Nodes and BMCs that are broken in it. */
export function adopt(api: MemoryApi, engine: Engine): void {
  const groups = [...CONTROL_PLANE_KINDS, Kind.machineDeployment, Kind.machineSet].flatMap((type) =>
    api.objects(type),
  );
  api.load([
    ...api.objects(Metal3Kind.host).flatMap(asSettled),
    ...groups.flatMap((group) => missingTemplates(group, engine)),
    ...api.objects(Kind.cluster).flatMap((cluster) => labelledControlPlane(cluster, engine)),
    ...api.objects(EksaKind.cluster).flatMap((cluster) => asReconciled(cluster, engine)),
  ]);
  for (const machine of api.objects(Kind.machine)) {
    if (!hasNode(machine) || hasHealthyNode(machine)) continue;
    if (hasCondition(machine, 'NodeHealthy', 'False')) engine.faults.failNode(hostOf(machine));
    else engine.faults.silenceNode(hostOf(machine));
  }
  for (const host of api.objects(Metal3Kind.host)) {
    if (/registration|power/.test(textAt(host, 'status.errorType') ?? ''))
      engine.faults.killBmc(host.metadata.name);
  }
  for (const bmc of api.objects(TinkerbellKind.bmc)) {
    if (hasCondition(bmc, 'Contactable', 'False'))
      engine.faults.refuseLogin(hostBehind(bmc.metadata, engine.cache), bmc);
  }
}
