import { MACHINE_SETTINGS, type RolloutRule, SCHEDULED, under } from '../../planner/rollout-rules.js';
import { pinnedVersionIn, reviewMoves } from '../checks.js';
import type { ControlPlanePlanner } from '../profile.js';

const TEMPLATES = ['infrastructureTemplate', 'machineTemplate.infrastructureRef'];

/** See `MatchesKCPConfiguration` in the provider's pkg/machinefilters/. */
const RULES: RolloutRule[] = [
  ...SCHEDULED,
  {
    effect: 'in-place',
    fields: [
      ...['replicas', 'remediationStrategy', 'nodeDrainTimeout', 'kthreesConfigSpec.version'],
      ...under('machineTemplate', ['metadata', ...MACHINE_SETTINGS]),
      ...TEMPLATES.flatMap((template) => under(template, ['namespace', 'apiVersion'])),
    ],
  },
  { effect: 'certain', fields: ['version', 'kthreesConfigSpec', ...TEMPLATES] },
];

const PINS = ['spec.kthreesConfigSpec', 'spec.template.spec', 'spec.template.spec.kthreesConfigSpec'];

export const k3sPlanner: ControlPlanePlanner = {
  rolloutRules: RULES,
  faultsIn: (object, version) => PINS.flatMap((path) => pinnedVersionIn(object, `${path}.version`, version)),
  versionSuffix: { pattern: /\+k3s\d/, example: '+k3s1' },
  followUp: { path: 'spec.replicas', plan: (_, change) => reviewMoves(change, () => ({ findings: [] })) },
};
