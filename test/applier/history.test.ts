import { describe, expect, test } from 'vitest';
import { abandonRuns, previewAbandonment } from '../../src/applier/abandon.js';
import { applyPlan } from '../../src/applier/apply.js';
import { keepHistory, MOST_PLANS, readHistory } from '../../src/applier/journal/history.js';
import { parkRuns } from '../../src/applier/park.js';
import { findUnfinished } from '../../src/applier/resume.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { shortDigest } from '../../src/plan/digest.js';
import { summaryOf } from '../../src/plan/run-summary.js';
import { renderHistory } from '../../src/render/history.js';
import { renderReport } from '../../src/render/report.js';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';
import { intercepting, POLL_INTERVAL, planOn } from '../support/operator.js';
import { HOST_TIME, inSystem, scene, site } from './scene.js';

const SITE = site([{ name: 'web', count: 3 }]);
const OTHER_DISK = { spec: { disks: [{ device: '/dev/sdb' }] } };
const inHome = (name) => ({ ...Kind.configMap, namespace: 'refit-system', name });
const summaries = async ({ api }) =>
  (await readHistory(api)).map(({ plan, record }) => summaryOf(plan, record));
const optionsFor = ({ api, clock }, operator) => ({ api, clock, operator, pollInterval: POLL_INTERVAL });

async function parked() {
  const made = await scene(SITE);
  const deadline = made.world.clock.now() + 3.2 * HOST_TIME;
  expect(await made.apply({ deadline, operator: 'evening' })).toMatchObject({ outcome: 'parked' });
  return made;
}

/** Dies as the first worker starts to drain, without recording an end. */
async function crashed() {
  const made = await scene(SITE);
  let isDead = false;
  const api = intercepting(made.world.api, (call) => (isDead ? Promise.reject(new Error('killed')) : call()));
  const onEvent = ({ host, phase }) => {
    isDead ||= phase === 'draining' && host === 'web-01';
  };
  await expect(made.apply({ api, onEvent })).rejects.toThrow('killed');
  return made;
}

describe('resuming', () => {
  test.each([
    ['with', false],
    ['without', true],
  ])('finds the whole plan in the cluster, %s its journal', async (_, isLost) => {
    const { world, plan } = await parked();
    if (isLost) await world.api.write({ verb: 'delete', ref: inHome('journal.eksa-system.prod') });
    const found = await findUnfinished(world.api, {});
    expect(found).toEqual({ ...plan, context: { ...plan.context, observed: undefined } });
    expect(await applyPlan(found, optionsFor(world, 'night'))).toMatchObject({ outcome: 'done' });
    expect(await summaries(world)).toMatchObject([
      {
        outcome: 'done',
        runs: [{ operator: 'evening' }, { operator: 'night' }],
        hosts: { planned: 4, done: 4 },
      },
    ]);
    expect(await findUnfinished(world.api, { digest: plan.digest })).toBeUndefined();
  });

  test('still has the whole plan after park, which works from a part of it', async () => {
    const { world, plan } = await crashed();
    expect(await parkRuns(optionsFor(world, 'on call'))).toMatchObject([{ outcome: 'parked' }]);
    expect((await findUnfinished(world.api, {})).steps).toEqual(plan.steps);
  });

  test('refuses another digest, a misspelt cluster, and a plan that the history has lost', async () => {
    const { world } = await parked();
    await expect(findUnfinished(world.api, { digest: 'sha256:00' })).rejects.toThrow('not the approved plan');
    await expect(findUnfinished(world.api, { clusters: ['prdo'] })).rejects.toThrow('called prdo');
    await world.api.write({ verb: 'delete', ref: inHome('history.1') });
    await expect(findUnfinished(world.api, {})).rejects.toThrow('"refit apply" with its file');
  });

  test('has nothing to do once the plan is abandoned', async () => {
    const { world, plan } = await parked();
    await abandonRuns(await previewAbandonment(world.api), optionsFor(world, 'lead'));
    expect(await findUnfinished(world.api, {})).toBeUndefined();
    expect(await summaries(world)).toMatchObject([{ outcome: 'abandoned' }]);
    await expect(findUnfinished(world.api, { digest: plan.digest })).rejects.toThrow('it is not done');
    await expect(findUnfinished(world.api, { digest: 'sha256:00' })).rejects.toThrow('does not have it');
  });

  test('names a cluster that is left halfway, when its plan was abandoned in another', async () => {
    const clusters = ['east', 'west'].map((name) => ({ ...SITE.clusters[0], name }));
    const { world, apply } = await scene({ ...SITE, clusters, hosts: hostsOf({ cp: 4, web: 8 }) });
    expect(await apply({ deadline: world.clock.now() + 3.2 * HOST_TIME })).toMatchObject({
      outcome: 'parked',
    });
    await abandonRuns(await previewAbandonment(world.api, ['west']), optionsFor(world, 'lead'), ['west']);
    await expect(findUnfinished(world.api, {})).rejects.toThrow('The work in east is unfinished');
  });
});

