import { describe, expect, it } from 'vitest';
import { DEFAULT_POLICY } from '../../src/plan/policy.js';
import { addClass, bootstrap, classSpec, GENERATIONS, planEdit, set, topology } from './site.js';

const plan = (edit?, options?) => planEdit('cluster-class', edit, options);
const entry = (index) => (site) => topology(site).workers.machineDeployments[index];
const workerClass = (site) => classSpec(site).workers.machineDeployments[0];
const machineRef = (site) => workerClass(site).infrastructure.templateRef;
const patch = (site) => classSpec(site).patches[0];
const kubeadm = (site) =>
  site.get('KubeadmControlPlaneTemplate').spec.template.spec.kubeadmConfigSpec.clusterConfiguration;
const machines = (site) => site.get('DockerMachineTemplate', 'standard-general').spec.template.spec;
const upgrade = set(topology, { version: 'v1.34.2' });
const classEdit = set(bootstrap, { preKubeadmCommands: ['true'] });
const newImage = set(topology, { variables: [{ name: 'workerImage', value: 'node:next' }] });
const rebase = (site) => site.edit(addClass, set(topology, { classRef: { name: 'next' } }));
const byTemplate = (text) => (site) =>
  Object.assign(patch(site).definitions[0].jsonPatches[0], { valueFrom: { template: text } });
const targets = (round) => round.groups.map(({ target }) => [target.group, target.edited]);
const bound = (name) => `cluster.x-k8s.io/cluster-api-autoscaler-node-group-${name}-size`;
const WORKERS = { web: 'certain', batch: 'certain' };

describe.each(GENERATIONS)('against a %s cluster', (generation) => {
  it('has nothing to do when nothing changed', () => {
    expect(plan(undefined, { generation })).toMatchObject({
      steps: [],
      findings: [],
      clusters: [{ rounds: [] }, { rounds: [] }],
    });
  });

  it('replaces no machine for a new default, since each Cluster holds the old one', () => {
    const schema = (site) => classSpec(site).variables[0].schema.openAPIV3Schema;
    const result = plan(set(schema, { default: 'node:next' }), { generation });
    expect([result.steps.length, result.errors, result.rolls('staging')]).toEqual([1, [], {}]);
  });

  it('takes out a default that was filled in, when rebasing onto a class without that variable', () => {
    const bare = (site) =>
      Object.assign(site.get('ClusterClass', 'next').spec, { variables: undefined, patches: undefined });
    const result = plan((site) => site.edit(rebase, bare), { generation });
    const [{ before, after }] = result.roundsOf('staging')[0].writes;
    expect(result.errors).toEqual([]);
    expect([before, after].map(({ spec }) => spec.topology.variables?.length)).toEqual([1, undefined]);
  });

  it('starts a new autoscaled group at its lower bound', () => {
    const annotations = { [bound('min')]: '3', [bound('max')]: '5' };
    const add = (site) =>
      topology(site).workers.machineDeployments.push({
        name: 'auto',
        class: 'general',
        metadata: { annotations },
      });
    expect(plan(add, { generation }).roundsOf('staging')[0].groups.at(-1).replicas).toEqual({
      from: 0,
      to: 3,
    });
  });

  it('refuses to drop a size, which would reset the group to 1, unless an autoscaler takes it over', () => {
    const unsized = (part) => (site) => delete part(site).replicas;
    const errorsOf = (...edits) => plan((site) => site.edit(...edits), { generation }).errors;
    const bounded = (annotations) => set(entry(0), { metadata: { annotations } });
    expect(errorsOf(unsized((site) => topology(site, 'shop').controlPlane))).toEqual(['replicas-dropped']);
    expect(errorsOf(unsized(entry(0)))).toEqual(['replicas-dropped']);
    expect(errorsOf(unsized(entry(0)), bounded({ [bound('min')]: '1' }))).toEqual(['replicas-dropped']);
    expect(errorsOf(unsized(entry(0)), bounded({ [bound('min')]: '1', [bound('max')]: '5' }))).toEqual([]);
    expect(errorsOf(unsized(entry(1)))).toEqual([]);
  });

  it('upgrades the groups one at a time, in the order of the list', () => {
    const [round] = plan(upgrade, { generation }).roundsOf('staging');
    expect(round.oneGroupAtATime).toBe(true);
    expect(targets(round)).toEqual([
      [undefined, 'yes'],
      ['web', 'yes'],
      ['batch', 'yes'],
    ]);
    expect(round.groups[1].target.infrastructureTemplate).toEqual({ oneOf: ['staging-web-1'] });
  });

  it('regenerates an edited template, and reaches clusters that are not in the files', () => {
    const old = (site) =>
      Object.assign(site.get('Cluster', 'shop').metadata, { namespace: 'other' }) &&
      Object.assign(topology(site, 'shop').classRef, { namespace: 'fleet' });
    const result = plan((site) => site.edit(classEdit).drop('Cluster', 'shop'), { generation, old });
    const [step] = result.steps;
    expect(step.reaches).toEqual([
      { namespace: 'fleet', name: 'staging' },
      { namespace: 'other', name: 'shop' },
    ]);
    expect(
      step.writes.map(({ object, before, after }) => [object.kind, before !== null, after !== null]),
    ).toEqual([
      ['KubeadmConfigTemplate', false, true],
      ['ClusterClass', true, true],
      ['KubeadmConfigTemplate', true, false],
    ]);
    expect(result.clusters.map(({ needs }) => needs)).toEqual([[step.id], [step.id]]);
    expect([result.rolls('staging'), result.rolls('shop')]).toEqual([WORKERS, { web: 'certain' }]);
    expect(result.roundsOf('shop')[0].groups[1].target).toMatchObject({
      bootstrapTemplate: { otherThan: ['shop-web-1'] },
      infrastructureTemplate: { oneOf: ['shop-web-1'] },
    });
  });
});

