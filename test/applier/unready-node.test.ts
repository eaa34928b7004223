import { describe, expect, test } from 'vitest';
import { renderReport } from '../../src/engine/render.js';
import { Annotation } from '../../src/kube/names.js';
import { refTo } from '../../src/kube/objects.js';
import { Mark } from '../../src/model/marks.js';
import { isBlocked } from '../../src/plan/plan.js';
import { hostRows } from '../../src/render/view/hosts.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { errorsOf } from '../schedule/plans.js';
import { hostPath, pod } from '../schedule/workloads.js';
import { filesOf, hostsOf, imageFor } from '../support/fleet-files.js';
import { marksIn, planOn } from '../support/operator.js';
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

describe('a revert of such an image', () => {
  /** The unready Machine is on web-03. */
  async function halted(spares = 1, edit = (text: string) => text) {
    const fleet = { ...site([{ name: 'web', count: 2 }]), hosts: hostsOf({ cp: 2, web: 2 + spares }) };
    const good = filesOf(fleet).map((file) => ({ ...file, text: edit(file.text) }));
    const image = imageFor('1.33');
    const bad = good.map((file) => ({ ...file, text: file.text.replace(image, `${image}.bad`) }));
    const { world, group } = await scene(fleet, fleet, { files: good });
    const onEvent = ({ type, step }) =>
      type === 'step-done' && step.endsWith('control-plane/rollout') && world.faults.breakNetworking('.bad');
    const ending = await (await planOn(world, bad)).apply({ onEvent, hostTimeout: 5 * MINUTE });
    expect(ending).toMatchObject({ outcome: 'halted' });
    world.log.reset();
    const unready = () => group('web').machines.find(({ host }) => host === 'web-03');
    return { world, unready, revert: () => planOn(world, good) };
  }
  const discardedBy = ({ steps }) =>
    steps.flatMap(({ kind, hosts }) => (kind === 'nodes.discard' ? hosts : []));

  test('takes back the only spare, and says so', async () => {
    const { world, revert } = await halted();
    const { plan, apply } = await revert();
    expect([isBlocked(plan), discardedBy(plan)]).toEqual([false, ['web-03']]);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect(world.log.drained[0]).toBe('web-03');
    expect(world.log.groups.get('eksa-system/prod-web').fewestAvailable).toBe(2);
    expect([marksIn(world.api.objects()), (await revert()).plan.steps]).toEqual([[], []]);
  });

  test('counts that Node among the drained, in the plan and in the record', async () => {
    const { world, revert } = await halted();
    const { plan, apply } = await revert();
    expect(hostRows(plan).find(({ host }) => host === 'web-03')).toMatchObject({
      now: 'prod web',
      fate: expect.stringContaining('drained'),
    });
    const { record } = await apply();
    const drains = record.steps.flatMap(({ hosts }) => hosts);
    expect(drains.map(({ host }) => host).sort()).toEqual(world.log.drained.toSorted());
    expect(drains.filter(({ finishedAt }) => !finishedAt)).toEqual([]);
    expect(await renderReport(plan, record)).toContain(`(planned: ${drains.length})`);
  });

  test('does not discard a host that has come to hold data', async () => {
    const { world, unready, revert } = await halted();
    const earlier = await revert();
    world.api.workloadStore('eksa-system/prod').load([pod(unready().node, hostPath())]);
    const named = expect.stringContaining('default/db-0 on web-03');
    expect(errorsOf((await revert()).plan)).toEqual([named]);
    expect(await earlier.apply()).toMatchObject({ outcome: 'stale', message: named });
    expect(world.log.drained).toEqual([]);
  });

  test('drains nothing past a gate, between runs or when parking, and a new plan carries on', async () => {
    const { world, unready, revert } = await halted();
    const { apply } = await revert();
    const gate = async () => ({ passed: false });
    expect((await apply({ gate, gateTimeout: MINUTE })).message).toContain('did not pass for web-03');
    expect(await apply({ gate, park: AbortSignal.abort() })).toMatchObject({ outcome: 'parked' });
    await world.clock.sleep(HOUR);
    expect([unready().deleting, world.log.drained]).toEqual([true, []]);
    expect(await (await revert()).apply({ gate: false })).toMatchObject({ outcome: 'done' });
  });

  test.each([
    ['as it is', {}],
    ['that somebody has already asked to have deleted first', { [Annotation.deleteMachine]: 'true' }],
  ])(
    "asks the gate for a Machine %s, which could pass for an autoscaler's surplus",
    async (_, annotations) => {
      const autoscaled = (text) =>
        text.replace(
          '- name: web\n',
          '- name: web\n      autoscalingConfiguration: {minCount: 2, maxCount: 6}\n',
        );
      const { world, unready, revert } = await halted(1, autoscaled);
      await world.api.write({
        verb: 'patch',
        ref: refTo(unready().object),
        patch: { metadata: { annotations } },
      });
      const { apply } = await revert();
      const { message } = await apply({ gate: async () => ({ passed: false }), gateTimeout: MINUTE });
      expect(message).toContain('did not pass for web-03');
      expect(world.log.drained).toEqual([]);
      expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
    },
  );

  test('keeps a Machine that has become healthy since the plan', async () => {
    const { world, unready, revert } = await halted();
    const { apply } = await revert();
    world.faults.repair();
    await world.clock.sleep(5 * MINUTE);
    expect(await apply()).toMatchObject({ outcome: 'stale' });
    expect([unready().healthy, world.log.drained]).toEqual([true, []]);
  });

  test('leaves a failed Machine with no shield to the rollout, where it goes first', async () => {
    const { world, unready, revert } = await halted(2);
    const patch = { metadata: { annotations: { [Mark.shield]: null } } };
    await world.api.write({ verb: 'patch', ref: refTo(unready().object), patch });
    const { plan, apply } = await revert();
    expect(discardedBy(plan)).toEqual([]);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect(world.log.groups.get('eksa-system/prod-web').fewestAvailable).toBe(2);
  });
});
