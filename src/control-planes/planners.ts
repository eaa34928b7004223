import type { KubeObject } from '../kube/objects.js';
import type { FieldChange } from '../support/fields.js';
import { hostedPlanner } from './hosted/planner.js';
import { k0sPlanner } from './k0s/planner.js';
import { k3sPlanner } from './k3s/planner.js';
import { kubeadmPlanner } from './kubeadm/planner.js';
import type { ControlPlanePlanner } from './profile.js';
import { type ProfileName, profileOf } from './registry.js';
import { rke2Planner } from './rke2/planner.js';
import { talosPlanner } from './talos/planner.js';

const PLANNERS: Record<ProfileName, ControlPlanePlanner> = {
  kubeadm: kubeadmPlanner,
  rke2: rke2Planner,
  k3s: k3sPlanner,
  talos: talosPlanner,
  k0s: k0sPlanner,
  kamaji: hostedPlanner,
  k0smotron: hostedPlanner,
};

/** For a control plane, a bootstrap config, or the template of either. Of any other kind, nothing is known. */
export function rulesFor(type: { kind: string } | undefined): ControlPlanePlanner {
  const profile = profileOf(type);
  return profile ? PLANNERS[profile.name] : { rolloutRules: [] };
}

/** `version` is the one that its machines are meant to run. */
export const settingFaultsIn = (object: KubeObject, version?: string) =>
  rulesFor(object).faultsIn?.(object, version) ?? [];

const TEMPLATE_DEFAULTS = Object.values(PLANNERS).flatMap(({ templateDefaults }) => templateDefaults ?? []);

/** Nothing where refit does not know what a template's webhooks add. */
export const defaultsFor = (template: KubeObject) =>
  TEMPLATE_DEFAULTS.find(({ appliesTo }) => appliesTo(template));

export const togglesDefault = (change: FieldChange) =>
  TEMPLATE_DEFAULTS.some(({ isToggledBy }) => isToggledBy(change));
