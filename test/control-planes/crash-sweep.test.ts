import { expect, test } from 'vitest';
import { sweep } from '../support/crash-sweep.js';
import { shapeOf } from '../support/operator.js';
import { NEXT, PLANES, scene } from './site.js';

/** REFIT_ALL_PLANES sweeps every kind, with three members and a worker. That takes minutes. */
const isWhole = Boolean(process.env.REFIT_ALL_PLANES);
const WHOLE = Object.keys(PLANES).map((name) => [name, { version: NEXT }]);

test.each([
  ['talos', { spec: PLANES.talos.setting }],
  ...(isWhole ? [...WHOLE, ['k0s v1beta1', { image: '24.04' }], ['k3s', { spec: PLANES.k3s.setting }]] : []),
])('%s survives dying at every write: %j', { timeout: 300_000 }, async (name, change) => {
  const setUp = async () => {
    const made = await scene(name, change, isWhole ? {} : { spec: { replicas: 1 } });
    return { ...made, options: { secrets: made.secrets } };
  };
  const stateOf = async ({ world, controlPlane }) => ({
    ...shapeOf(world.api.objects()),
    spec: world.api.objects().find(({ kind }) => kind === controlPlane().object.kind).spec,
  });
  expect(await sweep(setUp, stateOf)).toBeGreaterThan(10);
});
