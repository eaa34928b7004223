import { objectName } from '../../kube/objects.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import type { ObjectWrite } from '../../plan/write.js';
import { presentSize, type Round, unchangedGroup } from '../../planner/change.js';
import {
  buildRounds,
  type DraftRound,
  movesHosts,
  removedGroup,
  type Staging,
  untouchedGroup,
} from '../../planner/rounds.js';
import { isDefined } from '../../support/collections.js';
import { minorOf } from '../../support/version.js';
import { causesOf, spelledAsWritten } from './causes.js';
import { withDrift } from './drift.js';
import { gateOf } from './gate.js';
import { checkHazards } from './hazards.js';
import { checkJoining } from './joining.js';
import { fullVersion } from './objects.js';
import { type GroupState, predictGroup, predictNewGroup } from './predict.js';
import {
  findNodeGroup,
  liveGroupOf,
  nameOf,
  nodeGroupsOf,
  placeOf,
  type Specs,
  type Subject,
} from './specs.js';
import { type Stage, sameSpecs, stagesIn } from './stages.js';
import { childGenerations, type Revisions, writesFor } from './writes.js';

/** Where the rounds so far have left the cluster. */
interface ClusterState {
  specs: Specs;
  written: Revisions;
  /** By group name. The control plane has none. */
  states: ReadonlyMap<string | undefined, GroupState>;
}

/** The rounds of an edit, each with its stage. */
export function roundsOf(subject: Subject, staging: Staging) {
  const states = new Map(groupsOf(subject.live).map((group) => [group.name, stateOf(subject, group)]));
  let state: ClusterState = { specs: subject.current, written: new Map(), states };
  const [stages, missingImages, hazards]: [Stage[], Finding[], Finding[]] = [[], [], []];
  const rounds = buildRounds(staging, function* (span, earlier) {
    for (const stage of stagesIn(subject, span)) {
      missingImages.push(...(stage.findings ?? []));
      if (!stage.isMain && sameSpecs(state.specs, stage.specs)) continue;
      const { round, after, findings } = roundOf(subject, state, stage.specs, earlier);
      stages.push(stage);
      hazards.push(...findings);
      state = after;
      yield round;
    }
  });
  return { rounds, stages, missingImages, hazards };
}

/** What is left to do when the specs are written and reconciled, as after a run that was parked. */
export function leftoverRounds({ live, current }: Subject): Round[] {
  const groups = groupsOf(live).map((group) => {
    if (group.object.metadata.deletionTimestamp && !findNodeGroup(current, group.name)) {
      return removedGroup(group, group.machines.length);
    }
    return { ...unchangedGroup(group), replicas: { from: presentSize(group), to: group.replicas } };
  });
  const { unwritten } = writesFor(current, new Map(), current, true);
  const preconditions = [...unwritten, ...readiness(live)];
  const round = { writes: [], preconditions, groups, controlPlane: live.controlPlane?.object };
  return buildRounds({ shrinksFirst: false, growsLast: false }, () =>
    groups.some(movesHosts) ? [round] : [],
  );
}

function readiness({ namespace, name }: Cluster): Precondition[] {
  return [{ check: 'not-paused', cluster: { namespace, name } }, { check: 'bmcs' }];
}

function stateOf({ context, current }: Subject, group: Group): GroupState {
  // A version that was assumed from spec files is reliable only in its minor.
  const minor = minorOf(group.version ?? '');
  const assumedVersion = fullVersion(current.cluster.spec, minor, context.fleet.objects) ?? minor;
  return {
    version: context.snapshot.assumed ? assumedVersion : group.version,
    replicas: group.replicas,
    machines: presentSize(group),
    autoscaled: group.autoscaled,
    machineTemplates: [group.infrastructureTemplate?.name].filter(isDefined),
    bootstrapTemplates: [group.bootstrapTemplate?.name].filter(isDefined),
  };
}

function roundOf(subject: Subject, before: ClusterState, specs: Specs, earlier: readonly DraftRound[]) {
  const { context, live: cluster, current } = subject;
  const { objects } = context.fleet;
  const isFirstRound = earlier.length === 0;
  const { writes, unwritten, written } = writesFor(specs, before.written, current, isFirstRound);

  const groups = nodeGroupsOf(specs).map((group) => {
    const live = liveGroupOf(cluster, group);
    const edits = causesOf(before.specs, specs, group, objects)
      .filter((cause) => cause.machine || cause.config || cause.overlooked || cause.isVersion)
      .map((cause) => ({ ...cause, reason: spelledAsWritten(cause.reason, writes) }));
    const input = {
      group,
      old: findNodeGroup(before.specs, group.name),
      live,
      isFirstRound,
      pending: live && untouchedGroup(live, earlier).roll,
      state: before.states.get(group.name),
      causes: isFirstRound && live ? withDrift(subject, { specs, group, live, context }, edits) : edits,
      fullVersion: fullVersion(specs.cluster.spec, group.minor, objects),
    };
    return input.state ? predictGroup(input, input.state) : predictNewGroup(input, cluster.name);
  });
  const after = { specs, written, states: new Map(groups.map(({ group, next }) => [group.name, next])) };
  const removals = cluster.workers.flatMap((worker) => {
    const state = before.states.get(worker.name);
    return state && !after.states.has(worker.name) ? [removedGroup(worker, state.machines)] : [];
  });

  const round: DraftRound = {
    // An edit that is stored and not yet rendered needs no write.
    isNeeded: true,
    writes,
    preconditions: [...unwritten, ...readiness(cluster)],
    groups: [...groups.map(({ change }) => change), ...removals],
    gate: gateOf(groups),
    controlPlane: cluster.controlPlane?.object,
  };
  const findings = [
    ...checkHazards({ specs, groups, objects }),
    ...checkJoining(specs, groups),
    ...checkNoticed(writes, before, after),
  ];
  return { round, after, findings };
}

function* checkNoticed(writes: ObjectWrite[], before: ClusterState, after: ClusterState): Generator<Finding> {
  const { cluster } = after.specs;
  if (writes.length === 0 || writes.some(({ object }) => objectName(object) === nameOf(cluster))) return;
  if (childGenerations(before.specs, before.written) !== childGenerations(after.specs, after.written)) return;
  const message =
    "EKS Anywhere notices an edit by the sum of its configs' generations, and this one leaves that sum as it is, " +
    "so it would be ignored. Edit the Cluster's spec as well, for instance a machineHealthCheck timeout.";
  yield blocker('edit-unnoticed', message, placeOf(cluster));
}
