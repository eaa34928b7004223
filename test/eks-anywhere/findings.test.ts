import { describe, expect, test } from 'vitest';
import { CLUSTER_YAML, imageFor, outcome, plan, workflow, written } from './scenario.js';

const set = Object.assign;
const lineOf = (text, part) => text.split('\n').findIndex((line) => line.includes(part)) + 1;
const release = (eksaVersion) => (f) => set(f.cluster, { eksaVersion });
const rolling = (rollingUpdate) => ({ upgradeRolloutStrategy: { type: 'RollingUpdate', rollingUpdate } });
const taints = [{ key: 'a', effect: 'NoSchedule' }];
const gpuTerm = { labelSelector: { matchLabels: { type: 'gpu' } } };
const affinity = (hardwareAffinity) => (f) =>
  set(f.machine('gpu'), { hardwareSelector: undefined, hardwareAffinity });
const iam =
  (name, awsRegion = 'a') =>
  (f) => [
    set(f.cluster, { identityProviderRefs: [{ kind: 'AWSIamConfig', name }] }),
    f.add('AWSIamConfig', name, { awsRegion }),
  ];
const flux = (branch) => (f) => [
  set(f.cluster, { gitOpsRef: { kind: 'FluxConfig', name: 'a' } }),
  f.add('FluxConfig', 'a', { branch }),
];
const oidc = (clientId) => (f) => [
  set(f.cluster, { identityProviderRefs: [{ kind: 'OIDCConfig', name: 'sso' }] }),
  f.add('OIDCConfig', 'sso', { clientId, issuerUrl: 'https://sso.example.com' }),
];
const mirror = (authenticate) => (f) =>
  set(f.cluster, { registryMirrorConfiguration: { endpoint: 'mirror.example.com', authenticate } });
const proxy = (more) => (f) => [
  set(f.cluster, { proxyConfiguration: { httpProxy: 'http://proxy.example.com', ...more } }),
  set(f.datacenter, { hookImagesURLPath: 'http://192.0.2.9/hook' }),
];

function expectOnly(findings, code, words) {
  expect(findings).toMatchObject([{ code, message: expect.stringContaining(words) }]);
}

