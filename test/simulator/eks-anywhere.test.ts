import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { readInputs } from '../../src/inputs/inputs.js';
import { EksaKind, Kind, KubeadmKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { EksaAnnotation, TinkerbellLabel } from '../../src/kube/names.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { simulate } from '../../src/simulator/simulation.js';
import { controls, group, image, site } from './site.js';

const editCluster = (spec) => (lab) => lab.patch(lab.cluster(), { spec });
const editDatacenter = (spec) => (lab) => lab.patch(lab.find(EksaKind.datacenterConfig, 'lab'), { spec });
const rolled = (lab) => [...new Set(lab.log.events.map((event) => event.group.split('/')[1]))].sort();
const templates = (lab, type) =>
  lab.api
    .objects(type)
    .map(({ metadata }) => metadata.name)
    .filter((name) => !name.endsWith('-1'));

it.each([
  ['an image', (lab) => lab.setImage('worker', 'new'), ['lab-md-2'], [], ['lab-md']],
  ['NTP servers', (lab) => lab.setNtp('worker', 'a'), [], ['lab-md-2'], ['lab-md']],
  ['certSans', editCluster({ controlPlaneConfiguration: { certSans: ['x'] } }), [], [], ['lab']],
  [
    'a mirror',
    editCluster({ registryMirrorConfiguration: { endpoint: 'm' } }),
    [],
    ['lab-md-2'],
    ['lab', 'lab-md'],
  ],
  ['ISO boot', editDatacenter({ isoBoot: true }), ['lab-control-plane-2', 'lab-md-2'], [], ['lab', 'lab-md']],
  ['the release', editCluster({ eksaVersion: 'v0.27.0' }), [], [], ['lab', 'lab-md']],
  ['the load balancer interface', editDatacenter({ loadBalancerInterface: 'eth1' }), [], [], []],
  ['a strategy', (lab) => lab.setGroups([group('md', 4, 0, 1)]), [], [], []],
])(
  'an edit to %s regenerates and rolls just what it reaches',
  async (_, edit, machine, bootstrap, groups) => {
    const lab = await site({ eksaVersions: ['v0.27.0'] });
    await edit(lab);
    expect(await lab.runUntilIdle()).toBe(true);
    expect([
      templates(lab, TinkerbellKind.machineTemplate),
      templates(lab, KubeadmKind.bootstrapTemplate),
      rolled(lab),
    ]).toEqual([machine, bootstrap, groups]);
    expect(lab.cluster().status.reconciledGeneration).toBe(lab.cluster().metadata.generation);
  },
);

it('overlooks the removal of the last NTP server', async () => {
  const lab = await site();
  await lab.setNtp('worker', 'a', 'b');
  await lab.runUntilIdle();
  lab.log.reset();
  await lab.setNtp('worker', 'a');
  await lab.runUntilIdle();
  expect([
    lab.find(KubeadmKind.bootstrapTemplate, 'lab-md-2').spec.template.spec.ntp.servers,
    lab.order(),
  ]).toEqual([['a'], '']);
});

it('makes workers wait for a new control-plane version, but not for a new image', async () => {
  const [versioned, reimaged] = [await site(), await site()];
  await versioned.upgrade();
  await Promise.all(['cp', 'worker'].map((config) => reimaged.setImage(config, 'new')));
  await Promise.all([versioned.wait(30), reimaged.wait(30)]);
  expect([rolled(versioned), rolled(reimaged)]).toEqual([['lab'], ['lab', 'lab-md']]);
});

it('changes kubeadm-config when the control plane starts to roll, and kube-proxy when it has', async () => {
  const lab = await site();
  const workload = controls({ api: lab.api.workloadStore('eksa-system/lab') });
  const versions = () => [
    parse(workload.find(Kind.configMap, 'kubeadm-config').data.ClusterConfiguration).kubernetesVersion,
    workload.find(Kind.daemonSet, 'kube-proxy').spec.template.spec.containers[0].image.split(':')[1],
  ];
  await lab.upgrade();
  await lab.wait(1);
  expect(versions()).toEqual(['v1.34.1-eks-1-34-1', 'v1.33.1-eks-1-33-1']);
  await lab.wait(60);
  expect(versions()).toEqual(['v1.34.1-eks-1-34-1', 'v1.34.1-eks-1-34-1']);
});

it('says Ready with a current generation while it is paused and has done nothing', async () => {
  const lab = await site();
  await lab.annotate(lab.cluster(), EksaAnnotation.paused, 'true');
  await lab.upgrade();
  await lab.wait(60);
  expect(lab.cluster().status).toMatchObject({ observedGeneration: 2, reconciledGeneration: 1 });
  expect([lab.status(lab.cluster(), 'Ready'), lab.order()]).toEqual(['True', '']);
});

it('rolls everything at the next edit of any kind once the controller is newer', async () => {
  const lab = await site();
  lab.faults.upgradeEksaController();
  await lab.wait(60);
  expect(lab.order()).toBe('');
  await lab.setGroups([group('md', 3)]);
  await lab.runUntilIdle();
  expect(templates(lab, TinkerbellKind.machineTemplate)).toEqual(['lab-control-plane-2', 'lab-md-2']);
});

it('upgrades in place without spares or wipes', async () => {
  const upgradeRolloutStrategy = { type: 'InPlace', rollingUpdate: null };
  const lab = await site({ spares: 0, controlPlaneSpares: 0 });
  await lab.patch(lab.cluster(), {
    spec: {
      controlPlaneConfiguration: { upgradeRolloutStrategy },
      workerNodeGroupConfigurations: [{ ...group('md', 4), upgradeRolloutStrategy: { type: 'InPlace' } }],
    },
  });
  await lab.upgrade();
  expect(await lab.runUntilIdle()).toBe(true);
  const kubelets = lab.api.objects(Kind.machine).map(({ status }) => status.nodeInfo.kubeletVersion);
  expect([kubelets, lab.order()]).toEqual([Array(7).fill('v1.34.1-eks-1-34-1'), '']);
  expect(lab.status(lab.cluster(), 'Ready')).toBe('True');
});

describe("the controller's count of spares", () => {
  it.each([
    [[group('a', 2, 2), group('b', 2, 1)], undefined],
    [[group('a', 2, 1), group('b', 2, 2)], 'HardwareInvalid'],
  ])('goes by the last group on a selector', async (groups, failureReason) => {
    const lab = await site({ groups });
    await lab.setImage('worker', 'new');
    await lab.wait(0);
    expect(lab.cluster().status.failureReason).toBe(failureReason);
  });

  it.each(['lab-gpu', 'biolab'])(
    "crashes on a new image for %s, whose name contains the cluster's",
    async (name) => {
      const lab = await site({ groups: [group(name, 1)] });
      await lab.setImage('worker', 'new');
      await lab.wait(60);
      expect([[...lab.log.errors.values()], lab.order()]).toEqual([
        [expect.stringContaining('nil pointer')],
        '',
      ]);
    },
  );

  it("holds an autoscaled group's count against its replicas", async () => {
    const lab = await site({ spares: 0 });
    await lab.setGroups([{ ...group('md', 4), autoscalingConfiguration: { minCount: 1, maxCount: 6 } }]);
    await lab.wait(1);
    await lab.faults.autoscale({ namespace: 'eksa-system', name: 'lab-md' }, 3);
    await lab.wait(1);
    await editDatacenter({ loadBalancerInterface: 'eth1' })(lab);
    await lab.wait(0);
    expect(lab.cluster().status.failureMessage).toContain('have 0, require 1');
  });

  it("fails while a rolling control plane has borrowed a shared pool's only spare, then clears", async () => {
    const lab = await site({ sharedPool: true, controlPlaneSpares: 0 });
    await lab.upgrade();
    await lab.wait(5);
    expect(lab.cluster().status.failureReason).toBe('HardwareInvalid');
    await lab.runUntilIdle();
    expect(lab.log.drained).toHaveLength(7);
  });
});

it('accepts an image on both the datacenter and a machine config, and then does nothing', async () => {
  const lab = await site();
  await editDatacenter({ osImageURL: image('new') })(lab);
  await lab.wait(60);
  expect([lab.cluster().status.failureReason, lab.order()]).toEqual(['ClusterInvalid', '']);
});

it.each([
  ['v1beta1', 'MachineInvalid'],
  ['v1beta2', undefined],
])("heeds a BMC's skip label only in recent releases: %s", async (clusterApi, failureReason) => {
  const lab = await site({ clusterApi });
  lab.faults.killBmc('w-2');
  await lab.patch(lab.find(TinkerbellKind.bmc, 'bmc-w-2'), {
    metadata: { labels: { [TinkerbellLabel.skipContactCheck]: 'true' } },
  });
  await lab.wait(1);
  await lab.setGroups([group('md', 3)]);
  await lab.wait(1);
  expect(lab.cluster().status.failureReason).toBe(failureReason);
});

describe('admission', () => {
  const labelled = { workerNodeGroupConfigurations: [{ ...group('md', 4), labels: { a: 'b' } }] };

  it.each([
    [{ kubernetesVersion: '1.35' }, 'skew', true],
    [{ kubernetesVersion: '1.34', workerNodeGroupConfigurations: [group('md', 5)] }, 'scale', true],
    [{ controlPlaneConfiguration: { count: 2 } }, 'even', true],
    [{ workerNodeGroupConfigurations: [group('md', 4, 0, 0)] }, 'both be 0', true],
    [
      { workerNodeGroupConfigurations: [{ ...group('md', 4), autoscalingConfiguration: { maxCount: 3 } }] },
      'bounds',
      true,
    ],
    [labelled, 'immutable', false],
  ])('refuses %j', async (spec, words, evenPaused) => {
    const lab = await site();
    await expect(editCluster(spec)(lab)).rejects.toThrow(words);
    await lab.annotate(lab.cluster(), EksaAnnotation.paused, 'true');
    expect(
      await editCluster(spec)(lab).then(
        () => false,
        () => true,
      ),
    ).toBe(evenPaused);
  });

  it('refuses a selector that has kept its old key', async () => {
    const lab = await site();
    const edit = lab.patch(lab.find(EksaKind.machineConfig, 'worker'), {
      spec: { hardwareSelector: { rack: 'a' } },
    });
    await expect(edit).rejects.toThrow('one key');
  });

  it('refuses an edit to a machine template', async () => {
    const lab = await site();
    const edit = lab.patch(lab.find(TinkerbellKind.machineTemplate, 'lab-md-1'), {
      spec: { template: { spec: { templateOverride: '' } } },
    });
    await expect(edit).rejects.toMatchObject({ failure: 'invalid' });
  });
});

it('adopts a cluster assumed from spec files, and rotates only what an edit changes', async () => {
  const lab = controls(await simulate(snapshotFrom(await readInputs(['examples/upgrade/current'])).objects));
  await lab.wait(600);
  expect([lab.order(), lab.log.errors.size]).toEqual(['', 0]);
  await lab.setNtp('prod-storage', 'a');
  await lab.runUntilIdle();
  expect([
    templates(lab, TinkerbellKind.machineTemplate),
    templates(lab, KubeadmKind.bootstrapTemplate),
    rolled(lab),
  ]).toEqual([[], ['prod-storage-2'], ['prod-storage']]);
});
