import { entriesOf } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import { checkImageVersion } from '../../planner/manifests/machine-checks.js';
import { checkVersions } from '../../planner/manifests/versions.js';
import { unique } from '../../support/collections.js';
import { minorNumberOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import type { Hop } from './chain.js';
import type { TopologyPlan } from './rounds.js';
import { classView, versionOf } from './views.js';

/** Why an upgrade that Cluster API would chain cannot be paced. */
export function chainRefusal(plan: TopologyPlan, chain: Hop[], place: FindingPlace): Finding | undefined {
  const { scope, name, live, wanted } = plan;
  const refusal = (message: string) => blocker('chain-unpaced', message, place);
  const extension = upgradePlannerOf(plan);
  if (extension && minorNumberOf(versionOf(wanted.cluster)) > minorNumberOf(live?.controlPlane?.version) + 1)
    return refusal(
      `The extension ${extension} chooses the versions on the way, and refit cannot ask it. Upgrade ${name} one minor a plan.`,
    );
  const [first] = chain;
  if (scope.gitOps && chain.length > 1)
    return refusal(
      `${scope.gitOps} would start an upgrade through ${listOf(chain.map(({ version }) => version))} at once. Commit and apply those versions one by one.`,
    );
  if (first && minorNumberOf(first.goal) < minorNumberOf(versionOf(live?.object)))
    return refusal(
      `${name} is on its way to ${versionOf(live?.object)}, and its workers move at ${first.goal} too. refit cannot take that upgrade over. Plan again once they have.`,
    );
  return undefined;
}

const upgradePlannerOf = ({ wanted }: TopologyPlan) =>
  wanted.blueprint && classView.readField(wanted.blueprint.object, 'upgradePlanner');

export function warnOfUpgradePlanner(plan: TopologyPlan, place: FindingPlace): Finding[] {
  const [extension, { name, live, wanted }] = [upgradePlannerOf(plan), plan];
  if (!extension || !live || live.controlPlane?.version === versionOf(wanted.cluster)) return [];
  const message = `The extension ${extension} may add versions on the way of ${name}'s upgrade. If it does, apply halts before a node is drained for one.`;
  return [warning('chain-external', message, place)];
}

/** The hops themselves keep to the rules of skew. What is left to check is how they start, and who stays behind. */
export function* checkChain(
  { name, wanted }: TopologyPlan,
  chain: Hop[],
  rounds: Round[],
  place: FindingPlace,
): Generator<Finding> {
  const versionsIn = (round: Round | undefined) =>
    round?.groups.map(({ target, live }) => ({ ...target, live, place })) ?? [];
  // A hosted control plane takes its version without a rollout.
  const hops = rounds.filter(
    ({ groups: [own] }) => own?.roll || (own?.live?.isHosted && own.target.edited === 'yes'),
  );
  yield* [...checkVersions(versionsIn(hops[0]), hops.slice(0, 1))].filter(
    ({ code }) => code !== 'version-left-behind',
  );
  const [controlPlane, ...workers] = versionsIn(rounds.at(-1));
  const deferred = workers.filter(({ version }) => version !== controlPlane?.version);
  if (controlPlane) yield* checkVersions([{ ...controlPlane, live: undefined }, ...deferred], []);

  for (const { target, machineTemplate } of hops.flatMap(({ groups }) => groups).filter(({ roll }) => roll)) {
    const { version = '' } = target;
    if (version === versionOf(wanted.cluster) || !machineTemplate) continue;
    if (checkImageVersion(machineTemplate, version, place).length === 0) continue;
    const message = `On the way, ${target.group ?? 'the control plane'} is rebuilt at ${version}, from an image that is named for another version. Have the class choose the image by builtin.${target.group ? 'machineDeployment' : 'controlPlane'}.version, or upgrade one minor a plan.`;
    yield blocker('hop-image-missing', message, place);
  }

  if (chain.length < 2 || entriesOf(wanted.cluster).length === 0) return;
  const message = `The control plane of ${name} is upgraded to each of ${listOf(chain.map(({ version }) => version))}, and its workers only to ${listOf(unique(chain.map(({ goal }) => goal)))}. While they are behind it, Cluster API replaces no worker that fails.`;
  yield note('chained-upgrade', message, place);
}
