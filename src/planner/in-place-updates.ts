import { extensionView } from '../api/cluster-api.js';
import { rulesFor } from '../control-planes/planners.js';
import { Kind } from '../kube/kinds.js';
import { groupLabel } from '../model/group.js';
import { type Finding, warning } from '../plan/finding.js';
import { unique } from '../support/collections.js';
import { listOf } from '../support/words.js';
import type { ClusterChange, GroupChange } from './change.js';
import type { PlanContext } from './context.js';

/** What a controller asks an extension before it replaces a Machine, where the gate `InPlaceUpdates` is on. */
const HOOKS = { 'control-plane': 'CanUpdateMachine', worker: 'CanUpdateMachineSet' };

/**
 * Marks the rollouts that an extension may do in place. Only the extension knows whether it will, so they keep their
 * spares and their brakes. See `tryInPlaceUpdate` and `reconcileInPlaceUpdateIntent` upstream.
 */
export function withInPlaceUpdates(
  { fleet }: PlanContext,
  change: ClusterChange,
): { change: ClusterChange; findings: Finding[] } {
  const installed = fleet.objects.ofType(Kind.extension).map(extensionView.read);
  const extensionsFor = ({ target, roll, strategy, live }: GroupChange) => {
    const asks = target.role === 'worker' || rulesFor(live?.object).asksToUpdateInPlace;
    if (!roll || strategy.type !== 'RollingUpdate' || !asks) return [];
    return installed.filter(({ handlers }) => handlers.some(({ hook }) => hook === HOOKS[target.role]));
  };
  const offered = change.rounds
    .flatMap(({ groups }) => groups)
    .filter((each) => extensionsFor(each).length > 0);
  if (offered.length === 0) return { change, findings: [] };

  const rounds = change.rounds.map((round) => ({
    ...round,
    groups: round.groups.map((group) => (offered.includes(group) ? { ...group, mayBeInPlace: true } : group)),
  }));
  const names = unique(offered.flatMap(extensionsFor).map(({ object }) => object.metadata.name));
  const groups = unique(offered.map(({ target }) => groupLabel(target)));
  const message =
    `The extension ${listOf(names)} may update nodes of ${listOf(groups)} in place, and not replace them. ` +
    "No brake stops that, so apply checks all of a group's hosts before it starts, and no check or limit of the policy " +
    'comes between two such updates. A node that is replaced still waits at its brake.';
  return {
    change: { ...change, rounds },
    findings: [warning('in-place-possible', message, { cluster: change.name })],
  };
}
