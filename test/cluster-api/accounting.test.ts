import { describe, expect, it } from 'vitest';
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
const all =
  (...edits) =>
  (site) =>
    site.edit(...edits);
const kubeadm = (site) => controlPlane(site).kubeadmConfigSpec;
const machineSpec = (site) => workers(site).template.spec;
const newImage = set(workerTemplate, { imageLookupOSVersion: '24.04' });
const said = ({ findings }) => findings.map(({ severity, code }) => `${severity} ${code}`);
const sizes = ({ roundsOf }) =>
  roundsOf()
    .map(({ groups }) => groups[1].replicas)
    .filter(({ from, to }) => from !== to);
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Flux's labels on every object, which it has recorded as its own and which no file has. */
const flux =
  (name = 'sites') =>
  (site) => {
    const labels = {
      'kustomize.toolkit.fluxcd.io/name': name,
      'kustomize.toolkit.fluxcd.io/namespace': 'flux',
    };
    for (const { metadata } of site.objects) metadata.labels ??= labels;
  };

describe.each(GENERATIONS)('unchanged files against a %s cluster', (generation) => {
  const expectEmpty = (result) => expect([result.roundsOf(), result.findings]).toEqual([[], []]);

  it('have nothing to do for a selector that the webhook filled in', () => {
    const both = set(workers, { selector: { matchLabels: null } });
    const live = ({ get }) => {
      get('MachineDeployment').spec.selector = { matchLabels: { 'cluster.x-k8s.io/cluster-name': 'edge' } };
    };
    expectEmpty(plan(undefined, { both, live, generation }));
  });

  it.each([
    ['dropped', {}],
    ['kept', { append: false }],
  ])('have nothing to do for append: false, which the server has %s', (_, stored) => {
    const both = set(kubeadm, { files: [{ path: '/etc/motd', append: false }] });
    const live = ({ get }) => {
      const { apiVersion, metadata, spec } = get('KubeadmControlPlane');
      const fieldsV1 = { 'f:spec': { 'f:kubeadmConfigSpec': { 'f:files': {} } } };
      Object.assign(metadata, {
        annotations: {},
        managedFields: [{ apiVersion, manager: 'kubectl', operation: 'Apply', fieldsV1 }],
      });
      spec.kubeadmConfigSpec.files = [{ path: '/etc/motd', ...stored }];
    };
    expectEmpty(plan(undefined, { both, live, generation }));
  });

  it("have nothing to do for a GitOps tool's labels", () => {
    expectEmpty(plan(undefined, { old: flux(), generation }));
  });

  it.each(['KubeadmControlPlane', 'MachineDeployment', 'KubeadmConfigTemplate'])(
    'but for a label of a %s take that off',
    (kind) => {
      const old = set((site) => site.get(kind).metadata, { labels: { team: 'a' } });
      const [{ before, after }] = plan(undefined, { old, generation }).roundsOf()[0].writes;
      expect([before.metadata.labels, after.metadata.labels]).toEqual([{ team: 'a' }, {}]);
    },
  );

  it('still turn off a flag that somebody else turned on', () => {
    const both = set(kubeadm, { files: [{ path: '/etc/motd', append: false }] });
    const live = ({ get }) =>
      Object.assign(get('KubeadmControlPlane').spec.kubeadmConfigSpec.files[0], { append: true });
    expect(plan(undefined, { both, live, generation }).rolls()).toEqual({ 'control plane': 'certain' });
  });
});

describe("a group's size", () => {
  const prefix = 'cluster.x-k8s.io/cluster-api-autoscaler-node-group';
  const autoscaled = set((site) => site.get('MachineDeployment').metadata, {
    annotations: { [`${prefix}-min-size`]: '1', [`${prefix}-max-size`]: '9' },
  });
  const unlisted = set(workers, { replicas: undefined });
  const scaledTo =
    (replicas) =>
    ({ get }) =>
      Object.assign(get('MachineDeployment').spec, { replicas });

  it.each([
    ['taken out', unlisted, {}, ['warning replicas-unlisted'], []],
    ['taken out under Flux', unlisted, { old: flux() }, ['warning replicas-reset'], [{ from: 3, to: 1 }]],
    [
      'never written under Flux',
      undefined,
      { both: unlisted, old: flux(), live: scaledTo(2) },
      ['warning replicas-unlisted'],
      [],
    ],
    ['left to an autoscaler under Flux', all(unlisted, autoscaled), { old: flux() }, [], []],
    ['empty', set(workers, { replicas: null }), {}, ['error replicas-invalid'], []],
    ['empty beside an autoscaler', set(workers, { replicas: null }), { both: autoscaled }, [], []],
    ['scaled by hand', undefined, { live: scaledTo(2) }, ['warning scaled-by-hand'], [{ from: 2, to: 3 }]],
    ['scaled in the file', set(workers, { replicas: 2 }), {}, [], [{ from: 3, to: 2 }]],
    [
      'scaled by an autoscaler',
      undefined,
      { both: autoscaled, live: scaledTo(2) },
      ['info replicas-autoscaled'],
      [],
    ],
    [
      'edited beside an autoscaler',
      set(workers, { replicas: 2 }),
      { both: autoscaled },
      ['warning replicas-autoscaled'],
      [],
    ],
    [
      'forced on an autoscaler by Flux',
      set(workers, { replicas: 2 }),
      { both: autoscaled, old: flux() },
      ['warning replicas-autoscaled'],
      [{ from: 3, to: 2 }],
    ],
  ])('%s', (_, edit, options, findings, resizes) => {
    const result = plan(edit, options);
    expect([said(result), sizes(result)]).toEqual([findings, resizes]);
  });
});

