import { describe, expect, test } from 'vitest';
import { abandonRuns, previewAbandonment } from '../../src/applier/abandon.js';
import { refTo } from '../../src/kube/objects.js';
import { isBraked } from '../../src/model/machine.js';
import { HOUR, MINUTE } from '../../src/support/duration.js';
import { marksIn, planOn } from '../support/operator.js';
import { filesFor, NEXT, PLANES, scene } from './site.js';

const NO_SURGE = { spec: { rolloutStrategy: { rollingUpdate: { maxSurge: 0 } } } };
const stored = ({ world, controlPlane }) => world.api.get(refTo(controlPlane().object));
const marked = ({ world }) =>
  world.log.events
    .filter(({ type, group }) => type === 'marked' && group === 'metal/edge')
    .map(({ host }) => host);

/** Applies the plan. Gives each control-plane host that the gate was asked about, with how many had gone by then. */
async function applyGated(made) {
  const asked = new Map();
  const gate = async ({ host }) => {
    if (host.startsWith('cp-')) asked.set(host, marked(made).length);
    return { passed: true };
  };
  let hadBrake = false;
  const onEvent = () => {
    hadBrake ||= made.controlPlane().machines.some(isBraked);
  };
  const { outcome, message } = await made.apply({ gate, onEvent });
  expect(outcome, message).toBe('done');
  expect(hadBrake).toBe(false);
  expect(marksIn(made.world.api.objects())).toEqual([]);
  expect((await planOn(made.world, made.files)).plan.steps).toEqual([]);
  return asked;
}

describe('Talos', () => {
  test.each([
    ['a new version', { version: NEXT }, {}, [3, 4]],
    ['a new setting', { spec: PLANES.talos.setting }, {}, [3, 4]],
    ['a new template, with no surge', { image: '24.04' }, NO_SURGE, [2, 3]],
    [
      'a new version, under OnDelete',
      { version: NEXT },
      { spec: { rolloutStrategy: { type: 'OnDelete' } } },
      [3, 4],
    ],
  ])('%s rolls one checked host at a time', async (_, change, both, [fewestAvailable, peakMachines]) => {
    const made = await scene('talos', change, both);
    const { rolloutStrategy } = (await stored(made)).spec;
    expect([made.codes('error'), made.codes('warning')]).toEqual([[], []]);
    expect(made.codes('info')).toEqual(expect.arrayContaining(['rollout-stepwise', 'rollout-undrained']));
    expect(made.rollout).toMatchObject({ strategy: 'Stepwise', certainty: 'certain', nodes: 3 });
    expect([...(await applyGated(made))]).toEqual(marked(made).map((host, index) => [host, index]));
    expect(marked(made).sort()).toEqual(made.rollout.hosts);
    expect(made.record()).toMatchObject({ fewestAvailable, peakMachines, machines: 3 });
    expect((await stored(made)).spec).toMatchObject({ replicas: 3, rolloutStrategy });
  });

  test('the after-host command comes between one host and the next', async () => {
    const made = await scene('talos', { spec: PLANES.talos.setting });
    const gone = [];
    const afterHost = async () => ({ passed: gone.push(marked(made).length) > 0 });
    expect(await made.apply({ afterHost })).toMatchObject({ outcome: 'done' });
    expect(gone).toEqual([1, 2, 3]);
  });

  /** The gate lets one host go, and refuses the second. */
  async function halfway() {
    const made = await scene('talos', { spec: PLANES.talos.setting });
    const gate = async () => ({ passed: marked(made).length === 0 });
    expect((await made.apply({ gate, gateTimeout: MINUTE })).outcome).toBe('halted');
    await made.world.clock.sleep(HOUR);
    expect(marked(made)).toHaveLength(1);
    expect((await stored(made)).spec).toMatchObject({ replicas: 4, rolloutStrategy: { type: 'OnDelete' } });
    return made;
  }

  test('nothing moves after a halt, and a new plan finishes only what is left', async () => {
    const made = await halfway();
    const { plan, apply } = await planOn(made.world, made.files);
    expect(plan.steps).toMatchObject([{ kind: 'nodes.rollout', nodes: 2, writes: [] }]);
    await applyGated({ ...made, apply });
    expect(marked(made)).toHaveLength(3);
  });

  test('abandoning gives it back its own strategy and size', async () => {
    const made = await halfway();
    await abandonRuns(await previewAbandonment(made.world.api), {
      api: made.world.api,
      clock: made.world.clock,
      operator: 'tester',
    });
    expect((await stored(made)).spec).toMatchObject({
      replicas: 3,
      rolloutStrategy: { type: 'RollingUpdate' },
    });
  });

  test('a bad image costs no member, and reverting it frees the spare', async () => {
    const made = await scene('talos', { image: 'bad.04' });
    made.world.faults.breakImage('bad.04');
    expect((await made.apply({ hostTimeout: 10 * MINUTE })).outcome).toBe('halted');
    const files = filesFor('talos');
    await applyGated({ ...made, files, ...(await planOn(made.world, files)) });
    expect([marked(made), made.record().fewestAvailable]).toEqual([['cp-04'], 3]);
  });

  test('a scale-down checks the hosts that it names, and takes those', async () => {
    const made = await scene('talos', { spec: { replicas: 1 } });
    const { hosts } = made.plan.steps.find(({ kind }) => kind === 'nodes.scale');
    expect(Object.fromEntries(await applyGated(made))).toEqual({ [hosts[0]]: 0, [hosts[1]]: 0 });
    expect(marked(made).sort()).toEqual(hosts);
  });

  test('a pruned host leaves once its replacement has joined', async () => {
    const made = await scene('talos');
    const files = made.files.map((file) => ({ ...file, text: file.text.replace(/^cp-02,.*\n/m, '') }));
    await applyGated({ ...made, files, ...(await planOn(made.world, files, { pruneHardware: true })) });
    expect([marked(made), made.record().fewestAvailable]).toEqual([['cp-02'], 3]);
  });

  test('under GitOps it is left to its controller, and the plan says what that gives up', async () => {
    const labels = {
      'kustomize.toolkit.fluxcd.io/name': 'edge',
      'kustomize.toolkit.fluxcd.io/namespace': 'flux',
    };
    const { rollout, plan } = await scene('talos', { version: NEXT }, { labels });
    expect(rollout.strategy).toBe('Unbraked');
    expect(plan.findings.find(({ code }) => code === 'rollout-unbraked').message).toMatch(
      /Flux would undo.*continues if refit dies/,
    );
  });
});

