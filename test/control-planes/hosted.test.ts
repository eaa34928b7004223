import { describe, expect, test } from 'vitest';
import { refTo } from '../../src/kube/objects.js';
import { marksIn, planOn } from '../support/operator.js';
import { filesFor, NEXT, PLANES, scene } from './site.js';

describe.each(['kamaji', 'k0smotron'])('%s', (name) => {
  test('an upgrade waits for the pods, and replaces only the workers', async () => {
    const { plan, codes, apply, world, controlPlane } = await scene(name, { version: NEXT });
    expect([codes('error'), codes('warning')]).toEqual([[], []]);
    expect(plan.steps.map(({ kind }) => kind)).toEqual(['spec.update', 'pods.await', 'nodes.rollout']);
    const versions = new Set();
    const onEvent = ({ type }) => type === 'host' && versions.add(controlPlane().object.status.version);
    expect(await apply({ onEvent })).toMatchObject({ outcome: 'done' });
    expect([...versions]).toEqual([expect.stringContaining(NEXT)]);
    expect([world.log.wiped, marksIn(world.api.objects())]).toEqual([['web-02'], []]);
  });

  test('more replicas are more pods, and need no host', async () => {
    const { plan, apply, controlPlane } = await scene(name, { spec: { replicas: 6 } });
    expect(plan.steps.map(({ kind }) => kind)).toEqual(['spec.update', 'pods.await']);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect(controlPlane()).toMatchObject({ machines: [], object: { status: { readyReplicas: 6 } } });
  });

  const { kind, api } = PLANES[name];
  const selector = {
    apiVersion: `controlplane.cluster.x-k8s.io/${api}`,
    kind: `${kind}Template`,
    matchResources: { controlPlane: true },
  };
  const jsonPatches = [{ op: 'add', path: '/spec/template/spec/image', valueFrom: { variable: 'image' } }];
  const withImage = (value) => ({
    variables: [{ name: 'image', required: true, schema: { openAPIV3Schema: { type: 'string' } } }],
    patches: [{ name: 'image', definitions: [{ selector, jsonPatches }] }],
    values: [{ name: 'image', value }],
  });

  test.each([
    ['no edit', {}, []],
    ['more replicas', { spec: { replicas: 5 } }, ['spec.update', 'pods.await']],
    ['a patched setting', { classed: withImage('two') }, ['spec.update', 'pods.await']],
    ['a new version', { version: NEXT }, ['spec.update', 'pods.await', 'nodes.rollout']],
  ])('under a class, its pods are not taken for hand scaling: %s', async (_, change, kinds) => {
    const { plan, apply, world, files } = await scene(name, change, { classed: withImage('one') });
    expect(plan.findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
    expect(plan.steps.map((step) => step.kind)).toEqual(kinds);
    if (kinds.length > 0) expect(await apply()).toMatchObject({ outcome: 'done' });
    expect((await planOn(world, files)).plan).toMatchObject({ steps: [], findings: [] });
  });
});

test('workers are not rolled where Cluster API would skip their brakes', async () => {
  const { world, controlPlane } = await scene('kamaji');
  const patch = { status: { externalManagedControlPlane: false } };
  await world.api.write({ verb: 'patch', ref: refTo(controlPlane().object), patch, subresource: 'status' });
  const { plan } = await planOn(world, filesFor('kamaji', { version: NEXT }));
  expect(plan.findings[0]).toMatchObject({ code: 'brakes-skipped', severity: 'error' });
});

describe('a chained upgrade of a hosted control plane', () => {
  const kubernetesVersions = ['v1.30.1', 'v1.31.2', 'v1.32.4', 'v1.33.5', NEXT];
  const chained = (patches?) =>
    scene('kamaji', { version: NEXT }, { version: 'v1.30.1', classed: { kubernetesVersions, patches } });

  test('waits for the pods at each minor, and replaces the workers twice', async () => {
    const { plan, apply, world } = await chained();
    const awaited = plan.steps.filter(({ kind }) => kind === 'pods.await').map(({ version }) => version);
    expect(awaited).toEqual(kubernetesVersions.slice(1));
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect(world.log.events.filter(({ type }) => type === 'marked')).toHaveLength(2);
  });

  test('blocks where the workers would be rebuilt on the way from the last image', async () => {
    const selector = {
      apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1',
      kind: 'DockerMachineTemplate',
      matchResources: { machineDeploymentClass: { names: ['web'] } },
    };
    const jsonPatches = [{ op: 'add', path: '/spec/template/spec/customImage', value: `node:${NEXT}` }];
    const { codes } = await chained([{ name: 'image', definitions: [{ selector, jsonPatches }] }]);
    expect(codes('error')).toEqual(['hop-image-missing']);
  });
});
