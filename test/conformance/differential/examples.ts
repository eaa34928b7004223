// Values for the fields of which a schema says too little, such as "a string".
import type { Json } from '../../../src/support/json.js';
import { optional } from '../cluster-api/edits.js';
import { args } from '../cluster-api/starts.js';

const KUBEADM = '/spec/template/spec/kubeadmConfigSpec';
const SELECTORS = {
  controlPlane: ['controlplane', 'KubeadmControlPlaneTemplate', { controlPlane: true }],
  bootstrap: ['bootstrap', 'KubeadmConfigTemplate', { machineDeploymentClass: { names: ['general'] } }],
  machines: [
    'infrastructure',
    'DockerMachineTemplate',
    { controlPlane: true, machineDeploymentClass: { names: ['general'] } },
  ],
};

export function patch(name: string, target: keyof typeof SELECTORS, path: string, source: object, rest = {}) {
  const [group, kind, matchResources] = SELECTORS[target];
  const selector = { apiVersion: `${group}.cluster.x-k8s.io/v1beta2`, kind, matchResources };
  return { name, ...rest, definitions: [{ selector, jsonPatches: [{ op: 'add', path, ...source }] }] };
}

const PATCHES = [
  patch('verbose', 'controlPlane', `${KUBEADM}/verbosity`, { value: 4 }),
  patch('same-image', 'machines', '/spec/template/spec/customImage', { value: 'node:1' }),
  patch('off', 'bootstrap', '/spec/template/spec/verbosity', { value: 4 }, { enabledIf: 'false' }),
  patch('greet', 'bootstrap', '/spec/template/spec/bootCommands', {
    valueFrom: { template: '["echo {{ .builtin.cluster.name }}"]' },
  }),
  patch('by-version', 'machines', '/spec/template/spec/customImage', {
    valueFrom: { variable: 'builtin.cluster.topology.version' },
  }),
];

