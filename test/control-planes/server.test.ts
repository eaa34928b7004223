// With REFIT_UPSTREAM, the server has the providers' own CRDs, so their defaults and validation apply to every write.
import { expect, onTestFinished, test } from 'vitest';
import { hasServerTools } from '../support/api-server.js';
import { isWholeSweep } from '../support/crash-sweep.js';
import { marksIn, planOn } from '../support/operator.js';
import { realWorld } from '../support/world.js';
import { filesFor, NEXT } from './site.js';

test.skipIf(!hasServerTools || !isWholeSweep).each(['talos', 'k0s', 'k3s', 'kamaji'])(
  '%s is upgraded on a real API server',
  { timeout: 180_000 },
  async (name) => {
    const world = await realWorld({ files: filesFor(name), clusterApi: 'v1beta2' });
    onTestFinished(world.stop);
    const files = filesFor(name, { version: NEXT });
    const { outcome, message } = await (await planOn(world, files)).apply({ pollInterval: 200 });
    expect(outcome, message).toBe('done');
    expect(world.log.wiped).toHaveLength(['talos', 'k3s'].includes(name) ? 4 : 1);
    expect((await planOn(world, files)).plan.steps).toEqual([]);
    const lists = (await world.api.discover()).filter(({ group }) => group.endsWith('cluster.x-k8s.io'));
    expect(marksIn((await Promise.all(lists.map((type) => world.api.list(type)))).flat())).toEqual([]);
  },
);
