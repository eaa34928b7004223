import { note } from '../../plan/finding.js';
import { type RolloutRule, under } from '../../planner/rollout-rules.js';
import { checkMembers, checkRollingUpdate, type PlaneMove, reviewMoves, warnUnbraked } from '../checks.js';
import type { ControlPlanePlanner } from '../profile.js';
import { hasOtherConfig } from './profile.js';

/** See `MachinesNeedingRollout` in the provider's controllers/controlplane.go. */
const RULES: RolloutRule[] = [
  {
    effect: 'in-place',
    fields: [
      ...['replicas', 'rolloutStrategy', 'controlPlaneConfig.init'],
      ...under('infrastructureTemplate', ['namespace', 'apiVersion']),
    ],
  },
  { effect: 'certain', fields: ['version', 'infrastructureTemplate', 'controlPlaneConfig.controlplane'] },
];

/** refit rolls it by writing its strategy and size, which a GitOps tool would undo. */
function review(move: PlaneMove, gitOpsTool: string | undefined) {
  const { group, place } = move;
  const findings = checkMembers(move);
  if (group.roll || group.replicas.to < group.replicas.from) {
    const message = `Talos removes a control-plane node without draining it, so any workloads on ${place.object} stop without warning.`;
    findings.push(note('rollout-undrained', message, place));
  }
  if (!group.roll) return { findings };
  if (!gitOpsTool) {
    const message = `Apply rolls ${place.object} by setting its strategy to OnDelete, and changing its replicas by one for each host. It puts both back at the end.`;
    return { findings: [note('rollout-stepwise', message, place), ...findings] };
  }
  const why = `Talos takes a member out of etcd without waiting for a brake, and ${gitOpsTool} would undo the writes that pace it instead`;
  return {
    group: { ...group, strategy: { ...group.strategy, type: 'Unbraked' } },
    findings: [...findings, ...checkRollingUpdate(move), warnUnbraked(move, why)],
  };
}

export const talosPlanner: ControlPlanePlanner = {
  rolloutRules: RULES,
  hasOutdatedSettings: hasOtherConfig,
  followUp: {
    path: 'spec.rolloutStrategy',
    plan: (_, change) => reviewMoves(change, (move) => review(move, change.gitOpsTool)),
  },
};