describe('which groups roll', () => {
  const override = set(entry(1), {
    variables: { overrides: [{ name: 'workerImage', value: 'node:batch' }] },
  });
  const secretPatch = (site) => {
    const [{ selector }] = patch(site).definitions;
    const value = [{ path: '/etc/token', content: 'first' }];
    const { apiVersion, kind } = site.get('KubeadmConfigTemplate');
    const jsonPatches = [{ op: 'add', path: '/spec/template/spec/files', value }];
    const definitions = [{ selector: { ...selector, apiVersion, kind }, jsonPatches }];
    classSpec(site).patches.push({ name: 'token', definitions });
  };
  const external = (site) =>
    classSpec(site).patches.push({ name: 'hook', external: { generatePatchesExtension: 'hook' } });

  it.each([
    ['a variable that a patch copies', newImage, undefined, WORKERS],
    ['a variable that one group overrides', newImage, override, { web: 'certain' }],
    [
      'a variable spelt out at its default',
      set(topology, { variables: [{ name: 'workerImage', value: 'images.example.com/node:stable' }] }),
      undefined,
      {},
    ],
    ['a variable in a Go template', newImage, byTemplate('{{ .workerImage | lower }}'), WORKERS],
    ['a variable that no template mentions', newImage, byTemplate('{{ .builtin.cluster.name }}'), {}],
    [
      'a variable behind a condition',
      newImage,
      set(patch, { enabledIf: '{{ ne .workerImage "" }}' }),
      WORKERS,
    ],
    [
      'a variable with an external patch',
      newImage,
      external,
      { 'control plane': 'possible', web: 'possible', batch: 'possible' },
    ],
    [
      'the metadata that a template gives its machines',
      set((site) => site.get('KubeadmConfigTemplate').spec.template, { metadata: { labels: { a: 'b' } } }),
      undefined,
      WORKERS,
    ],
    ['a field that refit has no rule for', set(entry(0), { novelty: 'on' }), undefined, { web: 'possible' }],
    [
      'scaling, with a Go template that loops over another variable',
      set(entry(0), { replicas: 3 }),
      byTemplate('{{ range fromJson .workerImage }}{{ . }}{{ end }}'),
      {},
    ],
    ...['{{toPrettyJson .}}', '{{ toYaml $ }}', '{{ with .a }}{{ else }}{{ toYaml . }}{{ end }}'].map(
      (text) => [
        `a variable, with a Go template that takes them all as ${text}`,
        newImage,
        byTemplate(text),
        { web: 'possible', batch: 'possible' },
      ],
    ),
    [
      'a rebase onto a class whose patch holds another secret',
      (site) => {
        site.copy(
          'ClusterClass',
          'standard',
          'next',
        ).spec.patches[1].definitions[0].jsonPatches[0].value[0].content = 'second';
        topology(site).classRef.name = 'next';
      },
      secretPatch,
      WORKERS,
    ],
    ['a template field', set(machines, { preLoadImages: ['x'] }), undefined, WORKERS],
    ['a template field that a patch overwrites', set(machines, { customImage: 'x' }), undefined, {}],
    [
      'a kubeadm setting',
      set(kubeadm, { imageRepository: 'mirror' }),
      undefined,
      { 'control plane': 'certain' },
    ],
    ['CoreDNS', set(kubeadm, { dns: { imageTag: 'v1.12.0' } }), undefined, {}],
    ['a failure domain', set(entry(0), { failureDomain: 'b' }), undefined, { web: 'certain' }],
    ['a drain timeout', set(workerClass, { deletion: { nodeDrainTimeoutSeconds: 60 } }), undefined, {}],
    ['a rebase', rebase, undefined, WORKERS],
  ])('%s', (_, edit, both, rolls) => {
    const result = plan(edit, { both });
    expect([result.errors, result.rolls('staging')]).toEqual([[], rolls]);
  });

  describe('with a secret default', () => {
    const token = [{ name: 'joinToken', value: 'its-own' }];
    const both = (site) => {
      const openAPIV3Schema = { type: 'string', default: 'from-the-class' };
      classSpec(site).variables.push({ name: 'joinToken', schema: { openAPIV3Schema } });
      patch(site).definitions[0].jsonPatches[0].valueFrom.variable = 'joinToken';
    };
    const writeTo = (result, cluster) => result.roundsOf(cluster)[0].writes[0];

    it('may roll for a secret variable that is taken out, and leaves its value to the webhook', () => {
      const result = plan(undefined, { both, old: set(topology, { variables: token }) });
      expect(result.rolls('staging')).toEqual({ web: 'possible', batch: 'possible' });
      const { after, secrets } = writeTo(result, 'staging');
      expect([after.spec.topology.variables[0], secrets]).toEqual([{ name: 'joinToken' }, undefined]);
    });

    it('may roll the one group whose secret override is taken out', () => {
      const old = set(entry(1), { variables: { overrides: token } });
      expect(plan(undefined, { both, old }).rolls('staging')).toEqual({ batch: 'possible' });
    });

    it('lists the variables that the webhook would add to a new cluster', () => {
      const create = (site) => site.edit(newImage).copy('Cluster', 'staging', 'lab');
      const { after } = writeTo(plan(create, { both, allowCreate: true }), 'lab');
      expect(after.spec.topology.variables).toEqual([
        { name: 'workerImage', value: 'node:next' },
        { name: 'joinToken' },
      ]);
    });
  });

  it('admits any template for a group that has been waiting for its version', () => {
    const live = ({ get }) =>
      Object.assign(get('MachineDeployment', 'staging-batch').spec.template.spec, { version: 'v1.33.4' });
    const [round] = plan(undefined, { live }).roundsOf('staging');
    expect(round.groups[2]).toMatchObject({
      roll: { certainty: 'certain' },
      target: { infrastructureTemplate: { otherThan: [] }, bootstrapTemplate: { otherThan: [] } },
    });
  });

  it('admits any template name where a patch depends on the version', () => {
    const [round] = plan(upgrade, {
      both: byTemplate('node:{{ nospace .builtin.machineDeployment.version }}'),
    }).roundsOf('staging');
    expect(round.groups[1]).toMatchObject({
      target: { infrastructureTemplate: { otherThan: [] } },
      templates: [{ certainty: 'possible' }],
    });
  });

  it("foresees the control plane's kubeadm settings", () => {
    const [round] = plan(set(kubeadm, { imageRepository: 'mirror' })).roundsOf('staging');
    expect(round.controlPlane.spec.kubeadmConfigSpec.clusterConfiguration.imageRepository).toBe('mirror');
  });

  it.each([
    ['defer-upgrade', { 'control plane': 'certain', batch: 'certain' }],
    ['hold-upgrade-sequence', { 'control plane': 'certain' }],
  ])('honours %s', (name, rolls) => {
    const both = set(entry(0), { metadata: { annotations: { [`topology.cluster.x-k8s.io/${name}`]: '' } } });
    expect(plan(upgrade, { both }).rolls('staging')).toEqual(rolls);
  });

  it('removes a group first and adds one last', () => {
    const rounds = plan((site) => site.edit(upgrade, set(entry(1), { name: 'jobs' }))).roundsOf('staging');
    expect(rounds.map(targets)).toEqual([
      [
        [undefined, 'no'],
        ['web', 'no'],
        ['batch', 'removed'],
      ],
      [
        [undefined, 'yes'],
        ['web', 'yes'],
      ],
      [
        [undefined, 'no'],
        ['web', 'no'],
        ['jobs', 'created'],
      ],
    ]);
  });

  it('keeps the variables that the webhook filled in', () => {
    const live = ({ get }) =>
      Object.assign(get('Cluster', 'staging').spec.topology, {
        variables: [{ name: 'workerImage', value: 'an earlier default' }],
      });
    expect(plan(undefined, { live }).roundsOf('staging')).toEqual([]);
  });

  it('deletes a template that two classes share, once both have left it', () => {
    const [first, last] = plan(classEdit, { both: addClass }).steps;
    const deletedBy = ({ writes }) => writes.filter(({ after }) => !after).map(({ object }) => object.name);
    expect([deletedBy(first), deletedBy(last), last.needs]).toEqual([[], ['standard-general'], [first.id]]);
  });

  it('takes an autoscaled group in old files to be at its lower bound', () => {
    const annotations = { [bound('min')]: '3', [bound('max')]: '5' };
    const both = (site) =>
      site.edit(set(workerClass, { metadata: { annotations } }), set(entry(0), { replicas: undefined }));
    expect(plan(upgrade, { both }).roundsOf('staging')[0].groups[1].live).toMatchObject({
      autoscaled: true,
      replicas: 3,
    });
  });

  it('makes a rebased cluster, and no other, wait for the new class', () => {
    const { clusters, steps } = plan(rebase);
    expect(steps).toMatchObject([{ id: 'class/fleet/next', reaches: [] }]);
    expect(clusters.map(({ name, needs }) => [name, needs])).toEqual([
      ['shop', []],
      ['staging', ['class/fleet/next']],
    ]);
  });
});

