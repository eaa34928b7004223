import { expect, test } from 'vitest';
import { rehearse } from '../../src/engine/rehearse.js';
import { KubeError } from '../../src/kube/api.js';
import { EksaKind, Kind } from '../../src/kube/kinds.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { filesOf, imageFor, upgraded } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { PROD, scene, site } from './scene.js';

const SITE = site([{ name: 'web', count: 2 }]);

async function underFlux() {
  const s = await scene(SITE);
  await s.patch(PROD, {
    metadata: {
      labels: {
        'kustomize.toolkit.fluxcd.io/name': 'site',
        'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
      },
    },
  });
  const planned = await planOn(s.world, filesOf(upgraded(SITE)));
  const says = (text) => planned.events.some(({ message }) => message?.includes(text));
  const merge = (extra = {}) =>
    s.meanwhile(
      () => says('It is safe to merge'),
      async () => {
        await s.patch(PROD, { spec: { kubernetesVersion: '1.34', ...extra } });
        await s.world.clock.sleep(5000);
        await s.patch({ ...PROD, ...EksaKind.datacenterConfig }, { spec: { osImageURL: imageFor('1.34') } });
      },
    );
  return { ...s, ...planned, says, merge };
}

test('apply writes no spec, waits for the merge, and then paces the rollout', async () => {
  const s = await underFlux();
  const specs = [];
  const api = intercepting(s.world.api, (call, write) => {
    if (write?.patch?.spec) specs.push(write);
    return call();
  });
  expect(await s.apply({ api, clock: s.merge() })).toMatchObject({ outcome: 'done' });
  expect([specs, s.world.log.drained.length, marksIn(s.world.api.objects())]).toEqual([[], 3, []]);
});

test('a rehearsal takes the change as merged', async () => {
  const { plan } = await underFlux();
  expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
});

test('a merge that comes after the deadline moves nothing, until an apply paces it', async () => {
  const s = await underFlux();
  expect(await s.apply({ mergeTimeout: 5 * MINUTE })).toMatchObject({ outcome: 'parked' });
  expect(s.says('a late merge moves nothing')).toBe(true);
  await s.merge().sleep(0);
  await s.world.clock.sleep(HOUR);
  expect(s.world.log.events).toEqual([]);
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
});

test('if something else arrives, it stays held and says what differs', async () => {
  const s = await underFlux();
  const { outcome, message } = await s.apply({
    clock: s.merge({ controlPlaneConfiguration: { certSans: ['extra'] } }),
  });
  await s.world.clock.sleep(HOUR);
  expect([outcome, s.group('web').held, s.world.log.events]).toEqual(['stale', true, []]);
  expect(message).toContain('certSans: expected nothing, found ["extra"]');
});

test('an edit to a config that the plan does not write counts as something else', async () => {
  const s = await underFlux();
  const merge = s.merge();
  const ntp = { spec: { hostOSConfiguration: { ntpConfiguration: { servers: ['ntp.example.com'] } } } };
  const sleep = async (milliseconds) => {
    if (s.says('It is safe to merge'))
      await s.patch({ ...PROD, ...EksaKind.machineConfig, name: 'prod-cp' }, ntp);
    await merge.sleep(milliseconds);
  };
  const { outcome, message } = await s.apply({ clock: { ...merge, sleep } });
  expect([outcome, s.world.log.events]).toEqual(['stale', []]);
  expect(message).toContain('TinkerbellMachineConfig/prod-cp spec.hostOSConfiguration: expected nothing');

  // The way out is a plan of what is there now.
  const text = (file) =>
    file.text.replace(
      'name: prod-cp\nspec:\n',
      'name: prod-cp\nspec:\n  hostOSConfiguration: {ntpConfiguration: {servers: [ntp.example.com]}}\n',
    );
  const next = await planOn(
    s.world,
    filesOf(upgraded(SITE)).map((file) => ({ ...file, text: text(file) })),
  );
  const result = await next.apply();
  expect(
    [result.outcome, s.world.log.drained.length, marksIn(s.world.api.objects())],
    result.message,
  ).toEqual(['done', 3, []]);
});

test('a halt leaves the marks on, since the merge may be on its way', async () => {
  const s = await underFlux();
  let hasFailed = false;
  const api = intercepting(s.world.api, (call) => {
    if (hasFailed || !s.says('It is safe to merge') || s.world.api.objects(Kind.configMap).length === 0)
      return call();
    hasFailed = true;
    throw new KubeError('forbidden', 'No.');
  });
  expect(await s.apply({ api })).toMatchObject({ outcome: 'halted' });
  await s.merge().sleep(0);
  await s.world.clock.sleep(HOUR);
  expect(s.world.log.events).toEqual([]);
});

test('the wait ends while the window can still hold the control plane', async () => {
  const s = await underFlux();
  expect(await s.apply({ deadline: s.world.clock.now() + 5 * MINUTE })).toMatchObject({ outcome: 'parked' });
  expect(s.says('and for the next 3m')).toBe(true);
});
