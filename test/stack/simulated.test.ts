import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { rehearse } from '../../src/engine/apply.js';
import { chartName } from '../../src/helm/helm.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { crdRef, LEGACY_BMC_CRD } from '../../src/model/stack.js';
import { observeStack } from '../../src/observe/stack.js';
import { digestOf } from '../../src/plan/digest.js';
import { storageMigration } from '../../src/planner/stack/storage.js';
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
  legacyBmcCrd,
  legacyHost,
  NAMESPACE,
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

async function stackSite(live = cluster()) {
  const made = await site(
    HOSTS.map((name) => legacyHost(name)[0]),
    live,
  );
  await install(made.helm, 'tinkerbell-crds', 90);
  await install(made.helm, 'stack', 90);
  return { ...made, plan: await planFor(made.api, 100) };
}

async function stateOf({ api }) {
  const hosts = (await inventory(api)).map(([, spec]) => spec);
  expect(hosts).toHaveLength(HOSTS.length);
  const { objects, helmReleases } = await observeStack(api);
  const crds = objects.map(({ metadata }) => [metadata.name, metadata.annotations]);
  return { hosts, crds, helmReleases, bmcs: (await api.list(Kind.bmc)).map(({ spec }) => spec) };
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

test('a release that somebody has reconfigured since makes the plan stale', async () => {
  const { api, helm, apply } = await stackSite();
  const plan = await planFor(api, 95);
  await install(helm, 'stack', 90, { replicas: 2 });
  expect(await apply(plan)).toMatchObject({
    outcome: 'stale',
    message: expect.stringContaining('at replicas'),
  });
});

test("somebody else's pending revision is left alone", async () => {
  const { api, helm, apply } = await stackSite();
  const plan = await planFor(api, 95);
  const theirs = { namespace: NAMESPACE, name: 'stack', chart: 'stack', version: versionIn(91), values: {} };
  await helm.store({ ...theirs, status: 'pending-upgrade' }, [], 2);
  expect(await apply(plan)).toMatchObject({
    outcome: 'stale',
    message: expect.stringContaining('pending-upgrade'),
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
  const kinds = (await api.list(Kind.hardware)).map((host) => textAt(host, 'spec.bmcRef.kind'));
  expect([kinds, (await api.list(Kind.bmc)).length]).toEqual([HOSTS.map(() => 'Machine'), HOSTS.length + 1]);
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