describe('reading', () => {
  test('an unchanged file gives nothing, whatever was defaulted on the way in', () => {
    const given = (f) => set(f.cluster, { registryMirrorConfiguration: { endpoint: 'mirror.example.com' } });
    const stored = (f) => {
      set(f.cluster, {
        eksaVersion: 'v0.26.1',
        machineHealthCheck: {
          nodeStartupTimeout: '20m0s',
          unhealthyMachineTimeout: '5m0s',
          maxUnhealthy: '100%',
        },
      });
      set(f.cluster.registryMirrorConfiguration, { port: '443' });
      set(f.group('gpu'), { count: 1, machineHealthCheck: { maxUnhealthy: '40%' } });
      set(f.group('general'), { name: 'md-0' });
      for (const machine of f.machines()) set(machine, { osImageURL: '', templateRef: {} });
      const generated = 'ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAACAQEXAMPLE';
      for (const name of ['cp', 'storage']) f.machine(name).users[0].sshAuthorizedKeys = [generated];
    };
    const edit = (f) => {
      set(f.cluster, { managementCluster: undefined, machineHealthCheck: { nodeStartupTimeout: '20m' } });
      set(f.cluster.clusterNetwork, { cni: 'cilium', cniConfig: undefined });
      delete f.group('gpu').count;
      delete f.group('gpu').upgradeRolloutStrategy.rollingUpdate.maxUnavailable;
      delete f.group('general').name;
      delete f.machine('cp').users;
      f.machine('gpu').users[0].sshAuthorizedKeys[0] += ' ops@example.com\n';
      f.machine('storage').users[0].sshAuthorizedKeys = [''];
    };
    expect(plan({ given, stored, edit })).toMatchObject({ rounds: [], findings: [] });
    const { rounds } = plan({ given, stored, edit: (f) => [edit(f), set(f.group('storage'), { count: 1 })] });
    expect(written(rounds[0])).toEqual({
      'Cluster/prod spec.workerNodeGroupConfigurations[storage].count': 1,
    });
  });

  test.each([
    ['AWSIamConfig', { awsRegion: 'a', mapUsers: [] }, { awsRegion: 'a', partition: 'aws' }],
    ['OIDCConfig', { clientId: 'a', groupsPrefix: '' }, { clientId: 'a' }],
    [
      'FluxConfig',
      { github: { owner: 'a', personal: false } },
      {
        github: { owner: 'a' },
        branch: 'main',
        systemNamespace: 'flux-system',
        clusterConfigPath: 'clusters/prod',
      },
    ],
  ])('so does an unchanged %s', (kind, typed, stored) => {
    const using = (spec) => (f) => {
      const ref = { kind, name: 'a' };
      set(f.cluster, kind === 'FluxConfig' ? { gitOpsRef: ref } : { identityProviderRefs: [ref] });
      f.add(kind, 'a', spec);
    };
    expect(plan({ stored: using(stored), edit: using(typed) })).toMatchObject({ rounds: [], findings: [] });
  });

  test('a templateRef needs no kind', () => {
    const given = (f) => [f.useWorkflow('gpu', 'custom'), delete f.machine('gpu').templateRef.kind];
    // The datacenter config, four machine configs and the workflow, each at generation 1.
    const live = (get) => {
      get('TinkerbellTemplateConfig', 'custom').metadata.generation = 1;
      get('Cluster', 'prod').status.childrenReconciledGeneration = 6;
    };
    expect(plan({ given, live })).toMatchObject({ rounds: [], findings: [] });
  });

  test('an unquoted 1.30 is not 1.3', () => {
    const text = CLUSTER_YAML.replace('"1.33"', '1.30').replace('1-33', '1-30');
    const { clusters, errors } = plan({ stored: (f) => f.upgrade('1.29'), text });
    expect([clusters[0].to, errors]).toEqual(['1.30', []]);
  });

  test('every wrong type is an error with its line', () => {
    const text = CLUSTER_YAML.replace('count: 4', 'count: four').replace('type: gpu', 'type: 7');
    expect(plan({ text }).errors.map(({ code, location }) => [code, location.line])).toEqual([
      ['spec-invalid', lineOf(text, 'four')],
      ['spec-invalid', lineOf(text, 'type: 7')],
    ]);
  });

  test('a config that the files lack is taken from the cluster, and a stored field unknown to refit is kept', () => {
    const { rounds, errors } = plan({
      stored: (f) => set(f.cluster, { future: true }),
      edit: (f) => [f.drop('TinkerbellMachineConfig', 'prod-gpu'), f.upgrade('1.34')],
    });
    expect([errors, outcome(rounds[0]).gpu, rounds[0].writes[1].after.spec.future]).toEqual([
      [],
      'roll machine',
      true,
    ]);
  });

  test('a changed secret is written from the files, in one round only, and never shown', () => {
    const edit = (f) => [
      set(f.cluster, { licenseToken: 'new-token' }),
      f.upgrade('1.34'),
      set(f.group('gpu'), { count: 2 }),
    ];
    const { rounds } = plan({ stored: (f) => set(f.cluster, { licenseToken: 'old-token' }), edit });
    expect(rounds.map(({ writes }) => writes.at(-1).secrets?.paths)).toEqual([
      undefined,
      ['spec.licenseToken'],
    ]);
    expect(JSON.stringify(rounds)).not.toMatch(/new-token|old-token/);
  });
});