describe('k0s', () => {
  const NODELESS = { spec: { k0sConfigSpec: { args: [] } } };

  test.each([
    ['k0s', {}],
    ['k0s', NODELESS],
    ['k0s v1beta1', {}],
  ])('%s upgrades a version alone in place: %j', async (name, both) => {
    const made = await scene(name, { version: NEXT }, both);
    expect([made.codes('error'), made.codes('warning')]).toEqual([[], []]);
    expect(made.rollout).toMatchObject({ strategy: 'InPlace', nodes: 3, mayWipe: [] });
    await applyGated(made);
    expect(made.world.log.wiped).toEqual(['web-02']);
    expect(made.controlPlane().machines.map(({ version }) => version)).toEqual(
      Array(3).fill(`${NEXT}+k0s.0`),
    );
  });

  test.each([
    ['a template', { image: '24.04' }, {}],
    ['a template, without Nodes', { image: '24.04' }, NODELESS],
    ['a version and a setting', { version: NEXT, spec: PLANES.k0s.setting }, {}],
    ['a version, deleting first', { version: NEXT }, { spec: { updateStrategy: 'RecreateDeleteFirst' } }],
  ])('k0smotron 1 replaces machines for %s, with every host checked ahead', async (_, change, both) => {
    const made = await scene('k0s v1beta1', change, both);
    expect([made.codes('error'), made.codes('warning')]).toEqual([[], ['rollout-unbraked']]);
    expect(made.rollout).toMatchObject({ strategy: 'Unbraked', certainty: 'certain' });
    expect(Object.fromEntries(await applyGated(made))).toEqual({ 'cp-01': 0, 'cp-02': 0, 'cp-03': 0 });
    expect(marked(made).sort()).toEqual(made.rollout.hosts);
  });

  test('a replacement blocks on k0smotron 2, whose controller goes down to one member', async () => {
    const made = await scene('k0s', { spec: PLANES.k0s.setting });
    expect(made.codes('error')).toEqual(['quorum-at-risk']);
    const patch = { spec: PLANES.k0s.setting };
    await made.world.api.write({ verb: 'patch', ref: refTo(made.controlPlane().object), patch });
    await made.world.runUntilIdle();
    expect(made.record().fewestAvailable).toBe(1);
  });

  test('a scale-down names the oldest, which are the ones that it takes', async () => {
    const made = await scene('k0s v1beta1', { spec: { replicas: 1 } });
    await applyGated(made);
    expect(marked(made)).toEqual(made.plan.steps.find(({ kind }) => kind === 'nodes.scale').hosts);
  });

  test.each([
    ['a version without its suffix', { version: 'v1.33.5' }, undefined],
    [
      'its running configuration',
      { k0sConfigSpec: { args: ['--enable-worker'], k0s: { spec: { telemetry: { enabled: false } } } } },
      'spec.update',
    ],
  ])('%s replaces nothing', async (_, spec, kind) => {
    const { plan, rollout } = await scene('k0s', { spec });
    expect([plan.steps[0]?.kind, rollout]).toEqual([kind, undefined]);
  });

  test('workers that would install the old release again block', async () => {
    const { codes } = await scene('k0s', { version: NEXT }, { bootstrap: { version: 'v1.33.5+k0s.0' } });
    expect(codes('error')).toEqual(['version-pinned']);
  });
});

test.each(['talos', 'k0s v1beta1'])('%s does not roll while a member has failed', async (name) => {
  const { world } = await scene(name);
  world.faults.failNode('cp-02');
  await world.clock.sleep(1000);
  const { plan } = await planOn(world, filesFor(name, { image: '24.04' }));
  expect(plan.findings[0]).toMatchObject({
    code: 'quorum-at-risk',
    message: expect.stringContaining('cp-02'),
  });
});
