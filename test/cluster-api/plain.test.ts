import { describe, expect, it } from 'vitest';
import { diffFields } from '../../src/support/fields.js';
import {
  addGroup,
  bootstrap,
  controlPlane,
  GENERATIONS,
  planEdit,
  set,
  upgradeTo,
  workers,
  workerTemplate,
} from './site.js';

const plan = (edit?, options?) => planEdit('cluster-api', edit, options);
const kubeadm = (site) => controlPlane(site).kubeadmConfigSpec;
const machineSpec = (site) => workers(site).template.spec;
const newImage = set(workerTemplate, { imageLookupOSVersion: '24.04' });
const changedFields = (write) =>
  diffFields(write.before, write.after)
    .map(({ path }) => path)
    .filter((path) => !path.startsWith('metadata'));
const workerChange = (result, round = 0) => result.roundsOf()[round].groups[1];
const withFile = (content) => set(bootstrap, { files: [{ path: '/etc/token', content }] });
const flux = ({ get }) =>
  Object.assign(get('Cluster').metadata, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'clusters' } });

describe.each(GENERATIONS)('a v1beta1 file against a %s cluster', (generation) => {
  it('has nothing to do when nothing changed', () => {
    const { clusters, findings } = plan(undefined, { generation });
    expect(clusters).toMatchObject([{ name: 'edge', rounds: [] }]);
    expect(findings).toEqual([]);
  });

  it('writes the version and the new template in one write', () => {
    const result = plan((site) => site.edit(upgradeTo('1.34.2'), newImage), { generation });
    const [round, ...others] = result.roundsOf();
    const [template] = workerChange(result).templates;
    expect([round.title, others]).toEqual(['Upgrade to 1.34', []]);
    expect(round.writes.map(changedFields)).toEqual([
      ['spec.version'],
      ['spec.template.spec.infrastructureRef.name', 'spec.template.spec.version'],
    ]);
    expect(template.to).toMatch(/^edge-workers-[0-9a-f]{8}$/);
    expect(template.create.after.metadata.annotations['refit.dev/template-of']).toBe('edge-workers');
    expect(template.remove.object.name).toBe('edge-workers');
    expect(workerChange(result).target).toEqual({
      role: 'worker',
      group: 'edge-workers',
      edited: 'yes',
      version: 'v1.34.2',
      replicas: 3,
      infrastructureTemplate: { oneOf: [template.to] },
      bootstrapTemplate: { oneOf: ['edge-workers'] },
    });
    expect(workerChange(result).roll.reasons.map(({ field }) => field)).toEqual(
      changedFields(round.writes[1]),
    );
    expect(round.controlPlane.spec.version).toBe('v1.34.2');
  });

  it.each([
    ['a drain timeout', set(machineSpec, { nodeDrainTimeout: '5m' }), {}],
    ['template labels', (site) => set(() => workers(site).template.metadata.labels, { tier: 'a' })(site), {}],
    ['a strategy', set(workers, { strategy: { rollingUpdate: { maxSurge: 2 } } }), {}],
    [
      'CoreDNS',
      (site) => set(() => kubeadm(site).clusterConfiguration, { dns: { imageTag: 'v1.12.0' } })(site),
      {},
    ],
    ['a failure domain', set(machineSpec, { failureDomain: 'rack-b' }), { 'edge-workers': 'certain' }],
    ['a bootstrap template', set(bootstrap, { preKubeadmCommands: ['true'] }), { 'edge-workers': 'certain' }],
    ['a kubeadm command', set(kubeadm, { preKubeadmCommands: ['true'] }), { 'control plane': 'certain' }],
    ['a removed argument', set(kubeadm, { clusterConfiguration: undefined }), { 'control plane': 'certain' }],
    [
      'a rollout time',
      set(workers, { rolloutAfter: '2031-01-01T00:00:00Z' }),
      { 'edge-workers': 'possible' },
    ],
    ['an unknown field', set(machineSpec, { novelty: 'on' }), { 'edge-workers': 'possible' }],
  ])('tells what %s does to machines', (_, edit, rolls) => {
    const result = plan(edit, { generation });
    expect(result.roundsOf()[0].writes).toHaveLength(1);
    expect(result.rolls()).toEqual(rolls);
  });
});

