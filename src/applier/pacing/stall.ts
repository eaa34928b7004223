import { Kind, TinkerbellKind } from '../../kube/kinds.js';
import { conditionOf, type KubeObject } from '../../kube/objects.js';
import { type Group, hasObservedGeneration } from '../../model/group.js';
import { contactOf } from '../../model/host.js';
import { hasFailed, isBraked, isNodeUnreachable, type Machine } from '../../model/machine.js';
import { describeSelector } from '../../model/selector.js';
import { freeHosts } from '../../model/spares.js';
import { readScope } from '../../observe/scope.js';
import { clusterOf } from '../../plan/step.js';
import type { NodeStep } from '../../plan/step-traits.js';
import { isDefined } from '../../support/collections.js';
import { textAt, valueAt } from '../../support/json.js';
import type { PacedRun } from '../run.js';

const MOST_ROWS = 12;

/** One machine as each of the four systems that handle it sees it. */
interface Evidence {
  machine: Machine;
  workflow?: string;
  bmc?: KubeObject;
  powerOffFailed: boolean;
  /** Null when the workload cluster could not be asked. */
  node?: KubeObject | null;
}

/** A table of the machines that are stuck, with the likely cause of each. */
export async function explainStall(step: NodeStep, group: Group, run: PacedRun): Promise<string> {
  const stuck = group.machines.filter((machine) => !machine.healthy).slice(0, MOST_ROWS);
  if (stuck.length === 0) return whyIdle(group);
  const evidence = await Promise.all(stuck.map((machine) => gather(machine, step, run)));
  const rows = evidence.map((each) => [
    each.machine.host ?? '-',
    `${each.machine.name} ${textAt(each.machine.object, 'status.phase') ?? ''}`.trim(),
    each.workflow ?? '-',
    each.bmc ? contactOf(each.bmc) : '-',
    describeNode(each.node),
    causeOf(each, step, run),
  ]);
  return table([['HOST', 'MACHINE', 'WORKFLOW', 'BMC', 'NODE', 'LIKELY CAUSE'], ...rows]);
}

function whyIdle({ object, held }: Group): string {
  const name = `${object.kind} ${object.metadata.name}`;
  if (held) return `Every machine is healthy, and ${name} is paused.`;
  if (!hasObservedGeneration({ object }))
    return `Every machine is healthy, and the controller of ${name} has not read its spec: it is down or failing.`;
  const hints = ['ScalingUp', 'ScalingDown', 'RollingOut'].map((type) =>
    textAt(conditionOf(object, type), 'message'),
  );
  return [`Every machine is healthy, and ${name} makes no move.`, ...hints.filter(isDefined)].join('\n');
}

async function gather(machine: Machine, step: NodeStep, run: PacedRun): Promise<Evidence> {
  const { name = machine.name, namespace = step.namespace } = machine.infrastructure?.metadata ?? {};
  const hosts = [machine.host].filter(isDefined);
  const job = { ...TinkerbellKind.bmcJob, namespace, name: `${name}-poweroff` };
  const workflow = { ...TinkerbellKind.workflow, namespace, name };
  const { hardwareNamespace } = run.plan;
  const fleet = await readScope(run.api, {
    hardwareNamespace,
    hosts,
    objects: machine.host ? [job, workflow] : [],
  });
  const readNode = async (node: string) =>
    (await run.api.workload(clusterOf(step))).get({ ...Kind.node, name: node });
  return {
    machine,
    workflow: textAt(fleet.objects.get(workflow), 'status.state')?.replace('STATE_', ''),
    bmc: fleet.hosts.get(machine.host ?? '')?.bmc,
    powerOffFailed: conditionOf(fleet.objects.get(job), 'Failed')?.status === 'True',
    node: machine.node === undefined ? undefined : await readNode(machine.node).catch(() => null),
  };
}

function describeNode(node: KubeObject | null | undefined): string {
  if (!node) return node === null ? 'unknown' : 'none';
  const readiness = conditionOf(node, 'Ready')?.status === 'True' ? 'Ready' : 'NotReady';
  return valueAt(node, 'spec.unschedulable') === true ? `${readiness},cordoned` : readiness;
}

function causeOf(
  { machine, workflow, bmc, powerOffFailed }: Evidence,
  step: NodeStep,
  run: PacedRun,
): string {
  if (powerOffFailed)
    return 'its power-off Job failed, and is not retried: mend the BMC, then delete the Job';
  if (bmc && contactOf(bmc) === 'unreachable') return 'its BMC does not answer';
  if (machine.deleting && isBraked(machine))
    return hasFailed(machine)
      ? 'its Node has failed, and it waits at its brake'
      : 'braked by refit, and still serving';
  if (machine.deleting)
    return `its deletion is at ${textAt(conditionOf(machine.object, 'Deleting'), 'reason') ?? 'the drain or after'}`;
  if (isNodeUnreachable(machine))
    return 'its Node has stopped reporting: revive the host, or delete this Machine';
  if (machine.node) return 'its Node is not healthy: mend the host, or delete this Machine';
  if (!machine.host && step.pool) {
    const isEmpty = freeHosts(run.fleet, step.pool.selector).length === 0;
    return isEmpty
      ? `no spare matches ${describeSelector(step.pool.selector)}`
      : 'the provider claims no host';
  }
  if (workflow === 'SUCCESS') return 'the image is written, but the host has not joined: see its console';
  if (workflow === 'FAILED' || workflow === 'TIMEOUT')
    return 'its workflow failed: check the image URL and the disk';
  return workflow
    ? 'its workflow is not finishing: check netboot and DHCP'
    : 'its infrastructure is not ready';
}

function table(rows: readonly string[][]): string {
  const width = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(width(column)))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
