import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { verifyPlan } from '../../src/applier/verify.js';
import { rehearse } from '../../src/engine/rehearse.js';
import { verify } from '../../src/engine/verify.js';
import { chartName } from '../../src/helm/helm.js';
import { readFiles } from '../../src/inputs/files.js';
import { KubeError } from '../../src/kube/api.js';
import { TinkerbellKind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { crdRef, LEGACY_BMC_CRD } from '../../src/model/stack.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { readRelease } from '../../src/observe/helm-releases.js';
import { writeSnapshot } from '../../src/observe/snapshot-file.js';
import { observeStack } from '../../src/observe/stack.js';
import { digestOf } from '../../src/plan/digest.js';
import { makePlan } from '../../src/planner/planner.js';
import { storageMigration } from '../../src/planner/providers/storage.js';
import { renderText } from '../../src/render/text.js';
import { StandInHelm } from '../../src/simulator/helm.js';
import { simulate } from '../../src/simulator/simulation.js';
import { textAt, textsAt } from '../../src/support/json.js';
import { minimalCrd } from '../crds/definitions.js';
import { sweep } from '../support/crash-sweep.js';
import { intercepting } from '../support/operator.js';
import { crdsIn } from './charts.js';
import {
  bundles,
  cluster,
  controllers,
  datacenter,
  inputsOf,
  KEEP,
  legacyBmcCrd,
  legacyHost,
  NAMESPACE,
  stackCrds,
  versionIn,
} from './fixtures.js';
import { HOSTS, install, inventory, LEGACY, planFor } from './site.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-backups-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function site(objects = [], live = cluster()) {
  const world = await simulate([live, datacenter(), ...controllers(bundles(90)), ...objects], {
    identity: 'uid',
  });
  const options = (api) => ({
    helm: new StandInHelm(api, world.clock, ({ chart }) => crdsIn(chartName(chart), chart.version)),
    backupDirectory: folder,
  });
  const apply = (plan, rest = {}) =>
    applyPlan(plan, { api: world.api, clock: world.clock, ...options(world.api), ...rest });
  return { world, options, apply, api: world.api, helm: options(world.api).helm };
}

async function legacySite() {
  const made = await site([legacyBmcCrd, ...HOSTS.flatMap((name) => legacyHost(name))]);
  await install(made.helm, LEGACY.name, 50);
  return { ...made, plan: await planFor(made.api, 90) };
}

async function stackSite(live = cluster(), objects = []) {
  const made = await site([...HOSTS.map((name) => legacyHost(name)[0]), ...objects], live);
  await install(made.helm, 'tinkerbell-crds', 90);
  await install(made.helm, 'stack', 90);
  return { ...made, plan: await planFor(made.api, 100) };
}

function revision(name, number, status = 'deployed') {
  return { namespace: NAMESPACE, name, chart: name, version: versionIn(number), status, values: {} };
}

async function stateOf({ api }) {
  const hosts = (await inventory(api)).map(([, spec]) => spec);
  expect(hosts).toHaveLength(HOSTS.length);
  const { objects, helmReleases } = await observeStack(api);
  const crds = objects.map(({ metadata }) => [metadata.name, metadata.annotations]);
  return { hosts, crds, helmReleases, bmcs: (await api.list(TinkerbellKind.bmc)).map(({ spec }) => spec) };
}

test('the stand-in loses every Hardware to an unprotected uninstall, as helm does', async () => {
  const { api, helm } = await legacySite();
  await helm.uninstall(LEGACY);
  expect(await inventory(api)).toEqual([]);
});

test('the legacy migration survives a crash at every write', async () => {
  expect(await sweep(legacySite, stateOf)).toBeGreaterThan(30);
});

test('the move from stack to tinkerbell survives a crash at every write', async () => {
  expect(await sweep(() => stackSite(), stateOf)).toBeGreaterThan(10);
});

test('a rehearsal needs no chart and leaves no backup', async () => {
  const { plan } = await legacySite();
  const backupDirectory = join(folder, 'rehearsed');
  expect(await rehearse(plan, { backupDirectory })).toMatchObject({
    outcome: 'done',
    message: 'Done: 7 of 7 steps.',
  });
  expect(existsSync(backupDirectory)).toBe(false);
});

