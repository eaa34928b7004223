import { conditionOf } from '../../kube/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { type RolloutRule, under } from '../../planner/rollout-rules.js';
import { checkMembers, type PlaneMove, pinnedVersionIn, reviewMoves, warnUnbraked } from '../checks.js';
import type { ControlPlanePlanner } from '../profile.js';
import { k0sView } from './profile.js';

/** See `calculateMachineState` in k0smotron's internal/controller/controlplane/. */
const RULES: RolloutRule[] = [
  {
    effect: 'in-place',
    fields: [
      ...['replicas', 'updateStrategy', 'kubeconfigSecretMetadata', 'k0sConfigSpec.k0s'],
      ...under('machineTemplate', [
        'metadata',
        'infrastructureRef.namespace',
        'infrastructureRef.apiVersion',
      ]),
    ],
  },
  { effect: 'certain', fields: ['version', 'k0sConfigSpec', 'machineTemplate.infrastructureRef'] },
];

const VERSION = /^spec\.(topology\.)?version$/;

/** Only a change of version alone is made in place. A Machine that is outdated already does not say in what. */
function isInPlace({ group: { roll, live }, object }: PlaneMove): boolean {
  return (
    (k0sView.readField(object, 'strategy') ?? 'InPlace') === 'InPlace' &&
    roll?.reasons.every(({ field = '' }) => VERSION.test(field)) === true &&
    live?.machines.every(({ upToDate }) => upToDate) === true
  );
}

/** While it is not available, `reconcileInplaceK0sVersionUpdate` does nothing, and the machines are replaced. */
function checkAvailable({ group: { live }, place }: PlaneMove): Finding[] {
  if ((conditionOf(live?.object, 'Available')?.status ?? 'True') === 'True') return [];
  const message = `${place.object} is not Available, and would replace its machines instead of upgrading them in place. Repair it first.`;
  return [blocker('quorum-at-risk', message, place)];
}

/**
 * From 2.1, a deleting Machine keeps `isNeededScaleUp` false, and `isNeededScaleDown` then takes the next member. No
 * object says which release runs, but only k0smotron 2 serves v1beta2.
 */
function checkReplacement({ group: { live, replicas }, place }: PlaneMove): Finding[] {
  if (!live || live.object.apiVersion.endsWith('/v1beta1') || replicas.to < 2) return [];
  const message =
    `This replaces the machines of ${place.object}. While one is being deleted, k0smotron 2.1 goes on deleting the others, ` +
    'down to one etcd member, and refit cannot tell it from 2.0. Change the version alone, with updateStrategy InPlace, ' +
    'or back up etcd and make this change without refit.';
  return [blocker('quorum-at-risk', message, place)];
}

function review(move: PlaneMove) {
  const { group } = move;
  const findings = checkMembers(move);
  if (!group.roll) return { findings };
  if (isInPlace(move)) {
    return {
      group: { ...group, strategy: { type: 'InPlace', maxSurge: 0, maxUnavailable: 1 } },
      findings: [
        ...findings,
        ...checkAvailable(move),
        { ...warnUnbraked(move, 'k0s upgrades its controllers by itself'), severity: 'info' as const },
      ],
    };
  }
  const why = 'k0s takes a member out of etcd without waiting for a brake';
  return { findings: [...findings, ...checkReplacement(move), warnUnbraked(move, why)] };
}

export const k0sPlanner: ControlPlanePlanner = {
  rolloutRules: RULES,
  faultsIn: (object, version) =>
    object.kind.includes('WorkerConfig')
      ? pinnedVersionIn(object, 'spec.template.spec.version', version)
      : [],
  versionSuffix: { pattern: /\+k0s\.\d/, example: '+k0s.0' },
  followUp: { path: 'spec.updateStrategy', plan: (_, change) => reviewMoves(change, review) },
};
