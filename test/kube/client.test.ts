import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { connect } from '../../src/kube/connect.js';
import { clusterIdentity, whoAmI } from '../../src/kube/identity.js';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { minimalCrd } from '../crds/definitions.js';
import { hasServerTools, installCrds, startApiServer } from '../support/api-server.js';

const objectOf =
  (apiVersion, kind) =>
  (name, fields = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { namespace: 'default', name, ...metadata },
    ...fields,
  });
const configMap = objectOf('v1', 'ConfigMap');
const secret = objectOf('v1', 'Secret');
const machine = objectOf('cluster.x-k8s.io/v1beta1', 'Machine');

describe.skipIf(!hasServerTools)('the client against a real API server', () => {
  let server;
  let api;
  const create = (object) => api.write({ verb: 'create', object });
  const failureOf = (write) => api.write(write).catch((error) => error);

  beforeAll(async () => {
    server = await startApiServer({ crds: 'none' });
    api = server.api;
    const crd = minimalCrd('cluster.x-k8s.io', 'v1beta1', 'Machine');
    const [stored] = crd.spec.versions;
    const userData = { type: 'string', pattern: '^#cloud-config' };
    const spec = { type: 'object', properties: { userData, version: { type: 'string' } } };
    stored.schema.openAPIV3Schema.properties = { spec };
    crd.spec.versions.push({ ...stored, name: 'v1beta2', storage: false });
    await installCrds(api, [crd]);
  });
  afterAll(() => server?.stop());

  it('lists across pages, with kinds filled in and managed fields left out', async () => {
    const names = Array.from({ length: 510 }, (_, index) => `page-${String(index).padStart(3, '0')}`);
    for (const name of names) await create(configMap(name, { data: { name } }, { labels: { paged: 'yes' } }));

    const pages = [];
    for await (const page of api.pages(Kind.configMap, { labelSelector: 'paged' })) pages.push(page);
    expect(pages.map((page) => page.length)).toEqual([500, 10]);
    expect(pages.flat().map(({ metadata }) => metadata.name)).toEqual(names);
    expect(pages[1][0]).toMatchObject({ apiVersion: 'v1', kind: 'ConfigMap', data: { name: 'page-500' } });
    expect(pages[1][0].metadata).not.toHaveProperty('managedFields');

    // The server's cache knows no pages.
    const firstCachedPage = async () => {
      const options = { labelSelector: 'paged', fromCache: true };
      for await (const page of api.pages(Kind.configMap, options)) return page;
    };
    await expect.poll(firstCachedPage, { timeout: 60_000 }).toEqual(pages.flat());

    const options = { fieldSelector: 'metadata.name=page-007', metadataOnly: true, managedFields: true };
    expect(await api.list(Kind.configMap, options)).toEqual([
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: expect.objectContaining({ managedFields: [expect.objectContaining({ manager: 'refit' })] }),
      },
    ]);
  });

  it('finds a kind once it is installed, and stops finding it once it is removed', async () => {
    const client = await connect({ kubeconfig: server.kubeconfig });
    const widget = objectOf('example.com/v1', 'Widget')('one');
    expect(await client.list(refTo(widget))).toEqual([]);
    await expect(client.write({ verb: 'create', object: widget })).rejects.toMatchObject({
      failure: 'not-found',
    });

    await installCrds(api, [minimalCrd('example.com', 'v1', 'Widget')]);
    await create(widget);
    expect(await client.list(refTo(widget))).toHaveLength(1);

    await server.kubectl(['delete', 'crd', 'widgets.example.com']);
    await expect.poll(() => client.list(refTo(widget)), { timeout: 60_000 }).toEqual([]);
  });

  it('reads Cluster API in its storage version, or the preferred one when the CRD is off limits', async () => {
    await create(machine('stored'));
    const ref = { ...Kind.machine, namespace: 'default', name: 'stored' };
    expect((await api.get(ref)).apiVersion).toBe('cluster.x-k8s.io/v1beta1');
    await expect(api.get({ ...ref, version: 'v9' })).rejects.toThrow(/serves .* as v1beta2, v1beta1, not v9/);

    const rules = [{ apiGroups: ['cluster.x-k8s.io'], resources: ['machines'], verbs: ['get'] }];
    const reader = await connect({ kubeconfig: await server.kubeconfigFor('reader', rules) });
    expect((await reader.get(ref)).apiVersion).toBe('cluster.x-k8s.io/v1beta2');
    await expect(reader.list(Kind.secret)).rejects.toMatchObject({ failure: 'forbidden' });
    expect(await whoAmI(reader)).toBe('system:serviceaccount:default:reader');
  });

  it('reports a lost race as a conflict', async () => {
    const first = await create(configMap('raced'));
    const ref = refTo(first);
    const { uid, resourceVersion } = first.metadata;
    await api.write({ verb: 'delete', ref });
    await create(configMap('raced'));
    for (const write of [
      { verb: 'create', object: configMap('raced') },
      { verb: 'replace', object: first },
      { verb: 'patch', ref, patch: { metadata: { resourceVersion } } },
      { verb: 'patch', ref, patch: { metadata: { uid } } },
      { verb: 'apply', object: configMap('raced', {}, { uid }) },
      { verb: 'delete', ref, preconditions: { uid } },
    ]) {
      expect(await failureOf(write), write.verb).toMatchObject({ failure: 'conflict' });
    }
  });

  it('changes nothing in a dry run of any verb', async () => {
    const kept = await create(configMap('kept'));
    const data = { changed: 'yes' };
    const rehearse = (write) => api.write({ ...write, dryRun: true });
    await rehearse({ verb: 'create', object: configMap('never') });
    await rehearse({ verb: 'replace', object: { ...kept, data } });
    await rehearse({ verb: 'apply', object: configMap('kept', { data }) });
    expect(await rehearse({ verb: 'patch', ref: refTo(kept), patch: { data } })).toMatchObject({ data });
    await rehearse({ verb: 'delete', ref: refTo(kept) });
    expect(await api.get(refTo(kept))).toEqual(kept);
    expect(await api.get(refTo(configMap('never')))).toBeUndefined();
  });

  it('deletes what is gone without complaint, and nothing without a name', async () => {
    expect(await api.write({ verb: 'delete', ref: refTo(configMap('gone')) })).toBeUndefined();
    for (const name of ['', '..']) {
      expect(await failureOf({ verb: 'delete', ref: refTo(configMap(name)) })).toMatchObject({
        failure: 'invalid',
      });
    }
  });

  it('warns once of an unknown field, or refuses it when strict', async () => {
    const warnings = [];
    const { kubeconfig } = server;
    const write = { verb: 'create', object: machine('typo', { spec: { verison: '1' } }), dryRun: true };
    const lenient = await connect({ kubeconfig, onWarning: (message) => warnings.push(message) });
    await lenient.write(write);
    await lenient.write(write);
    expect(warnings).toEqual(['unknown field "spec.verison"']);
    const strict = await connect({ kubeconfig, strictFields: true });
    await expect(strict.write(write)).rejects.toMatchObject({ failure: 'invalid' });
  });

  it('keeps stored text out of the warning or refusal that a patch of another field draws', async () => {
    const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'quoting' } };
    const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] };
    const objectSelector = { matchLabels: { quoted: 'yes' } };
    const validations = [{ expression: 'false', messageExpression: "'it has ' + object.data.script" }];
    const matchConstraints = { resourceRules: [rule], objectSelector };
    await create({ ...common, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints, validations } });
    const spec = { policyName: 'quoting', validationActions: ['Warn'] };
    const binding = await create({ ...common, kind: 'ValidatingAdmissionPolicyBinding', spec });
    const ref = refTo(await create(configMap('quoted', { data: { script: 'enrol alpha' } })));

    const warnings = [];
    const client = await connect({ kubeconfig: server.kubeconfig, onWarning: (text) => warnings.push(text) });
    const label = () =>
      client.write({ verb: 'patch', ref, patch: { metadata: { labels: { quoted: 'yes' } } }, dryRun: true });
    const patience = { timeout: 30_000, interval: 200 };
    await vi.waitUntil(() => label().then(() => warnings.length > 0), patience);
    expect(warnings).toEqual([expect.stringContaining('it has (secret)')]);
    await api.write({ verb: 'patch', ref: refTo(binding), patch: { spec: { validationActions: ['Deny'] } } });
    await vi.waitFor(() => expect(label()).rejects.toThrow('it has (secret)'), patience);
  });

  it('takes an apply of the wrong type for invalid, though the server answers 500', async () => {
    const object = machine('mistyped', { spec: { version: 1.3 } });
    expect(await failureOf({ verb: 'apply', object })).toMatchObject({ failure: 'invalid' });
  });

  it('keeps secrets out of errors, both those sent and those stored', async () => {
    const strict = await connect({ kubeconfig: server.kubeconfig, strictFields: true });
    const stored = await create(machine('private', { spec: { userData: '#cloud-config hunter2' } }));
    const errors = [
      await failureOf({
        verb: 'create',
        object: machine('bad', { spec: { userData: 'pass: "hunter2"\n' } }),
      }),
      await failureOf({ verb: 'apply', object: secret('bad', { stringData: { password: ['hunter2'] } }) }),
      await failureOf({
        verb: 'create',
        object: configMap('bad', {}, { labels: { a: 'https://u:hunter2@h/' } }),
      }),
      await strict
        .write({ verb: 'patch', ref: refTo(stored), patch: { spec: { typo: 1 } } })
        .catch((error) => error),
    ];
    for (const error of errors) {
      expect(error.failure).toBe('invalid');
      expect(error.message).not.toContain('hunter2');
    }
    expect(errors[0].message).toContain('spec.userData');
    expect(errors[3].message).toContain('spec.typo');
  });

  it('reaches a workload cluster by its Secret, but runs and reads nothing that it names', async () => {
    const cluster = { namespace: 'default', name: 'edge' };
    const config = JSON.parse(readFileSync(server.kubeconfig, 'utf8'));
    const store = (user) => {
      const value = btoa(JSON.stringify({ ...config, users: [{ name: 'admin', user }] }));
      return api.write({ verb: 'apply', object: secret('edge-kubeconfig', { data: { value } }) });
    };
    await expect(api.workload(cluster)).rejects.toMatchObject({ failure: 'not-found' });

    await store(config.users[0].user);
    const workload = await api.workload(cluster);
    const uid = await server.kubectl(['get', 'namespace', 'kube-system', '-o', 'jsonpath={.metadata.uid}']);
    expect(await clusterIdentity(workload)).toBe(uid);
    expect(await api.workload(cluster)).toBe(workload);

    for (const user of [{ exec: { command: 'true' } }, { tokenFile: server.kubeconfig }]) {
      await store(user);
      await expect(api.workload(cluster)).rejects.toThrow(/must hold its credentials inline/);
    }
  });

  it('is unavailable while the server is away, and never takes a starting server for an empty one', async () => {
    await create(machine('survivor'));
    const fresh = await connect({ kubeconfig: server.kubeconfig });
    const firstAnswer = () => fresh.list(Kind.machine).catch(firstAnswer);
    let listed;
    await server.restart(async () => {
      await expect(api.list(Kind.machine)).rejects.toMatchObject({ failure: 'unavailable' });
      listed = firstAnswer();
    });
    expect((await listed).map(({ metadata }) => metadata.name)).toContain('survivor');
    expect(await api.list(Kind.machine)).toEqual(await listed);
  });
});
