import { describe, expect, test } from 'vitest';
import { abandonRuns, previewAbandonment } from '../../src/applier/abandon.js';
import { releaseIn } from '../../src/control-planes/k0s/release.js';
import { refTo } from '../../src/kube/objects.js';
import { readFleet } from '../../src/model/fleet.js';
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

  const COMMANDS = { spec: { k0sConfigSpec: { preK0sCommands: ['enrol s3same'] } } };

  /** Somebody else has begun the upgrade. Each Machine has k0smotron's record of these settings, if any. */
  async function midUpgrade(recorded) {
    const made = await scene('k0s', { version: NEXT }, COMMANDS);
    const write = ({ object }, patch) => made.world.api.write({ verb: 'patch', ref: refTo(object), patch });
    const { k0sConfigSpec } = (await stored(made)).spec;
    const record =
      recorded && JSON.stringify({ ...k0sConfigSpec, k0s: { spec: {} }, files: [], ...recorded });
    const annotations = { 'k0s.controlplane.cluster.x-k8s.io/k0s-config': record };
    for (const machine of made.controlPlane().machines) await write(machine, { metadata: { annotations } });
    await write(made.controlPlane(), { spec: { version: `${NEXT}+k0s.0` } });
    await made.world.clock.sleep(1000);
    return { ...made, ...(await planOn(made.world, made.files)) };
  }

  test('a plan that is made during an upgrade in place finishes it in place', async () => {
    const made = await midUpgrade({});
    expect(made.plan.findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
    expect(made.plan.steps.find(({ role }) => role === 'control-plane')).toMatchObject({
      strategy: 'InPlace',
      mayWipe: [],
    });
    await applyGated(made);
    expect(made.world.log.wiped).toEqual(['web-02']);
  });

  test.each([
    ['were built with other commands', { preK0sCommands: ['enrol other'] }],
    ['have no record of their settings', undefined],
  ])('that plan takes it for a replacement if the Machines %s', async (_, recorded) => {
    const { plan } = await midUpgrade(recorded);
    expect(plan.findings[0]).toMatchObject({ severity: 'error', code: 'quorum-at-risk' });
  });

  test.each([
    ['v1.33.5-k0s.1', []],
    ['v1.33.4-k0s.1', ['version-patch-downgrade']],
    ['v1.33.5-rc.1', ['version-patch-downgrade']],
  ])('pods that go from v1.33.5+k0s.0 to %s give %j', async (version, warnings) => {
    expect((await scene('k0smotron', { spec: { version } })).codes('warning')).toEqual(warnings);
  });

  test('a replacement blocks on k0smotron 2, whose controller goes down to one member', async () => {
    const made = await scene('k0s', { spec: PLANES.k0s.setting });
    expect(made.codes('error')).toEqual(['quorum-at-risk']);
    const patch = { spec: PLANES.k0s.setting };
    await made.world.api.write({ verb: 'patch', ref: refTo(made.controlPlane().object), patch });
    await made.world.runUntilIdle();
    expect(made.record().fewestAvailable).toBe(1);
  });

  const installed = (version) => ({
    apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
    kind: 'Provider',
    metadata: { name: 'control-plane-k0sproject-k0smotron', namespace: 'k0smotron' },
    providerName: 'k0sproject-k0smotron',
    type: 'ControlPlaneProvider',
    version,
  });
  const replacing = (version, spec = {}) =>
    scene('k0s', { spec: { ...PLANES.k0s.setting, ...spec } }, { objects: [installed(version)] });

  test("a replacement keeps every member where clusterctl's inventory says 2.0", async () => {
    const made = await replacing('v2.0.4');
    expect([made.codes('error'), made.codes('warning')]).toEqual([[], ['rollout-unbraked']]);
    await applyGated(made);
    expect([marked(made).length, made.record().fewestAvailable]).toEqual([3, 3]);
  });

  test('that plan is stale once k0smotron is upgraded, and a new one blocks', async () => {
    const made = await replacing('v2.0.4');
    await made.world.api.write({ verb: 'patch', ref: refTo(installed('')), patch: { version: 'v2.1.0' } });
    expect(await made.apply()).toMatchObject({ outcome: 'stale' });
    expect(marked(made)).toEqual([]);
    expect((await planOn(made.world, made.files)).plan.findings[0]).toMatchObject({
      code: 'quorum-at-risk',
      message: expect.stringContaining('v2.1.0'),
    });
  });

  test('the release that counts is the one that the plan upgrades to', async () => {
    const { world } = await replacing('v2.0.4');
    const providers = [{ name: 'k0sproject-k0smotron', type: 'ControlPlaneProvider', to: 'v2.1.0' }];
    const ahead = [{ kind: 'provider.upgrade', providers }];
    expect(releaseIn(readFleet(world.api.objects()), ahead).version).toBe('2.1.0');
  });

  test('on 2.1, the way through one replica works', async () => {
    const made = await replacing('v2.1.0', { replicas: 1 });
    await applyGated(made);
    const files = filesFor('k0s', { spec: PLANES.k0s.setting });
    await applyGated({ ...made, files, ...(await planOn(made.world, files)) });
    expect(made.controlPlane().machines.map(({ upToDate }) => upToDate)).toEqual([true, true, true]);
  });

  const configured = (api, enabled) => ({
    spec: { k0sConfigSpec: { k0s: { spec: { api, network: { nodeLocalLoadBalancing: { enabled } } } } } },
  });

  test.each([
    ['names that lack the endpoint, in any order', { sans: ['b.example', 'a.example'] }, true],
    ['another external address', { externalAddress: 'a.example' }, false],
  ])('what its controller rewrites is no edit: %s', async (_, api, isBalanced) => {
    const made = await scene('k0s', {}, configured(api, isBalanced));
    expect((await stored(made)).spec.k0sConfigSpec.k0s.spec.api).not.toEqual(api);
    expect(made.plan.steps).toEqual([]);
  });

  test('a name that is added or dropped is written once', async () => {
    const [from, to] = [['a.example'], ['b.example']].map((sans) => configured({ sans }, true));
    const made = await scene('k0s', to, from);
    expect(made.plan.steps.map(({ kind }) => kind)).toEqual(['spec.update']);
    await applyGated(made);
    expect((await stored(made)).spec.k0sConfigSpec.k0s.spec.api.sans).toEqual(['192.0.2.10', 'b.example']);
  });

  const patched = (kind, path, template) => {
    const apiVersion = kind.startsWith('K0s')
      ? 'controlplane.cluster.x-k8s.io/v1beta2'
      : 'infrastructure.cluster.x-k8s.io/v1beta1';
    const selector = { apiVersion, kind, matchResources: { controlPlane: true } };
    const jsonPatches = [{ op: 'add', path: `/spec/template/spec/${path}`, valueFrom: { template } }];
    return { patches: [{ name: 'by-version', definitions: [{ selector, jsonPatches }] }] };
  };
  const VERSION = '.builtin.controlPlane.version';
  const image = patched('DockerMachineTemplate', 'customImage', `node:{{ ${VERSION} }}`);
  const download = patched(
    'K0sControlPlaneTemplate',
    'k0sConfigSpec/downloadURL',
    `http://mirror/{{ ${VERSION} }}`,
  );

  test.each([
    ['a version alone', {}, {}, 'InPlace'],
    ['a version, with Recreate', { updateStrategy: 'Recreate' }, {}, 'Unbraked'],
    ['a version that a patch puts in the image', {}, image, 'Unbraked'],
    ['a version that a patch puts in a setting', {}, download, 'Unbraked'],
  ])('under a class, %s', async (_, spec, classed, strategy) => {
    const made = await scene('k0s', { version: NEXT }, { spec, classed, objects: [installed('v2.0.4')] });
    expect([made.codes('error'), made.rollout.strategy]).toEqual([[], strategy]);
    expect(await made.apply()).toMatchObject({ outcome: 'done' });
    expect(made.world.log.events.filter(({ type }) => type === 'marked')).toHaveLength(
      strategy === 'InPlace' ? 1 : 4,
    );
  });

  test('under a class, a strategy that cannot be evaluated is not taken to stay in place', async () => {
    const classed = patched('K0sControlPlaneTemplate', 'updateStrategy', '{{ nospace "Re create" }}');
    const made = await scene('k0s', { version: NEXT, classed }, { classed: {} });
    expect([made.codes('error'), made.rollout.strategy]).toEqual([['quorum-at-risk'], 'Unbraked']);
  });

  test.each([
    ['useSystemHostname', false],
    ['k0sInstallDir', '/usr/local/bin'],
  ])('dropping %s, which the server puts back, replaces nothing', async (field, value) => {
    const [to, from] = [null, value].map((each) => ({ spec: { k0sConfigSpec: { [field]: each } } }));
    expect((await scene('k0s', to, from)).plan.steps).toEqual([]);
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
