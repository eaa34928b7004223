import { argumentMap } from '../../api/extra-args.js';
import type { KubeObject } from '../../kube/objects.js';
import { isRefusedByKubelet, whyRefusedByKubelet } from '../../model/node-labels.js';
import { groupBy } from '../../support/collections.js';
import { objectsAt, textAt, valueAt } from '../../support/json.js';
import type { SettingFault } from '../profile.js';
import { COMPONENTS } from './configuration.js';
import { CONFIG_SPEC_PATHS } from './views.js';

const kubeletArguments = (run: string) => `${run}Configuration.nodeRegistration.kubeletExtraArgs`;

/** The API server refuses these lists if two items have the same key. */
const UNIQUE_KEYS = [
  ...COMPONENTS.map((component) => ({
    list: `clusterConfiguration.${component}.extraArgs`,
    key: 'name',
  })),
  ...['init', 'join'].map((run) => ({ list: kubeletArguments(run), key: 'name' })),
  { list: 'files', key: 'path' },
];

/** The kubeadm settings that the API server would refuse, or that keep a node from joining. */
export function faultsIn(object: KubeObject): SettingFault[] {
  const root = CONFIG_SPEC_PATHS[object.kind];
  if (!root) return [];
  const repeats = UNIQUE_KEYS.flatMap(({ list, key }) =>
    [...groupBy(objectsAt(object, `${root}.${list}`), (item) => textAt(item, key))]
      .filter(([name, items]) => name !== undefined && items.length > 1)
      .map(([name]): SettingFault => {
        const problem = `${list} lists ${name} more than once, which the API server refuses. Keep one`;
        return { code: 'kubeadm-invalid', isRefused: true, path: `${root}.${list}`, problem };
      }),
  );
  const runs = object.kind.startsWith('KubeadmControlPlane') ? ['init', 'join'] : ['join'];
  const labels = runs.flatMap((run) => {
    const path = `${root}.${kubeletArguments(run)}`;
    return (textAt(argumentMap(valueAt(object, path)), 'node-labels') ?? '')
      .split(',')
      .map((label) => label.replace(/=.*/s, '').trim())
      .filter(isRefusedByKubelet)
      .map((key) => ({
        code: 'node-label-refused',
        isRefused: false,
        path,
        problem: whyRefusedByKubelet(key),
      }));
  });
  return [...repeats, ...labels];
}
