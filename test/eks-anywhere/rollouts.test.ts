import { describe, expect, test } from 'vitest';
import { everyGroup, groupIn, imageFor, kubelet, outcome, plan, workflow, written } from './scenario.js';

const ntp = (...servers) => ({ ntpConfiguration: { servers } });
const term = (matchLabels) => ({ labelSelector: { matchLabels } });
const set = Object.assign;
const withAffinity = (files, affinity) =>
  set(files.machine('gpu'), { hardwareSelector: undefined, hardwareAffinity: affinity });
const bottlerocket = (files) => {
  files.cluster.kubernetesVersion = '1.27';
  delete files.datacenter.osImageURL;
  for (const machine of files.machines()) delete machine.osFamily;
};
const withOidc = (files) => {
  files.cluster.identityProviderRefs = [{ kind: 'OIDCConfig', name: 'sso' }];
  files.add('OIDCConfig', 'sso', { clientId: 'one', issuerUrl: 'https://sso.example.com' });
};
const releases = (files) => {
  files.cluster.eksaVersion = 'v0.25.0';
  files.install('v0.25.0', ['v1.33.4', 'v1.34.1']);
  files.install('v0.25.1', ['v1.33.4']);
  files.install('v0.26.0', ['v1.33.7']);
};

describe('the example upgrade', () => {
  const { rounds, errors, gate } = plan({ given: releases, edit: (files) => files.upgrade('1.34') });
  const [round] = rounds;

  test('is one round that writes the two edits, the Cluster last', () => {
    expect(errors).toEqual([]);
    expect(rounds.map(({ title }) => title)).toEqual(['Upgrade to 1.34']);
    expect(Object.entries(written(round))).toEqual([
      ['TinkerbellDatacenterConfig/prod spec.osImageURL', imageFor('1.34')],
      ['Cluster/prod spec.kubernetesVersion', '1.34'],
    ]);
    expect(round.writes.map(({ exact }) => exact)).toEqual([true, true]);
    expect(round.preconditions.map(({ check, object }) => object?.name ?? check)).toEqual([
      'prod-cp',
      'prod-general',
      'prod-gpu',
      'prod-storage',
      'not-paused',
      'bmcs',
    ]);
  });

  test('says what each group must become, and which fields cause it', () => {
    const gpu = groupIn(round, 'gpu');
    expect(gpu.target).toEqual({
      role: 'worker',
      group: 'gpu',
      edited: 'yes',
      version: 'v1.34.1-eks-1-34-9',
      replicas: 3,
      infrastructureTemplate: { oneOf: ['prod-gpu-2'] },
      bootstrapTemplate: { oneOf: ['prod-gpu-1'] },
      image: imageFor('1.34'),
    });
    expect(gpu.roll.reasons.map(({ object, field }) => `${object} ${field}`).sort()).toEqual(
      Object.keys(written(round)).sort(),
    );
    expect(round.groups.map(({ strategy }) => [strategy.maxSurge, strategy.maxUnavailable])).toEqual([
      [1, 0],
      [2, 0],
      [1, 0],
      [0, 1],
    ]);
    expect(gate()).toEqual({ 'type=cp': 1, 'type=general': 2, 'type=gpu': 1 });
  });
});

