import { expect, onTestFinished, test, vi } from 'vitest';
import * as kube from '../../src/kube/connect.js';
import { shortDigest } from '../../src/plan/digest.js';
import { fleetStatus } from '../../src/sites/inspect.js';
import { HOST_TIME, scene, site } from '../applier/scene.js';
import { filesOf, upgraded } from '../support/fleet-files.js';
import { planOn } from '../support/operator.js';

test('a parked site is stale once another plan has taken over, and its line names that plan', async () => {
  const shop = site([{ name: 'web', count: 3 }]);
  const { world, plan, apply } = await scene(shop);
  const connect = vi.spyOn(kube, 'connect').mockResolvedValue(world.api);
  onTestFinished(() => connect.mockRestore());
  const status = () => fleetStatus({ sites: [{ name: 'shop', plan }] });
  await apply({ deadline: world.clock.now() + 3.2 * HOST_TIME });
  expect(await status()).toMatchObject([{ site: 'shop', outcome: 'parked' }]);

  const next = await planOn(world, filesOf(upgraded(shop)));
  await next.apply();
  const message = expect.stringMatching(`hosts done. Plan ${shortDigest(next.plan.digest)} has taken over.$`);
  expect(await status()).toEqual([{ site: 'shop', outcome: 'stale', message }]);
});
