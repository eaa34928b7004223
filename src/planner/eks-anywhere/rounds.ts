import { objectName } from '../../kube/objects.js';
import { type Cluster, findGroup, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import type { ObjectWrite } from '../../plan/write.js';
import { isDefined } from '../../support/collections.js';
import { minorOf } from '../../support/version.js';
import { type Round, unchangedGroup, unchangedRound } from '../change.js';
import { causesOf, spelledAsWritten } from './causes.js';
import { withDrift } from './drift.js';
import { gateOf, standingOf } from './gate.js';
import { hazardsOf } from './hazards.js';
import {
  type GroupInput,
  type GroupState,
  predictGroup,
  predictNewGroup,
  predictRemoval,
  presentSize,
} from './predict.js';
import { fullVersion, releaseChanges } from './releases.js';
import { findNodeGroup, type NodeGroup, nameOf, nodeGroupsOf, placeOf, type Specs } from './specs.js';
import type { Stage, Subject } from './stages.js';
import { childGenerations, type Ledger, writesFor } from './writes.js';

/** Where the rounds so far have left the cluster. */
interface Progress {
  specs: Specs;
  ledger: Ledger;
  /** By group name. The control plane has none. */
  states: ReadonlyMap<string | undefined, GroupState>;
}

export function roundsOf(subject: Subject, stages: Stage[]): { rounds: Round[]; findings: Finding[] } {
  const states = new Map(groupsOf(subject.live).map((group) => [group.name, stateOf(subject, group)]));
  let progress: Progress = { specs: subject.current, ledger: new Map(), states };
  const rounds: Round[] = [];
  const findings: Finding[] = [];
  for (const stage of stages) {
    const next = advance(subject, progress, stage, rounds.length === 0);
    rounds.push(next.round);
    findings.push(...next.findings);
    progress = next.progress;
  }
  return { rounds, findings };
}

/** What is left to do when the specs are written and reconciled, as after a run that was parked. */
export function leftoverRound({ live, current }: Subject): Round | undefined {
  const groups = groupsOf(live).map((group) => {
    if (group.object.metadata.deletionTimestamp && !findNodeGroup(current, group.name)) {
      return predictRemoval(group, group.machines.length);
    }
    return { ...unchangedGroup(group), replicas: { from: presentSize(group), to: group.replicas } };
  });
  if (!groups.some(({ roll, replicas }) => roll || replicas.from !== replicas.to)) return undefined;
  const { unwritten } = writesFor(current, new Map(), { exact: true, secrets: {} });
  return {
    ...unchangedRound(live, 'Finish pending work'),
    groups,
    preconditions: [...unwritten, ...readiness(live)],
  };
}

function readiness({ namespace, name }: Cluster): Precondition[] {
  return [{ check: 'not-paused', cluster: { namespace, name } }, { check: 'bmcs' }];
}

function stateOf({ context, current }: Subject, group: Group): GroupState {
  // A version worked out from spec files is good for its minor only.
  const minor = minorOf(group.version ?? '');
  const assumedVersion = fullVersion(current.cluster.spec, minor, context.fleet.objects) ?? minor;
  return {
    version: context.snapshot.assumed ? assumedVersion : group.version,
    replicas: group.replicas,
    autoscaled: group.autoscaled,
    machineTemplates: [group.infrastructureTemplate?.name].filter(isDefined),
    bootstrapTemplates: [group.bootstrapTemplate?.name].filter(isDefined),
  };
}

function advance(subject: Subject, before: Progress, { title, specs, isMain }: Stage, isFirstRound: boolean) {
  const { context, live: cluster } = subject;
  const { objects } = context.fleet;
  const secrets = isMain ? context.snapshot.secretDifferences : {};
  const { writes, unwritten, ledger } = writesFor(specs, before.ledger, { exact: isFirstRound, secrets });
  const newRelease = releaseChanges(before.specs.cluster.spec, specs.cluster.spec, objects);

  const inputOf = (group: NodeGroup): GroupInput => {
    const old = findNodeGroup(before.specs, group.name);
    const live = findGroup(cluster, { role: group.role, group: group.name });
    const sides = old && { before: before.specs, after: specs, old, group, releaseChanges: newRelease };
    const edits = (sides ? causesOf(sides, secrets) : [])
      .filter((cause) => cause.machine || cause.config || cause.overlooked || cause.isVersion)
      .map((cause) => ({ ...cause, reason: spelledAsWritten(cause.reason, writes) }));
    return {
      group,
      old,
      live,
      isFirstRound,
      state: before.states.get(group.name),
      causes: isFirstRound && live ? withDrift(subject, group, live, edits) : edits,
      fullVersion: fullVersion(specs.cluster.spec, group.minor, objects),
    };
  };
  const groups = nodeGroupsOf(specs).map((group) => {
    const input = inputOf(group);
    const prediction = input.state ? predictGroup(input, input.state) : predictNewGroup(input, cluster.name);
    return { input, ...prediction, standing: standingOf(input, prediction) };
  });
  const states = new Map(groups.map(({ input, state }) => [input.group.name, state]));
  const removals = cluster.workers.flatMap((worker) => {
    const state = before.states.get(worker.name);
    return state && !states.has(worker.name) ? [predictRemoval(worker, state.replicas)] : [];
  });

  const round: Round = {
    title,
    writes,
    preconditions: [...unwritten, ...readiness(cluster)],
    groups: [...groups.map(({ change }) => change), ...removals],
    gate: gateOf(groups.map(({ standing }) => standing)),
    controlPlane: cluster.controlPlane?.object,
  };
  const progress = { specs, ledger, states };
  const workersUpgrade = groups.some(({ standing }) => standing.upgrades && standing.group.role === 'worker');
  const findings = [
    ...groups.flatMap(({ input, change }) => hazardsOf({ ...input, change, specs, objects, workersUpgrade })),
    ...checkNoticed(writes, before, progress),
  ];
  return { round, progress, findings };
}

function* checkNoticed(writes: ObjectWrite[], before: Progress, after: Progress): Generator<Finding> {
  const { cluster } = after.specs;
  if (writes.length === 0 || writes.some(({ object }) => objectName(object) === nameOf(cluster))) return;
  if (childGenerations(before.specs, before.ledger) !== childGenerations(after.specs, after.ledger)) return;
  const message =
    "EKS Anywhere notices an edit by the sum of its configs' generations, and this one leaves that sum as it is, " +
    "so it would be ignored. Edit the Cluster's spec as well, for instance a machineHealthCheck timeout.";
  yield blocker('edit-unnoticed', message, placeOf(cluster));
}
