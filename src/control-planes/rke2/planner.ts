import { conditionOf } from '../../kube/objects.js';
import { MACHINE_SETTINGS, type RolloutRule, under } from '../../planner/rollout-rules.js';
import { checkRollingUpdate, reviewMoves } from '../checks.js';
import type { ControlPlanePlanner } from '../profile.js';
import { SETTINGS } from './profile.js';

/** See `matchesMachineSpec` in the provider's pkg/rke2/control_plane.go. */
const RULES: RolloutRule[] = [
  {
    effect: 'in-place',
    fields: [
      ...['replicas', 'rolloutStrategy', 'remediationStrategy', 'nodeDrainTimeout', 'infrastructureRef'],
      ...['manifestsConfigMapReference', 'registrationMethod', 'registrationAddress'],
      ...under('machineTemplate', ['metadata', ...MACHINE_SETTINGS]),
      ...under('machineTemplate.infrastructureRef', ['namespace', 'apiVersion']),
      ...under('machineTemplate.spec', MACHINE_SETTINGS),
    ],
  },
  {
    effect: 'in-place',
    fields: ['agentConfig.format'],
    // The webhook's default.
    when: ({ before = 'cloud-config', after = 'cloud-config' }) => before === after,
  },
  {
    effect: 'certain',
    fields: [
      'version',
      'machineTemplate.infrastructureRef',
      'machineTemplate.spec.infrastructureRef',
      ...SETTINGS,
    ],
  },
];

export const rke2Planner: ControlPlanePlanner = {
  asksToUpdateInPlace: true,
  rolloutRules: RULES,
  hasOutdatedSettings: ({ object }) => conditionOf(object, 'UpToDate')?.message?.includes('RKE2Config'),
  immutableFields: (changes) =>
    changes
      .filter(({ path, before }) => path === 'spec.registrationMethod' && before)
      .map(({ path }) => path),
  versionSuffix: { pattern: /\+rke2r\d/, example: '+rke2r1' },
  followUp: {
    path: 'spec.rolloutStrategy',
    plan: (_, change) => reviewMoves(change, (move) => ({ findings: checkRollingUpdate(move) })),
  },
};