describe('what counts as a change', () => {
  it('is not a default, a respelt duration or a field that somebody else set', () => {
    const live = ({ get }) => {
      const { spec } = get('KubeadmControlPlane');
      Object.assign(spec.kubeadmConfigSpec, {
        format: 'cloud-config',
        files: [{ path: '/theirs', owner: 'root' }],
      });
      spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs.theirs = 'x';
      Object.assign(spec.machineTemplate, { nodeDrainTimeout: '20m0s' });
      Object.assign(spec.machineTemplate.infrastructureRef, {
        namespace: 'metal',
        apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta2',
      });
    };
    expect(plan(undefined, { live }).roundsOf()).toEqual([]);
  });

  it("removes the user's list item and keeps somebody else's", () => {
    const old = set(kubeadm, { users: [{ name: 'mine' }] });
    const live = ({ get }) =>
      get('KubeadmControlPlane').spec.kubeadmConfigSpec.users.push({ name: 'theirs' });
    const [write] = plan(undefined, { old, live }).roundsOf()[0].writes;
    expect(write.after.spec.kubeadmConfigSpec.users).toEqual([{ name: 'theirs' }]);
  });

  it('puts back the default of a removed field, and keeps removed replicas', () => {
    const old = set(workers, { strategy: { rollingUpdate: { maxSurge: 3 } } });
    const [write] = plan(set(workers, { strategy: undefined, replicas: undefined }), { old }).roundsOf()[0]
      .writes;
    expect(write.after.spec).toMatchObject({ replicas: 3, strategy: { rollingUpdate: { maxSurge: 1 } } });
  });

  it('takes an empty list of taints for a value, even with no record of the last file', () => {
    const live = ({ get }) => Object.assign(get('KubeadmControlPlane').metadata, { annotations: {} });
    const untainted = set((site) => kubeadm(site).joinConfiguration.nodeRegistration, { taints: [] });
    expect(plan(untainted, { live }).rolls()).toEqual({ 'control plane': 'certain' });
  });

  it("leaves an autoscaler's replicas out of the write and the target", () => {
    const prefix = 'cluster.x-k8s.io/cluster-api-autoscaler-node-group';
    const both = set((site) => site.get('MachineDeployment').metadata, {
      annotations: { [`${prefix}-min-size`]: '1', [`${prefix}-max-size`]: '9' },
    });
    const old = set(workers, { replicas: 2 });
    expect(plan(undefined, { both, old }).roundsOf()).toEqual([]);
    const result = plan(newImage, { both, old });
    expect(result.roundsOf()[0].writes[0].after.spec).not.toHaveProperty('replicas');
    expect(workerChange(result)).toMatchObject({
      target: { replicas: undefined },
      replicas: { from: 2, to: 2 },
    });
  });
});

describe('templates', () => {
  const nameAfter = (edit, options?) => workerChange(plan(edit, options)).templates[0].to;

  it('are named by content that holds no secret', () => {
    const both = withFile('first');
    expect(nameAfter(withFile('second'), { both })).toBe(nameAfter(withFile('third'), { both }));
    const [template] = workerChange(plan(withFile('second'), { both })).templates;
    expect(template.to).not.toBe('edge-workers');
    expect(template.create.secrets.paths).toEqual(['spec.template.spec.files[/etc/token].content']);
    expect(JSON.stringify(template)).not.toContain('second');
  });

  it('get a counter when a secret alone changes again', () => {
    const name = nameAfter(withFile('second'), { both: withFile('first') });
    const old = (site) => {
      site.edit(withFile('second'));
      Object.assign(site.get('KubeadmConfigTemplate').metadata, {
        name,
        annotations: { 'refit.dev/template-of': 'edge-workers' },
      });
      machineSpec(site).bootstrap.configRef.name = name;
    };
    expect(plan(withFile('second'), { old }).roundsOf()).toEqual([]);
    expect(nameAfter(withFile('third'), { old })).toBe(`${name}-2`);
  });

  it('block when their name is taken by other content', () => {
    const old = (site) => site.copy('TinkerbellMachineTemplate', 'edge-control-plane', nameAfter(newImage));
    expect(plan(newImage, { old }).errors).toEqual(['template-name-taken']);
  });

  it('are created once for the groups that share them, and kept for a group that is left alone', () => {
    const templates = (result) => result.roundsOf()[0].groups.flatMap((group) => group.templates);
    const shared = templates(plan(newImage, { both: addGroup('edge-extra', 1) }));
    expect(shared.map(({ create, remove }) => [Boolean(create), Boolean(remove)])).toEqual([
      [true, true],
      [false, false],
    ]);
    const result = plan(newImage, { old: addGroup('edge-extra', 1) });
    expect(templates(result)).toMatchObject([{ remove: undefined }]);
    expect(result.codes).toEqual(['group-left-alone']);
  });

  it('are kept for a group that is about to name them', () => {
    const old = (site) => {
      const { metadata } = site.get('TinkerbellMachineTemplate', 'edge-workers');
      Object.assign(metadata, { name: 'jammy', annotations: { 'refit.dev/template-of': 'edge-workers' } });
      machineSpec(site).infrastructureRef.name = 'jammy';
    };
    const edit = (site) => {
      site.edit(newImage, addGroup('edge-new', 1));
      site.get('MachineDeployment', 'edge-new').spec.template.spec.infrastructureRef.name = 'jammy';
    };
    expect(workerChange(plan(edit, { old })).templates).toMatchObject([{ from: 'jammy', remove: undefined }]);
  });

  it('keep their name when only a label changes', () => {
    const [round] = plan(
      set((site) => site.get('KubeadmConfigTemplate').metadata, { labels: { team: 'a' } }),
    ).roundsOf();
    expect(round.writes.map(({ object }) => object.name)).toEqual(['edge-workers']);
    expect(round.groups.map(({ target }) => target.edited)).toEqual(['no', 'no']);
  });
});