test.each([
  ['the datacenter image', { edit: (f) => f.newImage() }, everyGroup('roll machine')],
  [
    "one machine config's image",
    {
      given: (f) => f.imagePerMachine(),
      edit: (f) => set(f.machine('gpu'), { osImageURL: `${imageFor('1.33')}?b` }),
    },
    { gpu: 'roll machine' },
  ],
  ['moving the same image to the machine configs', { edit: (f) => f.imagePerMachine() }, {}],
  [
    'the image, beside a custom workflow',
    { given: (f) => f.useWorkflow('gpu', 'custom'), edit: (f) => f.newImage() },
    { ...everyGroup('roll machine'), gpu: undefined },
  ],
  ['taking up a custom workflow', { edit: (f) => f.useWorkflow('gpu', 'custom') }, { gpu: 'roll machine' }],
  [
    'editing a workflow',
    {
      stored: (f) => f.useWorkflow('gpu', 'a'),
      edit: (f) => f.useWorkflow('gpu', 'a', workflow('https://example.com/b.gz')),
    },
    { gpu: 'roll machine' },
  ],
  [
    'renaming a workflow',
    { stored: (f) => f.useWorkflow('gpu', 'a'), edit: (f) => f.useWorkflow('gpu', 'b') },
    {},
  ],
  [
    'renaming a workflow that holds a secret',
    {
      stored: (f) => f.useWorkflow('gpu', 'a', workflow('https://ops:one@example.com/a.gz')),
      edit: (f) => f.useWorkflow('gpu', 'b', workflow('https://ops:two@example.com/a.gz')),
    },
    { gpu: 'roll machine' },
  ],
  [
    'moving an image that holds a secret to the machine configs',
    {
      given: (f) => f.keepGroups(),
      stored: (f) => set(f.datacenter, { osImageURL: 'https://ops:one@example.com/1-33.gz' }),
      edit: (f) => [
        set(f.datacenter, { osImageURL: 'https://ops:two@example.com/1-33.gz' }),
        f.imagePerMachine(),
      ],
    },
    { cp: 'roll machine' },
  ],
  [
    'a selector',
    { edit: (f) => set(f.machine('gpu'), { hardwareSelector: { type: 'gpu2' } }) },
    { gpu: 'roll machine' },
  ],
  [
    'a selector respelt as an affinity',
    { edit: (f) => withAffinity(f, { required: [term({ type: 'gpu' })] }) },
    {},
  ],
  ['ISO boot', { edit: (f) => set(f.datacenter, { isoBoot: true }) }, everyGroup('roll machine')],
  [
    'a registry mirror',
    { edit: (f) => set(f.cluster, { registryMirrorConfiguration: { endpoint: 'mirror.example.com' } }) },
    everyGroup('roll machine?', 'roll machine? bootstrap'),
  ],
  [
    'a registry mirror, beside custom workflows',
    {
      given: (f) => [
        f.useWorkflow('gpu', 'a', workflow('x', 'public.ecr.aws/image2disk')),
        f.useWorkflow('storage', 'b'),
      ],
      edit: (f) => set(f.cluster, { registryMirrorConfiguration: { endpoint: 'mirror.example.com' } }),
    },
    {
      cp: 'roll machine?',
      general: 'roll machine? bootstrap',
      gpu: 'roll machine bootstrap',
      storage: 'roll bootstrap',
    },
  ],
  [
    'NTP servers',
    {
      edit: (f) => [
        set(f.machine('cp'), { hostOSConfiguration: ntp('a') }),
        set(f.machine('gpu'), { hostOSConfiguration: ntp('a') }),
      ],
    },
    { cp: 'roll', gpu: 'roll bootstrap' },
  ],
  [
    'kubelet settings',
    { edit: (f) => set(f.group('gpu'), kubelet({ maxPods: 50 })) },
    { gpu: 'roll bootstrap' },
  ],
  [
    'kubelet settings on Bottlerocket',
    { given: bottlerocket, edit: (f) => set(f.group('gpu'), kubelet({ maxPods: 50 })) },
    {},
  ],
  [
    'the version on Bottlerocket',
    { given: bottlerocket, edit: (f) => f.upgrade('1.28') },
    everyGroup('roll machine', 'roll machine bootstrap?'),
  ],
  ...Object.entries({
    certSans: ['api.example.com'],
    apiServerExtraArgs: { v: '2' },
    auditPolicyContent: 'rules: []',
    skipAdmissionForSystemResources: true,
    skipLoadBalancerDeployment: true,
  }).map(([field, value]) => [
    field,
    { edit: (f) => set(f.controlPlane, { [field]: value }) },
    { cp: 'roll' },
  ]),
  [
    'podIamConfig',
    { edit: (f) => set(f.cluster, { podIamConfig: { serviceAccountIssuer: 'https://example.com' } }) },
    { cp: 'roll' },
  ],
  ['adding an identity provider', { edit: withOidc }, { cp: 'roll' }],
  [
    'editing an identity provider',
    {
      given: (f) => [
        withOidc(f),
        set(f.find('OIDCConfig', 'sso').metadata, {
          annotations: { 'anywhere.eks.amazonaws.com/managed-by': 'hub' },
        }),
      ],
      edit: (f) => set(f.find('OIDCConfig', 'sso').spec, { clientId: 'two' }),
    },
    { cp: 'roll' },
  ],
  [
    "the datacenter's load balancer",
    { edit: (f) => set(f.datacenter, { skipLoadBalancerDeployment: true, loadBalancerInterface: 'eno1' }) },
    {},
  ],
  [
    "the datacenter's load balancer with no workers",
    { given: (f) => f.keepGroups(), edit: (f) => set(f.datacenter, { skipLoadBalancerDeployment: true }) },
    { cp: 'roll' },
  ],
  [
    'health checks, packages and the CNI',
    {
      edit: (f) => [
        set(f.cluster, { machineHealthCheck: { maxUnhealthy: 2 }, packages: { disable: true } }),
        set(f.cluster.clusterNetwork.cniConfig.cilium, { policyEnforcementMode: 'always' }),
      ],
    },
    {},
  ],
  [
    'a strategy',
    { edit: (f) => set(f.group('gpu').upgradeRolloutStrategy.rollingUpdate, { maxSurge: 3 }) },
    {},
  ],
  ['the order of the groups', { edit: (f) => f.cluster.workerNodeGroupConfigurations.reverse() }, {}],
  [
    'a field with no rule',
    { edit: (f) => set(f.group('gpu'), { failureDomains: ['a'] }) },
    { gpu: 'roll? machine? bootstrap?' },
  ],
  [
    'a release with the same Kubernetes',
    { given: releases, edit: (f) => set(f.cluster, { eksaVersion: 'v0.25.1' }) },
    { cp: 'roll' },
  ],
  [
    'a release with a newer patch',
    { given: releases, edit: (f) => set(f.cluster, { eksaVersion: 'v0.26.0' }) },
    everyGroup('roll'),
  ],
  [
    'a release that cannot be read',
    {
      stored: (f) => set(f.cluster, { eksaVersion: 'v0.25.0' }),
      edit: (f) => set(f.cluster, { eksaVersion: 'v0.26.0' }),
    },
    everyGroup('roll', 'roll?'),
  ],
  [
    'the version, past a pin',
    {
      given: (f) => f.imagePerMachine(),
      edit: (f) => [f.upgrade('1.34', 'gpu'), set(f.group('gpu'), { kubernetesVersion: '1.33' })],
    },
    { ...everyGroup('roll machine'), gpu: undefined },
  ],
  [
    'the version, in place',
    { given: (f) => f.inPlace(), edit: (f) => f.upgrade('1.34') },
    everyGroup('roll machine'),
  ],
  [
    'the image alone, in place',
    { given: (f) => f.inPlace(), edit: (f) => f.newImage() },
    everyGroup('roll machine'),
  ],
  ['a count', { edit: (f) => set(f.group('general'), { count: 6 }) }, { general: '4>6' }],
  [
    'turning autoscaling on',
    {
      edit: (f) =>
        set(f.group('general'), { count: 5, autoscalingConfiguration: { minCount: 5, maxCount: 9 } }),
    },
    { general: '4>5' },
  ],
])('changing %s', (_name, scenario, expected) => {
  const { rounds, errors } = plan(scenario);
  expect(errors).toEqual([]);
  expect(rounds.map(outcome)).toEqual([expected]);
  const fields = Object.keys(written(rounds[0]));
  const reasons = rounds[0].groups.flatMap(({ roll, templates }) =>
    [roll, ...templates].flatMap((one) => one?.reasons ?? []),
  );
  expect(fields).toEqual(expect.arrayContaining(reasons.map(({ object, field }) => `${object} ${field}`)));
});

