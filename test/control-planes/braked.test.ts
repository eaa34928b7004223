import { describe, expect, test } from 'vitest';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { marksIn, planOn } from '../support/operator.js';
import { filesFor, NEXT, PLANES, scene } from './site.js';

describe.each(['rke2', 'rke2 v1beta1', 'k3s', 'k3s v1beta1'])('%s', (name) => {
  test.each([
    ['version', { version: NEXT }],
    ['machine template', { image: '24.04' }],
    ['setting', { spec: PLANES[name].setting }],
  ])('a new %s certainly replaces its machines, each after the gate', async (_, change) => {
    const { plan, rollout, codes, apply, world, record, files } = await scene(name, change);
    expect([codes('error'), codes('warning')]).toEqual([[], []]);
    expect(rollout).toMatchObject({ certainty: 'certain', strategy: 'RollingUpdate', nodes: 3, maxSurge: 1 });
    expect(JSON.stringify([plan.steps, plan.findings])).not.toMatch(/kubeadm|modprobe/i);

    const passed = new Set();
    const gate = async ({ host }) => {
      expect(world.log.drained).not.toContain(host);
      passed.add(host);
      return { passed: true };
    };
    expect(await apply({ gate })).toMatchObject({ outcome: 'done' });
    expect(world.log.drained).toEqual(expect.arrayContaining(rollout.hosts));
    expect(new Set(world.log.drained)).toEqual(passed);
    expect(record()).toMatchObject({ peakMachines: 4, fewestAvailable: 3, machines: 3 });
    expect(marksIn(world.api.objects())).toEqual([]);
    expect((await planOn(world, files)).plan.steps).toEqual([]);
  });

  test('a version that names no release blocks', async () => {
    const { plan } = await scene(name, { spec: { version: 'v1.33.6' } });
    expect(plan.findings[0]).toMatchObject({
      code: 'version-invalid',
      message: expect.stringContaining(`v1.33.6${PLANES[name].suffix}`),
    });
  });
});

test.each([
  ['a later build of one version rolls', { version: 'v1.33.5+rke2r2' }, [], true],
  ['the address that later machines register at does not', { registrationAddress: '192.0.2.11' }, [], false],
  ['nor does the default format, spelt out', { agentConfig: { format: 'cloud-config' } }, [], false],
  [
    'its way of registering cannot change',
    { registrationMethod: 'internal-first' },
    ['immutable-field'],
    false,
  ],
])('RKE2: %s', async (_, spec, errors, rolls) => {
  const { codes, rollout } = await scene('rke2', { spec }, { spec: { registrationMethod: 'address' } });
  expect([codes('error'), rollout !== undefined]).toEqual([errors, rolls]);
});

test.each([
  ['a strategy without a type', { rolloutStrategy: { type: null } }, 'strategy-unsupported'],
  ['a surge of two', { rolloutStrategy: { rollingUpdate: { maxSurge: 2 } } }, 'strategy-unsupported'],
  [
    'a lone machine with no surge',
    { replicas: 1, rolloutStrategy: { rollingUpdate: { maxSurge: 0 } } },
    'quorum-at-risk',
  ],
])('RKE2 with %s blocks only once it has to roll', async (_, spec, code) => {
  expect((await scene('rke2', {}, { spec })).codes('error')).toEqual([]);
  expect((await scene('rke2', { version: NEXT }, { spec })).codes('error')).toEqual([code]);
});

test("RKE2's older field for the machine template is followed", () => {
  const spec = { ...PLANES['rke2 v1beta1'].spec.machineTemplate, machineTemplate: null };
  const [current, desired] = ['22.04', '24.04'].map((image) =>
    inputsFrom(filesFor('rke2 v1beta1', { spec, image })),
  );
  const { steps, findings } = makePlan(desired.desired, snapshotFrom(current));
  expect(findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
  expect(steps.find(({ kind }) => kind === 'nodes.rollout')).toMatchObject({
    hosts: ['cp-01', 'cp-02', 'cp-03'],
  });
});

test('an even number of members gets a warning', async () => {
  expect((await scene('k3s', { spec: { replicas: 2 } })).codes('warning')).toEqual(['replicas-even']);
});

test.each([
  ['workers', { bootstrap: { version: 'v1.33.5+k3s1' } }],
  ['control plane', { spec: { kthreesConfigSpec: { version: 'v1.33.5+k3s1' } } }],
])('K3s blocks an upgrade whose %s would install the old release again', async (_, both) => {
  expect((await scene('k3s', { version: NEXT }, both)).codes('error')).toEqual(['version-pinned']);
});
