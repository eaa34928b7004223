import { expect, test } from 'vitest';
import { rehearse } from '../../src/engine/rehearse.js';
import { parseDrill } from '../../src/simulator/drills.js';
import { scene, site } from '../applier/scene.js';

const { plan } = await scene(site([{ name: 'web', count: 2 }]));
const drill = async (...typed) => rehearse(plan, { faults: typed.map(parseDrill) });

test.each([
  ['dead-bmc=web-01', /web-01.*BMC/s],
  ['dead-host=web-03', /web-03 .*check netboot and DHCP/],
  ['bad-image', /cp-02 .*has not joined/],
  ['slow-host=web-03:100', /has made no progress/],
])('%s halts a rehearsal, which says why', async (typed, cause) => {
  expect(await drill(typed)).toMatchObject({ outcome: 'halted', cause: expect.stringMatching(cause) });
});

test('a slow host takes longer than the others, and the run still finishes', async () => {
  const { outcome, record } = await drill('slow-host=web-03');
  const [slow, usual] = record.steps
    .find(({ id }) => id.endsWith('web/rollout'))
    .wiped.map(({ startedAt, finishedAt }) => Date.parse(finishedAt) - Date.parse(startedAt));
  expect(outcome).toBe('done');
  expect(slow).toBeGreaterThan(2 * usual);
});

test.each([
  ['dead-bmc=web-1', 'there is no host web-1. The nearest is web-01'],
  ['dead-bmc', 'is no fault'],
  ['slow-host=web-01:0', 'its factor must be from 1'],
  ['bad-image=centos', "no image's URL contains centos"],
])('%s would hit nothing, so it is refused', async (typed, message) => {
  await expect(drill(typed)).rejects.toThrow(message);
});