describe('a live group that the files have lost', () => {
  const extra = (replicas = 1) => addGroup('edge-extra', replicas);
  const marked = (fields) => set((site) => site.get('MachineDeployment', 'edge-extra').metadata, fields);
  const otherSource = marked({ labels: { 'kustomize.toolkit.fluxcd.io/name': 'other' } });
  const unpruned = marked({ annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } });

  it.each([
    ['is named', [extra()], 'warning group-left-alone'],
    ['blocks where a merge would delete it', [extra(), flux()], 'error gitops-group-dropped'],
    ['may be pruned once it has no machines', [extra(0), flux()], 'warning group-left-alone'],
    ['is safe in another Kustomization', [extra(), otherSource, flux()], 'warning group-left-alone'],
    ['is safe when it is not pruned', [extra(), unpruned, flux()], 'warning group-left-alone'],
  ])('%s', (_, old, finding) => {
    const result = plan(undefined, { old: all(...old) });
    expect([said(result), result.findings[0].object]).toEqual([[finding], 'MachineDeployment/edge-extra']);
  });
});

describe('a kind that refit does not know', () => {
  const unknownKind = (site) => {
    const { infrastructureRef } = controlPlane(site).machineTemplate;
    site.get('Cluster').spec.controlPlaneRef.kind = 'MicroK8sControlPlane';
    Object.assign(site.get('KubeadmControlPlane'), {
      apiVersion: 'controlplane.cluster.x-k8s.io/v1alpha3',
      kind: 'MicroK8sControlPlane',
      spec: { version: 'v1.33.5', replicas: 3, infrastructureTemplate: infrastructureRef },
    });
  };
  const unknownWorkers = (site) => {
    site.get('KubeadmConfigTemplate').kind = 'MicroK8sConfigTemplate';
    machineSpec(site).bootstrap.configRef.kind = 'MicroK8sConfigTemplate';
  };
  const controlPlaneImage = set((site) => site.get('TinkerbellMachineTemplate').spec.template.spec, {
    imageLookupOSVersion: '24.04',
  });

  it.each([
    [
      "the control plane's version",
      unknownKind,
      set((site) => site.get('MicroK8sControlPlane').spec, { version: 'v1.33.6' }),
    ],
    ["the control plane's template", unknownKind, controlPlaneImage],
    ['workers, which are paced by holding the control plane', unknownKind, newImage],
    ["a group's size", unknownWorkers, set(workers, { replicas: 2 })],
    ['a move to it', undefined, unknownWorkers],
  ])('blocks %s, and predicts nothing', (_, both, edit) => {
    const result = plan(edit, { both });
    expect([result.errors, result.roundsOf()]).toEqual([['kind-unsupported'], []]);
  });

  it('has nothing to do for unchanged files, whatever its Machines call their version', () => {
    const live = ({ get }) =>
      Object.assign(get('Machine', 'edge-control-plane-m1').spec, { version: 'v1.33.5+x' });
    const result = plan(undefined, { both: all(unknownKind, unknownWorkers), live });
    expect([result.findings, result.roundsOf()]).toEqual([[], []]);
  });

  it('does not keep the rest of a kubeadm cluster from changing', () => {
    const result = plan(controlPlaneImage, { both: unknownWorkers });
    expect([result.errors, result.rolls()]).toEqual([[], { 'control plane': 'certain' }]);
  });
});

describe("a provider's template in another API version", () => {
  const template = (site) => site.get('TinkerbellMachineTemplate', 'edge-workers');
  const converted = (site) => {
    template(site).apiVersion = 'infrastructure.cluster.x-k8s.io/v1beta2';
    Object.assign(workerTemplate(site), { imageLookupOSVersion: undefined, osVersion: '22.04' });
  };
  const newSelector = (site) => {
    workerTemplate(site).hardwareAffinity.required[0].labelSelector.matchLabels.type = 'other';
  };

  it('replaces nothing for a renamed field', () => {
    const result = plan(converted);
    expect([said(result), result.roundsOf()]).toEqual([['warning api-versions-differ'], []]);
  });

  it('builds no machine from what could not be compared', () => {
    expect(plan(all(converted, upgradeTo('v1.33.6'))).errors).toEqual(['api-versions-differ']);
  });

  it('is created as its file has it when a field of both versions changes', () => {
    const result = plan(all(converted, newSelector));
    const { create } = result.roundsOf()[0].groups[1].templates[0];
    expect([said(result), create.object.version]).toEqual([[], 'v1beta2']);
    expect(Object.keys(create.after.spec.template.spec).sort()).toEqual(['hardwareAffinity', 'osVersion']);
  });

  it('matches the file that was applied before the server converted it', () => {
    const old = (site) => {
      template(site).metadata.annotations = { [LAST_APPLIED]: JSON.stringify(template(site)) };
      converted(site);
    };
    const result = plan(undefined, { old });
    expect([result.findings, result.roundsOf()]).toEqual([[], []]);
  });
});

