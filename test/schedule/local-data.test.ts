import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { apply, rehearse, verify } from '../../src/index.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind } from '../../src/kube/kinds.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { writeSnapshot } from '../../src/observe/snapshot-file.js';
import { makePlan } from '../../src/planner/planner.js';
import { MINUTE, SECOND } from '../../src/support/duration.js';
import { scene, site } from '../applier/scene.js';
import { hasServerTools } from '../support/api-server.js';
import { filesOf, inputsOf, upgraded } from '../support/fleet-files.js';
import { intercepting, planOn } from '../support/operator.js';
import { memoryWorld, realWorld } from '../support/world.js';
import { errorsOf, inPlace, messagesOf, planBetween } from './plans.js';
import { claiming, csi, hostPath, pinnedTo, pod, SECRET, volume } from './workloads.js';

const HOSTNAME = 'kubernetes.io/hostname';
const ZONE = 'topology.kubernetes.io/zone';
const sized = (count, policy = {}) =>
  site(
    [
      { name: 'db', count },
      { name: 'web', count: 1 },
    ],
    1,
    policy,
  );
const current = sized(2);
const accepting = (...acceptDataLoss) => ({
  ...upgraded(current),
  policy: { ...current.policy, acceptDataLoss },
});
const local = (node) => volume({ local: { path: '/mnt/disk' }, ...pinnedTo(HOSTNAME, node) });
const ownedBy = (kind) => ({
  metadata: { ownerReferences: [{ apiVersion: 'v1', kind, name: 'x', uid: '1' }] },
});

/** The nodes of `db` share a zone, and each has a value of its own under the drivers' keys. */
async function cluster(desired = upgraded(current)) {
  const s = await scene(current, desired);
  const workload = s.world.api.workloadStore('eksa-system/prod');
  const nodes = s
    .group('db')
    .machines.toSorted((a, b) => a.host.localeCompare(b.host))
    .map(({ node }) => node);
  for (const [index, name] of nodes.entries()) {
    const labels = {
      [ZONE]: 'a',
      'topology.topolvm.io/node': name,
      'openebs.io/nodeid': `id-${index}`,
      slot: `${index}`,
    };
    await workload.write({ verb: 'patch', ref: { ...Kind.node, name }, patch: { metadata: { labels } } });
  }
  const planWith = async (objects, files = filesOf(desired)) => {
    workload.load(objects);
    return planOn(s.world, files);
  };
  return { ...s, workload, nodes, planWith };
}

const terms = (...nodeSelectorTerms) => ({ nodeAffinity: { required: { nodeSelectorTerms } } });
const CLAIM = 'claim default/data (used by no pod) on db-01';
const USED = 'claim default/data (used by default/db-0) on db-01';
const PATH = 'hostPath /var/lib/db of pod default/db-0 on db-01';

