import { describe, expect, it } from 'vitest';
import { Answers } from '../../src/applier/rollout/answers.js';
import { Targets } from '../../src/applier/rollout/targets.js';
import { PacedRun } from '../../src/applier/run.js';
import { Kind } from '../../src/kube/kinds.js';
import { Label } from '../../src/kube/names.js';
import { readFleet } from '../../src/model/fleet.js';
import { Mark } from '../../src/model/marks.js';
import { MINUTE } from '../../src/support/duration.js';
import { RefitError } from '../../src/support/errors.js';
import { errorsOf } from '../schedule/plans.js';
import { hostPath, pod } from '../schedule/workloads.js';
import { intercepting, marksIn, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { rehearse } from './rehearsal.js';
import { classSpec, controlPlane, Site, set, topology, upgradeTo } from './site.js';

function plain(replicas, version) {
  const site = new Site('cluster-api').edit(set(controlPlane, { replicas: 1 }), upgradeTo(version));
  const pool = site.get('MachineDeployment');
  const { template } = pool.spec;
  Object.assign(pool, { kind: 'MachinePool', spec: { clusterName: 'edge', replicas, template } });
  template.spec.infrastructureRef.kind = 'DockerMachinePool';
  site.drop('TinkerbellMachineTemplate', 'edge-workers');
  site.copy('TinkerbellCluster', 'edge', 'edge-workers').kind = 'DockerMachinePool';
  return site.files;
}

function fromClass(replicas, version, edit?) {
  const site = new Site('cluster-class');
  site.drop('Cluster', 'shop');
  const kind = 'DockerMachinePoolTemplate';
  site.copy('DockerMachineTemplate', 'standard-general', 'pooled').kind = kind;
  const pooled = structuredClone(classSpec(site).workers.machineDeployments[0]);
  Object.assign(pooled.infrastructure.templateRef, { kind, name: 'pooled' });
  classSpec(site).workers.machinePools = [pooled];
  const workers = { machinePools: [{ name: 'pool', class: 'general', replicas }] };
  return site.edit(set(topology, { version, workers }), edit).files;
}

describe.each([
  ['written by hand', plain],
  ['made from a class', fromClass],
])('a MachinePool %s', (_, filesOf) => {
  const [current, desired] = [filesOf(3, 'v1.33.5'), filesOf(2, 'v1.34.2')];

  it('loses the machine that the plan names, and is upgraded after its control plane', async () => {
    const world = await memoryWorld({ files: current, minutesPerHost: 1 });
    const { plan, apply } = await planOn(world, desired);
    const { outcome, message } = await apply();
    expect(outcome, message).toBe('done');
    const moves = plan.steps.filter(({ kind }) => kind.startsWith('nodes.'));
    expect(moves.map(({ role, hosts }) => [role, hosts.length])).toEqual([
      ['worker', 1],
      ['control-plane', 1],
      ['worker', 2],
    ]);
    expect(world.log.drained.slice(0, 2)).toEqual([...moves[0].hosts, ...moves[1].hosts]);
    expect(world.log.drained).toHaveLength(4);
    expect((await planOn(world, desired)).plan.steps).toEqual([]);
  });

  it('goes through that in a rehearsal from files', async () => {
    const { outcome, message } = await rehearse(current, desired);
    expect(outcome, message).toBe('done');
  });
});

describe.each([
  ['upgraded', plain(2, 'v1.33.6'), true],
  ['upgraded with no Machines', plain(2, 'v1.33.6'), false],
  ['shrunk with no Machines', plain(1, 'v1.33.5'), false],
])('a MachinePool that is %s', (_, desired, hasMachines) => {
  async function pool() {
    const world = await memoryWorld({ files: plain(2, 'v1.33.5'), minutesPerHost: 1 });
    const [{ status }] = await world.api.list(Kind.machinePool);
    // The simulated provider always makes Machines, so they are kept from refit's sight.
    const isSeen = ({ kind, metadata }) =>
      hasMachines || kind !== 'Machine' || !metadata.labels?.[Label.machinePool];
    const api = intercepting(world.api, async (call) => {
      const result = await call();
      return Array.isArray(result) ? result.filter((each) => !each.metadata || isSeen(each)) : result;
    });
    const nodes = status.nodeRefs.map(({ name }) => name);
    return {
      ...(await planOn({ ...world, api }, desired)),
      nodes,
      world,
      addData: () => world.api.workloadStore('metal/edge').load([pod(nodes[1], hostPath())]),
      replan: () => planOn({ ...world, api }, desired),
      drained: () => world.log.drained.filter((host) => !host.startsWith('cp-')),
    };
  }

  it('is not drained of its data, which blocks a plan too', async () => {
    const { apply, addData, replan, drained } = await pool();
    const onEvent = ({ type }) => type === 'run-started' && addData();
    expect((await apply({ onEvent, hostTimeout: 10 * MINUTE })).message).toContain('would lose local data');
    expect(drained()).toEqual([]);
    expect(errorsOf((await replan()).plan)).toEqual([expect.stringMatching(/^local-volumes: .*db-0/)]);
  });

  it('waits for a gate, which is asked about each node', async () => {
    const { apply, nodes, drained, replan, world } = await pool();
    const asked = new Set();
    const gate = async ({ node }) => ({ passed: asked.add(node) && !nodes.every((each) => asked.has(each)) });
    expect((await apply({ gate, gateTimeout: MINUTE })).message).toContain('The gate did not pass');
    expect(drained()).toEqual([]);
    expect(await (await replan()).apply({ gate: false })).toMatchObject({ outcome: 'done' });
    expect(marksIn(world.api.objects())).toEqual([]);
  });
});

it("does not let a pool's provider replace a failed node that holds data", async () => {
  const world = await memoryWorld({ files: plain(2, 'v1.33.5'), minutesPerHost: 1 });
  const { apply } = await planOn(world, plain(2, 'v1.33.6'));
  const [{ node, name }] = readFleet(world.api.objects()).clusters.get('metal/edge').workers[0].machines;
  await world.faults.failNode(name);
  const onEvent = ({ type }) =>
    type === 'run-started' && world.api.workloadStore('metal/edge').load([pod(node, hostPath())]);
  expect((await apply({ onEvent, hostTimeout: 10 * MINUTE })).message).toContain('would lose local data');
});

it("applies a class edit that changes a pool's own objects, and not the MachinePool", async () => {
  const world = await memoryWorld({ files: fromClass(2, 'v1.33.5'), minutesPerHost: 1 });
  const edit = set((site) => site.get('DockerMachinePoolTemplate').spec.template.spec, {
    preLoadImages: ['x'],
  });
  const { outcome, message } = await (await planOn(world, fromClass(2, 'v1.33.5', edit))).apply();
  expect(outcome, message).toBe('done');
});

it("looks for local data on a Node in its own cluster, where another's pool has one of that name", async () => {
  const run = {
    plan: { policy: {} },
    step: (cluster) => ({ kind: 'nodes.rollout', strategy: 'Provider', cluster, role: 'worker', hosts: [] }),
    api: { workload: ({ name }) => Promise.reject(new RefitError('request-failed', `${name} is down`)) },
  };
  const ask = (name) => ({ do: 'ask', question: 'data', key: name, group: name, step: name, machine: 'n-0' });
  const answers = {};
  await new Answers(new Targets([]), run).add([ask('east'), ask('west')], answers);
  expect(answers.west.message).toContain('west is down');
});

it('runs the after-host command for each cluster, where both are owed it for a Node of one name', async () => {
  const debt = JSON.stringify({ machine: 'n-0', group: 'pool', host: 'n-0', isReplaced: false });
  const readings = ['east', 'west'].map((name) => ({
    round: { id: name },
    cluster: {
      namespace: 'metal',
      name,
      workers: [],
      object: { metadata: { annotations: { [`${Mark.owedPrefix}0`]: debt } } },
    },
  }));
  const world = await memoryWorld({ files: plain(1, 'v1.33.5') });
  const { plan } = await planOn(world, plain(1, 'v1.33.5'));
  const asked = [];
  const afterHost = async ({ cluster }) => ({ passed: asked.push(cluster) > 0 && cluster === 'east' });
  const run = new PacedRun(plan, { api: world.api, clock: world.clock, afterHost }, world.api, []);
  const asks = ['east', 'west'].map((key) => ({
    do: 'ask',
    question: 'afterHost',
    key,
    group: `${key}/pool`,
    machine: 'n-0',
  }));
  const answers = {};
  const turn = () => new Answers(new Targets(readings), run).add(asks, answers);
  await turn();
  await world.clock.sleep(1);
  await turn();
  expect(asked).toEqual(['east', 'west']);
  expect(answers).toMatchObject({ east: 'pass', west: { message: expect.stringContaining('after-host') } });
});