test('a plan is verified against the releases that a snapshot holds', async () => {
  const { api, helm } = await stackSite();
  const plan = await planFor(api, 95);
  const problemsNow = async () => {
    const current = [join(folder, 'snapshot.json')];
    await writeSnapshot(current[0], await observeCluster(api));
    return (await verify(plan, { current })).problems;
  };
  expect(await problemsNow()).toEqual([]);
  await install(helm, 'stack', 90, { replicas: 2 });
  expect(await problemsNow()).toContainEqual({
    step: 'chart/stack/upgrade',
    message: expect.stringContaining('at replicas'),
  });
});

test('a release that somebody has reconfigured since is found out before the first write', async () => {
  const { api, helm, apply } = await stackSite();
  const plan = await planFor(api, 95);
  await install(helm, 'stack', 90, { replicas: 2 });
  const before = api.objects();
  const departure = { message: expect.stringContaining('at replicas') };
  expect((await verifyPlan(plan, { api })).problems).toMatchObject([departure]);
  expect(await apply(plan)).toMatchObject({ outcome: 'stale', ...departure });
  expect(api.objects()).toEqual(before);
});

test("somebody else's pending revision is left alone", async () => {
  const { api, helm, apply } = await stackSite();
  const plan = await planFor(api, 95);
  await helm.store(revision('stack', 91, 'pending-upgrade'), [], 2);
  expect(await apply(plan)).toMatchObject({
    outcome: 'stale',
    message: expect.stringContaining('somebody else has left it pending-upgrade'),
  });
});

test('the legacy release stays when its CRDs could not be adopted afterwards', async () => {
  const { api, plan, apply } = await legacySite();
  const metadata = { annotations: { 'meta.helm.sh/release-name': 'other' } };
  await api.write({ verb: 'patch', ref: crdRef('tasks.bmc.tinkerbell.org'), patch: { metadata } });
  expect(await apply(plan)).toMatchObject({
    outcome: 'stale',
    message: expect.stringContaining('expected it to belong to release tinkerbell-chart, found other'),
  });
  expect(await readRelease(api, LEGACY)).toMatchObject({ version: versionIn(50) });
});

test("a snapshot knows who owns Tinkerbell's CRDs, although clusterctl's label is on them too", async () => {
  const labels = { 'clusterctl.cluster.x-k8s.io': '' };
  const crds = stackCrds({ 'meta.helm.sh/release-name': LEGACY.name });
  const { api } = await site(crds.map((crd) => ({ ...crd, metadata: { ...crd.metadata, labels } })));
  const plan = makePlan(inputsOf(bundles(90)).desired, await observeCluster(api));
  expect(plan.steps[0].kind).toBe('crd.adopt');
});

test('backups are kept from git, and are not read as spec files', async () => {
  const { plan, apply } = await stackSite();
  const backupDirectory = join(folder, 'site', 'refit-backups');
  await apply(plan, { backupDirectory });
  expect(readdirSync(backupDirectory)).toHaveLength(2);
  expect(readFileSync(join(backupDirectory, '.gitignore'), 'utf8')).toBe('*\n');
  expect(await readFiles([join(folder, 'site')])).toEqual([]);
});

describe('a CRD or a namespace that helm would delete', () => {
  const [hardwareCrd] = stackCrds();
  const home = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } };
  const listed = (item) => ({ apiVersion: 'v1', kind: 'List', metadata: {}, items: [item] });

  test('stops an uninstall when it is an item of a List, whose keep policy helm ignores', async () => {
    const { api, helm, plan, apply } = await stackSite();
    await helm.store(revision('stack', 90), [listed(stackCrds(KEEP)[0])]);
    expect((await apply(plan)).message).toContain('could delete CustomResourceDefinition/hardware');
    expect(await inventory(api)).toHaveLength(HOSTS.length);
  });

  test('stops an upgrade that drops the namespace', async () => {
    const { api, helm, apply } = await stackSite(cluster(), [home]);
    await helm.store(revision('stack', 90), [home]);
    await expect(apply(await planFor(api, 95))).rejects.toThrow(`lacks Namespace/${NAMESPACE}`);
  });

  test.each([
    ['lets the old BMC CRD go with the legacy chart if it is empty', [], 'done'],
    [
      'stops the legacy chart from taking BMCs that are yet to be converted',
      legacyHost('n1'),
      /lacks .*baseboard/,
    ],
  ])('%s', async (_, objects, expected) => {
    const { world, api, apply } = await site();
    await install(new StandInHelm(api, world.clock, () => [...stackCrds(), legacyBmcCrd]), LEGACY.name, 50);
    for (const object of objects) await api.write({ verb: 'create', object });
    expect(await apply(await planFor(api, 90)).then(({ outcome }) => outcome, String)).toMatch(expected);
  });

  test('stops an upgrade although a failed revision has dropped it already', async () => {
    const { world, api, helm, apply } = await site();
    await install(new StandInHelm(api, world.clock, () => [hardwareCrd]), 'stack', 80);
    await helm.store(revision('stack', 85, 'failed'), [], 2);
    await expect(apply(await planFor(api, 90))).rejects.toThrow('lacks CustomResourceDefinition/hardware');
  });
});

