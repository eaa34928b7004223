import { closest } from 'fastest-levenshtein';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isObject, type Json, sameJson } from '../../support/json.js';
import { isNewer } from './releases.js';
import { GO_DURATION } from './schema.js';
import { describeGroup, findNodeGroup, nodeGroupsOf, placeOf, type Subject } from './specs.js';

// The webhook reads a kubeletConfiguration strictly into the type of k8s.io/kubelet v0.29, whichever version the
// cluster runs. See validateKubeletConfiguration in pkg/api/v1alpha1/cluster.go.

/** The newest release that is known to use that type. */
const LAST_KNOWN_RELEASE = 'v0.26.999';

const TYPES: [expected: string, fits: (value: Json) => boolean, names: string][] = [
  [
    'a number',
    (value) => typeof value === 'number',
    `containerLogMaxFiles eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort imageGCHighThresholdPercent
    imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS maxOpenFiles
    maxParallelImagePulls maxPods memoryThrottlingFactor nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj
    podPidsLimit podsPerCore port readOnlyPort registryBurst registryPullQPS`,
  ],
  [
    'true or false',
    (value) => typeof value === 'boolean',
    `cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
    enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery failSwapOn
    kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains protectKernelDefaults registerNode
    rotateCertificates runOnce seccompDefault serializeImagePulls serverTLSBootstrap`,
  ],
  [
    'a list',
    Array.isArray,
    `allowedUnsafeSysctls clusterDNS enforceNodeAllocatable registerWithTaints reservedMemory
    shutdownGracePeriodByPodPriority tlsCipherSuites`,
  ],
  [
    'a mapping',
    isObject,
    `authentication authorization cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft
    evictionSoftGracePeriod featureGates kubeReserved logging memorySwap qosReserved staticPodURLHeader systemReserved
    topologyManagerPolicyOptions tracing`,
  ],
  [
    'a duration such as 30s',
    (value) => typeof value === 'string' && GO_DURATION.test(value),
    `cpuCFSQuotaPeriod cpuManagerReconcilePeriod evictionPressureTransitionPeriod fileCheckFrequency httpCheckFrequency
    imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout
    shutdownGracePeriod shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod`,
  ],
  [
    'text',
    (value) => typeof value !== 'object',
    `address apiVersion cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy
    containerLogMaxSize containerRuntimeEndpoint contentType cpuManagerPolicy hairpinMode healthzBindAddress
    imageServiceEndpoint kind kubeReservedCgroup kubeletCgroups memoryManagerPolicy podCIDR providerID
    reservedSystemCPUs resolvConf showHiddenMetricsForVersion staticPodPath staticPodURL systemCgroups
    systemReservedCgroup tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope
    volumePluginDir`,
  ],
];

const FIELDS = new Map(
  TYPES.flatMap(([expected, fits, names]) => names.split(/\s+/).map((name) => [name, { expected, fits }])),
);

/** The kubelet settings that the webhook would refuse. Those that are stored have passed it. */
export function* checkKubeletSettings({ current, desired, controller }: Subject): Generator<Finding> {
  const isNewerRelease = isNewer(controller, LAST_KNOWN_RELEASE);
  for (const group of nodeGroupsOf(desired)) {
    const settings = group.spec.kubeletConfiguration;
    const stored = findNodeGroup(current, group.name)?.spec.kubeletConfiguration;
    if (!settings || sameJson(settings, stored)) continue;
    const owner = `The kubeletConfiguration of ${describeGroup(group)}`;
    const at = (...path: string[]) =>
      placeOf(desired.cluster, ...group.path, 'kubeletConfiguration', ...path);

    if (!settings.kind)
      yield blocker('spec-invalid', `${owner} needs the line kind: KubeletConfiguration.`, at());
    for (const [name, value] of Object.entries(settings)) {
      const field = FIELDS.get(name);
      if (sameJson(value, stored?.[name]) || field?.fits(value)) continue;
      if (field) {
        yield blocker('spec-invalid', `${owner}: ${name} must be ${field.expected}.`, at(name));
        continue;
      }
      const message = `${owner} has ${name}, which EKS Anywhere up to v0.26 refuses: it knows the fields of Kubernetes 1.29. The nearest valid name is ${closest(name, [...FIELDS.keys()])}.`;
      yield (isNewerRelease ? warning : blocker)('unknown-field', message, at(name));
    }
  }
}
