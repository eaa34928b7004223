import { describe, expect, it } from 'vitest';
import { planOn } from '../support/operator.js';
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

it("applies a class edit that changes a pool's own objects, and not the MachinePool", async () => {
  const world = await memoryWorld({ files: fromClass(2, 'v1.33.5'), minutesPerHost: 1 });
  const edit = set((site) => site.get('DockerMachinePoolTemplate').spec.template.spec, {
    preLoadImages: ['x'],
  });
  const { outcome, message } = await (await planOn(world, fromClass(2, 'v1.33.5', edit))).apply();
  expect(outcome, message).toBe('done');
});