test.each([
  ['odd', (f) => set(f.controlPlane, { count: 2 })],
  ['same name', (f) => f.addGroup('gpu', 1)],
  ['name must be given', (f) => f.addGroup(undefined, 1)],
  ['negative', (f) => set(f.group('gpu'), { count: -1 })],
  ['taints are not allowed', (f) => [f.keepGroups(), set(f.controlPlane, { taints })]],
  ['no NoSchedule', (f) => [f.keepGroups('gpu'), set(f.group('gpu'), { taints })]],
  ['external etcd', (f) => set(f.cluster, { externalEtcdConfiguration: { count: 3 } })],
  ['etcdEncryption', (f) => set(f.cluster, { etcdEncryption: [{ resources: ['secrets'] }] })],
  ['must be a release', release('latest')],
  ['must be a minor', (f) => set(f.cluster, { kubernetesVersion: 'v1.33.2' })],
  ['must be a minor', (f) => set(f.group('gpu'), { kubernetesVersion: '1.33.2' })],
  ['an IP address or a domain name', (f) => set(f.controlPlane, { certSans: ['api'] })],
  ['providerID', (f) => set(f.group('gpu'), { kubeletConfiguration: { providerID: 'a' } })],
  [
    'only for Bottlerocket',
    (f) => set(f.machine('gpu'), { hostOSConfiguration: { certBundles: [{ name: 'a', data: 'b' }] } }),
  ],
  ['exclude each other', (f) => set(f.cluster, { eksaVersion: 'v0.26.0', bundlesRef: { name: 'b' } })],
  ['RollingUpdate or InPlace', (f) => set(f.group('gpu'), { upgradeRolloutStrategy: { type: 'OnDelete' } })],
  ['needs rollingUpdate', (f) => set(f.controlPlane, rolling(undefined))],
  ['0 or 1', (f) => set(f.controlPlane, rolling({ maxSurge: 2 }))],
  ['at least 3', (f) => set(f.controlPlane, { count: 1, ...rolling({ maxSurge: 0 }) })],
  ['both be 0', (f) => set(f.group('gpu'), rolling({}))],
  [
    'takes no rollingUpdate',
    (f) => [f.inPlace(), set(f.controlPlane.upgradeRolloutStrategy, { rollingUpdate: { maxSurge: 1 } })],
  ],
  ['same as the control plane', (f) => set(f.group('gpu'), { upgradeRolloutStrategy: { type: 'InPlace' } })],
  [
    'with autoscaling',
    (f) => [f.inPlace(), set(f.group('gpu'), { autoscalingConfiguration: { maxCount: 3 } })],
  ],
  ['<= maxCount', (f) => set(f.group('gpu'), { autoscalingConfiguration: { minCount: 1, maxCount: 2 } })],
  ['a duration', (f) => set(f.cluster, { machineHealthCheck: { nodeStartupTimeout: '20' } })],
  ['an IP address', (f) => set(f.datacenter, { tinkerbellIP: 'tink' })],
  ['must differ', (f) => set(f.datacenter, { tinkerbellIP: '192.0.2.10' })],
  ['needs isoBoot', (f) => set(f.datacenter, { hookIsoURL: 'http://example.com/hook.iso' })],
  ['end in .iso', (f) => set(f.datacenter, { isoBoot: true, hookIsoURL: 'http://example.com/hook' })],
  [
    'behind a proxy',
    (f) => set(f.cluster, { proxyConfiguration: { httpProxy: 'http://proxy.example.com' } }),
  ],
  ["like the control plane's", (f) => set(f.machine('gpu'), { osFamily: 'redhat' })],
  ['stops at Kubernetes 1.28', (f) => [f.keepGroups(), delete f.machine('cp').osFamily]],
  ['keep one of the two', (f) => set(f.machine('gpu'), { osImageURL: imageFor('1.33') })],
  ['osImageURL must be set', (f) => [f.imagePerMachine(), delete f.machine('gpu').osImageURL]],
  ['exactly one label', (f) => set(f.machine('gpu').hardwareSelector, { rack: 'a' })],
  ['exactly one of', (f) => set(f.machine('gpu'), { hardwareAffinity: { required: [gpuTerm] } })],
  [
    'from 1 to 100',
    affinity({ required: [gpuTerm], preferred: [{ weight: 0, hardwareAffinityTerm: gpuTerm }] }),
  ],
  [
    'need values',
    affinity({ required: [{ labelSelector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }] }),
  ],
  ...[
    ['1.34', 'ahead of'],
    ['1.30', 'more than two minors'],
  ].map(([pin, words]) => [
    words,
    (f) => [
      f.imagePerMachine(),
      set(f.group('gpu'), { kubernetesVersion: pin }),
      set(f.machine('gpu'), { osImageURL: imageFor(pin) }),
    ],
  ]),
])('an invalid spec is refused: %s', (words, given) => {
  expectOnly(plan({ given }).errors, 'spec-invalid', words);
});