describe('what new machines are built from', () => {
  const labelled = (labels) => (site) => {
    bootstrap(site).joinConfiguration.nodeRegistration.kubeletExtraArgs['node-labels'] = labels;
  };
  const image = (name) => set(workerTemplate, { imageLookupFormat: `http://192.0.2.5/${name}.raw.gz` });
  const data = (name) => (site) =>
    site.objects.push({
      apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1',
      kind: 'Metal3DataTemplate',
      metadata: { name, namespace: 'metal' },
      spec: {},
    });
  const names = (name) =>
    set(workerTemplate, {
      dataTemplate: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'Metal3DataTemplate', name },
    });
  const secretFile = set(kubeadm, {
    files: [{ path: '/etc/key', contentFrom: { secret: { name: 'key', key: 'key' } } }],
  });
  const upgrade = upgradeTo('v1.34.2');

  it.each([
    [
      'a label that the kubelet refuses',
      labelled('rack=a,node-role.kubernetes.io/gpu='),
      {},
      ['error node-label-refused'],
    ],
    ['labels that it takes', labelled('rack=a,topology.kubernetes.io/zone=b'), {}, []],
    [
      'one path for two files',
      set(kubeadm, { files: [{ path: '/a' }, { path: '/a', owner: 'root' }] }),
      {},
      ['error kubeadm-invalid'],
    ],
    ["another cluster's name", set(machineSpec, { clusterName: 'other' }), {}, ['error group-invalid']],
    [
      'labels that the selector lacks',
      set(workers, { selector: { matchLabels: { pool: 'x' } } }),
      {},
      ['error group-invalid'],
    ],
    [
      'the image of the old version',
      upgrade,
      { both: image('node-v1.33.5') },
      ['warning image-version-differs'],
    ],
    ['the image of a later version', image('node-1-34'), {}, ['warning image-version-differs']],
    [
      'the image of the new version',
      all(upgrade, image('ubuntu-22.04-v1.34.2')),
      { old: image('v1.33.5') },
      [],
    ],
    ['an image that names no version of Kubernetes', upgrade, { both: image('os-1.12.3') }, []],
    ['an object that only the files have', all(data('new'), names('new')), {}, []],
    ['an object that nobody has', names('typo'), { old: data('net') }, ['error reference-missing']],
    ['an object that exists', names('net'), { old: data('net') }, []],
    ['a Secret that refit has not read', secretFile, {}, ['info reference-unchecked']],
  ])('%s', (_, edit, options, findings) => {
    expect(said(plan(edit, options)).filter((each) => !each.includes('document-'))).toEqual(findings);
  });

  it('is shown against the template that it takes over from', () => {
    const renamed = (site) => {
      site.get('TinkerbellMachineTemplate', 'edge-workers').metadata.name = 'noble';
      machineSpec(site).infrastructureRef.name = 'noble';
    };
    const { templates, roll } = plan(all(newImage, renamed)).roundsOf()[0].groups[1];
    expect(templates[0].create.succeeds.name).toBe('edge-workers');
    expect(roll.reasons[0].message).toBe(
      'TinkerbellMachineTemplate/noble differs from edge-workers in imageLookupOSVersion',
    );
  });
});

describe("a cluster's own settings", () => {
  it('are written with no claim about machines that refit cannot back', () => {
    const result = plan(set((site) => site.get('TinkerbellCluster').spec, { securityGroups: 'open' }));
    expect([result.findings, result.roundsOf()[0].writes.length]).toEqual([[], 1]);
  });

  it('keep an endpoint that the file has lost, and say so', () => {
    expect(said(plan((site) => delete site.get('Cluster').spec.controlPlaneEndpoint))).toEqual([
      'warning field-unwritten',
    ]);
  });

  it('are named when conversion would drop their edit', () => {
    const networking = (podSubnet) =>
      set((site) => kubeadm(site).clusterConfiguration, { networking: { podSubnet } });
    const both = networking('10.1.0.0/16');
    const old = (site) => {
      const object = site.get('KubeadmControlPlane');
      object.metadata.annotations = { [LAST_APPLIED]: JSON.stringify(object) };
    };
    const options = { both, old, generation: 'v1beta2' };
    expect(said(plan(undefined, options))).toEqual([]);
    expect(said(plan(networking('10.2.0.0/16'), options))).toEqual(['warning field-unwritten']);
  });

  it('cannot arrive while Flux skips their object', () => {
    const skipped = set((site) => site.get('MachineDeployment').metadata, {
      annotations: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' },
    });
    expect(plan(set(workers, { replicas: 2 }), { both: skipped, old: flux() }).errors).toEqual([
      'gitops-disabled',
    ]);
  });
});
