import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { stackOptionsFor } from '../../src/engine/stack.js';
import { connect } from '../../src/kube/connect.js';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { crdRef, LEGACY_BMC_CRD } from '../../src/model/stack.js';
import { readRelease } from '../../src/observe/helm-releases.js';
import { observeStack } from '../../src/observe/stack.js';
import { digestOf } from '../../src/plan/digest.js';
import { storageMigration } from '../../src/planner/providers/storage.js';
import { textAt, textsAt } from '../../src/support/json.js';
import { minimalCrd } from '../crds/definitions.js';
import { type ApiServer, hasServerTools, installCrds, startApiServer } from '../support/api-server.js';
import { crdsIn, writeChart } from './charts.js';
import {
  bundles,
  cluster,
  controllers,
  datacenter,
  legacyBmcCrd,
  legacyHost,
  NAMESPACE,
  stackCrds,
  versionIn,
} from './fixtures.js';
import { HOSTS, install, inventory, LEGACY, planFor } from './site.js';

// The tests follow one site from the legacy chart to today's, each starting where the one before ended.
describe.skipIf(!hasServerTools)('with the real helm and a real API server', () => {
  const folder = mkdtempSync(join(tmpdir(), 'refit-stack-'));
  const backups = join(folder, 'backups');
  const chart = (name, number, crds = crdsIn(name, versionIn(number))) =>
    writeChart(folder, name, versionIn(number), crds);
  let server: ApiServer;
  let options;
  let hardware;

  const apply = (plan, rest = {}) => applyPlan(plan, { ...options, ...rest });
  const releases = async () =>
    (await observeStack(server.api)).helmReleases.map(({ name, version, status }) => [name, version, status]);

  beforeAll(async () => {
    server = await startApiServer({ crds: 'none' });
    const { api, kubeconfig } = server;
    const flags = {
      kubeconfig,
      helmProgram: process.env.REFIT_TEST_HELM,
      chartDirectory: folder,
      backupDirectory: backups,
    };
    options = { api, pollInterval: 100, ...(await stackOptionsFor(flags)) };

    const kinds = ['Cluster', 'TinkerbellDatacenterConfig', 'Bundles', 'EKSARelease'];
    const definitions = kinds.map((kind) => minimalCrd('anywhere.eks.amazonaws.com', 'v1alpha1', kind));
    chart(LEGACY.name, 50);
    await install(options.helm, LEGACY.name, 50, { env: [{ name: 'REGISTRY_PASSWORD', value: 'hunter2' }] });
    await installCrds(api, [...definitions, legacyBmcCrd]);
    const objects = [
      ...[NAMESPACE, 'lab'].map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })),
      cluster({
        registryMirrorConfiguration: {
          endpoint: 'mirror.example',
          authenticate: true,
          ociNamespaces: [{ registry: 'registry.example' }],
        },
      }),
      datacenter(),
      ...controllers(bundles(90)),
      ...HOSTS.flatMap((name) => legacyHost(name)),
      ...legacyHost('n4', 'lab'),
    ];
    for (const object of objects) await api.write({ verb: 'create', object });
    hardware = await inventory(api);
  });

  afterAll(async () => {
    await server?.stop();
    rmSync(folder, { recursive: true });
  });

  const registryLogin = { username: 'mirror-robot', password: 'hunter2' };

  test('planning reads no secret into the plan, and says when it may not read releases', async () => {
    const plan = await planFor(server.api, 90);
    expect(plan.steps).toHaveLength(7);
    expect(JSON.stringify(plan)).not.toContain('hunter2');

    const rules = [
      { apiGroups: ['apiextensions.k8s.io', 'bmc.tinkerbell.org'], resources: ['*'], verbs: ['get', 'list'] },
    ];
    const viewer = await connect({ kubeconfig: await server.kubeconfigFor('viewer', rules) });
    expect(await observeStack(viewer)).toMatchObject({
      helmReleases: undefined,
      unreadable: ['HelmRelease'],
    });
  });

  test('a missing chart or password stops the run before its first write', async () => {
    const plan = await planFor(server.api, 90);
    chart(LEGACY.name, 90);
    chart('tinkerbell-crds', 90);
    await expect(apply(plan, { registryLogin: undefined })).rejects.toThrow('Set REGISTRY_USERNAME');
    await expect(apply(plan, { registryLogin })).rejects.toThrow(
      'helm pull oci://mirror.example:443/eksa/stack',
    );
    expect(await releases()).toEqual([[LEGACY.name, versionIn(50), 'deployed']]);
    expect(await server.api.list(Kind.lease, { labelSelector: '!apiserver.kubernetes.io/identity' })).toEqual(
      [],
    );
  });

  test('a chart that does not bring the keep policy is never uninstalled, whatever the live CRDs say', async () => {
    for (const name of ['tinkerbell-crds', 'stack']) chart(name, 91);
    chart(LEGACY.name, 91, stackCrds());
    const plan = await planFor(server.api, 91);
    expect(await apply(plan, { registryLogin })).toMatchObject({
      outcome: 'halted',
      message: expect.stringContaining('did not put the keep policy on hardware.tinkerbell.org'),
    });

    const names = stackCrds().map((crd) => crd.metadata.name);
    await server.kubectl(['annotate', 'crd', ...names, 'helm.sh/resource-policy=keep']);
    expect(await apply(plan, { registryLogin })).toMatchObject({
      outcome: 'halted',
      message: expect.stringContaining('could delete CustomResourceDefinition/hardware.tinkerbell.org'),
    });
    expect(await inventory(server.api)).toEqual(hardware);
    await server.kubectl(['annotate', 'crd', ...names, 'helm.sh/resource-policy-']);
  });

  test('stopped after every step and run again, the legacy migration loses no Hardware', async () => {
    for (const name of [LEGACY.name, 'tinkerbell-crds', 'stack']) chart(name, 92);
    const plan = await planFor(server.api, 92);
    for (const [index, step] of plan.steps.entries()) {
      const stop = new AbortController();
      const finished = [];
      const onEvent = (event) => {
        if (event.type !== 'step-done' || event.already) return;
        finished.push(event.step);
        stop.abort();
      };
      await apply(plan, { registryLogin, onEvent, leave: stop.signal });
      expect(finished).toEqual([step.id]);
      expect(await inventory(server.api)).toEqual(hardware);
      // A new plan would do the same from here. It repeats only the upgrade that guards the uninstall.
      const left = (await planFor(server.api, 92)).steps.map(({ id }) => id);
      expect(left).toEqual(plan.steps.slice(index === 0 ? 0 : index + 1).map(({ id }) => id));
    }

    expect((await apply(plan)).outcome).toBe('done');
    expect(await releases()).toEqual([
      ['stack', versionIn(92), 'deployed'],
      ['tinkerbell-crds', versionIn(92), 'deployed'],
    ]);
    expect(await server.api.get(crdRef(LEGACY_BMC_CRD))).toBeUndefined();
    expect(await server.api.list(TinkerbellKind.bmc)).toHaveLength(4);
    const kinds = (await server.api.list(TinkerbellKind.hardware)).map((host) =>
      textAt(host, 'spec.bmcRef.kind'),
    );
    expect(kinds).toEqual(Array(4).fill('Machine'));
  });

  test('an upgrade that would drop a CRD is refused', async () => {
    const name = 'tasks.bmc.tinkerbell.org';
    await server.kubectl(['annotate', 'crd', name, 'helm.sh/resource-policy-']);
    chart('tinkerbell-crds', 93, crdsIn('tinkerbell-crds', '').slice(0, -1));
    await expect(apply(await planFor(server.api, 93))).rejects.toThrow(
      `lacks CustomResourceDefinition/${name}`,
    );
  });

  test('stack makes way for tinkerbell, which inherits its password', async () => {
    chart('tinkerbell-crds', 100);
    chart('tinkerbell-helm', 100);
    const plan = await planFor(server.api, 100);
    expect((await apply(plan, { registryLogin: undefined })).outcome).toBe('done');
    expect((await releases()).map(([name]) => name)).toEqual(['tinkerbell', 'tinkerbell-crds']);
    const { values } = await readRelease(server.api, { namespace: NAMESPACE, name: 'tinkerbell' });
    expect(textsAt(values, 'deployment.envs.smee.ipxeHttpScriptExtraKernelArgs')).toContain(
      'registry_password=hunter2',
    );
    expect((await planFor(server.api, 100)).steps).toEqual([]);
  });

  test('backups are private, and kubectl brings back from one what its CRD took with it', async () => {
    const files = readdirSync(backups)
      .filter((name) => name !== '.gitignore')
      .map((name) => join(backups, name));
    expect(files.map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
    const file = files.find((name) => name.includes('baseboardmanagements'));
    expect(readFileSync(file, 'utf8')).not.toContain('resourceVersion');

    await server.kubectl(['delete', 'crd', 'hardware.tinkerbell.org']);
    const restore = () => server.kubectl(['apply', '--server-side', '-f', file]);
    await vi.waitFor(restore, { timeout: 60_000, interval: 500 });
    await server.api.discover();
    const specs = (hosts) => hosts.map(([, spec]) => spec);
    expect(specs(await inventory(server.api))).toEqual(specs(hardware));
    expect(await server.api.list(TinkerbellKind.legacyBmc)).toHaveLength(4);
  });

  test('objects are stored anew before their old version is struck off', async () => {
    const { api } = server;
    const crd = minimalCrd('example.org', 'v1alpha1', 'Widget');
    const ref = crdRef(crd.metadata.name);
    const [old] = Object(crd.spec).versions;
    const serve = (...versions) => api.write({ verb: 'patch', ref, patch: { spec: { versions } } });
    await installCrds(api, [crd]);
    for (const name of ['a', 'b', 'c']) {
      const metadata = { namespace: 'default', name };
      await api.write({
        verb: 'create',
        object: { apiVersion: 'example.org/v1alpha1', kind: 'Widget', metadata, spec: { name } },
      });
    }
    await serve({ ...old, storage: false }, { ...old, name: 'v1' });
    await expect(serve({ ...old, name: 'v1' })).rejects.toThrow('storedVersions');
    await vi.waitFor(() => server.kubectl(['get', '--raw', '/apis/example.org/v1/widgets']), {
      timeout: 60_000,
    });
    await api.discover();
    const widgets = () => api.list({ group: 'example.org', kind: 'Widget', version: 'v1' });
    const before = await widgets();

    const step = storageMigration({
      crd: ref.name,
      version: 'v1',
      drops: ['v1alpha1'],
      reason: 'it is dropped',
    });
    const plan = { ...(await planFor(api, 100)), steps: [step] };
    const messages = [];
    const onEvent = (event) => event.type === 'step-progress' && messages.push(event.message);
    expect((await apply({ ...plan, digest: digestOf(plan) }, { onEvent })).outcome).toBe('done');

    expect(messages).toContain('stored 3 as v1');
    for (const [index, widget] of (await widgets()).entries()) {
      expect(widget.spec).toEqual(before[index].spec);
      expect(widget.metadata.resourceVersion).not.toBe(before[index].metadata.resourceVersion);
    }
    await serve({ ...old, name: 'v1' });
  });
});