describe('a host to be drained', () => {
  test.each([
    ['a local volume in use', ([node]) => [local(node), pod(node, claiming())], USED],
    ['a local volume whose pod is scaled away', ([node]) => [local(node)], CLAIM],
    ["local-path's volume", ([node]) => [volume({ ...hostPath(), ...pinnedTo(HOSTNAME, node) })], CLAIM],
    [
      'a TopoLVM volume',
      ([node]) => [volume({ ...csi('topolvm.io'), ...pinnedTo('topology.topolvm.io/node', node) })],
      CLAIM,
    ],
    [
      'an OpenEBS volume',
      () => [volume({ ...csi('zfs.csi.openebs.io'), ...pinnedTo('openebs.io/nodeid', 'id-0') })],
      CLAIM,
    ],
    [
      'a volume pinned by the name field',
      ([node]) => [
        volume({
          ...csi('x'),
          ...terms({ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }),
        }),
      ],
      CLAIM,
    ],
    [
      'a volume that two requirements pin together',
      () => {
        const matchExpressions = [
          { key: ZONE, operator: 'In', values: ['a'] },
          { key: 'slot', operator: 'Lt', values: ['1'] },
        ];
        return [volume({ ...csi('x'), ...terms({ matchExpressions }) })];
      },
      CLAIM,
    ],
    [
      'a replica on each of two nodes',
      (nodes) => [volume({ ...csi('linstor'), ...pinnedTo(HOSTNAME, ...nodes) })],
      `${CLAIM} and db-02`,
    ],
    [
      'a local volume that names a zone',
      () => [volume({ local: { path: '/d' }, ...pinnedTo(ZONE, 'a') })],
      `${CLAIM} and db-02`,
    ],
    ['a hostPath volume without an affinity', ([node]) => [volume(hostPath()), pod(node, claiming())], USED],
    ['a writable hostPath', ([node]) => [pod(node, hostPath(), ownedBy('StatefulSet'))], PATH],
    [
      "a finished Job's hostPath",
      ([node]) => [pod(node, hostPath(), { ...ownedBy('Job'), phase: 'Succeeded' })],
      PATH,
    ],
  ])('blocks the plan for %s', async (_, objectsOn, named) => {
    const { nodes, planWith } = await cluster();
    const { plan } = await planWith(objectsOn(nodes));
    expect(errorsOf(plan)).toEqual([
      expect.stringContaining(`local-volumes: Draining prod/db would lose local data: ${named}. `),
    ]);
    expect(JSON.stringify(plan)).not.toContain(SECRET);
  });

  test('plans cleanly with all that holds no data', async () => {
    const {
      nodes: [node],
      planWith,
    } = await cluster();
    const pods = [
      [hostPath(), ownedBy('DaemonSet')],
      [hostPath(), ownedBy('Node')],
      [hostPath(), { metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } } }],
      [hostPath(), { mount: { readOnly: true } }],
      [hostPath('/var/run/docker.sock')],
      [hostPath('/opt/agent', 'Socket')],
      [hostPath('/sys/fs/cgroup')],
      [hostPath('/opt/hook'), { name: 'hook-artifacts' }],
      [hostPath('/foo'), { metadata: { labels: { 'eks-d-upgrader': 'true' } }, phase: 'Succeeded' }],
      [{ emptyDir: {} }],
    ].map(([source, options = {}], index) =>
      pod(node, source, { ...options, metadata: { ...options.metadata, name: `pod-${index}` } }),
    );
    const anywhere = terms({ matchExpressions: [{ key: 'none', operator: 'DoesNotExist' }] });
    const { plan } = await planWith([
      ...pods,
      pod(node, { ephemeral: { volumeClaimTemplate: { metadata: { annotations: { note: SECRET } } } } }),
      volume({ local: { path: '/d' }, ...pinnedTo(HOSTNAME, node) }, { claim: 'db-0-data' }),
      volume({ local: { path: '/d' }, ...pinnedTo(HOSTNAME, node) }, { claim: 'gone', phase: 'Released' }),
      volume(
        { local: { path: '/d' }, ...pinnedTo(HOSTNAME, node), claimRef: undefined },
        { claim: 'free', phase: 'Available' },
      ),
      volume({ local: { path: '/tmp' }, ...anywhere }, { claim: 'hook-artifacts' }),
      volume({ nfs: { server: 'nas', path: '/' } }, { claim: 'nfs' }),
      volume({ ...csi('san'), ...pinnedTo(ZONE, 'a') }, { claim: 'zonal' }),
    ]);
    expect(plan.findings.filter(({ code }) => /data|volumes/.test(code))).toEqual([]);
    expect(JSON.stringify(plan)).not.toContain(SECRET);
    expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
  });

  test('may hold a hostPath volume that nothing places', async () => {
    const { plan } = await (await cluster()).planWith([volume(hostPath())]);
    expect(messagesOf(plan, 'local-volumes')).toEqual(
      Array(3).fill(expect.stringContaining('may be on any node')),
    );
  });

  test('blocks a scale-down only for the hosts that leave, and for the last that can reach a volume', async () => {
    const { nodes, planWith } = await cluster();
    const shrunk = (count) => filesOf({ ...sized(count), hosts: current.hosts });
    const zonal = volume({ ...csi('san'), ...pinnedTo(ZONE, 'a') }, { claim: 'zonal' });
    expect(errorsOf((await planWith([local(nodes[0]), zonal], shrunk(1))).plan)).toEqual([]);
    const gone = filesOf({ ...site([{ name: 'web', count: 1 }]), hosts: current.hosts });
    expect(messagesOf((await planWith([], gone)).plan, 'local-volumes')).toEqual([
      expect.stringMatching(/default\/data .* on db-01 and claim default\/zonal .* on db-01 and db-02/),
    ]);
  });

  test('blocks its retirement', async () => {
    const { nodes, workload, world } = await cluster();
    workload.load([local(nodes[0])]);
    const hosts = current.hosts.filter(({ name }) => name !== 'db-01');
    const { plan } = await planOn(world, filesOf({ ...current, hosts }), { pruneHardware: true });
    expect(messagesOf(plan, 'local-volumes')).toEqual([expect.stringContaining(CLAIM)]);
  });

  test('keeps its disk through an upgrade in place', async () => {
    const world = await memoryWorld({ files: inPlace(current) });
    const workload = world.api.workloadStore('eksa-system/prod');
    workload.load([local(workload.objects(Kind.node)[0].metadata.name)]);
    const { plan, apply } = await planOn(world, inPlace(upgraded(current)));
    expect(errorsOf(plan)).toEqual([]);
    expect(await apply()).toMatchObject({ outcome: 'done' });
  });
});

