import { expect, test } from 'vitest';
import { HOUR } from '../../src/support/duration.js';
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