describe('secrets in the values', () => {
  const mirrored = cluster({
    registryMirrorConfiguration: { endpoint: 'mirror.example', authenticate: true },
  });
  const login = (password) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: NAMESPACE, name: 'registry-credentials' },
    data: { username: btoa('robot'), password: btoa(password) },
  });
  const valuesIn = async (api) => (await readRelease(api, { namespace: NAMESPACE, name: 'stack' })).values;
  const kernelArguments = async (api) => textsAt(await valuesIn(api), 'smee.http.additionalKernelArgs');

  async function rotated() {
    const made = await stackSite(mirrored, [login('old-password')]);
    await made.apply(await planFor(made.api, 91));
    expect((await planFor(made.api, 91)).steps).toEqual([]);
    await made.api.write({ verb: 'patch', ref: refTo(login('')), patch: login('new-password') });
    return { ...made, plan: await planFor(made.api, 91) };
  }

  test('a new password for the mirror is planned, though nothing else changes, and reaches the stack', async () => {
    const { api, plan, apply } = await rotated();
    expect(plan.steps).toMatchObject([{ id: 'chart/stack/upgrade', renews: ['registry_password=(secret)'] }]);
    expect(JSON.stringify(plan)).not.toMatch(/old-password|new-password|robot/);
    expect((await rehearse(plan)).message).toBe('Done: 1 of 1 step.');
    expect((await apply(plan)).outcome).toBe('done');
    expect(await kernelArguments(api)).toContain('registry_password=new-password');
    expect((await planFor(api, 91)).steps).toEqual([]);
  });

  test('one that changes after the plan was made stays as it is installed', async () => {
    const { api, apply } = await stackSite(mirrored, [login('old-password')]);
    await apply(await planFor(api, 91));
    const plan = await planFor(api, 95);
    await api.write({ verb: 'patch', ref: refTo(login('')), patch: login('new-password') });
    expect((await apply(plan)).outcome).toBe('done');
    expect(await kernelArguments(api)).toContain('registry_password=old-password');
  });

  test('the signature of an ISO URL comes from the datacenter config, and a new one is planned', async () => {
    const { api, helm, apply } = await stackSite();
    await install(helm, 'stack', 90, { smee: { iso: { url: 'https://blobs.example/hook.iso?sig=old' } } });
    for (const signature of ['first', 'second']) {
      const hookIsoURL = `https://blobs.example/hook.iso?sig=${signature}`;
      const file = datacenter({ hookIsoURL });
      await api.write({ verb: 'patch', ref: refTo(file), patch: { spec: file.spec } });
      const plan = await planFor(api, 90, file);
      expect(JSON.stringify(plan)).not.toContain(`sig=${signature}`);
      const { secrets } = inputsOf(datacenter({ hookIsoURL: `${hookIsoURL}-edited-after-approval` }));
      expect((await apply(plan, { secrets })).outcome).toBe('done');
      expect(textAt(await valuesIn(api), 'smee.iso.url')).toBe(hookIsoURL);
    }
  });

  test("an operator's own are handed back to helm as they were", async () => {
    const { api, helm, apply } = await stackSite();
    const own = { bmc: { password: 90210 }, command: ['login', '--password', 'hunter2'] };
    await install(helm, 'stack', 90, own);
    expect((await apply(await planFor(api, 95))).outcome).toBe('done');
    expect(await valuesIn(api)).toMatchObject(own);
  });
});

