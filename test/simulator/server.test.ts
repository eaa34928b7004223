import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { MemoryApi } from '../../src/simulator/store/memory-api.js';
import { minimalCrd } from '../crds/definitions.js';
import { hasServerTools } from '../support/tools.js';
import { realWorld } from '../support/world.js';
import { classObjects } from './class.js';

let world;
beforeAll(async () => {
  if (hasServerTools) world = await realWorld({ files: [], objects: classObjects() });
}, 180_000);
afterAll(() => world?.stop());

const memory = new MemoryApi();

describe.for([
  ['in memory', () => memory, true],
  ['on a real server', () => world.api, hasServerTools],
])('the API %s', ([, api, available]) => {
  const test = it.runIf(available);
  const hardware = (name, metadata = {}, spec = { userData: 'a' }) => ({
    apiVersion: 'tinkerbell.org/v1alpha1',
    kind: 'Hardware',
    metadata: { name, namespace: 'default', ...metadata },
    spec,
  });
  const create = (object, more = {}) => api().write({ verb: 'create', object, ...more });
  const patch = (object, patch, more = {}) =>
    api().write({ verb: 'patch', ref: refTo(object), patch, ...more });
  const remove = (object, more = {}) => api().write({ verb: 'delete', ref: refTo(object), ...more });
  const get = (object) => api().get(refTo(object));
  const failure = (write) =>
    write.then(
      () => 'none',
      (error) => error.failure,
    );

  test('counts generations for the spec alone, and keeps status to its subresource', async () => {
    const object = await create({ ...hardware('generations'), status: { state: 'early' } });
    expect([object.metadata.generation, object.status]).toEqual([1, undefined]);
    await patch(object, { metadata: { labels: { a: 'b' } }, status: { state: 'ignored' } });
    const reported = await patch(
      object,
      { spec: { userData: 'ignored' }, status: { state: 'up' } },
      { subresource: 'status' },
    );
    expect(reported).toMatchObject({
      metadata: { generation: 1 },
      spec: { userData: 'a' },
      status: { state: 'up' },
    });
    const edited = await patch(object, { metadata: { labels: { a: null } }, spec: { userData: 'b' } });
    expect([edited.metadata.generation, edited.metadata.labels]).toEqual([2, undefined]);
    const again = await patch(object, { spec: { userData: 'b' } });
    expect(again.metadata.resourceVersion).toBe(edited.metadata.resourceVersion);
  });

  test('refuses stale, repeated and misplaced writes', async () => {
    const object = await create(hardware('guards'));
    const { resourceVersion } = object.metadata;
    await patch(object, { spec: { userData: 'b' } });
    const outcomes = {
      again: await failure(create(hardware('guards'))),
      stalePatch: await failure(patch(object, { metadata: { resourceVersion }, spec: { userData: 'c' } })),
      staleReplace: await failure(api().write({ verb: 'replace', object })),
      unguardedReplace: await failure(api().write({ verb: 'replace', object: hardware('guards') })),
      staleDelete: await failure(remove(object, { preconditions: { resourceVersion } })),
      otherUid: await failure(remove(object, { preconditions: { uid: 'other' } })),
      patchOfOtherUid: await failure(patch(object, { metadata: { uid: 'other' }, spec: { userData: 'c' } })),
      missing: await failure(patch(hardware('missing'), {})),
      deleteMissing: await failure(remove(hardware('missing'))),
      noNamespace: await failure(create(hardware('lost', { namespace: 'nowhere' }))),
      badName: await failure(create(hardware('Bad_Name'))),
      badLabel: await failure(create(hardware('label', { labels: { a: 'b/c' } }))),
      badKey: await failure(create(hardware('key', { annotations: { 'a/b/c': '' } }))),
      createWithVersion: await failure(create(hardware('copy', { resourceVersion }))),
      applyOfDeleted: await failure(api().write({ verb: 'apply', object: hardware('gone', { uid: 'old' }) })),
    };
    expect(outcomes).toEqual({
      again: 'conflict',
      stalePatch: 'conflict',
      staleReplace: 'conflict',
      unguardedReplace: 'invalid',
      staleDelete: 'conflict',
      otherUid: 'conflict',
      patchOfOtherUid: 'conflict',
      missing: 'not-found',
      deleteMissing: 'none',
      noNamespace: 'not-found',
      badName: 'invalid',
      badLabel: 'invalid',
      badKey: 'invalid',
      createWithVersion: 'unavailable',
      applyOfDeleted: 'conflict',
    });
  });

  test('keeps a deleted object until its finalizers are gone', async () => {
    const object = await create(hardware('finalized', { finalizers: ['example.com/keep'] }));
    await remove(object);
    expect((await get(object)).metadata).toMatchObject({
      deletionTimestamp: expect.any(String),
      generation: 2,
    });
    expect(await failure(patch(object, { metadata: { finalizers: ['example.com/late'] } }))).toBe('invalid');
    await patch(object, { metadata: { finalizers: [] } });
    expect(await get(object)).toBeUndefined();
    expect((await create(hardware('finalized'))).metadata.uid).not.toBe(object.metadata.uid);
  });

  test("applies without touching others' fields, and drops its own", async () => {
    const apply = (object) => api().write({ verb: 'apply', object, fieldManager: 'test' });
    const object = await apply(
      hardware('applied', { annotations: { mine: '1' } }, { userData: 'a', vendorData: 'v' }),
    );
    await patch(object, { metadata: { annotations: { theirs: '2' } }, spec: { userData: 'edited' } });
    const { metadata, spec } = await apply(hardware('applied'));
    expect([metadata.annotations, spec]).toEqual([{ theirs: '2' }, { userData: 'a' }]);
  });

  test('answers a dry run and stores nothing', async () => {
    const object = await create(hardware('dry'), { dryRun: true });
    expect([object.spec, await get(object)]).toEqual([{ userData: 'a' }, undefined]);
  });

  test('selects by label, field and namespace, in order of name', async () => {
    for (const rack of ['c', 'a', 'b'])
      await create(hardware(`rack-${rack}`, { labels: { rack, ...(rack === 'b' && { full: '' }) } }));
    const names = async (options) =>
      (await api().list(TinkerbellKind.hardware, options)).map(({ metadata }) => metadata.name);
    expect(await names({ labelSelector: 'rack' })).toEqual(['rack-a', 'rack-b', 'rack-c']);
    expect(await names({ labelSelector: 'rack in (a,b),!full' })).toEqual(['rack-a']);
    expect(await names({ labelSelector: 'rack,rack!=a', fieldSelector: 'metadata.name!=rack-b' })).toEqual([
      'rack-c',
    ]);
    expect(await names({ namespace: 'kube-system' })).toEqual([]);
  });

  test('keeps every version that a CRD has stored, and deletes its objects with it', async () => {
    const crd = minimalCrd('example.org', 'v1', 'Widget');
    const [first] = crd.spec.versions;
    const second = { ...first, name: 'v2' };
    const widget = {
      apiVersion: 'example.org/v1',
      kind: 'Widget',
      metadata: { name: 'w', namespace: 'default' },
    };
    await create(crd);
    await expect
      .poll(
        () =>
          api()
            .discover()
            .then(() => failure(create(widget))),
        { timeout: 60_000 },
      )
      .toBe('none');
    const both = await patch(crd, { spec: { versions: [{ ...first, storage: false }, second] } });
    expect(both.status.storedVersions).toEqual(['v1', 'v2']);
    expect(await failure(patch(crd, { spec: { versions: [second] } }))).toBe('invalid');
    await remove(crd);
    await expect.poll(() => get(widget), { timeout: 60_000 }).toBeUndefined();
  });

  test('treats built-in kinds as a server does', async () => {
    const metadata = { name: 'built-in', namespace: 'kube-system' };
    const secret = await create({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { a: 'b' } });
    expect([secret.data, secret.stringData, secret.metadata.generation]).toEqual([
      { a: 'Yg==' },
      undefined,
      undefined,
    ]);
    expect(
      await failure(
        create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { a: 'x'.repeat(2 ** 20 + 1) } }),
      ),
    ).toBe('invalid');
    expect(await failure(patch(secret, { type: 'example.com/other' }))).toBe('invalid');
    expect((await api().get({ ...Kind.namespace, name: 'kube-system' })).metadata.uid).toBeTruthy();
    await expect(api().workload({ namespace: 'default', name: 'absent' })).rejects.toThrow();
  });
});

it.runIf(hasServerTools)(
  'rolls a cluster on a real server, through a restart of it',
  { timeout: 180_000 },
  async () => {
    const ref = { ...Kind.cluster, namespace: 'default', name: 'shop' };
    await world.api.write({ verb: 'patch', ref, patch: { spec: { topology: { version: 'v1.34.0' } } } });
    await expect.poll(() => world.log.events.length, { timeout: 60_000 }).toBeGreaterThan(0);
    await world.restart();
    expect(await world.runUntilIdle()).toBe(true);
    const machines = await world.api.list(Kind.machine);
    expect(machines.map(({ status }) => status.nodeInfo.kubeletVersion)).toEqual(Array(4).fill('v1.34.0'));
    expect(world.log.drained).toHaveLength(4);
  },
);