test.each([
  ['tinkerbellIP', { edit: (f) => set(f.datacenter, { tinkerbellIP: '192.0.2.12' }) }],
  ['hookImagesURLPath', { edit: (f) => set(f.datacenter, { hookImagesURLPath: 'http://example.com/hook' }) }],
  ['osFamily', { given: (f) => f.keepGroups(), edit: (f) => set(f.machine('cp'), { osFamily: 'redhat' }) }],
  ['users[0].name', { edit: (f) => set(f.machine('gpu').users[0], { name: 'ops' }) }],
  [
    'sshAuthorizedKeys[0]',
    {
      edit: (f) => [
        f.addGroup('more', 1, 'gpu'),
        set(f.machine('gpu').users[0], { sshAuthorizedKeys: ['ssh-rsa AAAAB'] }),
      ],
    },
  ],
  [
    'number of users',
    { edit: (f) => f.machine('gpu').users.push({ name: 'ops', sshAuthorizedKeys: ['k'] }) },
  ],
  [
    'before EKS Anywhere v0.25.0',
    { stored: release('v0.24.6'), edit: (f) => set(f.machine('gpu'), { hardwareSelector: { type: 'x' } }) },
  ],
  [
    'machineGroupRef of group gpu',
    { edit: (f) => set(f.group('gpu').machineGroupRef, { name: 'prod-general' }) },
  ],
  ['labels of the control plane', { edit: (f) => set(f.controlPlane, { labels: { a: 'b' } }) }],
  ['taints of group gpu', { edit: (f) => set(f.group('gpu'), { taints }) }],
  ['endpoint', { edit: (f) => set(f.controlPlane.endpoint, { host: '192.0.2.9' }) }],
  [
    'clusterNetwork.pods',
    { edit: (f) => set(f.cluster.clusterNetwork.pods, { cidrBlocks: ['10.0.0.0/16'] }) },
  ],
  [
    'clusterNetwork.dns',
    { edit: (f) => set(f.cluster.clusterNetwork, { dns: { resolvConf: { path: '/etc/r' } } }) },
  ],
  [
    'proxyConfiguration',
    {
      stored: proxy({ httpsProxy: 'http://a:one@example.com' }),
      edit: proxy({ httpsProxy: 'http://a:two@example.com' }),
    },
  ],
  ['another plugin', { edit: (f) => set(f.cluster.clusterNetwork, { cniConfig: undefined }) }],
  [
    'skipUpgrade',
    {
      stored: (f) => [
        release('v0.23.7')(f),
        set(f.cluster.clusterNetwork.cniConfig.cilium, { skipUpgrade: true }),
      ],
    },
  ],
  ['gitOpsRef', { stored: (f) => set(f.cluster, { gitOpsRef: { kind: 'FluxConfig', name: 'a' } }) }],
  ['AWSIamConfig', { stored: iam('a'), edit: iam('b') }],
  ['AWSIamConfig/a cannot be edited', { stored: iam('a'), edit: iam('a', 'b') }],
  ['FluxConfig/a cannot be edited', { stored: flux('main'), edit: flux('next') }],
  ['identityProviderRefs', { stored: release('v0.23.7'), edit: iam('a') }],
])('an immutable field is refused, and its round still predicted: %s', (words, scenario) => {
  const { errors, rounds } = plan(scenario);
  expectOnly(errors, 'immutable-field', words);
  expect(rounds).not.toEqual([]);
});

