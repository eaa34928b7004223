import { type KubeObject, keyOf, objectKey, objectName } from '../../kube/objects.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import { isSkippedByFlux } from '../../model/gitops.js';
import { groupLabel } from '../../model/group.js';
import { isPausedByOthers } from '../../plan/checks.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { groupBy, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { Round } from '../change.js';
import type { Scope } from '../scope.js';

interface Work {
  live?: Cluster;
  /** The cluster's objects as the files would leave them. */
  written: KubeObject[];
  rounds: Round[];
}

/** What keeps a cluster's rounds from being applied, whoever runs the cluster. With no rounds, nothing does. */
export function* checkRounds(
  { gitOps }: Scope,
  { live, written, rounds }: Work,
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
      const message = `A MachineDeployment and a MachinePool are both called ${name}, and a plan knows a group by its name. Rename one.`;
      yield blocker('group-name-shared', message, place);
    }
  }

  const awaited = new Set(
    gitOps ? rounds.flatMap(({ writes }) => writes.map(({ object }) => objectKey(object))) : [],
  );
  for (const object of present.filter((each) => isSkippedByFlux(each) && awaited.has(keyOf(each)))) {
    const message = `Flux skips ${objectName(object)}, so a merge would not arrive. Take kustomize.toolkit.fluxcd.io/reconcile off it, and plan again.`;
    yield blocker('gitops-disabled', message, place);
  }

  // A merge is applied as it stands, all at once.
  if (gitOps && rounds.length > 1) {
    const commits = rounds.map((round, index) => `(${index + 1}) ${describeCommit(round)}`);
    const message = `${gitOps} would apply this change at once, and it needs ${rounds.length} rounds. Commit and apply them one by one: ${commits.join('; ')}.`;
    yield blocker('gitops-several-rounds', message, place);
  }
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
