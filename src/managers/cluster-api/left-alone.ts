import { type KubeObject, objectName } from '../../kube/objects.js';
import { gitOpsOwnerOf, isKeptFromPruning } from '../../model/gitops.js';
import { type Group, groupLabel } from '../../model/group.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { unchangedGroup } from '../../planner/change.js';
import { sameJson } from '../../support/json.js';
import { count } from '../../support/words.js';
import { type ClusterPlan, undescribedGroups } from './rounds.js';

const PACEABLE = ['RollingUpdate', 'OnDelete', 'Provider'];

/** Names each live group that the files do not describe. Its pending rollout is still finished. */
export function* checkLeftAlone(plan: ClusterPlan): Generator<Finding> {
  const { name: cluster, edits, groups } = plan;
  const described = [...edits, ...groups.map(({ edit }) => edit)].flatMap(({ live }) => live ?? []);
  for (const group of undescribedGroups(plan)) {
    const { target, strategy, roll } = unchangedGroup(group);
    const place = { cluster, object: objectName(group.object) };
    if (roll && !PACEABLE.includes(strategy.type)) {
      const message = `refit cannot pace the strategy ${strategy.type} of ${groupLabel(target)}. Use RollingUpdate or OnDelete.`;
      yield blocker('strategy-unsupported', message, place);
    }
    const fact = `The files do not describe ${place.object} of ${cluster}`;
    const pruner = prunerOf(group, described);
    if (pruner && (group.replicas > 0 || group.machines.length > 0)) {
      const message = `${fact}, which ${pruner} applies along with them. If it prunes, the merge deletes ${count(group.replicas, 'machine')} at once. Give refit all of the cluster's files. To remove a worker group, first commit and apply replicas: 0.`;
      yield blocker('gitops-group-dropped', message, place);
    } else if (group.role === 'control-plane') {
      yield note('group-left-alone', `${fact}, which refit leaves alone.`, place);
    } else {
      const message = pruner
        ? `${fact}, which has no machines. ${pruner} deletes it if it prunes.`
        : `${fact}, which refit leaves alone. To remove it, scale it to 0 and then delete it with kubectl.`;
      yield warning('group-left-alone', message, place);
    }
  }
}

/** The tool that applied the group from the same source as the files' objects, and may delete what that has lost. */
function prunerOf({ object }: Group, described: KubeObject[]): string | undefined {
  const owner = gitOpsOwnerOf(object);
  const isFromSameSource = described.some((other) => sameJson(gitOpsOwnerOf(other), owner));
  return isFromSameSource && !isKeptFromPruning(object) ? owner?.tool : undefined;
}