test.each([
  [
    'a selector from v0.25',
    { stored: release('v0.25.0'), edit: (f) => set(f.machine('gpu'), { hardwareSelector: { type: 'x' } }) },
  ],
  [
    'the hook images along with the version',
    { edit: (f) => [f.upgrade('1.34'), set(f.datacenter, { hookImagesURLPath: 'http://example.com/hook' })] },
  ],
  ['the order of noProxy', { stored: proxy({ noProxy: ['a', 'b'] }), edit: proxy({ noProxy: ['b', 'a'] }) }],
  ['a lower patch of the release', { stored: release('v0.25.3'), edit: release('v0.25.1') }],
  [
    'a release that the controller refused',
    {
      stored: release('v0.26.0'),
      edit: release('v0.25.0'),
      live: (get) => set(get('Cluster', 'prod').status, { failureReason: 'EksaVersionInvalid' }),
    },
  ],
])('%s may change', (_name, scenario) => {
  expect(plan(scenario).errors).toEqual([]);
});

const installed = (f) => [release('v0.25.0')(f), f.install('v0.25.0', ['v1.32.1', 'v1.33.4'])];
const secondCluster = (f, more = {}) => f.add('Cluster', 'edge', { ...structuredClone(f.cluster), ...more });
const managed = (f) => [
  secondCluster(f, { managementCluster: { name: 'edge' }, eksaVersion: 'v0.25.0' }),
  set(f.cluster, { managementCluster: { name: 'edge' }, eksaVersion: 'v0.25.0' }),
];
const stale = (name, image) => (get, all) => {
  const template = structuredClone(get('TinkerbellMachineTemplate', 'prod-general-1'));
  template.spec.template.spec.templateOverride = `IMG_URL: ${image}`;
  all.push({ ...template, metadata: { ...template.metadata, name } });
};
const preferring = affinity({
  required: [gpuTerm],
  preferred: [{ weight: 5, hardwareAffinityTerm: gpuTerm }],
});
const pause = (kind, name, annotation) => (get) =>
  set(get(kind, name).metadata, { annotations: { [annotation]: 'true' } });