test('its own abandoned revision is deleted, as the plan and the run both say', async () => {
  const { api, helm, apply } = await stackSite();
  const plan = await planFor(api, 95);
  const { release, chart, values } = plan.steps.at(-1);
  const own = { ...release, chart: 'stack', version: chart.version, values, status: 'pending-upgrade' };
  await helm.store(own, [], 2);
  const notices = [];
  const { outcome, message } = await apply(plan, { onEvent: (event) => notices.push(event.message) });
  expect(outcome, message).toBe('done');
  expect(renderText(plan, { color: false, width: 120 })).toMatch(/on rerun +If its helm was killed/);
  expect(notices).toContainEqual(
    expect.stringMatching(/^Deleted \S+stack\.v2, the pending-upgrade revision/),
  );
});

test("the proxy's password reaches helm, though the plan lacks it", async () => {
  const proxy = 'http://ops:hunter2@proxy:3128';
  const { plan, helm, apply } = await stackSite(
    cluster({ proxyConfiguration: { httpProxy: proxy, httpsProxy: proxy } }),
  );
  const seen = [];
  const upgrade = helm.upgrade.bind(helm);
  helm.upgrade = (installation) => {
    seen.push(...textsAt(installation.values, 'deployment.envs.smee.ipxeHttpScriptExtraKernelArgs'));
    return upgrade(installation);
  };
  expect(JSON.stringify(plan)).not.toContain('hunter2');
  expect((await apply(plan, { helm })).outcome).toBe('done');
  expect(seen.slice(0, 2)).toEqual([`HTTP_PROXY=${proxy}`, `HTTPS_PROXY=${proxy}`]);
});

test('the old CRD stays while it holds a BMC that the plan did not know', async () => {
  const { api, plan, apply } = await legacySite();
  await api.write({ verb: 'create', object: legacyHost('late')[1] });
  expect(await apply(plan)).toMatchObject({
    outcome: 'stale',
    message: expect.stringContaining('has missed BaseboardManagement/bmc-late'),
  });
  expect(await api.get(crdRef(LEGACY_BMC_CRD))).toBeDefined();

  expect((await apply(await planFor(api, 90))).outcome).toBe('done');
  const kinds = (await api.list(TinkerbellKind.hardware)).map((host) => textAt(host, 'spec.bmcRef.kind'));
  expect([kinds, (await api.list(TinkerbellKind.bmc)).length]).toEqual([
    HOSTS.map(() => 'Machine'),
    HOSTS.length + 1,
  ]);
});

async function widgetSite(amount) {
  const crd = { ...minimalCrd('example.org', 'v1', 'Widget'), status: { storedVersions: ['v0', 'v1'] } };
  const widgets = Array.from({ length: amount }, (_, index) => ({
    apiVersion: 'example.org/v1',
    kind: 'Widget',
    metadata: { namespace: 'default', name: `w${index}` },
  }));
  const made = await site([crd, ...widgets]);
  const step = storageMigration({
    crd: crd.metadata.name,
    version: 'v1',
    drops: ['v0'],
    reason: 'it is dropped',
  });
  const plan = { ...(await planFor(made.api, 90)), steps: [step] };
  const stored = async () => textsAt(await made.api.get(refTo(crd)), 'status.storedVersions');
  return { ...made, stored, plan: { ...plan, digest: digestOf(plan) } };
}

test('a storage migration survives a crash at every write', async () => {
  const storedVersions = ({ stored }) => stored();
  expect(await sweep(() => widgetSite(3), storedVersions)).toBeGreaterThan(4);
});

test('a storage migration that an outage interrupts misses no object of any page', async () => {
  const { api, plan, apply, stored } = await widgetSite(1200);
  const written = new Set();
  let isDown = true;
  const flaky = intercepting(api, async (call, write) => {
    if (write?.verb !== 'patch' || write.ref.kind !== 'Widget') return call();
    if (isDown && written.size >= 700) {
      isDown = false;
      throw new KubeError('unavailable', 'the webhook is away');
    }
    expect(await stored()).toContain('v0');
    written.add(write.ref.name);
    return call();
  });
  expect((await apply(plan, { api: flaky })).outcome).toBe('done');
  expect([written.size, isDown, await stored()]).toEqual([1200, false, ['v1']]);
});