describe('checks', () => {
  const annotated = {
    metadata: { annotations: { 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size': '1' } },
  };
  const versions = (...kubernetesVersions) => set(classSpec, { kubernetesVersions });
  const realCluster = ({ snapshot }) => Object.assign(snapshot, { assumed: false });

  it.each([
    [
      'class-invalid',
      set(classSpec, { infrastructure: {} }),
      'spec.infrastructure.templateRef is missing',
      'infrastructure: {}',
    ],
    [
      'class-invalid',
      set(machineRef, { name: '' }),
      'machineDeployments[0].infrastructure.templateRef.name',
      'name: ""',
    ],
    ['class-invalid', set(machineRef, { kind: 'Template' }), 'templateRef.kind', 'kind: Template'],
    ['class-invalid', set(machineRef, { apiVersion: 'a/b/c' }), 'group/version', 'apiVersion: a/b/c'],
    [
      'class-invalid',
      set(machineRef, { kind: 'TinkerbellMachineTemplate' }),
      'cannot back',
      'kind: TinkerbellMachineTemplate',
    ],
    [
      'class-invalid',
      (site) => classSpec(site).workers.machineDeployments.push(workerClass(site)),
      'machineDeployments[1].class repeats',
      '- class: general',
    ],
    [
      'class-invalid',
      versions('v1.33.4', 'v1.33.5', 'v1.35.0'),
      'kubernetesVersions[2] skips 1.34',
      '- v1.35.0',
    ],
    ['class-invalid', versions('v1.33.5', 'v1.33.4'), 'must be higher', '- v1.33.4'],
    [
      'class-incompatible',
      set(machineRef, { apiVersion: 'metal.example.com/v1' }),
      'API group',
      'apiVersion: metal.example.com/v1',
    ],
    ['class-incompatible', set(machineRef, { kind: 'OtherTemplate' }), 'changes kind', 'kind: OtherTemplate'],
    [
      'class-incompatible',
      (site) => delete classSpec(site).controlPlane.machineInfrastructure,
      'added or removed',
      'controlPlane:',
    ],
    [
      'class-incompatible',
      (site) =>
        Object.assign(site.edit(rebase).get('ClusterClass', 'next').spec.infrastructure.templateRef, {
          kind: 'OtherTemplate',
        }),
      'Rebasing',
      'name: next',
    ],
    [
      'class-in-use',
      set(workerClass, { class: 'renamed' }),
      'web of cluster fleet/shop uses it',
      'machineDeployments:',
    ],
    ['class-in-use', versions('v1.33.5'), 'must list v1.33.4', 'kubernetesVersions:'],
    ['class-in-use', set(workerClass, annotated), 'sets replicas', 'annotations:'],
    ['topology-invalid', set(entry(0), { name: 'rack/1' }), 'machineDeployments[0].name', '- name: rack/1'],
    ['topology-invalid', set(entry(0), { name: '' }), 'must not be empty', '- name: ""'],
    ['topology-invalid', set(entry(1), { name: 'web' }), 'machineDeployments[1].name repeats', '- name: web'],
    ['topology-invalid', set(entry(0), { class: 'gpu' }), 'must be one of', 'class: gpu'],
    [
      'topology-invalid',
      set(entry(0), { healthCheck: { enabled: true } }),
      'neither it nor the class',
      'healthCheck:',
    ],
    [
      'topology-invalid',
      set(topology, { workers: { machineDeployments: { name: 'web' } } }),
      'must be a list',
      'machineDeployments:',
    ],
    [
      'topology-invalid',
      set(topology, { workers: { machineDeployment: [] } }),
      'must be machineDeployments or',
      'machineDeployment: []',
    ],
    ['topology-invalid', set(topology, { workers: [{ name: 'web' }] }), 'must hold', 'workers:'],
    ['topology-invalid', set(entry(0), annotated), 'autoscaler', 'replicas: 2'],
    [
      'topology-fixed',
      (site) => delete site.get('Cluster', 'staging').spec.topology,
      'removed from',
      'spec: {}',
    ],
    [
      'strategy-invalid',
      set(workerClass, { rollout: { strategy: { rollingUpdate: { maxSurge: 0 } } } }),
      'both be 0',
      'maxSurge: 0',
    ],
    ['replicas-invalid', set(topology, { controlPlane: { replicas: 2 } }), 'odd', 'replicas: 2'],
    [
      'variable-missing',
      (site) => classSpec(site).variables.push({ name: 'site', required: true }),
      'cluster shop does not set',
      'topology:',
    ],
    [
      'variable-unknown',
      set(topology, { variables: [{ name: 'typo', value: 1 }] }),
      'does not define',
      '- name: typo',
    ],
    ['version-downgrade', set(topology, { version: 'v1.33.1' }), 'cannot go back', 'version: v1.33.1'],
    ['version-skips-minor', set(topology, { version: 'v1.35.0' }), 'Upgrade to 1.34', 'version: v1.35.0'],
    [
      'immutable-field',
      set(kubeadm, { certificatesDir: '/pki' }),
      'certificatesDir',
      'apiVersion: cluster.x-k8s.io/v1beta2',
    ],
    ['class-missing', set(topology, { classRef: { name: 'absent' } }), '--class-from', 'name: absent'],
  ])('%s: %#', (code, edit, words, line) => {
    const { findings, lineOf } = plan(edit, { live: realCluster });
    const finding = findings.find((each) => each.code === code && each.message.includes(words));
    expect(finding, JSON.stringify(findings)).toMatchObject({ severity: 'error' });
    expect(lineOf(finding)).toBe(line);
  });

  it("reports everything together, in the paths of a v1beta1 file and at the new list's index", () => {
    const { findings } = plan((site) => {
      site.in('v1beta1');
      const [general] = classSpec(site).workers.machineDeployments;
      classSpec(site).workers.machineDeployments.unshift({ ...structuredClone(general), class: 'first' });
      general.template.infrastructure.ref.kind = 'OtherTemplate';
      classSpec(site).controlPlane.ref.namespace = 'shared';
    });
    expect(findings.map(({ message }) => message.split(' ')[0])).toEqual(
      expect.arrayContaining([
        'spec.controlPlane.ref.namespace',
        'spec.workers.machineDeployments[1].template.infrastructure.ref.kind',
      ]),
    );
  });

  it('lets a template change its API version, along with the patches that select it', () => {
    const version = { apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1' };
    const selector = (site) => patch(site).definitions[0].selector;
    expect(plan(set(machineRef, version)).errors).toEqual(['class-invalid']);
    expect(plan((site) => site.edit(set(machineRef, version), set(selector, version))).errors).toEqual([]);
  });

  it('blocks whatever would touch a bootstrap or a control plane that refit does not know', () => {
    const unknownKind = (site) => {
      site.get('KubeadmConfigTemplate').kind = 'MicroK8sConfigTemplate';
      workerClass(site).bootstrap.templateRef.kind = 'MicroK8sConfigTemplate';
    };
    const unknownPlane = (site) => {
      site.get('KubeadmControlPlaneTemplate').kind = 'MicroK8sControlPlaneTemplate';
      classSpec(site).controlPlane.templateRef.kind = 'MicroK8sControlPlaneTemplate';
    };
    expect(new Set(plan(unknownKind).errors)).toEqual(new Set(['kind-unsupported']));
    const upgraded = plan(upgrade, { both: unknownPlane });
    expect([upgraded.errors, upgraded.roundsOf('staging')]).toEqual([['kind-unsupported'], []]);
    expect(plan(undefined, { both: unknownPlane }).findings).toEqual([]);
  });

  it('keeps a health check that a cluster relies on', () => {
    const old = set(workerClass, { healthCheck: { checks: { nodeStartupTimeoutSeconds: 600 } } });
    expect(
      plan(undefined, { old, both: set(entry(0), { healthCheck: { enabled: true } }) }).errors,
    ).toContain('class-in-use');
  });

  it('does not take back a group whose removal has begun', () => {
    const live = ({ get }) =>
      Object.assign(get('MachineDeployment', 'staging-batch').metadata, {
        deletionTimestamp: '2026-01-01T00:00:00Z',
      });
    expect(plan(undefined, { live }).errors).toEqual(['group-being-removed']);
  });

  it('takes no new version until the last has been reached', () => {
    const live = ({ get }) =>
      Object.assign(get('MachineDeployment', 'staging-web').spec.template.spec, { version: 'v1.33.1' });
    expect(plan(upgrade, { live }).errors).toEqual(['version-change-pending']);
  });

  it.each([
    [
      'defers the group',
      set(entry(0), { metadata: { annotations: { 'topology.cluster.x-k8s.io/defer-upgrade': '' } } }),
    ],
    [
      'is rebased onto the class as it was',
      (site) => {
        site.copy('KubeadmConfigTemplate', 'standard-general', 'pinned');
        const [general] = site.copy('ClusterClass', 'standard', 'next').spec.workers.machineDeployments;
        general.bootstrap.templateRef.name = 'pinned';
        Object.assign(topology(site), { classRef: { name: 'next' }, version: 'v1.33.5' });
      },
    ],
  ])('refuses a class edit that would roll a group before its Cluster %s', (_, spare) => {
    const { errors } = plan((site) => site.edit(upgrade, spare, classEdit));
    expect(new Set(errors)).toEqual(new Set(['class-written-first']));
  });

  it("warns that an edit to the cluster's infrastructure reaches only new machines", () => {
    const edit = set((site) => site.get('DockerClusterTemplate').spec.template.spec, {
      imageLookupFormat: 'mirror',
    });
    const warnings = plan(edit).findings.filter(({ code }) => code === 'new-machines-only');
    expect(warnings.map(({ cluster }) => cluster)).toEqual(['shop', 'staging']);
    expect(warnings[0].message).toContain('imageLookupFormat');
  });

  it('holds the control plane that the class would generate to the rules of size and surge', () => {
    const settings = (site) => site.get('KubeadmControlPlaneTemplate').spec.template.spec;
    const noSurge = set(settings, { rollout: { strategy: { rollingUpdate: { maxSurge: 0 } } } });
    const pair = (name) => (site) => Object.assign(topology(site, name).controlPlane, { replicas: 2 });
    const create = (site) => site.copy('Cluster', 'staging', 'lab');
    const ownEtcd = set(kubeadm, { etcd: { external: { endpoints: ['https://etcd.example.com'] } } });
    expect(plan(noSurge).errors).toEqual(['strategy-invalid']);
    expect(plan((site) => site.edit(create, pair('lab')), { allowCreate: true }).errors).toEqual([
      'replicas-invalid',
    ]);
    expect(plan(pair('staging'), { both: ownEtcd }).errors).toEqual([]);
  });

  it("keeps a variable that a group's override still sets", () => {
    const old = (site) => classSpec(site).variables.push({ name: 'rack' });
    const both = set(entry(0), { variables: { overrides: [{ name: 'rack', value: 'b' }] } });
    expect(plan((site) => site.drop('Cluster', 'staging'), { both, old }).errors).toEqual([
      'variable-unknown',
    ]);
  });

  it('warns of a class that is not ready', () => {
    const live = ({ get }) =>
      Object.assign(get('ClusterClass'), {
        status: { conditions: [{ type: 'VariablesReady', status: 'False' }] },
      });
    expect(plan(upgrade, { live }).codes).toEqual(['class-not-ready']);
  });

  it('blocks when the feature gate is off', () => {
    const metadata = { name: 'capi', labels: { 'cluster.x-k8s.io/provider': 'cluster-api' } };
    const spec = {
      template: {
        spec: { containers: [{ args: ['--feature-gates=MachinePool=true,ClusterTopology=false'] }] },
      },
    };
    const live = ({ snapshot }) =>
      snapshot.objects.push({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec });
    expect(plan(upgrade, { live }).errors).toEqual(['topology-disabled']);
  });

  it('refuses a class edit that reaches a deferred group first, even if that group is already rolling', () => {
    const annotations = { 'topology.cluster.x-k8s.io/defer-upgrade': '' };
    const both = set(entry(0), { metadata: { annotations } });
    const live = ({ get }) =>
      Object.assign(get('MachineDeployment', 'staging-web').spec.template.spec, { failureDomain: 'b' });
    const result = plan((site) => site.edit(classEdit, set(topology, { version: 'v1.33.6' })), {
      both,
      live,
    });
    expect(result.errors).toEqual(['version-cannot-join', 'class-written-first']);
  });

  it('knows the wave of a cluster that the policy names with its namespace', () => {
    const waves = [['fleet/staging'], ['fleet/shop']];
    expect(plan(classEdit, { policy: { ...DEFAULT_POLICY, waves } }).errors).toEqual(['class-spans-waves']);
  });

  it('refuses a class edit that spans waves, or that Flux would undo', () => {
    expect(plan(classEdit, { policy: { ...DEFAULT_POLICY, waves: [['staging'], ['shop']] } }).errors).toEqual(
      ['class-spans-waves'],
    );
    const live = ({ get }) =>
      Object.assign(get('ClusterClass').metadata, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'x' } });
    expect(plan(classEdit, { live }).errors).toEqual(['gitops-class-edited']);
  });

  it('refuses to write what the topology controller generates', () => {
    const generated = {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'MachineDeployment',
      metadata: { name: 'shop-web', namespace: 'fleet' },
      spec: { clusterName: 'shop' },
    };
    expect(plan((site) => site.objects.push(generated)).errors).toEqual(['object-generated']);
  });
});
