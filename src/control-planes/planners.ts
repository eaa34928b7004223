import type { KubeObject } from '../kube/objects.js';
import type { FieldChange } from '../support/fields.js';
import { kubeadmPlanner } from './kubeadm/planner.js';
import type { ControlPlanePlanner } from './profile.js';
import { type ProfileName, profileOf } from './registry.js';

const PLANNERS: Record<ProfileName, ControlPlanePlanner> = { kubeadm: kubeadmPlanner };

/** For a control plane, a bootstrap config, or the template of either. Of any other kind, nothing is known. */
export function rulesFor(type: { kind: string } | undefined): ControlPlanePlanner {
  const profile = profileOf(type);
  return profile ? PLANNERS[profile.name] : { rolloutRules: [] };
}

export const settingFaultsIn = (object: KubeObject) => rulesFor(object).faultsIn?.(object) ?? [];

const TEMPLATE_DEFAULTS = Object.values(PLANNERS).flatMap(({ templateDefaults }) => templateDefaults ?? []);

/** Nothing where refit does not know what a template's webhooks add. */
export const defaultsFor = (template: KubeObject) =>
  TEMPLATE_DEFAULTS.find(({ appliesTo }) => appliesTo(template));

export const togglesDefault = (change: FieldChange) =>
  TEMPLATE_DEFAULTS.some(({ isToggledBy }) => isToggledBy(change));
