import semver from 'semver';
import { EMBEDDED } from '../../api/tinkerbell.js';
import { StackRelease } from '../../model/stack.js';
import { applyMergePatch, type JsonObject, nested } from '../../support/json.js';
import type { Site } from './site.js';

/** Everything that a chart's values are worked out from. */
type Facts = Partial<Site> & { osieUrl?: string; isoUrl?: string };

type Derived = Record<string, string | boolean | string[] | undefined>;

/** How one generation of the stack's chart is configured. Keys are dotted paths into its values. */
export interface ChartRules {
  /** Of a first installation. Later ones keep whatever the release has. */
  defaults: JsonObject;
  /** What follows from the cluster's spec. */
  settings(facts: Facts): Derived;
  /** By value, the path of its image in the Bundles. */
  images: Record<string, string>;
  /** The values that hold an image without its tag, and where the tag goes. */
  tags: Record<string, string>;
  /** Images that a booting host pulls, before it has a container runtime that knows of the mirror. */
  bootImages: string[];
  loadBalancerInterface: string[];
  kernelArguments: string;
  /** Images that HookOS holds a copy of, by value. They take the place of the Bundles'. */
  embedded: Record<string, string>;
}

/** What some releases of EKS Anywhere do differently from the first that had the chart. */
interface Revision extends Partial<Pick<ChartRules, 'defaults' | 'embedded' | 'loadBalancerInterface'>> {
  releases: string;
}

/** The releases whose `stack` chart may run on control-plane nodes. */
export const TOLERATING = '~0.22.8 || >=0.23.1';

const GRPC_PORT = 42113;
const HTTP_PORT = 7171;
const SMEE = 'deployment.envs.smee';
const RUFIO_METRICS = '-metrics-bind-address=127.0.0.1:8080';
const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

const tolerations = [{ effect: 'NoSchedule', key: CONTROL_PLANE, operator: 'Exists' }];
const kubeVipEnv = [
  { name: 'prometheus_server', value: ':2213' },
  { name: 'lb_class_only', value: 'true' },
];

const each = (paths: string[], value: Derived[string]) =>
  Object.fromEntries(paths.map((path) => [path, value]));

function urlParts(prefix: string, text: string | undefined): Derived {
  const [, scheme, host, port = '', path] =
    /^(\w+):\/\/(?:[^/]*@)?\[?([^/]+?)\]?(?::(\d+))?(\/.*|)$/.exec(text ?? '') ?? [];
  if (scheme === undefined) return {};
  return Object.fromEntries(
    Object.entries({ scheme, host, port, path }).map(([key, part]) => [`${prefix}.${key}`, part]),
  );
}

const stack: ChartRules = {
  defaults: {
    rufio: { additionalArgs: [RUFIO_METRICS] },
    smee: { deploy: true, http: { tinkServer: { port: String(GRPC_PORT) } } },
    stack: {
      hook: { enabled: false },
      hostNetwork: false,
      kubevip: { additionalEnv: kubeVipEnv },
      relay: { enabled: true },
      service: { enabled: true },
    },
  },
  settings: ({ tinkerbellIp, podCidr, osieUrl, isoUrl, loadBalancer }) => ({
    ...each(['smee.publicIP', 'smee.http.tinkServer.ip', 'stack.loadBalancerIP'], tinkerbellIp),
    ...each(['smee.trustedProxies', 'hegel.trustedProxies'], podCidr && [podCidr]),
    ...urlParts('smee.http.osieUrl', osieUrl),
    'smee.iso.url': isoUrl,
    'stack.kubevip.enabled': loadBalancer,
  }),
  images: {
    'tink.controller.image': 'tinkerbellStack.tink.tinkController',
    'tink.server.image': 'tinkerbellStack.tink.tinkServer',
    'hegel.image': 'tinkerbellStack.hegel',
    'smee.image': 'tinkerbellStack.boots',
    'smee.tinkWorkerImage': 'tinkerbellStack.tink.tinkWorker',
    'rufio.image': 'tinkerbellStack.rufio',
    'stack.image': 'tinkerbellStack.tink.nginx',
    'stack.relay.image': 'tinkerbellStack.tink.tinkRelay',
    'stack.relay.initImage': 'tinkerbellStack.tink.tinkRelayInit',
    'stack.kubevip.image': 'kubeVip',
  },
  tags: {},
  bootImages: ['smee.tinkWorkerImage'],
  loadBalancerInterface: ['stack.kubevip.interface'],
  kernelArguments: 'smee.http.additionalKernelArgs',
  embedded: {},
};

const singleNodeClusterConfig = { controlPlaneTolerationsEnabled: true, nodeAffinityWeight: 1 };

