import { K0sKind } from '../../kube/control-plane-kinds.js';
import { conditionOf } from '../../kube/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { type RolloutRule, under } from '../../planner/rollout-rules.js';
import { checkMembers, type PlaneMove, pinnedVersionIn, reviewMoves, warnUnbraked } from '../checks.js';
import type { ControlPlanePlanner } from '../profile.js';
import { DEFAULTS, isInPlace } from './in-place.js';
import { checkReplacement, type Release, releaseIn, withReleasePinned } from './release.js';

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

/** While it is not available, `reconcileInplaceK0sVersionUpdate` does nothing, and the machines are replaced. */
function checkAvailable({ group: { live }, place }: PlaneMove): Finding[] {
  if ((conditionOf(live?.object, 'Available')?.status ?? 'True') === 'True') return [];
  const message = `${place.object} is not Available, and would replace its machines instead of upgrading them in place. Repair it first.`;
  return [blocker('quorum-at-risk', message, place)];
}

function review(move: PlaneMove, release: Release) {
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
  return { findings: [...findings, ...checkReplacement(move, release), warnUnbraked(move, why)] };
}

export const k0sPlanner: ControlPlanePlanner = {
  rolloutRules: RULES,
  serverDefaults: { [K0sKind.controlPlane.kind]: DEFAULTS },
  faultsIn: (object, version) =>
    object.kind.includes('WorkerConfig')
      ? pinnedVersionIn(object, 'spec.template.spec.version', version)
      : [],
  versionSuffix: { pattern: /\+k0s\.\d/, example: '+k0s.0' },
  followUp: {
    path: 'spec.updateStrategy',
    plan({ fleet }, edited, ahead) {
      const release = releaseIn(fleet, ahead);
      const { change, findings } = reviewMoves(edited, (move) => review(move, release));
      return { change: withReleasePinned(change, release), findings };
    },
  },
};
