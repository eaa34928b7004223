// What a later run, or the lack of one, may do to a cluster that a run has left.

import { describe, expect, onTestFinished, test } from 'vitest';
import { adviceOn } from '../../src/applier/rollout/advice.js';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { Annotation } from '../../src/kube/names.js';
import { refTo } from '../../src/kube/objects.js';
import { Mark } from '../../src/model/marks.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { Site, workers } from '../cluster-api/site.js';
import { hasServerTools } from '../support/api-server.js';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { memoryWorld, realWorld } from '../support/world.js';
import { inSystem, scene, site } from './scene.js';

const WEB = { ...site([{ name: 'web', count: 2 }]), hosts: hostsOf({ cp: 2, web: 3, other: 1 }) };
const JOURNAL = { ...Kind.configMap, namespace: 'refit-system', name: 'journal.eksa-system.prod' };

const patch = ({ api }, ref, fields) => api.write({ verb: 'patch', ref, patch: fields });
const loseJournal = ({ api }) => api.write({ verb: 'delete', ref: JOURNAL });
const MOVED = { template: { spec: { failureDomain: 'b' } } };
const editByHand = (world, spec = MOVED) =>
  patch(world, inSystem(Kind.machineDeployment, 'prod-web'), { spec });
const addSpare = (world) =>
  patch(world, inSystem(TinkerbellKind.hardware, 'other-01'), { metadata: { labels: { type: 'web' } } });

/** Options that give the signal at the first such event. */
function signalling(signal: 'park' | 'leave', isMoment) {
  const controller = new AbortController();
  return { [signal]: controller.signal, onEvent: (event) => isMoment(event) && controller.abort() };
}
const atWorker =
  (wanted) =>
  ({ group, phase }) =>
    group === 'web' && phase === wanted;
const beforeWorkers = ({ type, step }) =>
  type === 'step-done' && step.endsWith('web/TinkerbellMachineTemplate');

describe.each([
  ['before its first host', beforeWorkers],
  ['between two hosts', atWorker('draining')],
])('a group that was parked %s, with the journal lost', (_, isMoment) => {
  async function parked() {
    const s = await scene(WEB);
    expect(await s.apply(signalling('park', isMoment))).toMatchObject({ outcome: 'parked' });
    await loseJournal(s.world);
    return s;
  }

  test('resumes, and drains each host once', async () => {
    const s = await parked();
    const { outcome, message } = await s.apply();
    expect(outcome, message).toBe('done');
    expect([s.drainedOf('web').sort(), marksIn(s.world.api.objects())]).toEqual([['web-01', 'web-02'], []]);
  });

  test('makes the plan stale if it has been edited by hand', async () => {
    const s = await parked();
    await editByHand(s.world);
    s.world.log.reset();
    expect(await s.apply()).toMatchObject({ outcome: 'stale', message: expect.stringContaining('edited') });
    await s.world.clock.sleep(HOUR);
    expect(s.world.log.events).toEqual([]);
  });
});

test.each([
  [
    'its strategy',
    beforeWorkers,
    { rollout: { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 2 } } } },
  ],
  ['its size', beforeWorkers, { replicas: 1 }],
  ['its template, before its manager has written it', ({ phase }) => phase === 'provisioning', MOVED],
])('a hand edit to %s makes the plan stale', async (_, isMoment, spec) => {
  const s = await scene(WEB);
  await s.apply(signalling('leave', isMoment));
  await editByHand(s.world, spec);
  await loseJournal(s.world);
  expect([(await s.apply()).outcome, s.drainedOf('web')]).toEqual(['stale', []]);
});

test.each(['park', 'leave'] as const)(
  'a run that set no seals, and was told to %s, resumes',
  async (signal) => {
    const s = await scene(WEB);
    await s.apply(signalling(signal, atWorker('draining')));
    for (const object of s.world.api.objects().filter(({ kind }) => kind.startsWith('Machine')))
      await patch(s.world, refTo(object), {
        metadata: { annotations: { [Mark.seal]: null, [Mark.original]: null } },
      });
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
    expect([s.drainedOf('web').length, marksIn(s.world.api.objects())]).toEqual([2, []]);
  },
);

describe('a spare that is registered once the run has gone', () => {
  const adviceIn = (s) => adviceOn(s.fleet().clusters.get('eksa-system/prod'));

  test('is not claimed, since the workers were held on the way out', async () => {
    const s = await scene(WEB);
    expect(await s.apply(signalling('leave', atWorker('draining')))).toMatchObject({
      outcome: 'interrupted',
    });
    await addSpare(s.world);
    await s.world.clock.sleep(HOUR);
    expect([s.world.log.wiped, adviceIn(s).openClaims]).toEqual([['cp-02', 'web-03'], []]);
  });

  test('is warned of, if the workers could not be held', async () => {
    const s = await scene(WEB);
    const leaving = signalling('leave', atWorker('draining'));
    const api = intercepting(s.world.api, (call, write) =>
      leaving.leave.aborted && write?.ref?.kind === 'MachineDeployment'
        ? Promise.reject(new Error('expired'))
        : call(),
    );
    expect((await s.apply({ ...leaving, api })).message).toContain('Claims are still open');
    expect(adviceIn(s)).toMatchObject({ openClaims: ['web'], shouldPark: true });
  });
});