test.each([
  [
    'image-version',
    'does not name Kubernetes 1.34',
    { edit: (f) => set(f.cluster, { kubernetesVersion: '1.34' }) },
  ],
  ['version-skew', 'downgrade', { edit: (f) => f.upgrade('1.32') }],
  ['version-skew', 'at most 10 minors', { edit: (f) => f.upgrade('1.340') }],
  ['version-skew', 'one minor at a time', { stored: release('v0.24.0'), edit: release('v0.26.0') }],
  ['version-skew', 'cannot be lowered', { stored: release('v0.26.0'), edit: release('v0.25.0') }],
  ['version-skew', 'ahead of the manager', { given: managed, edit: release('v0.25.1') }],
  [
    'version-skew',
    'still run 1.32',
    {
      edit: (f) => f.upgrade('1.34'),
      live: (_get, all) =>
        set(all.find(({ kind, spec }) => kind === 'Machine' && spec.version).spec, { version: 'v1.32.1' }),
    },
  ],
  ['release-not-installed', 'Add --release v0.26.0', { given: installed, edit: release('v0.26.0') }],
  ['version-not-installed', 'it has 1.32 and 1.33', { given: installed, edit: (f) => f.upgrade('1.34') }],
  [
    'template-name-taken',
    'prod-batch-1',
    { edit: (f) => f.addGroup('batch', 1), live: stale('prod-batch-1', imageFor('1.30')) },
  ],
  [
    'template-name-taken',
    'prod-general-2',
    { edit: (f) => f.upgrade('1.34'), live: stale('prod-general-2', imageFor('1.30')) },
  ],
  [
    'template-name-taken',
    'delete kubeadmconfigtemplate -n eksa-system prod-batch-1',
    {
      edit: (f) => f.addGroup('batch', 1),
      live: (get, all) => {
        const template = get('KubeadmConfigTemplate', 'prod-gpu-1');
        all.push({ ...template, metadata: { ...template.metadata, name: 'prod-batch-1' } });
      },
    },
  ],
  ['removal-overlooked', 'affinity', { stored: preferring, edit: affinity({ required: [gpuTerm] }) }],
  [
    'group-name-clash',
    'prod-gpu',
    { given: (f) => set(f.group('gpu'), { name: 'prod-gpu' }), edit: (f) => f.newImage() },
  ],
  [
    'group-name-clash',
    'gpu-prod',
    { given: (f) => set(f.group('gpu'), { name: 'gpu-prod' }), edit: (f) => f.newImage() },
  ],
  [
    'template-name-taken',
    'prod-batch-1',
    {
      given: (f) => set(f.datacenter, { isoBoot: true }),
      edit: (f) => f.addGroup('batch', 1),
      live: (get, all) => {
        stale('prod-batch-1', imageFor('1.33'))(get, all);
        all.at(-1).spec.template.spec.bootOptions = { bootMode: 'netboot' };
      },
    },
  ],
  ['spec-invalid', 'must be a minor', { edit: (f) => set(f.group('gpu'), { kubernetesVersion: '1.033' }) }],
  [
    'spec-invalid',
    'auditPolicyContent needs EKS Anywhere v0.24.0',
    { stored: release('v0.23.7'), edit: (f) => set(f.controlPlane, { auditPolicyContent: 'rules: []' }) },
  ],
  [
    'spec-invalid',
    'hardwareAffinity needs EKS Anywhere v0.25.0',
    { stored: release('v0.24.6'), edit: affinity({ required: [gpuTerm] }) },
  ],
  [
    'config-missing',
    'The current Cluster/prod refers to TinkerbellMachineConfig/prod-gpu',
    { stored: (f) => f.drop('TinkerbellMachineConfig', 'prod-gpu') },
  ],
  [
    'edit-unnoticed',
    'generations',
    {
      stored: (f) => [
        f.useWorkflow('gpu', 'a'),
        set(f.find('TinkerbellTemplateConfig', 'a').metadata, { generation: 2 }),
      ],
      edit: (f) => f.useWorkflow('gpu', 'b', workflow('https://example.com/b.gz')),
    },
  ],
  ['config-shared', 'edge', { stored: secondCluster, edit: (f) => f.newImage() }],
  ['config-missing', 'TinkerbellMachineConfig/prod-none', { edit: (f) => f.addGroup('more', 1, 'none') }],
  [
    'spec-invalid',
    'SSH key',
    {
      edit: (f) => [
        f.add('TinkerbellMachineConfig', 'prod-new', { ...f.machine('gpu'), users: undefined }),
        f.addGroup('more', 1, 'new'),
      ],
    },
  ],
  ['spec-invalid', 'kubernetesVersion is required', { edit: (f) => delete f.cluster.kubernetesVersion }],
  [
    'cluster-not-found',
    'there is default/prod',
    { edit: (f) => set(f.find('Cluster', 'prod').metadata, { name: 'prdo' }) },
  ],
  [
    'provider-unsupported',
    'VSphereDatacenterConfig',
    { edit: (f) => set(f.cluster.datacenterRef, { kind: 'VSphereDatacenterConfig' }) },
  ],
  [
    'cluster-paused',
    'Cluster/prod',
    { edit: (f) => f.newImage(), live: pause('Cluster', 'prod', 'anywhere.eks.amazonaws.com/paused') },
  ],
  [
    'cluster-paused',
    'prod-gpu',
    { edit: (f) => f.newImage(), live: pause('MachineDeployment', 'prod-gpu', 'cluster.x-k8s.io/paused') },
  ],
])('%s blocks: %s', (code, words, scenario) => {
  expectOnly(plan(scenario).errors, code, words);
});

