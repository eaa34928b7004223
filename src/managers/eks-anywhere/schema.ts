import * as z from 'zod';
import { listOfMappings, mapping } from '../../api/specs/builders.js';
import type { KnownSpec } from '../../api/specs/cluster-api.js';
import { EksaKind } from '../../kube/kinds.js';
import type { JsonObject } from '../../support/json.js';

// Go stores an unset value as "", false, [] or {}. Reading all of those as absent lets two specs be compared.
const unlessEmpty = <Value extends object>(value: Value) =>
  Object.values(value).some((member) => member !== undefined) ? value : undefined;
const text = z
  .string()
  .transform((value) => value || undefined)
  .optional();
const flag = z
  .boolean()
  .transform((value) => value || undefined)
  .optional();
const list = <Item extends z.ZodType>(item: Item) => z.array(item).transform(unlessEmpty).optional();
const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object(shape).transform(unlessEmpty).optional();
const texts = list(z.string());
const textMap = z.record(z.string(), z.string()).transform(unlessEmpty).optional();

const integer = z.int().optional();
/** Unlike a flag, `false` differs from unset. */
const choice = z.boolean().optional();
const freeForm = z.record(z.string(), z.json()).optional();
const dropped = z
  .int()
  .transform((): undefined => undefined)
  .optional();
const zeroIfAbsent = z.int().default(0);
const emptyIfAbsent = z.string().default('');

export const GO_DURATION = /^(0|(\d+(\.\d+)?(h|m|s|ms|us|ns))+)$/;

const reference = z.object({ kind: text, name: z.string().min(1) });
const optionalReference = section({ kind: text, name: text });
const cidrs = section({ cidrBlocks: texts });
const resources = section({ cpu: text, memory: text });

const machineHealthCheck = section({
  maxUnhealthy: z.union([z.int(), z.string()]).optional(),
  nodeStartupTimeout: text,
  unhealthyMachineTimeout: text,
});

const nodeSettings = {
  machineGroupRef: reference,
  labels: textMap,
  taints: list(z.object({ key: z.string(), value: text, effect: z.string(), timeAdded: text })),
  kubeletConfiguration: freeForm,
  machineHealthCheck,
};

/** No release has this field, but many of upstream's samples do. */
export const CONTROL_PLANE_UNAVAILABLE =
  'spec.controlPlaneConfiguration.upgradeRolloutStrategy.rollingUpdate.maxUnavailable';

export const controlPlaneSchema = z.object({
  ...nodeSettings,
  count: zeroIfAbsent,
  endpoint: z.object({ host: z.string() }),
  upgradeRolloutStrategy: section({
    type: text,
    rollingUpdate: z.object({ maxSurge: zeroIfAbsent, maxUnavailable: dropped }).optional(),
  }),
  certSans: texts,
  apiServerExtraArgs: textMap,
  auditPolicyContent: text,
  skipAdmissionForSystemResources: flag,
  skipLoadBalancerDeployment: flag,
});

export const workerSchema = z
  .object({
    ...nodeSettings,
    name: emptyIfAbsent,
    count: integer,
    kubernetesVersion: text,
    autoscalingConfiguration: z.object({ minCount: zeroIfAbsent, maxCount: zeroIfAbsent }).optional(),
    upgradeRolloutStrategy: section({
      type: text,
      rollingUpdate: z.object({ maxSurge: zeroIfAbsent, maxUnavailable: zeroIfAbsent }).optional(),
    }),
    failureDomains: texts,
  })
  .transform((group) => ({ ...group, count: group.count ?? group.autoscalingConfiguration?.minCount ?? 1 }));

const cilium = z.object({
  cniExclusive: choice,
  egressMasqueradeInterfaces: text,
  helmValues: freeForm,
  ipv4NativeRoutingCIDR: text,
  ipv6NativeRoutingCIDR: text,
  policyEnforcementMode: text,
  routingMode: text,
  skipUpgrade: flag,
});

const kms = z.object({ cachesize: integer, name: text, socketListenAddress: text, timeout: text });

export const clusterSchema = z.object({
  kubernetesVersion: z.string(),
  eksaVersion: text,
  bundlesRef: section({ apiVersion: text, name: text, namespace: text }),
  datacenterRef: reference,
  managementCluster: section({ name: text }),
  controlPlaneConfiguration: controlPlaneSchema,
  workerNodeGroupConfigurations: list(workerSchema),
  clusterNetwork: section({
    cni: text,
    cniConfig: section({ cilium: cilium.optional(), kindnetd: z.object({}).optional() }),
    dns: section({ resolvConf: section({ path: text }) }),
    nodes: section({ cidrMaskSize: integer }),
    pods: cidrs,
    services: cidrs,
  }),
  proxyConfiguration: section({ httpProxy: text, httpsProxy: text, noProxy: texts }),
  registryMirrorConfiguration: section({
    endpoint: text,
    // Often left unquoted, which EKS Anywhere accepts.
    port: z.coerce.string().pipe(text.unwrap()).optional(),
    authenticate: flag,
    caCertContent: text,
    insecureSkipVerify: flag,
    ociNamespaces: list(z.object({ registry: z.string(), namespace: emptyIfAbsent })),
  }),
  identityProviderRefs: list(reference),
  podIamConfig: section({ serviceAccountIssuer: text }),
  gitOpsRef: optionalReference,
  machineHealthCheck,
  licenseToken: text,
  packages: section({
    disable: flag,
    controller: section({
      digest: text,
      disableWebhooks: flag,
      env: texts,
      repository: text,
      resources: section({ limits: resources, requests: resources }),
      tag: text,
    }),
    cronjob: section({ digest: text, disable: flag, repository: text, tag: text }),
  }),
  externalEtcdConfiguration: section({ count: integer, machineGroupRef: optionalReference }),
  etcdEncryption: list(z.object({ providers: list(z.object({ kms })), resources: texts })),
});