test('a run that leaves a Machine waiting for a host says that it will claim one', async () => {
  const s = await scene(WEB);
  const onEvent = ({ type, step }) =>
    type === 'step-started' &&
    step.endsWith('web/rollout') &&
    patch(s.world, inSystem(TinkerbellKind.hardware, 'web-03'), { metadata: { labels: { type: null } } });
  const { outcome, message } = await s.apply({ onEvent, hostTimeout: 10 * MINUTE });
  expect([outcome, message]).toEqual([
    'halted',
    expect.stringContaining('in web, a Machine waits for a host'),
  ]);
});

test("a revert does not let a refused host pass for an autoscaler's surplus", async () => {
  const annotations = { [Annotation.autoscalerMin]: '1', [Annotation.autoscalerMax]: '9' };
  const autoscaled = () =>
    new Site('cluster-api').edit((each) =>
      Object.assign(each.get('MachineDeployment').metadata, { annotations }),
    );
  const moved = autoscaled().edit((each) =>
    Object.assign(workers(each).template.spec, { failureDomain: 'b' }),
  );
  const world = await memoryWorld({ files: autoscaled().files, minutesPerHost: 2 });
  for (const { files } of [moved, autoscaled()]) {
    const { apply } = await planOn(world, files);
    const { message } = await apply({ gate: async () => ({ passed: false }), gateTimeout: MINUTE });
    expect([message, world.log.drained]).toEqual([expect.stringContaining('The gate did not pass'), []]);
  }
});

test("a group's only host can be retired", async () => {
  const single = site([{ name: 'web', count: 1 }]);
  const s = await scene(single, single);
  const files = filesOf({ ...single, hosts: single.hosts.filter(({ name }) => name !== 'web-01') });
  const { apply } = await planOn(s.world, files, { pruneHardware: true });
  expect([(await apply()).outcome, s.world.log.drained]).toEqual(['done', ['web-01']]);
});

test('groupOrder finishes one group before the next takes its slot', async () => {
  const groups = ['apps', 'disks'].map((name) => ({ name, count: 2, surge: 0, unavailable: 1 }));
  const s = await scene(site(groups, 1, { maxHostsDown: 1, groupOrder: ['disks', 'apps'] }));
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
  expect(s.world.log.drained.map((host) => host.split('-')[0])).toEqual([
    'cp',
    'disks',
    'disks',
    'apps',
    'apps',
  ]);
});

test('a BMC that stops answering is to be mended, and then the same plan carries on', async () => {
  const s = await scene(WEB);
  const onEvent = (event) => beforeWorkers(event) && s.world.faults.killBmc('web-01');
  const endings = [
    await s.apply({ onEvent, hostTimeout: 5 * MINUTE }),
    await s.apply({ hostTimeout: 5 * MINUTE }),
  ];
  for (const { message } of endings) expect(message).toMatch(/^(?!.*Make a new).*Mend (it|that BMC)/s);
  s.world.faults.repair();
  await s.world.clock.sleep(MINUTE);
  expect(await s.apply()).toMatchObject({ outcome: 'done' });
});

test.skipIf(!hasServerTools)(
  'on a real API server, a run that leaves holds its workers, and a hand edit is stale without the journal',
  async () => {
    const world = await realWorld({ files: filesOf(WEB) });
    onTestFinished(world.stop);
    const { apply } = await planOn(world, filesOf(upgraded(WEB)));
    // The second replacement must still be on its way when the run leaves, or there is nothing left to hold.
    for (const host of ['web-01', 'web-02']) world.faults.slowHost(host, 1000);
    const options = { pollInterval: 200 };
    // A drain this quick can begin and end between two polls.
    const hasLetGo = (event) => atWorker('draining')(event) || atWorker('released')(event);
    expect(await apply({ ...options, ...signalling('leave', hasLetGo) })).toMatchObject({
      outcome: 'interrupted',
    });
    expect(marksIn([await world.api.get(inSystem(Kind.machineDeployment, 'prod-web'))])).toContain(
      `MachineDeployment/prod-web ${Mark.hold}`,
    );
    await editByHand(world);
    await loseJournal(world);
    expect(await apply(options)).toMatchObject({ outcome: 'stale' });
    expect(world.log.drained).toHaveLength(2);
  },
);