describe('the history', () => {
  test("keeps a crashed run's hosts when the next plan replaces its journal", async () => {
    const { world, plan } = await crashed();
    const next = await planOn(world, filesOf(upgraded(SITE)));
    expect(await next.apply()).toMatchObject({ outcome: 'done' });
    expect(await summaries(world)).toMatchObject([
      { digest: next.plan.digest, outcome: 'done' },
      { digest: plan.digest, outcome: 'unfinished', hosts: { planned: 4, done: 1 } },
    ]);
    expect(await findUnfinished(world.api, {})).toBeUndefined();
  });

  test('says that a parked plan cannot carry on once another has taken over', async () => {
    const { world, apply } = await parked();
    const next = await planOn(world, filesOf(upgraded(SITE)));
    await next.apply();
    const by = shortDigest(next.plan.digest);
    const [, { plan, record }] = await readHistory(world.api);
    expect(renderReport(plan, record, 'text')).toMatch(new RegExp(`Outcome +Plan ${by} has taken over`));
    expect(renderHistory(await summaries(world))).toMatch(new RegExp(`parked, .*, taken over by ${by}`));
    expect(renderReport(plan, (await apply()).record, 'text')).not.toContain('can carry on');
  });

  test('says that a plan was abandoned after its journal was lost', async () => {
    const { world } = await parked();
    await world.api.write({ verb: 'delete', ref: inHome('journal.eksa-system.prod') });
    await abandonRuns(await previewAbandonment(world.api), optionsFor(world, 'lead'));
    expect(await summaries(world)).toMatchObject([{ outcome: 'abandoned' }]);
  });

  test('drops the oldest plans, but not one that is unfinished', async () => {
    const { world, plan } = await parked();
    const digests = Array.from({ length: MOST_PLANS + 3 }, (_, index) => `sha256:${index}`);
    for (const [index, digest] of digests.entries()) {
      const runs = [{ operator: 'x', startedAt: new Date(Date.UTC(2030, 0, index)).toISOString() }];
      await keepHistory(world.api, {
        plan: { ...plan, digest, steps: [] },
        record: { digest, runs, steps: [] },
      });
    }
    const kept = (await summaries(world)).map(({ digest }) => digest);
    expect(kept).toEqual([...digests.slice(4).reverse(), plan.digest]);
  });

  test('passes over a damaged entry, with a warning', async () => {
    const { world } = await parked();
    await world.api.write({
      verb: 'patch',
      ref: inHome('history.1'),
      patch: { binaryData: { plan: 'AAAA' } },
    });
    const warnings = [];
    expect(await readHistory(world.api, (message) => warnings.push(message))).toHaveLength(1);
    expect(warnings).toEqual([expect.stringContaining('history.1 is damaged')]);
  });

  test('is not needed for a run to finish', async () => {
    const { world, apply, events } = await scene(SITE);
    const api = intercepting(world.api, (call, write) =>
      write?.object?.metadata.name.startsWith('history')
        ? Promise.reject(new KubeError('invalid', 'too long'))
        : call(),
    );
    expect(await apply({ api })).toMatchObject({ outcome: 'done' });
    expect(events).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('keep the plan file') }),
    );
  });
});

test('the report of a refused run ends with the refusal, and not with the run before it', async () => {
  const { plan, apply, patch } = await parked();
  await patch(inSystem(TinkerbellKind.hardware, 'web-03'), OTHER_DISK);
  const report = renderReport(plan, (await apply()).record, 'text');
  expect(report).toMatch(/^Run refused as stale.*A new plan is needed.*Run 2 refused .*web-03/s);
});

test('park lets no host go that has become another server', async () => {
  const { world, apply, patch, drainedOf } = await scene(SITE);
  await apply({ gate: async ({ group }) => ({ passed: group !== 'web' }), gateTimeout: 0 });
  for (const host of ['web-01', 'web-02', 'web-03'])
    await patch(inSystem(TinkerbellKind.hardware, host), OTHER_DISK);
  expect(await parkRuns({ ...optionsFor(world, 'on call'), gate: false })).toMatchObject([
    { outcome: 'stale', message: expect.stringContaining('expected the approved server') },
  ]);
  expect(drainedOf('web')).toEqual([]);
});

test("a report's first lines give the outcome, the operators, the hosts, what remains and each halt", async () => {
  const { world, apply } = await scene(SITE);
  world.faults.neverBoot('web-04');
  expect(await apply({ operator: 'evening' })).toMatchObject({ outcome: 'halted' });
  world.faults.repair();
  await apply({ operator: 'night', deadline: world.clock.now() + 1.5 * HOST_TIME });

  const [{ plan, record }] = await readHistory(world.api);
  const [top, timeline] = renderReport(plan, record, 'text').split('\nTimeline\n');
  expect(top).toMatch(/^Run parked: \d of \d steps finished, [23] of 4 hosts done\./);
  expect(top).toMatch(/Run by +evening, 2026-01-01 \S+ to \S+ UTC\n +night, /);
  expect(top).toMatch(/Remains +Replace 3 nodes of web: (web-02 )?web-03 still to go/);
  expect(top).toMatch(/Halts +Run 1 halted at .* no progress.*web-04: its workflow is not finishing/s);
  expect(timeline).toMatch(/web +planned +\|.*-.*\| +6m\n +actual +\|.*#{30}/);
  expect(renderHistory(await summaries(world))).toMatch(/prod: parked.*evening +halted: .*night +parked/s);
});
