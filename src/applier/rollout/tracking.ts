import { infrastructureView } from '../../api/cluster-api.js';
import type { Group } from '../../model/group.js';
import { isBraked, type Machine, nameInPlan } from '../../model/machine.js';
import type { NodeStep } from '../../plan/step-traits.js';
import type { HostPhase } from '../events.js';
import type { PacedRun } from '../run.js';
import { roundOf, targetOf } from './rounds.js';

type Sighting = { host: string; phase: HostPhase };

export function phaseOf(machine: Machine): HostPhase {
  if (machine.deleting) return isBraked(machine) && machine.node ? 'braked' : 'draining';
  if (machine.healthy) return 'ready';
  const isProvisioned = machine.infrastructure && infrastructureView.read(machine.infrastructure).isReady;
  return machine.node || isProvisioned ? 'joining' : 'provisioning';
}

/** Tells the journal and the listeners what each of the step's hosts is doing. */
export function trackHosts(
  step: NodeStep,
  group: Group | undefined,
  run: PacedRun,
  isBeginning = false,
): void {
  const machines = (group?.machines ?? []).filter((machine) => machine.host !== undefined || !step.pool);
  const settled = run.once(`settled machines of ${step.id}`, () => settledAmong(machines, step, run));
  const seen = run.once(`phases of ${step.id}`, () => new Map<string, Sighting>());
  const tell = ({ host, phase }: Sighting) =>
    run.emit({ type: 'host', step: step.id, cluster: step.cluster, group: step.group, host, phase });

  const present = new Set(machines.map(({ name }) => name));
  for (const [name, { host }] of seen) {
    if (present.has(name)) continue;
    seen.delete(name);
    tell({ host, phase: 'released' });
  }

  const moving = machines.filter((machine) => machine.deleting || !settled.has(machine.name));
  for (const machine of moving) {
    const sighting = { host: nameInPlan(machine), phase: phaseOf(machine) };
    const last = seen.get(machine.name)?.phase;
    if (last === sighting.phase || (last === 'ready' && !machine.deleting)) continue;
    // The step did not build one that was there before its release, nor one with which an old MachineSet heals itself.
    if (last === undefined && machine.upToDate && !machine.deleting && !isBeginning)
      run.journal.openHost(step.id, 'wiped', sighting.host);
    if (sighting.phase === 'draining') run.journal.openHost(step.id, 'hosts', sighting.host);
    seen.set(machine.name, sighting);
    tell(sighting);
  }

  const leaving = moving.filter((machine) => machine.deleting);
  const arriving = moving.filter((machine) => !machine.healthy && !machine.deleting);
  run.journal.closeHosts(step.id, 'hosts', new Set(leaving.map(nameInPlan)));
  run.journal.closeHosts(step.id, 'wiped', new Set(arriving.map(nameInPlan)));
}

/** The names of the machines that were up before the step began, and so are not reported. */
function settledAmong(machines: readonly Machine[], step: NodeStep, run: PacedRun): Set<string> {
  // A new group is not held, so its machines can be up before its step begins.
  const isNew = targetOf(roundOf(step, run), step)?.edited === 'created';
  const recorded = new Set(run.journal.step(step.id)?.wiped.map(({ host }) => host));
  const settled = machines.filter(
    (machine) => machine.hasJoined && (!isNew || recorded.has(nameInPlan(machine))),
  );
  return new Set(settled.map(({ name }) => name));
}
