import { expect, test } from 'vitest';
import { sweep } from '../support/crash-sweep.js';
import { exampleFiles, planOn, shapeOf } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';

test('an upgrade ends the same wherever it is killed', async () => {
  const writes = await sweep(
    async () => {
      const world = await memoryWorld({ files: exampleFiles('upgrade/current'), minutesPerHost: 0.25 });
      const { plan, secrets } = await planOn(world, exampleFiles('upgrade/desired'));
      return { world, plan, options: { secrets } };
    },
    ({ world }) => shapeOf(world.api.objects()),
  );
  expect(writes).toBeGreaterThan(60);
}, 900_000);