describe('rounds', () => {
  it('shrink, then roll, then grow', () => {
    const edit = (site) =>
      site.edit(upgradeTo('v1.34.2'), set(workers, { replicas: 2 }), addGroup('edge-new', 1));
    const rounds = plan(edit).roundsOf();
    expect(rounds.map(({ title }) => title)).toEqual(['Shrink', 'Upgrade to 1.34', 'Grow']);
    expect(rounds[0].writes.map(changedFields)).toEqual([['spec.replicas']]);
    expect(rounds[2].groups.map(({ target }) => [target.group, target.edited])).toEqual([
      [undefined, 'no'],
      ['edge-new', 'created'],
      ['edge-workers', 'no'],
    ]);
  });

  it('keep a small control plane surging until it has grown', () => {
    const edit = (site) =>
      site.edit(
        upgradeTo('v1.34.2'),
        set(controlPlane, { rolloutStrategy: { rollingUpdate: { maxSurge: 0 } } }),
      );
    const rounds = plan(edit, { old: set(controlPlane, { replicas: 1 }) }).roundsOf();
    expect(rounds.map(({ groups }) => groups[0].strategy.maxSurge)).toEqual([1, 0]);
  });

  it('resolve percentages against the size after shrinking', () => {
    const edit = set(workers, {
      replicas: 2,
      strategy: { rollingUpdate: { maxSurge: '50%', maxUnavailable: '40%' } },
    });
    expect(
      workerChange(
        plan((site) => site.edit(edit, newImage)),
        1,
      ).strategy,
    ).toMatchObject({ maxSurge: 1, maxUnavailable: 0 });
  });

  it('finish a rollout that was already pending', () => {
    const live = ({ get }) => Object.assign(get('MachineSet').spec.template.spec, { failureDomain: 'old' });
    expect(plan(undefined, { live }).roundsOf()).toMatchObject([
      { writes: [], groups: [{ roll: undefined }, { roll: { pending: true } }] },
    ]);
  });

  it('may have to roll a control plane whose spec changed while an earlier run held it', () => {
    const live = ({ get }) => {
      const { metadata } = get('KubeadmControlPlane');
      metadata.generation += 1;
      Object.assign(metadata.annotations, { 'cluster.x-k8s.io/paused': '', 'refit.dev/hold': 'x' });
    };
    expect(plan(undefined, { live }).rolls()).toEqual({ 'control plane': 'possible' });
  });

  const VERSION_DIFFERS = '* Version v1.33.5, v1.34.2 required';
  it.each([
    ['the version alone differs', VERSION_DIFFERS, undefined],
    ['a kubeadm edit stays', `${VERSION_DIFFERS}\n* KubeadmConfig is not up-to-date`, 'certain'],
    ['the Machines do not say what differs', undefined, 'possible'],
  ])('take back an upgrade that has built nothing, where %s', (_, message, certainty) => {
    const live = ({ get, all }) => {
      get('KubeadmControlPlane').spec.version = 'v1.34.2';
      for (const { metadata, status } of all('Machine')) {
        if (metadata.name.includes('control-plane'))
          status.conditions = [{ type: 'UpToDate', status: 'False', message }];
      }
    };
    const result = plan(undefined, { live });
    expect([result.roundsOf()[0].writes.map(changedFields), result.rolls()['control plane']]).toEqual([
      [['spec.version']],
      certainty,
    ]);
  });

  it('are not rebuilt without a version because the file has lost that line', () => {
    expect(plan((site) => delete workers(site).template.spec.version).errors).toEqual(['version-invalid']);
  });

  it("leave a pool's machines to its provider", () => {
    const both = (site) => {
      const pool = site.copy('MachineDeployment', 'edge-workers', 'edge-pool');
      Object.assign(pool, {
        kind: 'MachinePool',
        spec: { clusterName: 'edge', replicas: 2, template: pool.spec.template },
      });
      pool.spec.template.spec.infrastructureRef.kind = 'DockerMachinePool';
      site.copy('TinkerbellCluster', 'edge', 'edge-workers').kind = 'DockerMachinePool';
    };
    const result = plan(
      set((site) => site.get('DockerMachinePool').spec, { customImage: 'new' }),
      { both },
    );
    expect(result.rolls()).toEqual({ 'edge-pool': 'possible' });
    expect(result.roundsOf()[0].writes.map(({ object }) => object.kind)).toEqual(['DockerMachinePool']);
  });
});

