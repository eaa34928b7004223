import { expect, test } from 'vitest';
import { KubeadmKind } from '../../src/kube/kinds.js';
import { MINUTE } from '../../src/support/duration.js';
import { bootstrap, controlPlane, Site, set, topology, upgradeTo, workers } from '../cluster-api/site.js';
import { sweep } from '../support/crash-sweep.js';
import { filesOf, hostsOf, imageFor, upgraded } from '../support/fleet-files.js';
import { planOn, shapeOf } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { site } from './scene.js';

function sweepChange(current, desired, { before, ...planning } = {}) {
  return sweep(
    async () => {
      const world = await memoryWorld({ files: current, minutesPerHost: 0.1 });
      await before?.(world);
      const { plan, secrets } = await planOn(world, desired, planning);
      world.log.reset();
      return { world, plan, options: { secrets } };
    },
    ({ world }) => ({
      ...shapeOf(world.api.objects()),
      templates: world.api.objects(KubeadmKind.bootstrapTemplate).length,
    }),
  );
}

test('rounds that shrink by a pruned host and then upgrade', async () => {
  const current = site([{ name: 'web', count: 2 }]);
  const hosts = current.hosts.filter(({ name }) => name !== 'web-01');
  const desired = { ...upgraded(site([{ name: 'web', count: 1 }])), hosts };
  expect(await sweepChange(filesOf(current), filesOf(desired), { pruneHardware: true })).toBeGreaterThan(30);
});

test('a revert that frees a stuck spare', async () => {
  const web = { ...site([{ name: 'web', count: 1 }]), hosts: hostsOf({ cp: 2, web: 2 }) };
  const broken = filesOf(web).map((file) => ({
    ...file,
    text: file.text.replace(imageFor('1.33'), `${imageFor('1.33')}.bad`),
  }));
  const before = async (world) => {
    const onEvent = ({ type, step }) =>
      type === 'step-done' && step.endsWith('control-plane/rollout') && world.faults.breakNetworking('.bad');
    expect(await (await planOn(world, broken)).apply({ onEvent, hostTimeout: MINUTE })).toMatchObject({
      outcome: 'halted',
    });
  };
  expect(await sweepChange(filesOf(web), filesOf(web), { before })).toBeGreaterThan(20);
});

test('plain Cluster API with a regenerated template', async () => {
  const small = (...edits) =>
    new Site('cluster-api').edit(set(controlPlane, { replicas: 1 }), set(workers, { replicas: 1 }), ...edits);
  const desired = small(upgradeTo('v1.34.2'), set(bootstrap, { preKubeadmCommands: ['true'] }));
  expect(await sweepChange(small().files, desired.files)).toBeGreaterThan(20);
});

test('a class edit with an upgrade', async () => {
  const small = (side) =>
    new Site('cluster-class', side).edit(
      (each) => each.drop('Cluster', 'shop'),
      set(topology, { workers: { machineDeployments: [{ name: 'web', class: 'general', replicas: 1 }] } }),
    );
  expect(await sweepChange(small('current').files, small('desired').files)).toBeGreaterThan(20);
});

test('a replace in the control plane and in a group', async () => {
  const current = filesOf(site([{ name: 'web', count: 2 }], 3));
  expect(await sweepChange(current, [], { replace: ['cp-02', 'web-01'] })).toBeGreaterThan(20);
});