test('an untouched group is expected to stay exactly as it is', () => {
  const { rounds } = plan({ edit: (f) => set(f.group('gpu'), { count: 2 }), live: () => {} });
  expect(rounds[0].groups.map(({ target }) => target.edited)).toEqual(['no', 'no', 'yes', 'no']);
});

test('a millisecond suffix goes up by one', () => {
  const live = (get) =>
    set(get('MachineDeployment', 'prod-gpu').spec.template.spec.infrastructureRef, {
      name: 'prod-gpu-1656427179689',
    }) && set(get('TinkerbellMachineTemplate', 'prod-gpu-1').metadata, { name: 'prod-gpu-1656427179689' });
  const { rounds } = plan({ edit: (f) => f.newImage(), live });
  expect(groupIn(rounds[0], 'gpu').templates).toMatchObject([
    { from: 'prod-gpu-1656427179689', to: 'prod-gpu-1656427179690' },
  ]);
});

test("the full version comes from the distribution's Release when there is one", () => {
  const release = {
    apiVersion: 'distro.eks.amazonaws.com/v1alpha1',
    kind: 'Release',
    metadata: { name: 'kubernetes-1-34-eks-9', namespace: 'eksa-system' },
    status: {
      components: [
        {
          assets: [
            {
              name: 'kube-apiserver-image',
              image: { uri: 'example.com:443/kube-apiserver:v1.34.2-eks-1-34-9' },
            },
          ],
        },
      ],
    },
  };
  const { rounds } = plan({
    given: releases,
    edit: (f) => f.upgrade('1.34'),
    live: (_get, all) => all.push(release),
  });
  expect(rounds[0].groups[0].target.version).toBe('v1.34.2-eks-1-34-9');
});

