import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import { applyMergePatch, type JsonObject, objectAt, withValue } from '../../support/json.js';
import { generationOf } from '../conversion.js';

const NODE = { nodeRegistration: { imagePullPolicy: 'IfNotPresent' } };

/** What each section gains once it is there at all. The empty members are Go structs, which `omitempty` keeps. */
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
export function kubeadmSpecPath(template: KubeObject): string | undefined {
  if (isType(template, Kind.bootstrapTemplate)) return 'spec.template.spec';
  return isType(template, Kind.controlPlaneTemplate) ? 'spec.template.spec.kubeadmConfigSpec' : undefined;
}

/**
 * A kubeadm template as v1beta1's defaulting webhooks store it, which a class's patches may rely on.
 * See `KubeadmConfigSpec.Default` in `bootstrap/kubeadm/api/v1beta1`, v1.10.10. v1beta2 fills in nothing.
 */
export function withKubeadmDefaults(template: KubeObject): KubeObject {
  const path = kubeadmSpecPath(template);
  if (!path || generationOf(template) !== 'v1beta1') return template;
  const spec = objectAt(template, path) ?? {};
  const present = Object.entries(SECTIONS).filter(([name]) => spec[name] !== undefined);
  return withValue(
    template,
    path,
    applyMergePatch({ format: 'cloud-config', ...Object.fromEntries(present) }, spec),
  );
}
