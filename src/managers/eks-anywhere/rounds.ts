import { objectName } from '../../kube/objects.js';
import { type Cluster, findGroup, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import type { ObjectWrite } from '../../plan/write.js';
import { presentSize, type Round, unchangedGroup, unchangedRound } from '../../planner/change.js';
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
import { type GroupState, type Prediction, predictGroup, predictNewGroup } from './predict.js';
import { releaseChanges } from './releases.js';
import { findNodeGroup, nameOf, nodeGroupsOf, placeOf, type Specs } from './specs.js';
import { type Stage, sameSpecs, stagesIn } from './stages.js';
import type { Subject } from './subject.js';
import { childGenerations, type Revisions, writesFor } from './writes.js';

/** Where the rounds so far have left the cluster. */
interface ClusterState {
  specs: Specs;
  written: Revisions;
  /** By group name. The control plane has none. */
  states: ReadonlyMap<string | undefined, GroupState>;
}

export function roundsOf(subject: Subject, staging: Staging) {
  const states = new Map(groupsOf(subject.live).map((group) => [group.name, stateOf(subject, group)]));
  let state: ClusterState = { specs: subject.current, written: new Map(), states };
  const [stages, missingImages, hazards]: [Stage[], Finding[], Finding[]] = [[], [], []];
  const rounds = buildRounds(staging, function* (span, earlier) {
    for (const stage of stagesIn(subject, span, state.specs)) {
      missingImages.push(...(stage.findings ?? []));
      if (!stage.isMain && sameSpecs(state.specs, stage.specs)) continue;
      const next = advance(subject, state, stage, earlier);
      stages.push(stage);
      hazards.push(...next.findings);
      state = next.progress;
      yield next.round;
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
  const { unwritten } = writesFor(current, new Map(), { exact: true, current });
  const round = {
    ...unchangedRound(live, 'Finish pending work'),
    groups,
    preconditions: [...unwritten, ...readiness(live)],
  };
  return groups.some(movesHosts) ? [round] : [];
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
    machines: presentSize(group),
    autoscaled: group.autoscaled,
    machineTemplates: [group.infrastructureTemplate?.name].filter(isDefined),
    bootstrapTemplates: [group.bootstrapTemplate?.name].filter(isDefined),
  };
}

function advance(subject: Subject, before: ClusterState, stage: Stage, earlier: readonly DraftRound[]) {
  const { context, live: cluster, current } = subject;
  const { title, specs } = stage;
  const { writes, unwritten, written } = writesFor(specs, before.written, {
    exact: earlier.length === 0,
    current,
  });
  const groups = predictGroups(subject, before, { specs, writes, earlier });
  const states = new Map(groups.map(({ group, next }) => [group.name, next]));
  const removals = cluster.workers.flatMap((worker) => {
    const state = before.states.get(worker.name);
    return state && !states.has(worker.name) ? [removedGroup(worker, state.machines)] : [];
  });

  const round: DraftRound = {
    title,
    // An edit that is stored and not yet rendered needs no write.
    isNeeded: true,
    writes,
    preconditions: [...unwritten, ...readiness(cluster)],
    groups: [...groups.map(({ change }) => change), ...removals],
    gate: gateOf(groups),
    controlPlane: cluster.controlPlane?.object,
  };
  const progress = { specs, written, states };
  const findings = [
    ...checkHazards({ specs, groups, objects: context.fleet.objects }),
    ...checkJoining(specs, groups),
    ...checkNoticed(writes, before, progress),
  ];
  return { round, progress, findings };
}

/** What one round writes. */
interface Edit {
  specs: Specs;
  writes: ObjectWrite[];
  earlier: readonly DraftRound[];
}

function predictGroups(subject: Subject, before: ClusterState, edit: Edit): Prediction[] {
  const { specs, writes, earlier } = edit;
  const { objects } = subject.context.fleet;
  const newRelease = releaseChanges(before.specs.cluster.spec, specs.cluster.spec, objects);

  return nodeGroupsOf(specs).map((group) => {
    const old = findNodeGroup(before.specs, group.name);
    const live = findGroup(subject.live, { role: group.role, group: group.name });
    const sides = old && { before: before.specs, after: specs, old, group, releaseChanges: newRelease };
    const edits = (sides ? causesOf(sides) : [])
      .filter((cause) => cause.machine || cause.config || cause.overlooked || cause.isVersion)
      .map((cause) => ({ ...cause, reason: spelledAsWritten(cause.reason, writes) }));
    const input = {
      group,
      old,
      live,
      isFirstRound: earlier.length === 0,
      pending: live && untouchedGroup(live, earlier).roll,
      state: before.states.get(group.name),
      causes:
        earlier.length === 0 && live
          ? withDrift(subject, { specs, group, live, context: subject.context }, edits)
          : edits,
      fullVersion: fullVersion(specs.cluster.spec, group.minor, objects),
    };
    return input.state ? predictGroup(input, input.state) : predictNewGroup(input, subject.live.name);
  });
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
