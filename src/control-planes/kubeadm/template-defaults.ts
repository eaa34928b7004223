import { generationOf } from '../../api/conversion.js';
import { KubeadmKind } from '../../kube/kinds.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import type { FieldChange } from '../../support/fields.js';
import { applyMergePatch, type Json, type JsonObject, nested, objectAt } from '../../support/json.js';
import type { TemplateDefaults } from '../profile.js';
import { CONFIG_SPEC_PATHS } from './views.js';

const FORMAT = 'cloud-config';
const NODE = { nodeRegistration: { imagePullPolicy: 'IfNotPresent' } };

const STRATEGY = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } };

/** The defaults of each section that is present. The empty members are Go structs, which `omitempty` keeps. */
const SECTIONS: JsonObject = {
  clusterConfiguration: {
    etcd: {},
    networking: {},
    apiServer: {},
    controllerManager: {},
    scheduler: {},
    dns: {},
  },
  initConfiguration: { ...NODE, localAPIEndpoint: {} },
  joinConfiguration: { ...NODE, discovery: {} },
};

/** Where a template holds a KubeadmConfigSpec. Nothing for any other provider's kind. */
function kubeadmSpecPath(template: KubeObject): string | undefined {
  const kinds = [KubeadmKind.bootstrapTemplate, KubeadmKind.controlPlaneTemplate];
  return kinds.some((kind) => isType(template, kind)) ? CONFIG_SPEC_PATHS[template.kind] : undefined;
}

/**
 * A kubeadm template as v1beta1's defaulting webhooks store it, which a class's patches may rely on.
 * See `KubeadmConfigSpec.Default` in `bootstrap/kubeadm/api/v1beta1`, v1.10.10. v1beta2 fills in nothing.
 */
function withKubeadmDefaults(template: KubeObject): KubeObject {
  const path = kubeadmSpecPath(template);
  if (!path || generationOf(template) !== 'v1beta1') return template;
  const spec = objectAt(template, path) ?? {};
  const present = Object.entries(SECTIONS).filter(([name]) => spec[name] !== undefined);
  const defaults = [nested(path, { format: FORMAT, ...Object.fromEntries(present) })];
  if (isType(template, KubeadmKind.controlPlaneTemplate))
    defaults.push(nested('spec.template.spec.rolloutStrategy', STRATEGY));
  return { ...template, spec: [...defaults, { spec: template.spec }].reduce(applyMergePatch).spec };
}

const DEFAULT_VALUES: [field: RegExp, value: Json][] = [
  [/(spec|kubeadmConfigSpec)\.format$/, FORMAT],
  [/\.nodeRegistration\.imagePullPolicy$/, NODE.nodeRegistration.imagePullPolicy],
  [/\.rollout(S|\.s)trategy\.type$/, STRATEGY.type],
  [/\.rollout(S|\.s)trategy\.rollingUpdate\.maxSurge$/, STRATEGY.rollingUpdate.maxSurge],
];

/**
 * Whether a change to a kubeadm template only spells out one of those defaults, or leaves it out. The controllers
 * take both for the same, in v1beta2 too: see `ApplyPreviousKubeadmConfigDefaults`.
 */
function togglesDefault({ path, before, after }: FieldChange): boolean {
  return DEFAULT_VALUES.some(([field, value]) => field.test(path) && (before ?? value) === (after ?? value));
}

export const TEMPLATE_DEFAULTS: TemplateDefaults = {
  appliesTo: (template) => kubeadmSpecPath(template) !== undefined,
  fill: withKubeadmDefaults,
  isToggledBy: togglesDefault,
};

const SETTINGS = { format: FORMAT, initConfiguration: NODE, joinConfiguration: NODE };

export const SERVER_DEFAULTS = {
  KubeadmControlPlane: { kubeadmConfigSpec: SETTINGS, rolloutStrategy: STRATEGY },
  KubeadmConfigTemplate: { template: { spec: SETTINGS } },
};