describe('acceptDataLoss', () => {
  test.each(['db', 'prod/db'])('lets %s be drained, and says what is lost', async (name) => {
    const { nodes, planWith } = await cluster(accepting(name));
    const { plan, apply } = await planWith([local(nodes[0])]);
    expect(messagesOf(plan, 'data-loss-accepted')).toEqual([expect.stringContaining(CLAIM)]);
    expect(await apply()).toMatchObject({ outcome: 'done' });
  });

  test('covers no other group, and a name that matches nothing is said', async () => {
    const { group, nodes, planWith } = await cluster(accepting('web', 'test/db', 'control-plane'));
    const onControlPlane = pod(group().machines[0].node, hostPath());
    const { plan } = await planWith([local(nodes[0]), onControlPlane]);
    expect(errorsOf(plan)).toEqual([expect.stringContaining('Draining prod/db')]);
    expect(messagesOf(plan, 'data-loss-accepted')).toEqual([expect.stringContaining('prod/control-plane')]);
    expect(messagesOf(plan, 'policy-unknown-name')).toEqual([expect.stringContaining('names test/db,')]);
  });
});

describe('data that appears after planning', () => {
  test('makes verify and apply refuse', async () => {
    const s = await cluster();
    s.workload.load([local(s.nodes[1])]);
    expect((await verifyPlan(s.plan, s.world)).problems).toEqual([
      {
        step: 'prod/workers/db/rollout',
        message: expect.stringContaining('default/data (used by no pod) on db-02'),
      },
    ]);
    expect(await s.apply()).toMatchObject({ outcome: 'stale' });
    expect(s.world.log.wiped).toEqual([]);
  });

  test('is found by verify in a saved snapshot, which says when it has none to look in', async () => {
    const s = await cluster();
    const folder = mkdtempSync(join(tmpdir(), 'refit-data-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const verifyAgainst = async (snapshot) => {
      await writeSnapshot(join(folder, 'snapshot.json'), snapshot);
      return verify(s.plan, { current: [join(folder, 'snapshot.json')] });
    };
    const clean = await observeCluster(s.world.api);
    expect(await verifyAgainst(clean)).toMatchObject({ problems: [], unchecked: [] });
    expect((await verifyAgainst({ ...clean, workloads: {} })).unchecked).toEqual(['the local data of prod']);
    s.workload.load([local(s.nodes[0]), pod(s.nodes[1], hostPath())]);
    expect((await verifyAgainst(await observeCluster(s.world.api))).problems).toMatchObject([
      { message: expect.stringContaining(`${CLAIM} and hostPath /var/lib/db of pod default/db-0 on db-02`) },
    ]);
  });

  test('stops a plan that records no servers and no accepted loss, as older releases saved', async () => {
    const s = await cluster();
    const { servers: _, ...older } = s.plan;
    s.workload.load([local(s.nodes[1])]);
    expect((await verifyPlan(older, s.world)).problems).toHaveLength(1);
  });

  test('keeps a failed host from being replaced by its health check', async () => {
    const s = await cluster();
    const clock = s.meanwhile(
      () => s.world.log.wiped.length > 0,
      () => [s.workload.load([local(s.nodes[1])]), s.world.faults.failNode('db-02')],
    );
    expect(await s.apply({ clock, hostTimeout: 30 * MINUTE })).toMatchObject({ outcome: 'halted' });
    expect(s.group('db').machines).toContainEqual(expect.objectContaining({ host: 'db-02', deleting: true }));
    expect(s.drainedOf('db')).not.toContain('db-02');
  });

  test('keeps its host from being drained in mid-run, until it is gone', async () => {
    const s = await cluster();
    const clock = s.meanwhile(
      () => s.world.log.wiped.length > 0,
      () => s.workload.load([pod(s.nodes[1], hostPath())]),
    );
    const { outcome, message } = await s.apply({ clock, hostTimeout: 10 * MINUTE });
    expect([outcome, message]).toEqual([
      'halted',
      expect.stringContaining('draining db-02 would lose local data'),
    ]);
    expect(s.drainedOf('db')).not.toContain('db-02');
    expect(await s.apply({ park: AbortSignal.abort() })).toMatchObject({ outcome: 'parked' });
    await s.workload.write({ verb: 'delete', ref: { ...Kind.pod, namespace: 'default', name: 'db-0' } });
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
  });

  test.skipIf(!hasServerTools)(
    'is found on a real API server, by verify and before the drain',
    async () => {
      const one = site([{ name: 'db', count: 2 }]);
      const world = await realWorld({ files: filesOf(one) });
      onTestFinished(world.stop);
      const inputs = inputsOf({ ...site([{ name: 'db', count: 1 }]), hosts: one.hosts });
      const plan = makePlan(inputs.desired, await observeCluster(world.api, inputs));
      expect([errorsOf(plan), messagesOf(plan, 'local-data-unchecked')]).toEqual([[], []]);

      const options = { kubeconfig: world.kubeconfig, pollInterval: 100 };
      const nodes = await world.api.list(Kind.node);
      const { name } = nodes.find(({ spec }) => spec.providerID.endsWith('/db-02')).metadata;
      await world.api.write({
        verb: 'patch',
        ref: { ...Kind.node, name },
        patch: { metadata: { labels: { shelf: '7' } } },
      });
      const create = () =>
        world.api.write({
          verb: 'create',
          object: volume({ ...csi('x.example.com'), ...pinnedTo('shelf', '7') }),
        });
      const remove = () =>
        world.kubectl(['patch', 'pv', 'pv-data', '--type=merge', '-p', '{"spec":{"claimRef":null}}']);

      // The volume comes once apply has made its first checks.
      let created;
      const onEvent = () => (created ??= create());
      const halted = await apply(plan, { ...options, onEvent, hostTimeout: 4 * SECOND });
      expect([halted.outcome, halted.message]).toEqual([
        'halted',
        expect.stringContaining('draining db-02 would lose'),
      ]);
      expect(world.log.drained).toEqual([]);
      expect((await verify(plan, options)).problems).toMatchObject([
        { message: expect.stringContaining('default/data') },
      ]);
      await remove();
      expect(await apply(plan, options)).toMatchObject({ outcome: 'done' });
      expect(world.log.drained).toEqual(['db-02']);
    },
    180_000,
  );
});

describe('a workload cluster that cannot be read', () => {
  const shrunk = (policy) => ({ ...sized(1, policy), hosts: current.hosts });
  const cutOff = (api) =>
    Object.assign(
      Object.create(null),
      intercepting(api, (call) => call()),
      {
        workload: () => Promise.reject(new KubeError('unavailable', 'No answer from prod.')),
      },
    );

  test('is said by the plan, and its drains wait', async () => {
    const { world } = await cluster();
    const { plan, apply } = await planOn({ ...world, api: cutOff(world.api) }, filesOf(shrunk()));
    expect(plan.findings).toContainEqual(
      expect.objectContaining({ code: 'local-data-unchecked', severity: 'warning' }),
    );
    expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
    expect((await apply({ hostTimeout: 10 * MINUTE })).message).toContain(
      'db-02 is not drained until it can be checked for local data: No answer from prod.',
    );
    expect(world.log.drained).toEqual([]);
    expect(await apply({ api: world.api })).toMatchObject({ outcome: 'done' });
  });

  test('does not hold up a group whose loss is accepted', async () => {
    const { world } = await cluster();
    const files = filesOf(shrunk({ acceptDataLoss: ['db'] }));
    const { plan, apply } = await planOn({ ...world, api: cutOff(world.api) }, files);
    expect(messagesOf(plan, 'local-data-unchecked')).toEqual([]);
    expect(await apply()).toMatchObject({ outcome: 'done' });
  });

  test('is said by a plan from files', () => {
    expect(messagesOf(planBetween(current), 'local-data-unchecked')).toEqual([
      expect.stringContaining('of prod'),
    ]);
    expect(messagesOf(planBetween(current, current), 'local-data-unchecked')).toEqual([]);
  });
});
