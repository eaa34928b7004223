import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hostObjects } from '../../src/hosts/tinkerbell/row-objects.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { connect } from '../../src/kube/connect.js';
import { Kind, Metal3Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { typeKey } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { hasServerTools, startApiServer } from '../support/api-server.js';

const CSV = readFileSync('examples/upgrade/current/hardware.csv', 'utf8');
const inventory = (text = CSV) => inputsFrom([{ file: 'a.csv', text }]);
const bootstrap = (metadata, content) => ({
  apiVersion: 'bootstrap.cluster.x-k8s.io/v1beta2',
  kind: 'KubeadmConfigTemplate',
  metadata: { namespace: 'default', ...metadata },
  spec: { template: { spec: { files: [{ path: '/etc/key', content }] } } },
});

describe.skipIf(!hasServerTools)('a live cluster', () => {
  let server;

  beforeAll(async () => {
    server = await startApiServer();
    const hosts = inventory().desired.hosts.flatMap((row) => {
      const { hardware, bmc, secret } = hostObjects(row, 'eksa-system');
      const data = { username: btoa('admin'), password: btoa('example-password') };
      return [
        { ...hardware, spec: { ...hardware.spec, userData: 'planted-user-data' } },
        bmc,
        { ...secret, data },
      ];
    });
    const items = [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'eksa-system' } },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'unrelated', namespace: 'eksa-system' } },
      bootstrap({ name: 'workers-2', annotations: { 'refit.dev/template-of': 'workers' } }, 'planted-file'),
      ...hosts,
    ];
    await server.kubectl(['apply', '-f', '-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
  });
  afterAll(() => server?.stop());

  test('the snapshot has its identity, and no secret, bookkeeping or unrelated Secret', async () => {
    const snapshot = await observeCluster(server.api);
    expect(snapshot.identity).toBe(
      await server.kubectl(['get', 'ns', 'kube-system', '-o', 'jsonpath={.metadata.uid}']),
    );
    expect(snapshot.objects.filter(({ kind }) => kind === 'Secret')).toHaveLength(15);
    const unwanted = ['planted', btoa('example-password'), 'unrelated', 'resourceVersion'];
    for (const text of unwanted) expect(JSON.stringify(snapshot)).not.toContain(text);
  });

  test('only a kind that is written from files keeps the record of who set which field', async () => {
    const { objects } = await observeCluster(server.api);
    const keeping = objects.filter(({ metadata }) =>
      /managedFields|last-applied/.test(JSON.stringify(metadata)),
    );
    expect(keeping.map(({ metadata }) => metadata.name)).toEqual(['workers-2']);
  });

  test.each(['app.kubernetes.io/instance', 'example.com/app'])(
    'a host that Argo CD tracks by %s is not written, unless a chart set that label',
    async (key) => {
      const label = (host, value, manager) =>
        server.kubectl([
          'label',
          '-n',
          'eksa-system',
          'hardware',
          host,
          `${key}${value}`,
          `--field-manager=${manager}`,
        ]);
      await Promise.all([label('cp-01', '=hosts', 'argocd-controller'), label('cp-02', '=hosts', 'helm')]);
      const inputs = inventory(CSV.replace(/\/dev\/\w+/g, '/dev/sdz'));
      const { findings } = makePlan(inputs.desired, await observeCluster(server.api, inputs));
      await Promise.all(['cp-01', 'cp-02'].map((host) => label(host, '-', 'test')));
      expect(findings.filter(({ code }) => code === 'host-in-git')).toMatchObject([
        { message: expect.stringContaining('Argo CD applies Hardware/cp-01 from git') },
      ]);
    },
  );

  test('a changed BMC password has another placeholder, and the others have the same', async () => {
    const { hosts } = inventory(CSV.replace('example-password', 'new')).desired;
    const { objects } = await observeCluster(server.api);
    const passwordOf = (host) =>
      objects.find(({ metadata }) => metadata.name === `bmc-${host}-auth`).data.password;
    const changed = hosts.filter(
      ({ hostname, credentials }) => credentials.password !== passwordOf(hostname),
    );
    expect([hosts.length, changed.map(({ hostname }) => hostname)]).toEqual([15, ['cp-01']]);
  });

  test('only hosts, Machines and Secrets may come from the cache, and never a spec', async () => {
    const cached = [];
    const list = (type, options) => {
      if (options?.fromCache) cached.push(type);
      return server.api.list(type, options);
    };
    await observeCluster({ list, get: (ref) => server.api.get(ref) }, inventory());
    const allowed = [
      TinkerbellKind.hardware,
      TinkerbellKind.bmc,
      Kind.machine,
      TinkerbellKind.machine,
      Metal3Kind.host,
      Metal3Kind.machine,
      Kind.secret,
    ];
    expect(new Set(cached.map(typeKey))).toEqual(new Set(allowed.map(typeKey)));
  });

  test('no host is read on its own', async () => {
    const asked = [];
    const counting = Object.fromEntries(
      ['get', 'list'].map((verb) => [
        verb,
        (type, options) => {
          asked.push(`${verb} ${type.kind}.${type.group}`);
          return server.api[verb](type, options);
        },
      ]),
    );
    await observeCluster(counting, inventory());
    expect(asked.filter((request) => /^get|tinkerbell.org$/.test(request)).sort()).toEqual([
      'get ConfigMap.',
      'get Namespace.',
      'list BaseboardManagement.bmc.tinkerbell.org',
      'list Hardware.tinkerbell.org',
      'list Job.bmc.tinkerbell.org',
      'list Machine.bmc.tinkerbell.org',
    ]);
  });

  test('Secrets that may not be read are unknown, but Machines must be readable', async () => {
    const reader = async (name, apiGroups) =>
      connect({
        kubeconfig: await server.kubeconfigFor(name, [
          { apiGroups, resources: ['*'], verbs: ['get', 'list'] },
        ]),
      });
    const groups = ['bmc.tinkerbell.org', 'cluster.x-k8s.io', 'controlplane.cluster.x-k8s.io'];
    const snapshot = await observeCluster(await reader('partial', groups), inventory());
    expect(snapshot.unreadable).toContain('Secret');
    await expect(observeCluster(await reader('blind', ['']))).rejects.toThrow(
      'you may not list Cluster.cluster.x-k8s.io',
    );
  });

  test('what kubectl prints stands in for it', async () => {
    const text = await server.kubectl(['get', 'hardware,machines.bmc.tinkerbell.org', '-A', '-o', 'yaml']);
    const snapshot = snapshotFrom(inputsFrom([{ file: 'all.yaml', text }]));
    const live = (await observeCluster(server.api)).objects.filter(({ apiVersion }) =>
      apiVersion.includes('tinkerbell'),
    );
    expect(snapshot).toMatchObject({ assumed: false, unreadable: ['Secret'] });
    expect(snapshot.objects).toEqual(live);
  });
});