describe('findings', () => {
  const strategy = (fields) => set(workers, { strategy: fields });
  const clusterConfiguration = (site) => kubeadm(site).clusterConfiguration;

  it.each([
    ['version-skips-minor', upgradeTo('v1.35.0'), 'version: v1.35.0'],
    ['version-downgrade', upgradeTo('v1.32.9'), 'version: v1.32.9'],
    ['version-invalid', upgradeTo('v1.34'), 'version: v1.34'],
    ['version-invalid', upgradeTo('v11.33.6'), 'version: v11.33.6'],
    ['version-skew', set(machineSpec, { version: 'v1.34.0' }), 'version: v1.34.0'],
    [
      'version-cannot-join',
      (site) => site.edit(set(controlPlane, { version: 'v1.34.0' }), newImage),
      'version: v1.33.5',
    ],
    ['strategy-unsupported', strategy({ type: 'InPlace' }), 'type: InPlace'],
    ['strategy-invalid', strategy({ rollingUpdate: { maxSurge: '2' } }), 'maxSurge: "2"'],
    ['version-invalid', upgradeTo(1.34), 'version: 1.34'],
    [
      'strategy-invalid',
      set(controlPlane, { rolloutStrategy: { rollingUpdate: { maxSurge: '100%' } } }),
      'rolloutStrategy:',
    ],
    ['replicas-invalid', set(controlPlane, { replicas: 2 }), 'replicas: 2'],
    ['replicas-invalid', set(workers, { replicas: '5' }), 'replicas: "5"'],
    ['immutable-field', set(clusterConfiguration, { certificatesDir: '/pki' }), 'certificatesDir: /pki'],
    [
      'immutable-field',
      set(clusterConfiguration, { etcd: { external: { endpoints: ['https://e'] } } }),
      'external:',
    ],
    [
      'template-missing',
      set((site) => machineSpec(site).infrastructureRef, { name: 'typo' }),
      'infrastructureRef:',
    ],
    ['template-missing', set(machineSpec, { bootstrap: {} }), 'bootstrap: {}'],
    ['cluster-not-found', set(workers, { clusterName: 'egde' }), 'name: edge-workers'],
  ])('%s blocks, at the line that causes it', (code, edit, line) => {
    const { findings, errors, lineOf } = plan(edit);
    expect(new Set(errors)).toEqual(new Set([code]));
    expect(lineOf(findings.find((finding) => finding.code === code))).toBe(line);
  });

  it('judge a skipped minor by the running machines, not the last spec', () => {
    const live = ({ get }) =>
      Object.assign(get('Machine', 'edge-control-plane-m1').spec, { version: 'v1.32.4' });
    expect(plan(upgradeTo('v1.34.2'), { live }).errors).toEqual(['version-skips-minor']);
  });

  it("refuse to move the control plane away from a group's pending rollout", () => {
    const live = ({ get }) => Object.assign(get('MachineSet').spec.template.spec, { failureDomain: 'old' });
    expect(plan(set(controlPlane, { version: 'v1.34.0' }), { live }).errors).toEqual(['version-cannot-join']);
  });

  it.each([
    ['ControlPlaneIsStable, KubeadmVersionSkew', []],
    ['All', []],
    ['ControlPlaneIsStable', ['version-cannot-join']],
  ])('let a group that skips the preflight checks %s build a minor behind: %j', (skipped, errors) => {
    const annotations = { 'machineset.cluster.x-k8s.io/skip-preflight-checks': skipped };
    const live = ({ get }) => Object.assign(get('MachineDeployment').metadata, { annotations });
    const edit = (site) => site.edit(set(controlPlane, { version: 'v1.34.0' }), newImage);
    expect(plan(edit, { live }).errors).toEqual(errors);
  });

  it('refuse to work on a cluster that is being deleted', () => {
    const live = ({ get }) =>
      Object.assign(get('Cluster').metadata, { deletionTimestamp: '2031-01-01T00:00:00Z' });
    expect(plan(newImage, { live }).errors).toEqual(['cluster-deleting']);
  });

  it('refuse a MachinePool that is named like a MachineDeployment', () => {
    const pool = (site) =>
      Object.assign(site.copy('MachineDeployment', 'edge-workers', 'edge-workers'), { kind: 'MachinePool' });
    expect(plan(pool).errors).toEqual(['group-name-shared']);
  });

  it('refuse no surge and no unavailability only where the webhook does', () => {
    const errorsIn = (generation) =>
      plan(strategy({ rollingUpdate: { maxSurge: 0 } }), { generation }).errors;
    expect(GENERATIONS.map(errorsIn)).toEqual([[], ['strategy-invalid']]);
  });

  it('keep workers within three minors of the control plane', () => {
    const both = set(machineSpec, { version: 'v1.30.9' });
    expect(plan(set(controlPlane, { version: 'v1.34.0' }), { both }).errors).toEqual(['version-skew']);
  });

  it.each([
    ['version-left-behind', set(controlPlane, { version: 'v1.34.0' })],
    ['strategy-on-delete', (site) => site.edit(strategy({ type: 'OnDelete' }), newImage)],
    [
      'new-machines-only',
      set((site) => site.get('TinkerbellCluster').spec, { imageLookupBaseRegistry: 'other' }),
    ],
  ])('%s does not block', (code, edit) => {
    expect(plan(edit)).toMatchObject({ codes: [code], errors: [] });
  });

  it("block under a pause only when there is work, and the pause is not refit's", () => {
    const pausedBy = (annotations) => ({
      live: ({ get }) => Object.assign(get('MachineDeployment').metadata.annotations, annotations),
    });
    const paused = { 'cluster.x-k8s.io/paused': '' };
    expect(plan(undefined, pausedBy(paused)).errors).toEqual([]);
    expect(plan(newImage, pausedBy(paused)).errors).toEqual(['cluster-paused']);
    expect(plan(newImage, pausedBy({ ...paused, 'refit.dev/hold': 'x' })).errors).toEqual([]);
  });
});

