import { expect, test } from 'vitest';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { planEksAnywhere } from '../../src/managers/eks-anywhere/planner.js';
import { findGroup } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { DEFAULT_POLICY } from '../../src/plan/policy.js';
import { isVersion } from '../../src/support/version.js';
import { memoryWorld } from '../support/world.js';
import { clusterFile, HARDWARE, imageFor, kubelet } from './scenario.js';

const set = Object.assign;
const SPARE = 'gpu-04,,,,00:00:5e:00:53:44,192.0.2.44,255.255.255.0,192.0.2.1,192.0.2.2,type=gpu,/dev/sda\n';
const policy = {
  ...DEFAULT_POLICY,
  hopImages: [{ kubernetesVersion: '1.34', osImageURL: imageFor('1.34') }],
};

async function planLive(api, text) {
  const inputs = inputsFrom([{ file: 'cluster.yaml', text }]);
  const snapshot = await observeCluster(api, inputs);
  const fleet = readFleet(snapshot.objects);
  const context = {
    desired: inputs.desired,
    snapshot,
    fleet,
    policy,
    pruneHardware: false,
    allowCreate: false,
  };
  const { clusters, findings } = planEksAnywhere(context);
  expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  return clusters[0].rounds;
}

async function write(api, { object, before, after }) {
  const { group, version, kind, name, namespace } = object;
  if (before) return api.write({ verb: 'replace', object: { ...(await api.get(object)), ...after } });
  return api.write({
    verb: 'create',
    object: { apiVersion: `${group}/${version}`, kind, metadata: { name, namespace }, ...after },
  });
}

test.each([
  [
    'two minors with scaling',
    {
      edit: (f) => [f.upgrade('1.35'), set(f.group('general'), { count: 5 }), f.keepGroups('general', 'gpu')],
    },
  ],
  ['a kubelet setting of zero', { edit: (f) => set(f.group('gpu'), kubelet({ maxPods: 0 })) }],
  [
    'ISO boot and a new group',
    { edit: (f) => [set(f.datacenter, { isoBoot: true }), f.addGroup('batch', 1)] },
  ],
  [
    'renaming the only group in an upgrade',
    {
      given: (f) => f.keepGroups('gpu'),
      edit: (f) => [f.upgrade('1.34'), set(f.group('gpu'), { name: 'main', count: 1 })],
    },
  ],
])(
  'the simulated controllers do what is predicted for %s, and nothing is left',
  async (_name, { given, edit }) => {
    const files = [
      { file: 'cluster.yaml', text: clusterFile(given) },
      { ...HARDWARE, text: HARDWARE.text + SPARE },
    ];
    const world = await memoryWorld({ files });
    const cluster = () => readFleet(world.api.objects()).clusters.get('eksa-system/prod');
    const desired = clusterFile(given, edit);
    const rounds = await planLive(world.api, desired);
    expect(rounds).not.toEqual([]);

    for (const round of rounds) {
      const before = cluster();
      for (const one of round.writes) await write(world.api, one);
      expect(await world.runUntilIdle()).toBe(true);
      for (const { target, roll, strategy } of round.groups) {
        const [old, group] = [findGroup(before, target), findGroup(cluster(), target)];
        expect(group === undefined).toBe(target.edited === 'removed');
        if (!group) continue;
        expect(isVersion(group.version, target.version), `${group.version} is ${target.version}`).toBe(true);
        expect(group.machines).toHaveLength(target.replicas);
        expect(target.infrastructureTemplate.oneOf).toContain(group.infrastructureTemplate.name);
        expect(target.bootstrapTemplate?.oneOf ?? [undefined]).toContain(group.bootstrapTemplate?.name);
        if (!old) continue;
        if (target.edited !== 'maybe') {
          expect(group.object.metadata.generation > old.object.metadata.generation).toBe(
            target.edited === 'yes',
          );
        }
        const survives = group.machines.some(({ name }) =>
          old.machines.some((machine) => machine.name === name),
        );
        expect(survives).toBe(!roll || strategy.type === 'InPlace');
      }
    }
    expect(await planLive(world.api, desired)).toEqual([]);
  },
);
