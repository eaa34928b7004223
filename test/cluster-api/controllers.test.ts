// Each edit is planned and applied, and the simulated controllers then show what it did.

import { describe, expect, it } from 'vitest';
import { Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { bootstrap, controlPlane, Site, set, workers } from './site.js';
import { worldOf } from './world.js';

const site = (...edits) => new Site('cluster-api').edit(set(workers, { replicas: 2 }), ...edits);
const modern = (...edits) =>
  site()
    .in('v1beta2')
    .edit(...edits);
const single = set(controlPlane, { replicas: 1 });

it('regenerates a template with the hidden text that somebody else added to it', async () => {
  const world = await worldOf(site(single), 'v1beta1');
  const edited = (command) => site(single, set(bootstrap, { preKubeadmCommands: [command] }));
  await world.converge(edited('echo one'));
  const files = [{ path: '/etc/theirs', content: 'their text' }];
  const [name] = await world.names(KubeadmKind.bootstrapTemplate);
  const ref = { ...KubeadmKind.bootstrapTemplate, namespace: 'metal', name };
  await world.api.write({ verb: 'patch', ref, patch: { spec: { template: { spec: { files } } } } });
  await world.converge(edited('echo two'));
  expect(await world.api.list(KubeadmKind.bootstrapTemplate)).toMatchObject([
    { spec: { template: { spec: { files, preKubeadmCommands: ['echo two'] } } } },
  ]);
});

describe('replicas that a merge takes out', () => {
  const range = (min, max) => ({
    'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size': min,
    'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size': max,
  });

  it.each([
    [KubeadmKind.controlPlane, {}, { from: 3, to: 1 }],
    [Kind.machineDeployment, {}, { from: 2, to: 1 }],
    [Kind.machineDeployment, range('3', '5'), { from: 2, to: 3 }],
  ])('resize a $kind as the plan says', async (type, annotations, sizes) => {
    const world = await worldOf(modern(), 'v1beta2');
    const desired = modern();
    const { metadata, spec } = desired.get(type.kind);
    const ref = { ...type, namespace: 'metal', name: metadata.name };
    const patch = (fields) => world.api.write({ verb: 'patch', ref, patch: fields });
    const applied = {
      'argocd.argoproj.io/tracking-id': `sites:${type.group}/${type.kind}:metal/${ref.name}`,
      'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(desired.get(type.kind)),
    };
    await patch({ metadata: { annotations: applied } });
    delete spec.replicas;
    metadata.annotations = annotations;

    const made = await world.plan(desired);
    const scale = made.steps.find(({ kind }) => kind === 'nodes.scale');
    expect(scale).toMatchObject(sizes);
    expect(made.findings.map(({ code }) => code)).toContain('replicas-reset');
    const merges = [];
    const onEvent = ({ message }) => {
      if (message?.includes('safe to merge'))
        merges.push(patch({ metadata: { annotations }, spec: { replicas: null } }));
    };
    const { outcome, message } = await world.apply(made, desired, { onEvent });
    expect(outcome, message).toBe('done');
    expect(await Promise.all(merges)).toMatchObject([{ spec: { replicas: sizes.to } }]);
    expect(world.log.drained.toSorted()).toEqual(scale.hosts);
    expect((await world.plan(desired)).steps).toEqual([]);
  });
});
