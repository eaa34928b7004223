import { StackRelease } from '../../model/stack.js';
import type { JsonObject } from '../../support/json.js';
import type { Site } from './site.js';

/** Everything that a chart's values are worked out from. */
type Facts = Site & { osieUrl?: string; isoUrl?: string };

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
}

const GRPC_PORT = 42113;
const HTTP_PORT = 7171;
const SMEE = 'deployment.envs.smee';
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
    rufio: { additionalArgs: ['-metrics-bind-address=127.0.0.1:8080'] },
    smee: {
      deploy: true,
      http: { tinkServer: { port: String(GRPC_PORT), insecureTLS: true } },
      iso: { enabled: true, staticIPAMEnabled: true },
    },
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
};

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
      agentImage: '127.0.0.1/embedded/tink-worker',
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
    optional: { hookos: { enabled: false }, kubevip: { additionalEnv: kubeVipEnv, tolerations } },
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
};

/** By release name, the older generation first. */
export const CHARTS = new Map<string, ChartRules>([
  [StackRelease.stack, stack],
  [StackRelease.tinkerbell, tinkerbell],
]);