export const datacenterSchema = z.object({
  tinkerbellIP: z.string(),
  osImageURL: text,
  hookImagesURLPath: text,
  hookIsoURL: text,
  isoBoot: flag,
  loadBalancerInterface: text,
  skipLoadBalancerDeployment: flag,
});

const affinityTerm = z.object({
  labelSelector: z.object({
    matchLabels: textMap,
    matchExpressions: list(
      z.object({
        key: z.string(),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
        values: texts,
      }),
    ),
  }),
});

const bottlerocketKubelet = section({
  allowedUnsafeSysctls: texts,
  clusterDNSIPs: texts,
  clusterDomain: text,
  containerLogMaxFiles: integer,
  containerLogMaxSize: text,
  cpuCFSQuota: choice,
  cpuManagerPolicy: text,
  cpuManagerPolicyOptions: textMap,
  cpuManagerReconcilePeriod: text,
  eventBurst: integer,
  eventRecordQPS: integer,
  evictionHard: textMap,
  evictionMaxPodGracePeriod: integer,
  evictionSoft: textMap,
  evictionSoftGracePeriod: textMap,
  imageGCHighThresholdPercent: integer,
  imageGCLowThresholdPercent: integer,
  kubeAPIBurst: integer,
  kubeAPIQPS: integer,
  kubeReserved: textMap,
  maxPods: integer,
  memoryManagerPolicy: text,
  podPidsLimit: integer,
  providerID: text,
  registryBurst: integer,
  registryPullQPS: integer,
  shutdownGracePeriod: text,
  shutdownGracePeriodCriticalPods: text,
  systemReserved: textMap,
  topologyManagerPolicy: text,
  topologyManagerScope: text,
});

export const machineSchema = z.object({
  hardwareSelector: textMap,
  hardwareAffinity: section({
    required: list(affinityTerm),
    preferred: list(z.object({ weight: z.int(), hardwareAffinityTerm: affinityTerm })),
  }),
  osFamily: text,
  osImageURL: text,
  templateRef: optionalReference,
  users: list(z.object({ name: emptyIfAbsent, sshAuthorizedKeys: z.array(z.string()).default([]) })),
  hostOSConfiguration: section({
    ntpConfiguration: section({ servers: texts }),
    certBundles: list(z.object({ name: z.string(), data: z.string() })),
    bottlerocketConfiguration: section({
      boot: section({ bootKernelParameters: z.record(z.string(), z.array(z.string())).optional() }),
      kernel: section({ sysctlSettings: textMap }),
      kubernetes: bottlerocketKubelet,
    }),
  }),
});

const action = z.object({
  name: emptyIfAbsent,
  image: emptyIfAbsent,
  timeout: zeroIfAbsent,
  command: texts,
  environment: textMap,
  'on-failure': texts,
  'on-timeout': texts,
  pid: text,
  volumes: texts,
});

export const templateSchema = z.object({
  template: z.object({
    id: emptyIfAbsent,
    name: emptyIfAbsent,
    version: emptyIfAbsent,
    global_timeout: zeroIfAbsent,
    tasks: z.array(
      z.object({
        name: emptyIfAbsent,
        worker: emptyIfAbsent,
        actions: z.array(action),
        environment: textMap,
        volumes: texts,
      }),
    ),
  }),
});

export type ClusterSpec = z.output<typeof clusterSchema>;
export type ControlPlaneSpec = z.output<typeof controlPlaneSchema>;
export type WorkerSpec = z.output<typeof workerSchema>;
export type DatacenterSpec = z.output<typeof datacenterSchema>;
export type MachineSpec = z.output<typeof machineSchema>;
export type TemplateSpec = z.output<typeof templateSchema>;

const namesIn = (schema: z.ZodType) =>
  z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as JsonObject;

/** The add-ons' fields are those of pkg/api/v1alpha1 in EKS Anywhere. */
export function eksAnywhereSpecs(): KnownSpec[] {
  const oidc = mapping('clientId groupsClaim groupsPrefix issuerUrl usernameClaim usernamePrefix', {
    requiredClaims: listOfMappings('claim value'),
  });
  const awsIam = mapping('awsRegion backendMode partition', {
    mapRoles: listOfMappings('roleARN username groups'),
    mapUsers: listOfMappings('userARN username groups'),
  });
  const flux = mapping('branch clusterConfigPath systemNamespace', {
    git: mapping('repositoryUrl sshKeyAlgorithm'),
    github: mapping('owner personal repository'),
  });
  return [
    [EksaKind.cluster, namesIn(clusterSchema)],
    [EksaKind.datacenterConfig, namesIn(datacenterSchema)],
    [EksaKind.machineConfig, namesIn(machineSchema)],
    [EksaKind.templateConfig, namesIn(templateSchema)],
    [EksaKind.oidcConfig, oidc],
    [EksaKind.awsIamConfig, awsIam],
    [EksaKind.fluxConfig, flux],
  ];
}
