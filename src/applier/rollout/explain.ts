import { machineView } from '../../api/cluster-api.js';
import { nodeView } from '../../api/kubernetes.js';
import type { Diagnosis } from '../../hosts/inventory.js';
import { Kind } from '../../kube/kinds.js';
import { conditionOf, type KubeObject } from '../../kube/objects.js';
import { type Group, hasObservedGeneration } from '../../model/group.js';
import type { Bmc } from '../../model/host.js';
import { hasFailed, isBraked, isNodeUnreachable, type Machine } from '../../model/machine.js';
import { describeSelector } from '../../model/selector.js';
import { freeHosts } from '../../model/spares.js';
import { readScope } from '../../observe/scope.js';
import { hostRefs } from '../../plan/servers.js';
import { clusterOf } from '../../plan/step.js';
import type { NodeStep } from '../../plan/step-traits.js';
import { isDefined } from '../../support/collections.js';
import { tableLines } from '../../support/table.js';
import type { PacedRun } from '../run.js';

const MOST_ROWS = 12;

/** What Cluster API, the inventory, the BMC and the workload cluster say about one machine. */
interface Evidence extends Diagnosis {
  machine: Machine;
  bmc?: Bmc;
  /** Null when the workload cluster could not be asked. */
  node?: KubeObject | null;
}

/** A table of the machines that are stuck, with the likely cause of each. */
export async function explainStall(step: NodeStep, group: Group, run: PacedRun): Promise<string> {
  const stuck = group.machines.filter((machine) => !machine.healthy).slice(0, MOST_ROWS);
  if (stuck.length === 0) return whyIdle(group);
  const evidence = await Promise.all(stuck.map((machine) => gather(machine, group, step, run)));
  const rows = evidence.map((each) => [
    each.machine.host ?? '-',
    `${each.machine.name} ${machineView.read(each.machine.object).phase ?? ''}`.trim(),
    each.progress ?? '-',
    each.bmc?.contact ?? '-',
    describeNode(each.node),
    causeOf(each, group, step, run),
  ]);
  return tableLines([['HOST', 'MACHINE', 'PROGRESS', 'BMC', 'NODE', 'LIKELY CAUSE'], ...rows]).join('\n');
}

function whyIdle({ object, held }: Group): string {
  const name = `${object.kind} ${object.metadata.name}`;
  if (held) return `Every machine is healthy, and ${name} is paused.`;
  if (!hasObservedGeneration({ object }))
    return `Every machine is healthy, and the controller of ${name} has not read its spec: it is down or failing.`;
  const hints = ['ScalingUp', 'ScalingDown', 'RollingOut'].map((type) => conditionOf(object, type)?.message);
  return [`Every machine is healthy, and ${name} is doing nothing.`, ...hints.filter(isDefined)].join('\n');
}

async function gather(
  machine: Machine,
  { inventory }: Group,
  step: NodeStep,
  run: PacedRun,
): Promise<Evidence> {
  const { name = machine.name, namespace = step.namespace } = machine.infrastructure?.metadata ?? {};
  const hosts = hostRefs(run.plan, [machine.host].filter(isDefined));
  const objects = machine.host ? inventory?.evidenceFor({ namespace, name }) : [];
  const { hardwareNamespace } = run.plan;
  const fleet = await readScope(run.api, { hardwareNamespace, hosts, objects });
  const readNode = async (node: string) =>
    (await run.api.workload(clusterOf(step))).get({ ...Kind.node, name: node });
  return {
    ...inventory?.diagnose(fleet.objects),
    machine,
    bmc: fleet.hosts.get(machine.host ?? '')?.bmc,
    node: machine.node === undefined ? undefined : await readNode(machine.node).catch(() => null),
  };
}

function describeNode(node: KubeObject | null | undefined): string {
  if (!node) return node === null ? 'unknown' : 'none';
  const readiness = conditionOf(node, 'Ready')?.status === 'True' ? 'Ready' : 'NotReady';
  return nodeView.read(node).isCordoned ? `${readiness},cordoned` : readiness;
}

function causeOf(
  { machine, bmc, releaseFault, buildFault }: Evidence,
  { role, machines }: Group,
  step: NodeStep,
  run: PacedRun,
): string {
  if (releaseFault) return releaseFault;
  if (bmc?.contact === 'unreachable') return 'its BMC does not answer: mend it, and carry on';
  if (machine.deleting && isBraked(machine))
    return hasFailed(machine)
      ? 'its Node has failed, and it waits at its brake'
      : 'braked by refit, and still serving';
  if (machine.deleting)
    return `its deletion is at ${conditionOf(machine.object, 'Deleting')?.reason ?? 'the drain or after'}`;
  // A control plane replaces nothing while one of its Machines waits at a brake.
  if (role === 'control-plane' && machine.node && machines.some((other) => other.deleting && isBraked(other)))
    return 'its Node is not healthy: repair the host. Deleting this Machine helps only if etcd keeps its quorum';
  if (isNodeUnreachable(machine))
    return 'its Node has stopped reporting: revive the host, or delete this Machine';
  if (machine.node) return 'its Node is not healthy: repair the host, or delete this Machine';
  if (!machine.host && step.pool) {
    const isEmpty = freeHosts(run.fleet, step.pool.selector).length === 0;
    return isEmpty
      ? `no spare matches ${describeSelector(step.pool.selector)}`
      : 'the provider claims no host';
  }
  return buildFault ?? 'its infrastructure is not ready';
}
