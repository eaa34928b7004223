import { expect, test } from 'vitest';
import { HOUR } from '../../src/support/duration.js';
import { filesOf, hostsOf, imageFor } from '../support/fleet-files.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { scene, site } from './scene.js';

test.each([
  ['cp', 0],
  ['web', 3],
])(
  'an image whose Nodes join and never become ready costs one wipe in %s, and halts',
  async (pool, drained) => {
    const s = await scene(site([{ name: 'web', count: 2 }], 3));
    const { log, faults } = s.world;
    const wipes = () => log.wiped.filter((host) => host.startsWith(pool));
    const breaking = s.meanwhile(
      () => log.drained.length === drained,
      () => faults.breakNetworking('1-34'),
    );
    async function sleep(milliseconds) {
      expect(wipes().length, 'a health check must not replace it again and again').toBeLessThan(2);
      await breaking.sleep(milliseconds);
    }
    const { outcome, message } = await s.apply({ clock: { ...breaking, sleep } });
    await s.world.clock.sleep(5 * HOUR);
    expect([outcome, wipes().length, s.drainedOf(pool)]).toEqual(['halted', 1, []]);
    expect(message).toContain('its Node is not healthy');
  },
);

test('a revert lets the unready Machine go first, since it takes up the surge', async () => {
  const good = filesOf({ ...site([{ name: 'web', count: 2 }]), hosts: hostsOf({ cp: 2, web: 4 }) });
  const image = imageFor('1.33');
  const bad = good.map((file) => ({ ...file, text: file.text.replace(image, `${image}.bad`) }));
  const world = await memoryWorld({ files: good, minutesPerHost: 2 });
  const onEvent = ({ type, step }) =>
    type === 'step-done' && step.endsWith('control-plane/rollout') && world.faults.breakNetworking('.bad');
  expect(await (await planOn(world, bad)).apply({ onEvent })).toMatchObject({ outcome: 'halted' });
  expect(await (await planOn(world, good)).apply()).toMatchObject({ outcome: 'done' });
  expect(world.log.groups.get('eksa-system/prod-web').fewestAvailable).toBe(2);
});
