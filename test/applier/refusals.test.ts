import { describe, expect, test } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { verifyPlan } from '../../src/applier/verify.js';
import { EksaKind, Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { inSystem, PROD, scene, site } from './scene.js';

const SITE = site([{ name: 'web', count: 2 }]);

function counting(world) {
  const writes = [];
  const api = intercepting(world.api, (call, write) => {
    if (write) writes.push(write);
    return call();
  });
  return { api, writes };
}

describe('before the first write', () => {
  const label = (labels) => ({ metadata: { labels } });
  test.each([
    [
      'an edited spec',
      (s) => s.patch(PROD, { spec: { controlPlaneConfiguration: { certSans: ['x'] } } }),
      /certSans: expected nothing, found \["x"\]/,
    ],
    [
      'a spare that is gone',
      (s) => s.patch(inSystem(TinkerbellKind.hardware, 'web-03'), label({ type: 'other' })),
      /type=web: expected 1 free spare, found 0/,
    ],
    [
      'a spare that the plan does not list',
      (s) => s.patch(inSystem(TinkerbellKind.hardware, 'cp-02'), label({ type: 'web' })),
      /found cp-02 free as well/,
    ],
    ['a dead BMC', (s) => s.world.faults.killBmc('web-01'), /bmc-web-01 \(.*\) unreachable/],
    [
      "somebody else's pause",
      (s) =>
        s.patch(inSystem(Kind.machineDeployment, 'prod-web'), {
          metadata: { annotations: { 'cluster.x-k8s.io/paused': '' } },
        }),
      /found one on MachineDeployment\/prod-web/,
    ],
  ])('%s makes the plan stale, and nothing is written', async (_name, change, expected) => {
    const s = await scene(SITE);
    await change(s);
    await s.world.clock.sleep(120_000);
    const { api, writes } = counting(s.world);
    expect(await s.apply({ api })).toMatchObject({
      outcome: 'stale',
      message: expect.stringMatching(expected),
    });
    expect((await verifyPlan(s.plan, { api })).problems.map(({ message }) => message).join()).toMatch(
      expected,
    );
    expect(writes).toEqual([]);
  });

  test("a later round's edit, made by hand, does not pass for the rounds before it", async () => {
    const fleet = (count, image) => ({ ...site([{ name: 'web', count, image }]), hosts: SITE.hosts });
    const osImageURL = 'https://example.com/new-1-33.gz';
    const s = await scene(fleet(2, 'https://example.com/old-1-33.gz'), fleet(1, osImageURL));
    await s.patch({ ...PROD, ...EksaKind.machineConfig, name: 'prod-web' }, { spec: { osImageURL } });
    const { problems, done } = await verifyPlan(s.plan, { api: s.world.api });
    expect([done, problems[0]?.message]).toEqual([[], expect.stringContaining('osImageURL')]);
  });

  test('status churn and unrelated edits do not', async () => {
    const s = await scene(SITE);
    await s.patch(PROD, { metadata: { labels: { team: 'a' }, annotations: { ticket: '7' } } });
    await s.patch(inSystem(TinkerbellKind.hardware, 'web-03'), label({ rack: 'r2' }));
    await s.world.api.write({
      verb: 'patch',
      ref: PROD,
      subresource: 'status',
      patch: { status: { observedGeneration: 0 } },
    });
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
    expect((await s.world.api.get(PROD))?.metadata.labels).toEqual({ team: 'a' });
  });

  test('an altered plan, a blocked plan and another cluster are refused', async () => {
    const s = await scene(SITE);
    const options = { api: s.world.api, clock: s.world.clock };
    await expect(applyPlan({ ...s.plan, steps: s.plan.steps.slice(1) }, options)).rejects.toMatchObject({
      code: 'plan-altered',
    });
    const skipping = await planOn(s.world, filesOf(upgraded(SITE, '1.31')));
    await expect(skipping.apply()).rejects.toMatchObject({ code: 'plan-blocked' });
    const other = await scene(SITE, undefined, { identity: 'another' });
    await expect(s.apply({ api: other.world.api })).rejects.toMatchObject({ code: 'wrong-cluster' });
  });

  test('secrets that the files cannot supply are missed at once', async () => {
    const s = await scene(SITE, { ...upgraded(SITE), hosts: hostsOf({ cp: 2, web: 4 }) });
    const { api, writes } = counting(s.world);
    await expect(s.apply({ api, secrets: undefined })).rejects.toThrow(/Secret\/bmc-web-04-auth.*-f and -z/s);
    expect(writes).toEqual([]);
  });
});

describe('a write that the server accepts and does not keep', () => {
  const growing = () => scene(SITE, { ...site([{ name: 'web', count: 3 }]), hosts: SITE.hosts });
  const through = ({ world }, write) => ({ ...intercepting(world.api, (call) => call()), write });

  test('is found out by the dry run, before any mark is set', async () => {
    const s = await growing();
    const pruned = (write) =>
      write.patch?.spec ? { ...write, patch: { metadata: write.patch.metadata } } : write;
    const { outcome, message } = await s.apply({
      api: through(s, (write) => s.world.api.write(pruned(write))),
    });
    expect([outcome, marksIn(s.world.api.objects())]).toEqual(['halted', []]);
    expect(message).toMatch(/Cluster\/prod, but does not keep it: .*count: expected 3, found 2/);
  });

  test('ends the run as a stall when it is undone at once, again and again', async () => {
    const s = await growing();
    const api = through(s, (write) =>
      s.world.api.write(write.patch?.spec ? { ...write, dryRun: true } : write),
    );
    const { outcome, message } = await s.apply({ api, hostTimeout: 60_000, mergeTimeout: 0 });
    expect([outcome, marksIn(s.world.api.objects())]).toEqual(['halted', []]);
    expect(message).toContain('prod/spec has made no progress');
  });
});

test('a precondition is checked again before its step', async () => {
  const s = await scene(SITE);
  const clock = s.meanwhile(
    () => s.world.log.drained.length > 0,
    () => s.patch(inSystem(TinkerbellKind.hardware, 'web-03'), { metadata: { labels: { type: 'other' } } }),
  );
  const { outcome, message } = await s.apply({ clock, hostTimeout: 600_000 });
  expect(outcome).toBe('halted');
  expect(message).toMatch(/type.*web/);
  expect(s.drainedOf('web')).toEqual([]);
});

test('a finished plan changes nothing and succeeds with its record, and the next plan is empty', async () => {
  const s = await scene(SITE);
  const { record } = await s.apply();
  const { api, writes } = counting(s.world);
  expect(await s.apply({ api })).toMatchObject({ outcome: 'done', record });
  expect(writes).toEqual([]);
  expect(marksIn(s.world.api.objects())).toEqual([]);
  expect((await planOn(s.world, filesOf(upgraded(SITE)))).plan.steps).toEqual([]);
});

test('the spec is dry-run unpaused, then written with every Machine braked, every group held and the cluster paused', async () => {
  const s = await scene(SITE);
  const seen = [];
  const api = intercepting(s.world.api, (call, write) => {
    if (write?.verb === 'patch' && write.patch.spec)
      seen.push({ dryRun: write.dryRun === true, marks: marksIn(s.world.api.objects()) });
    return call();
  });
  await s.apply({ api });
  expect(seen.map(({ dryRun }) => dryRun)).toEqual([true, true, false, false]);
  expect(seen[1].marks).toEqual([]);
  expect(seen[2].marks.filter((mark) => mark.endsWith('/refit'))).toHaveLength(3);
  expect(
    seen[2].marks
      .filter((mark) => mark.endsWith('/paused'))
      .map((mark) => mark.split(' ')[0])
      .sort(),
  ).toEqual(['Cluster/prod', 'KubeadmControlPlane/prod', 'MachineDeployment/prod-web']);
});
