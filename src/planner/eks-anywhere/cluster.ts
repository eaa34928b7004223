import { objectName } from '../../kube/objects.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { diffFields } from '../../support/fields.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Round } from '../change.js';
import { isUnreconciled } from './drift.js';
import { checkImmutable } from './immutable.js';
import { minorsBetween } from './minors.js';
import { checkAgainstManager, checkRelease, controllerVersion } from './releases.js';
import { leftoverRound, roundsOf } from './rounds.js';
import { checkClimb, checkReleaseSkew, checkRunning } from './skew.js';
import { nodeGroupsOf, placeOf, workersOf } from './specs.js';
import { type Stage, type Subject, singleStage, stagesOf } from './stages.js';
import { checkCoverage, checkLiveState, checkReach } from './surroundings.js';
import { checkValidity } from './validity.js';
import { writesFor } from './writes.js';

const isError = ({ severity }: Finding) => severity === 'error';

/** Plans one cluster whose specs could be read on both sides. `usersOf` names the clusters that use a config. */
export function planCluster(
  subject: Subject,
  options: { gitOps: boolean; usersOf: (key: string) => string[] },
): { rounds: Round[]; findings: Finding[] } {
  const { context, live, current, desired } = subject;
  const { fleet, snapshot } = context;
  const invalid = checkValidity(desired);
  const findings = [...invalid, ...checkCoverage(subject)];

  const { writes } = writesFor(desired, new Map(), { exact: true, secrets: snapshot.secretDifferences });
  if (writes.length === 0 && !isUnreconciled(subject)) {
    const leftover = leftoverRound(subject);
    if (!leftover) return { rounds: [], findings };
    return { rounds: [leftover], findings: [...findings, ...[...checkLiveState(subject)].filter(isError)] };
  }

  const unclimbable = [...checkClimb(current, desired)];
  const canStage = unclimbable.length === 0 && hasOrderlyVersions(subject);
  const staged = canStage ? stagesOf(subject) : { stages: [singleStage(subject)], findings: [] };
  const { stages } = staged;
  const { rounds, findings: hazards } = roundsOf(subject, stages);
  const isSound = !invalid.some(isError) && staged.findings.length === 0;
  findings.push(
    ...checkLiveState(subject),
    ...checkImmutable(subject, controllerVersion(current, fleet.objects), snapshot.secretDifferences),
    ...unclimbable,
    ...checkReleaseSkew(current, desired),
    ...stages
      .slice(0, stages.findIndex(({ isMain }) => isMain) + 1)
      .flatMap(({ specs }) => [...checkRunning(live, current, specs)]),
    ...stages.flatMap(({ specs }) => [...checkRelease(specs, fleet.objects)]),
    ...checkAgainstManager(desired, fleet.objects, snapshot.assumed),
    ...checkReach(subject, writes, options.usersOf),
    ...staged.findings,
    ...(isSound ? stages.slice(0, -1).flatMap(checkStage) : []),
    ...hazards,
    ...advice(subject),
    ...(options.gitOps ? checkOneMerge(subject, rounds) : []),
  );
  return { rounds, findings };
}

/** Rounds can be worked out only between versions that can be counted, with no pin ahead of its cluster. */
function hasOrderlyVersions({ current, desired }: Subject): boolean {
  const goal = desired.cluster.spec.kubernetesVersion;
  const groups = [...nodeGroupsOf(current), ...nodeGroupsOf(desired)];
  const names = workersOf(desired).map(({ name }) => name);
  const isCountable = (minor: string) => /^\d+\.\d+$/.test(minor) && minorsBetween(minor, goal) >= 0;
  return new Set(names).size === names.length && groups.every(({ minor }) => isCountable(minor));
}

function checkStage({ title, specs }: Stage): Finding[] {
  return checkValidity(specs)
    .filter(isError)
    .map((finding) => ({
      ...finding,
      code: 'round-invalid',
      message: `The round "${title}" would leave the specs invalid, so split the change or correct its hop image. ${finding.message}`,
    }));
}

function* advice({ current, desired }: Subject): Generator<Finding> {
  const { cluster } = desired;
  const [old, next] = [current.cluster.spec, cluster.spec];
  const [had, has] = [current, desired].map((specs) => workersOf(specs).length > 0);
  if (had !== has && old.kubernetesVersion !== next.kubernetesVersion) {
    const message =
      `${has ? 'Adding the first' : 'Removing the last'} worker group replaces the control plane, and EKS Anywhere ` +
      'refuses that in the write that changes the version. So the control plane is replaced once more than the upgrade needs.';
    yield warning(
      'control-plane-rolls-twice',
      message,
      placeOf(cluster, 'spec', 'workerNodeGroupConfigurations'),
    );
  }
  const extraArgs = next.controlPlaneConfiguration.apiServerExtraArgs;
  if (extraArgs && !sameJson(extraArgs, old.controlPlaneConfiguration.apiServerExtraArgs)) {
    const message =
      "apiServerExtraArgs needs its feature flag on EKS Anywhere's controller. Without it, apply stops at its dry run.";
    yield warning(
      'feature-flag',
      message,
      placeOf(cluster, 'spec', 'controlPlaneConfiguration', 'apiServerExtraArgs'),
    );
  }
}

function* checkOneMerge({ desired }: Subject, rounds: Round[]): Generator<Finding> {
  const [first] = rounds;
  if (!first || rounds.length === 1) return;
  const edits = first.writes.flatMap(({ object, before, after }) => {
    if (before === null) return [`the new ${objectName(object)}`];
    return diffFields(before, after ?? {}).map(({ path, after: value }) => {
      const field = `${objectName(object)} ${path}`;
      if (value === undefined) return `${field} removed`;
      return typeof value === 'object' ? field : `${field}: ${value}`;
    });
  });
  const message =
    `Flux applies a merge in one write, and this change needs ${rounds.length} (${rounds.map(({ title }) => title).join(', then ')}). ` +
    `First commit only ${listOf(edits)}. Apply that, then plan the rest.`;
  yield blocker('gitops-several-rounds', message, placeOf(desired.cluster));
}