export const KEY = (owner: string) => `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${'EXAMPLE'.repeat(6)}0 ${owner}`;
export const image = (build: string) => `https://images.example.com/ubuntu-kube-1.33-${build}.gz`;
const KUBELET = { apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration' };

/** The first that matches `Kind.spec.path` is taken. */
const EXAMPLES: [RegExp, Json[]][] = [
  // ClusterClass
  [/^ClusterClass\.spec\.patches\[\]$/, PATCHES],
  [
    /^ClusterClass\.spec\.variables\[\]$/,
    [optional('zone', { type: 'string' }), optional('disks', { type: 'integer', default: 2 })],
  ],
  [
    /(variables|overrides)\[\]$/,
    [
      { name: 'image', value: 'node:3' },
      { name: 'motd', value: 'hi' },
    ],
  ],
  [/jsonPatches\[\]\.path$/, ['/spec/template/spec/postKubeadmCommands', '/spec/template/spec/customImage']],
  [/valueFrom\.variable$/, ['image', 'motd', 'builtin.cluster.name']],
  [
    /valueFrom\.template$/,
    ['["echo {{ .motd }} {{ .image }}"]', '["echo {{.motd}}"]', '{{ .image | quote }}'],
  ],
  [/enabledIf$/, ['true', '{{ .audit }}', '{{ not .audit }}', '{{ if eq .motd "hello" }}true{{ end }}']],
  [/kubernetesVersions$/, [['v1.33.5', 'v1.34.2']]],
  [/machineNaming(Strategy)?\.template$/, ['{{ .cluster.name }}-{{ .random }}']],
  [/naming(Strategy)?\.template$/, ['{{ .cluster.name }}-x-{{ .random }}']],
  [/topology\.workers\.machineDeployments\[\]\.class$/, ['general', 'other']],
  [/[tT]emplateRef\.apiVersion$/, ['infrastructure.cluster.x-k8s.io/v1beta2']],

  // Groups
  [/(KubeadmControlPlane\.spec|controlPlane|controlPlaneConfiguration)\.(replicas|count)$/, [1, 3, 3, 2]],
  [/\.(replicas|count|minCount)$/, [0, 1, 2, 3]],
  [/maxCount$/, [1, 3]],
  [/(?<!TemplateConfig.*)\.version$/, ['v1.33.6', 'v1.34.2', 'v1.34.2', 'v1.33.4', 'v1.35.0']],
  [/\.(maxSurge|maxUnavailable)$/, [0, 1, 1, 2, '50%']],
  [/(after|rolloutAfter|timeAdded|expires)$/, ['2020-01-01T00:00:00Z', '2099-01-01T00:00:00Z', 'now']],
  [/(Timeout|timeout|Period|ttl|timeoutForControlPlane|Pods)$/, ['45s', '10m0s', '1h', 600]],
  [/(unhealthyInRange|unhealthyRange)$/, ['[1-2]']],
  [/unhealthy(Node)?Conditions\[\]\.type$/, ['DiskPressure']],
  [/Conditions\[\]\.status$/, ['True', 'Unknown']],
  [/(conditionType|Conditions\[\]\.type)$/, ['NetworkReady']],
  [/taints\[\]\.effect$/, ['NoSchedule', 'PreferNoSchedule', 'NoExecute']],
  [/\.operator$/, ['Exists', 'DoesNotExist']],

  // kubeadm
  [/ExtraArgs\[\]$|extraArgs\[\]$/, args({ v: '4', 'feature-gates': 'A=true', 'node-labels': 'tier=a' })],
  [/ExtraArgs$|extraArgs$/, [{ v: '4' }, { 'event-qps': '10' }]],
  [/featureGates$/, [{ ControlPlaneKubeletLocalMode: true }, { RootlessControlPlane: false }]],
  [/(imageRepository|Registry|repository|\.image)$/, ['registry.example/mirror', 'registry.example/k8s']],
  [/dns\.imageTag$/, ['v1.12.1', 'v1.11.3']],
  [/(imageTag|\.tag)$/, ['3.5.21-0']],
  [/([tT]oken)$/, ['abcdef.0123456789abcdef']],
  [/permissions$/, ['0644', '0600']],
  [/((?<!URL)[pP]ath|Dir|directory|File|device|criSocket|shell)$/, ['/etc/example/a', '/var/lib/example']],
  [/sshAuthorizedKeys\[\]$/, [KEY('ann'), KEY('bob')]],

  // Networks
  [/(cidrBlocks\[\]|ipv4NativeRoutingCIDR)$/, ['10.128.0.0/16', '172.20.0.0/16']],
  [/ipv6NativeRoutingCIDR$/, ['2001:db8::/64']],
  [/cidrMaskSize$/, [24, 26]],
  [/[pP]ort$/, [6443, 8443, '443', '5000']],
  [/(host|advertiseAddress|tinkerbellIP|DNSIPs\[\])$/, ['127.0.0.2']],
  [/(SANs|Sans|servers|noProxy)\[\]$|serviceDomain$|\.endpoint$/, ['a.example.com', '192.0.2.200']],
  [/https?Proxy$/, ['http://192.0.2.3:3128']],
  [
    /(issuerUrl|serviceAccountIssuer|proxyURL|\.server)$/,
    ['https://id.example.com', 'https://sso.example.com'],
  ],

  // EKS Anywhere
  [/kubernetesVersion$/, ['1.34', '1.34', '1.33', '1.32', '1.35']],
  [/osImageURL$/, [image('b'), image('c')]],
  [/osFamily$/, ['ubuntu', 'redhat', 'bottlerocket']],
  [/hookImagesURLPath$|hookIsoURL$/, ['http://127.0.0.1:8080/other/hook.iso']],
  [/upgradeRolloutStrategy\.type$/, ['RollingUpdate', 'InPlace']],
  [
    /kubeletConfiguration$/,
    [
      { ...KUBELET, maxPods: 90 },
      { ...KUBELET, evictionHard: { 'memory.available': '1Gi' } },
    ],
  ],
  [/policyEnforcementMode$/, ['default', 'always', 'never']],
  [/routingMode$/, ['overlay', 'direct']],
  [/helmValues$/, [{ debug: { enabled: true } }]],
  [/kindnetd$/, [{}]],
  [/clusterNetwork\.cni$/, ['cilium']],
  [/eksaVersion$/, ['v0.26.1']],
  [/bundlesRef\.name$/, ['bundles-2']],
  [/auditPolicyContent$/, ['apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metadata\n']],
  [/machineGroupRef$/, [{ kind: 'TinkerbellMachineConfig', name: 'web' }]],
  [/machineGroupRef\.name$/, ['web', 'cp']],
  [
    /workerNodeGroupConfigurations\[\]$/,
    [{ name: 'extra', count: 1, machineGroupRef: { kind: 'TinkerbellMachineConfig', name: 'web' } }],
  ],
  [/\.(cpu|memory)$/, ['1', '500m']],
  [/backendMode\[\]$/, ['EKSConfigMap', 'CRD']],
  [/ARN$/, ['arn:aws:iam::111122223333:role/example']],
];

/** `now` is the time of the edit. */
export function examplesFor(path: string): Json[] | undefined {
  const now = new Date().toISOString().replace(/\.\d+/, '');
  return EXAMPLES.find(([field]) => field.test(path))?.[1].map((value) => (value === 'now' ? now : value));
}