test('a leftover template is harmless when it is the one wanted, and so is a removal beside a new image', () => {
  expect(
    plan({ edit: (f) => f.addGroup('batch', 1), live: stale('prod-batch-1', imageFor('1.33')) }).errors,
  ).toEqual([]);
  expect(
    plan({ stored: preferring, edit: (f) => [affinity({ required: [gpuTerm] })(f), f.newImage()] }).errors,
  ).toEqual([]);
});

const servers =
  (...names) =>
  (f) =>
    set(f.machine('gpu'), { hostOSConfiguration: { ntpConfiguration: { servers: names } } });
const secondKey = (key) => (f) => f.machine('gpu').users[0].sshAuthorizedKeys.push(key);

test.each([
  ['image-version', { edit: (f) => set(f.datacenter, { osImageURL: 'http://10.0.1.33/ubuntu-1-30.gz' }) }],
  ['no-effect', { stored: secondKey('a'), edit: secondKey('b') }],
  ['no-effect', { given: (f) => f.useWorkflow('gpu', 'custom'), edit: (f) => f.newImage() }],
  ['no-effect', { stored: release('v0.25.0'), edit: (f) => set(f.cluster, { bundlesRef: { name: 'old' } }) }],
  ['removal-overlooked', { stored: servers('a', 'b'), edit: servers('a') }],
  [
    'in-place-no-reimage',
    {
      given: (f) => [f.keepGroups(), f.drop('TinkerbellMachineConfig', 'prod-gpu'), f.inPlace()],
      edit: (f) => f.newImage(),
    },
  ],
  [
    'metadata-not-written',
    { edit: (f) => set(f.find('Cluster', 'prod').metadata, { labels: { team: 'a' } }) },
  ],
  ['registry-credentials', { stored: mirror(false), edit: mirror(true) }],
  ['config-unused', { edit: (f) => f.add('TinkerbellMachineConfig', 'spare', f.machine('gpu')) }],
])('%s is a warning (%#)', (code, scenario) => {
  const { errors, warningCodes } = plan(scenario);
  expect(errors).toEqual([]);
  expect(warningCodes).toContain(code);
});

test('an upgrade in place is no cause for a warning, though it names a new image', () => {
  const given = (f) => [f.keepGroups(), f.drop('TinkerbellMachineConfig', 'prod-gpu'), f.inPlace()];
  const edit = (f) => [
    set(f.cluster, { kubernetesVersion: '1.34' }),
    set(f.datacenter, { osImageURL: imageFor('1.34') }),
  ];
  const { findings } = plan({ given, edit });
  expect(findings.find(({ code }) => code === 'in-place-no-reimage')).toMatchObject({ severity: 'info' });
  const kubeletConfiguration = { kind: 'KubeletConfiguration', maxPods: 50 };
  const both = (f) => [edit(f), set(f.controlPlane, { kubeletConfiguration })];
  expect(plan({ given, edit: both }).warningCodes).toContain('in-place-no-reimage');
});

test("only a cluster's first apiServerExtraArgs warn of the feature flag", () => {
  const args = (v) => (f) => set(f.controlPlane, { apiServerExtraArgs: { v } });
  expect(plan({ edit: args('4') }).warningCodes).toContain('feature-flag');
  expect(plan({ stored: args('2'), edit: args('4') }).warningCodes).not.toContain('feature-flag');
});

test('the bootstrap IP annotation blocks where Flux would write it', () => {
  const metadata = (more) => (f) => set(f.find('Cluster', 'prod').metadata, more);
  const given = metadata({ labels: { 'kustomize.toolkit.fluxcd.io/name': 'site' } });
  const edit = metadata({
    annotations: { 'anywhere.eks.amazonaws.com/tinkerbell-bootstrap-ip': '10.0.0.9' },
  });
  expectOnly(plan({ given, edit }).errors, 'spec-invalid', 'would be written by Flux');
  expect(plan({ edit }).errors).toEqual([]);
});

test('an OIDCConfig cannot be edited', () => {
  expectOnly(plan({ stored: oidc('a'), edit: oidc('b') }).errors, 'oidc-edit', 'a new name');
});

