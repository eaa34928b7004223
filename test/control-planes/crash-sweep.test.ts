import { expect, test } from 'vitest';
import { isWholeSweep, sweep } from '../support/crash-sweep.js';
import { shapeOf } from '../support/operator.js';
import { NEXT, PLANES, scene } from './site.js';

/** `npm run sweep` adds these, which take minutes. */
const ALL = [
  ...['rke2', 'k3s', 'k0s', 'kamaji', 'k0smotron'].map((name) => [name, { version: NEXT }]),
  ['k3s', { spec: PLANES.k3s.setting }],
  ['k0s v1beta1', { image: '24.04' }],
  ['talos', { image: '24.04' }, { replicas: 3, rolloutStrategy: { rollingUpdate: { maxSurge: 0 } } }],
];

test.for([['talos', { spec: PLANES.talos.setting }], ...(isWholeSweep ? ALL : [])])(
  '%s survives dying at every write: %j',
  { timeout: 300_000 },
  async ([name, change, spec = { replicas: 1 }]) => {
    const setUp = async () => {
      const made = await scene(name, change, { spec });
      return { ...made, options: { secrets: made.secrets } };
    };
    const stateOf = ({ world }) => ({
      ...shapeOf(world.api.objects()),
      spec: world.api.objects().find(({ kind }) => kind === PLANES[name].kind).spec,
    });
    expect(await sweep(setUp, stateOf)).toBeGreaterThan(10);
  },
);