describe('what lies between the specs and the live objects', () => {
  const newerController = (f) => {
    f.cluster.eksaVersion = 'v0.24.0';
    f.find('Cluster', 'prod').metadata.annotations = {
      'anywhere.eks.amazonaws.com/management-components-version': 'v0.25.0',
    };
  };

  test('a newer controller may roll everything on any edit, and nothing without one', () => {
    const { rounds, warningCodes } = plan({
      stored: newerController,
      edit: (f) => set(f.cluster, { packages: { disable: true } }),
    });
    expect(outcome(rounds[0])).toEqual(everyGroup('roll? machine?', 'roll? machine? bootstrap?'));
    expect(groupIn(rounds[0], 'gpu').target).toMatchObject({
      edited: 'maybe',
      infrastructureTemplate: { oneOf: ['prod-gpu-1', 'prod-gpu-2'] },
    });
    expect(warningCodes).toEqual(['latent-rollout']);
    expect(plan({ stored: newerController }).rounds).toEqual([]);
  });

  test('a later round allows for the rotation that an earlier one may have made', () => {
    const { rounds } = plan({
      stored: newerController,
      edit: (f) => [f.upgrade('1.34'), set(f.group('gpu'), { count: 2 })],
    });
    expect(groupIn(rounds[1], 'gpu').target.infrastructureTemplate).toEqual({
      oneOf: ['prod-gpu-2', 'prod-gpu-3'],
    });
  });

  const stalled = (minor) => (get) => {
    set(get('Cluster', 'prod').spec, { kubernetesVersion: minor });
    set(get('TinkerbellDatacenterConfig', 'prod').spec, { osImageURL: `${imageFor(minor)}?stalled` });
    get('Cluster', 'prod').metadata.generation++;
  };

  test('a spec that has arrived but is not reconciled needs no write, and still rolls', () => {
    const edit = (f) => [f.upgrade('1.34'), set(f.datacenter, { osImageURL: `${imageFor('1.34')}?stalled` })];
    const { rounds, errors, warningCodes } = plan({ edit, live: stalled('1.34') });
    expect([errors, warningCodes, rounds[0].writes]).toEqual([[], ['unreconciled-edit'], []]);
    expect(outcome(rounds[0])).toEqual(everyGroup('roll machine', 'roll machine bootstrap?'));
  });

  test('undoing an edit that never reached the templates is not certain to roll', () => {
    const { rounds } = plan({ live: stalled('1.33') });
    expect(outcome(rounds[0])).toEqual(everyGroup('roll? machine?', 'roll? machine? bootstrap?'));
  });

  const halfRolled = (get, all) => {
    const next = structuredClone(get('TinkerbellMachineTemplate', 'prod-gpu-1'));
    next.metadata.name = 'prod-gpu-2';
    next.spec.template.spec.templateOverride = `IMG_URL: ${imageFor('1.33')}?bad`;
    all.push(next);
    get('MachineDeployment', 'prod-gpu').spec.template.spec.infrastructureRef.name = 'prod-gpu-2';
    get('MachineDeployment', 'prod-gpu').metadata.annotations = {
      'cluster.x-k8s.io/paused': 'true',
      'refit.dev/hold': 'true',
    };
  };
  const badImage = (f) => set(f.machine('gpu'), { osImageURL: `${imageFor('1.33')}?bad` });

  test('a parked rollout is finished by a round that writes nothing', () => {
    const { rounds, errors } = plan({ given: (f) => [f.imagePerMachine(), badImage(f)], live: halfRolled });
    expect([errors, rounds[0].writes]).toEqual([[], []]);
    expect(rounds[0].groups.map(({ roll }) => roll?.pending)).toEqual([
      undefined,
      undefined,
      true,
      undefined,
    ]);
  });

  test('a group that was parked before it could grow still has to, with or without a new edit', () => {
    const live = (get) => {
      get('Cluster', 'prod').spec.workerNodeGroupConfigurations[1].count = 4;
      const { spec, metadata } = get('MachineDeployment', 'prod-gpu');
      spec.replicas = 4;
      metadata.annotations = { 'cluster.x-k8s.io/paused': 'true', 'refit.dev/hold': 'true' };
    };
    const grown = (f) => set(f.group('gpu'), { count: 4 });
    for (const edit of [grown, (f) => [grown(f), set(f.cluster, { packages: { disable: true } })]]) {
      const { rounds } = plan({ edit, live });
      expect(rounds.map(outcome)).toEqual([{ gpu: '3>4' }]);
      expect(groupIn(rounds[0], 'gpu').target.edited).toBe('no');
    }
  });

  test('a group that was parked before it could shrink to nothing still loses its hosts when it is removed', () => {
    const live = (get) => {
      get('Cluster', 'prod').spec.workerNodeGroupConfigurations[1].count = 0;
      const { spec, metadata } = get('MachineDeployment', 'prod-gpu');
      spec.replicas = 0;
      metadata.annotations = { 'cluster.x-k8s.io/paused': 'true', 'refit.dev/hold': 'true' };
    };
    const { rounds } = plan({ edit: (f) => f.keepGroups('general', 'storage'), live });
    expect(rounds.map(outcome)).toEqual([{ gpu: '3>0' }]);
  });

  test('leaving InPlace may replace the machines that an earlier edit never reached', () => {
    const stored = (f) => f.inPlace();
    const live = (get, all) => {
      const next = structuredClone(get('TinkerbellMachineTemplate', 'prod-gpu-1'));
      all.push({ ...next, metadata: { ...next.metadata, name: 'prod-gpu-2' } });
      get('MachineDeployment', 'prod-gpu').spec.template.spec.infrastructureRef.name = 'prod-gpu-2';
    };
    expect(plan({ stored, live }).rounds.map(outcome)).toEqual([{ gpu: 'roll?' }]);
  });

  test('a revert gets a third template, and replaces the untouched nodes too', () => {
    const live = (get, all) => [
      halfRolled(get, all),
      set(get('TinkerbellMachineConfig', 'prod-gpu').spec, { osImageURL: `${imageFor('1.33')}?bad` }),
    ];
    const { rounds, errors, findings } = plan({ given: (f) => f.imagePerMachine(), live });
    expect(errors).toEqual([]);
    expect(groupIn(rounds[0], 'gpu').templates).toMatchObject([{ to: 'prod-gpu-3' }]);
    expect(groupIn(rounds[0], 'gpu').roll.pending).toBeUndefined();
    expect(findings.find(({ code }) => code === 'revert-replaces-all').message).toContain('3 nodes');
  });

  test('a missing template may come back under its old name', () => {
    const live = (get, all) => all.splice(all.indexOf(get('TinkerbellMachineTemplate', 'prod-gpu-1')), 1);
    expect(outcome(plan({ edit: (f) => f.newImage(), live }).rounds[0]).gpu).toBe('roll? machine?');
  });
});

