import type { Helm } from '../../src/helm/helm.js';
import type { KubeApi } from '../../src/kube/api.js';
import { TinkerbellKind } from '../../src/kube/kinds.js';
import type { KubeObject } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan } from '../../src/planner/planner.js';
import { bundles, inputsOf, NAMESPACE, versionIn } from './fixtures.js';

export const HOSTS = ['n1', 'n2', 'n3'];
export const LEGACY = { namespace: 'default', name: 'tinkerbell-chart' };

export async function planFor(api: KubeApi, number: number, ...files: KubeObject[]) {
  const inputs = inputsOf(bundles(number), ...files);
  return makePlan(inputs.desired, await observeCluster(api, inputs));
}

export function install(helm: Helm, name: string, number: number, values = {}) {
  const release = name === LEGACY.name ? LEGACY : { namespace: NAMESPACE, name };
  const chart = { repository: `oci://registry.example/eksa/${name}`, version: versionIn(number) };
  return helm.upgrade({ release, chart, values });
}

/** Each Hardware's identity, and all of its spec but the kind of its BMC. */
export async function inventory(api: KubeApi) {
  const hardware = await api.list(TinkerbellKind.hardware);
  return hardware.map(({ metadata, spec }) => [metadata.uid, { ...Object(spec), bmcRef: undefined }]);
}
