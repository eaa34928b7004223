import { type KubeObject, keyOf, objectKey, objectName, refTo } from '../../kube/objects.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import { isSkippedByFlux } from '../../model/gitops.js';
import { groupLabel } from '../../model/group.js';
import { isPausedByOthers } from '../../plan/checks.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { Round } from '../change.js';
import type { Scope } from '../scope.js';

/** A round is stale once somebody pauses its cluster, or changes an object that it depends on and does not write. */
export function preconditionsOf(
  { fleet }: Scope,
  cluster: Cluster | undefined,
  dependencies: (KubeObject | undefined)[],
): Precondition[] {
  const live = dependencies.map((object) => object && fleet.objects.get(refTo(object))).filter(isDefined);
  const unchanged = unique(live).map(
    (object): Precondition => ({ check: 'content', object: refTo(object), expected: { spec: object.spec } }),
  );
  if (!cluster) return unchanged;
  return [
    { check: 'not-paused', cluster: { namespace: cluster.namespace, name: cluster.name } },
    ...unchanged,
  ];
}

/** What keeps a cluster's rounds from being applied. `written` are its objects as the files would leave them. */
export function* checkRounds(
  { gitOps }: Scope,
  { live, written }: { live?: Cluster; written: KubeObject[] },
  rounds: Round[],
  place: FindingPlace,
): Generator<Finding> {
  if (rounds.length === 0) return;
  if (live?.object.metadata.deletionTimestamp) {
    yield blocker('cluster-deleting', `Cluster/${live.name} is being deleted.`, place);
  }

  const present = live ? [live, ...groupsOf(live)].map(({ object }) => object) : [];
  const paused = unique([...present, ...written].filter(isPausedByOthers).map(objectName));
  if (paused.length > 0) {
    const message = `Nothing can be rolled out while ${listOf(paused)} ${paused.length === 1 ? 'is' : 'are'} paused. Lift the pause, in the cluster and in the files, and plan again.`;
    yield blocker('cluster-paused', message, place);
  }

  for (const { groups } of rounds) {
    for (const [name, namesakes] of groupBy(groups, ({ target }) => target.group)) {
      const pools = namesakes.filter(({ strategy }) => strategy.type === 'Provider');
      if (pools.length === 0 || pools.length === namesakes.length) continue;
      const message = `A MachineDeployment and a MachinePool are both called ${name}, and a plan identifies a group by its name. Rename one.`;
      yield blocker('group-name-shared', message, place);
    }
  }

  const awaited = new Set(
    gitOps ? rounds.flatMap(({ writes }) => writes.map(({ object }) => objectKey(object))) : [],
  );
  yield* checkSkippedByFlux(
    present.filter((each) => awaited.has(keyOf(each))),
    place,
  );

  // A merge is applied as it stands, all at once.
  if (gitOps && rounds.length > 1) {
    const commits = rounds.map((round, index) => `(${index + 1}) ${describeCommit(round)}`);
    const message = `${gitOps} would apply this change at once, and it needs ${rounds.length} rounds. Commit and apply them one by one: ${commits.join('; ')}.`;
    yield blocker('gitops-several-rounds', message, place);
  }
}

/** For the live objects that a merge has to change. */
export function checkSkippedByFlux(awaited: KubeObject[], place: FindingPlace): Finding[] {
  return awaited.filter(isSkippedByFlux).map((object) => {
    const message = `Flux skips ${objectName(object)}, so a merge would not arrive. Take kustomize.toolkit.fluxcd.io/reconcile off it, and plan again.`;
    return blocker('gitops-disabled', message, place);
  });
}

function describeCommit({ groups }: Round): string {
  const edits = 'every edit that does not scale';
  const sizes = groups
    .filter(({ replicas }) => replicas.from !== replicas.to)
    .map(({ target, replicas }) => `${groupLabel(target)} to ${replicas.to}`);
  if (sizes.length === 0) return edits;
  const scaling = `scale ${sizes.join(', ')}`;
  return groups.some(({ roll }) => roll) ? `${scaling}, with ${edits}` : scaling;
}