test('every cause is reported at once, for each cluster by name', () => {
  const edit = (f) => [
    secondCluster(f),
    set(f.controlPlane, { count: 4, labels: { a: 'b' } }),
    set(f.cluster, { kubernetesVersion: '1.32' }),
  ];
  const { errors, clusters } = plan({ edit });
  expect(clusters.map(({ name }) => name)).toEqual(['edge', 'prod']);
  expect(errors.map(({ cluster, code }) => `${cluster} ${code}`)).toEqual([
    'edge cluster-not-found',
    'prod spec-invalid',
    'prod image-version',
    'prod immutable-field',
    'prod version-skew',
  ]);
});

test.each([
  ['v0.23.4', ['spec-invalid']],
  ['v0.23.5', []],
])('InPlace on Red Hat under %s gives %j', (version, codes) => {
  const given = (f) => [release(version)(f), f.keepGroups(), set(f.machine('cp'), { osFamily: 'redhat' })];
  expect(plan({ given, edit: (f) => f.inPlace() }).errorCodes).toEqual(codes);
});

describe('a version under extended support', () => {
  const licence = (edit, installedOn) => {
    const { findings } = plan({
      given: (f) => [release('v0.25.0')(f), f.install('v0.25.0', ['v1.33.4', 'v1.34.1'])],
      edit,
      live: (get) => {
        const { metadata, spec } = get('Bundles', 'bundles-v0.25.0');
        metadata.creationTimestamp = `${installedOn}T09:00:00Z`;
        spec.versionsBundles[0].endOfStandardSupport = '2026-08-31';
        spec.versionsBundles[1].endOfStandardSupport = '2026-12-31';
      },
    });
    return findings.filter(({ code }) => code === 'license-missing').map(({ severity }) => severity);
  };
  const shrink = (f) => set(f.group('gpu'), { count: 2 });

  test('blocks without a licence once the cluster shows that the day has passed, and is a note until then', () => {
    expect(licence(shrink, '2026-09-01')).toEqual(['error']);
    expect(licence(shrink, '2026-08-31')).toEqual(['info']);
    expect(licence((f) => [shrink(f), set(f.cluster, { licenseToken: 'token' })], '2026-09-01')).toEqual([]);
  });

  test('can be left behind, unless a round has to come first', () => {
    expect(licence((f) => f.upgrade('1.34'), '2026-09-01')).toEqual(['info']);
    expect(licence((f) => [shrink(f), f.upgrade('1.34')], '2026-09-01')).toEqual(['error']);
  });
});

describe('the bootstrap IP', () => {
  const annotations = { 'anywhere.eks.amazonaws.com/tinkerbell-bootstrap-ip': '192.0.2.200' };

  test('left in a generated file is not written, and nobody is told to set it', () => {
    const { rounds, findings } = plan({
      edit: (f) => set(f.find('Cluster', 'prod').metadata, { annotations }),
    });
    expect(rounds).toEqual([]);
    expectOnly(findings, 'no-effect', 'Remove it from the file');
  });

  test('set by hand on the Cluster lets any edit roll the groups with the default workflow', () => {
    const { rounds } = plan({
      given: (f) => [f.keepGroups('gpu'), f.useWorkflow('gpu', 'custom')],
      edit: (f) => set(f.group('gpu'), { count: 2 }),
      live: (get) => set(get('Cluster', 'prod').metadata, { annotations }),
    });
    expect(outcome(rounds[0])).toEqual({ cp: 'roll? machine?', gpu: '3>2' });
  });
});

test("two minors are refused while a workflow would end on today's image", () => {
  const { errors } = plan({
    given: (f) => f.useWorkflow('gpu', 'custom', workflow('https://images.example.com/ubuntu.gz')),
    edit: (f) => f.upgrade('1.35'),
    hopImages: [{ kubernetesVersion: '1.34', osImageURL: imageFor('1.34') }],
  });
  expectOnly(errors, 'image-version', 'back on that image');
});