describe('a new cluster', () => {
  const old = (site) => Object.assign(site, { objects: [] });

  it('needs --allow-create', () => {
    expect(plan(undefined, { old })).toMatchObject({ errors: ['cluster-not-found'], clusters: [] });
  });

  it('is created in one round, with a selector for its hosts', () => {
    const [round, ...others] = plan(undefined, { old, allowCreate: true }).roundsOf();
    expect([round.title, others]).toEqual(['Create', []]);
    expect(round.writes.map(({ object }) => object.kind)).toEqual([
      'TinkerbellCluster',
      'Cluster',
      'KubeadmControlPlane',
      'MachineDeployment',
    ]);
    expect(round.groups[1]).toMatchObject({
      replicas: { from: 0, to: 3 },
      selector: [{ matchLabels: { type: 'worker' } }],
    });
    expect(
      round.groups.flatMap(({ templates }) => templates.map(({ create }) => create.object.name)),
    ).toEqual(['edge-control-plane', 'edge-workers', 'edge-workers']);
  });

  it('needs its control plane', () => {
    expect(plan((site) => site.drop('KubeadmControlPlane'), { old, allowCreate: true }).errors).toEqual([
      'cluster-incomplete',
    ]);
  });
});

describe('under Flux', () => {
  it('expects exactly what was committed', () => {
    const edit = (site) => {
      site.edit(newImage).get('TinkerbellMachineTemplate', 'edge-workers').metadata.name = 'edge-noble';
      machineSpec(site).infrastructureRef.name = 'edge-noble';
    };
    const { clusters, errors, roundsOf } = plan(edit, { live: flux });
    expect([clusters[0].gitOps, errors]).toEqual([true, []]);
    expect(roundsOf()[0].writes.map(({ object }) => object.name)).toEqual(['edge-noble', 'edge-workers']);
    expect(JSON.stringify(roundsOf()[0].writes)).not.toContain('refit.dev');
  });

  it('says what to commit for an edited template', () => {
    expect(plan(newImage, { live: flux }).findings).toMatchObject([
      { code: 'gitops-template-edited', message: expect.stringMatching(/such as edge-workers-\w{8}/) },
    ]);
  });

  it('says what to commit for several rounds', () => {
    const { findings } = plan((site) => site.edit(upgradeTo('v1.34.2'), set(workers, { replicas: 4 })), {
      live: flux,
    });
    expect(findings).toMatchObject([
      { code: 'gitops-several-rounds', message: expect.stringContaining('(2) scale edge-workers to 4') },
    ]);
  });
});