/** See `createValuesOverride` in pkg/providers/tinkerbell/stack/stack.go, at each tag. */
const STACK_REVISIONS: Revision[] = [
  {
    releases: '>=0.22.0',
    defaults: {
      smee: { http: { tinkServer: { insecureTLS: true } }, iso: { enabled: true, staticIPAMEnabled: true } },
    },
  },
  {
    releases: '>=0.22.6',
    defaults: { rufio: { additionalArgs: [RUFIO_METRICS, '-max-concurrent-reconciles=10'] } },
  },
  ...['tink.controller', 'tink.server', 'hegel', 'smee', 'rufio', 'stack'].map((component) => ({
    releases: TOLERATING,
    defaults: nested(component, { singleNodeClusterConfig }),
  })),
  { releases: '~0.22.8 || >=0.23.2', embedded: { 'smee.tinkWorkerImage': `${EMBEDDED}tink-worker` } },
  {
    releases: '~0.23.6 || >=0.24.2',
    loadBalancerInterface: ['stack.kubevip.interface', 'stack.relay.sourceInterface'],
  },
];

const tinkerbell: ChartRules = {
  defaults: {
    name: 'tinkerbell',
    deployment: {
      affinity: {
        nodeAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            {
              weight: 1,
              preference: { matchExpressions: [{ key: CONTROL_PLANE, operator: 'DoesNotExist' }] },
            },
          ],
        },
      },
      agentImage: `${EMBEDDED}tink-worker`,
      agentImageTag: 'latest',
      envs: {
        globals: {
          backend: 'kube',
          backendKubeNamespace: 'eksa-system',
          ...each(['enableCRDMigrations', 'enableSecondstar'], false),
          ...each(['enableRufioController', 'enableSmee', 'enableTootles'], true),
          ...each(['enableTinkController', 'enableTinkServer'], true),
        },
        rufio: { enableLeaderElection: true, maxConcurrentReconciles: 10 },
        smee: {
          ...each(['dhcpEnabled', 'syslogEnabled', 'tftpServerEnabled'], true),
          ...each(['isoEnabled', 'isoStaticIPAMEnabled', 'ipxeScriptTinkServerInsecureTLS'], true),
          dhcpMode: 'reservation',
          dhcpIpxeHttpBinaryPort: HTTP_PORT,
          dhcpIpxeHttpScriptPort: HTTP_PORT,
          ipxeHttpScriptBindPort: HTTP_PORT,
        },
        tinkController: { enableLeaderElection: true, maxConcurrentReconciles: 5 },
        tinkServer: { bindPort: GRPC_PORT },
        tootles: { bindPort: 7172 },
      },
      hostNetwork: false,
      init: { enabled: true, interfaceMode: 'macvlan' },
      tolerations,
    },
    optional: { hookos: { enabled: false }, kubevip: { additionalEnv: kubeVipEnv } },
    service: { type: 'LoadBalancer', lbClass: 'kube-vip.io/kube-vip-class' },
  },
  settings: ({ tinkerbellIp, podCidr, osieUrl, isoUrl, loadBalancer }) => ({
    ...each(['publicIP', 'service.loadBalancerIP'], tinkerbellIp),
    ...each([`${SMEE}.dhcpIPForPacket`, `${SMEE}.dhcpSyslogIP`, `${SMEE}.dhcpTftpIP`], tinkerbellIp),
    ...each([`${SMEE}.dhcpIpxeHttpBinaryHost`, `${SMEE}.dhcpIpxeHttpScriptHost`], tinkerbellIp),
    [`${SMEE}.ipxeScriptTinkServerAddrPort`]: tinkerbellIp && `${tinkerbellIp}:${GRPC_PORT}`,
    [`${SMEE}.ipxeHttpScriptOsieURL`]: osieUrl,
    [`${SMEE}.isoUpstreamURL`]: isoUrl,
    trustedProxies: podCidr && [podCidr],
    'optional.kubevip.enabled': loadBalancer,
  }),
  images: {
    'deployment.image': 'tinkerbellStack.boots',
    'deployment.init.image': 'tinkerbellStack.tink.tinkRelayInit',
    'optional.kubevip.image': 'kubeVip',
  },
  tags: { 'deployment.image': 'deployment.imageTag' },
  bootImages: [],
  loadBalancerInterface: ['optional.kubevip.interface', 'deployment.init.sourceInterface'],
  kernelArguments: `${SMEE}.ipxeHttpScriptExtraKernelArgs`,
  embedded: {},
};

const TINKERBELL_REVISIONS: Revision[] = [
  { releases: '>=0.25.3', defaults: { optional: { kubevip: { tolerations } } } },
];

/** By release name, the older generation first. */
export const CHARTS = new Map<string, { first: ChartRules; revisions: Revision[]; assumed: string }>([
  [StackRelease.stack, { first: stack, revisions: STACK_REVISIONS, assumed: '0.22.0' }],
  [StackRelease.tinkerbell, { first: tinkerbell, revisions: TINKERBELL_REVISIONS, assumed: '0.26.0' }],
]);

/** How a release of EKS Anywhere configures a chart. Bundles that name no release get the chart's `assumed` one. */
export function rulesFor(name: string, release: string | undefined): ChartRules | undefined {
  const chart = CHARTS.get(name);
  if (!chart) return undefined;
  let rules = chart.first;
  for (const { releases, defaults = {}, ...rest } of chart.revisions) {
    if (semver.satisfies(release ?? chart.assumed, releases))
      rules = { ...rules, ...rest, defaults: applyMergePatch(rules.defaults, defaults) };
  }
  return rules;
}