describe("the controller's count of spares", () => {
  const sharedPool = (f) => set(f.machine('gpu'), { hardwareSelector: { type: 'general' } });
  const autoscaled = (f) =>
    set(f.group('gpu'), { count: 5, autoscalingConfiguration: { minCount: 1, maxCount: 9 } });

  test.each([
    [
      'carries a pin over to later groups',
      {
        given: (f) => [f.imagePerMachine(), set(f.group('general'), { kubernetesVersion: '1.33' })],
        edit: (f) => f.upgrade('1.34', 'general'),
      },
      { 'type=cp': 1 },
    ],
    [
      'lets the last group on a selector decide',
      { given: sharedPool, edit: (f) => f.upgrade('1.34') },
      { 'type=cp': 1, 'type=general': 1 },
    ],
    [
      'does the same for growth',
      {
        given: sharedPool,
        edit: (f) => [set(f.group('general'), { count: 6 }), set(f.group('gpu'), { count: 4 })],
      },
      { 'type=general': 1 },
    ],
    [
      'counts a new datacenter image',
      { edit: (f) => f.newImage() },
      { 'type=cp': 1, 'type=general': 2, 'type=gpu': 1 },
    ],
    [
      'misses a change of settings',
      { edit: (f) => set(f.controlPlane, { certSans: ['a.example.com'] }) },
      {},
    ],
    ['misses a new patch', { given: releases, edit: (f) => set(f.cluster, { eksaVersion: 'v0.26.0' }) }, {}],
    [
      'wants nothing for an in-place upgrade',
      { given: (f) => f.inPlace(), edit: (f) => f.upgrade('1.34') },
      {},
    ],
    [
      'wants a spare for an in-place image',
      { given: (f) => [f.keepGroups('gpu'), f.inPlace()], edit: (f) => f.newImage() },
      { 'type=cp': 1, 'type=gpu': 1 },
    ],
    [
      'counts growth in place',
      { given: (f) => f.inPlace(), edit: (f) => set(f.group('gpu'), { count: 4 }) },
      { 'type=gpu': 1 },
    ],
    [
      'wants a spare for each term, and none for an expression',
      {
        edit: (f) =>
          withAffinity(f, {
            required: [
              term({ rack: 'a' }),
              term({ rack: 'b' }),
              { labelSelector: { matchExpressions: [{ key: 'gpu', operator: 'Exists' }] } },
            ],
          }),
      },
      { 'rack=a': 1, 'rack=b': 1 },
    ],
    [
      "believes an autoscaled group's count",
      {
        given: autoscaled,
        edit: (f) => set(f.cluster, { packages: { disable: true } }),
        live: (get) => set(get('MachineDeployment', 'prod-gpu').spec, { replicas: 2 }),
      },
      { 'type=gpu': 3 },
    ],
    [
      'counts templates once the control plane has its version',
      {
        given: (f) => [
          f.imagePerMachine(),
          f.keepGroups('gpu'),
          set(f.group('gpu'), { kubernetesVersion: '1.33' }),
        ],
        edit: (f) => [f.upgrade('1.34'), set(f.machine('gpu'), { osImageURL: `${imageFor('1.33')}?b` })],
      },
      { 'type=cp': 1, 'type=gpu': 1 },
    ],
    [
      'counts again after the control plane has grown into a shared pool',
      {
        given: (f) =>
          set(f.machine('cp'), { hardwareSelector: { type: 'general' } }) &&
          set(f.controlPlane, { count: 1 }) &&
          set(f.group('general'), { count: 1 }),
        edit: (f) => [set(f.controlPlane, { count: 3 }), set(f.group('general'), { count: 2 })],
      },
      { 'type=general': 3 },
    ],
  ])('%s', (_name, scenario, expected) => {
    expect(plan(scenario).gate()).toEqual(expected);
  });
});
