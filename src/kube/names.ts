/** Labels that upstream's controllers read and write. */
export const Label = {
  cluster: 'cluster.x-k8s.io/cluster-name',
  controlPlane: 'cluster.x-k8s.io/control-plane',
  deployment: 'cluster.x-k8s.io/deployment-name',
  machineSet: 'cluster.x-k8s.io/set-name',
  machinePool: 'cluster.x-k8s.io/pool-name',
  topologyOwned: 'topology.cluster.x-k8s.io/owned',
  topologyDeployment: 'topology.cluster.x-k8s.io/deployment-name',
  topologyPool: 'topology.cluster.x-k8s.io/pool-name',
} as const;

/** Annotations that upstream's controllers read and write. */
export const Annotation = {
  paused: 'cluster.x-k8s.io/paused',
  deleteMachine: 'cluster.x-k8s.io/delete-machine',
  skipRemediation: 'cluster.x-k8s.io/skip-remediation',
  clonedFrom: 'cluster.x-k8s.io/cloned-from-name',
  autoscalerMin: 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size',
  autoscalerMax: 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size',
  replicasManagedBy: 'cluster.x-k8s.io/replicas-managed-by',
  preDrainHookPrefix: 'pre-drain.delete.hook.machine.cluster.x-k8s.io',
  controlPlaneCleanup: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup',
  lastApplied: 'kubectl.kubernetes.io/last-applied-configuration',
} as const;

export const TinkerbellLabel = {
  owner: 'v1alpha1.tinkerbell.org/ownerName',
  ownerNamespace: 'v1alpha1.tinkerbell.org/ownerNamespace',
  skipContactCheck: 'bmc.tinkerbell.org/skip-contact-check',
} as const;

/** `reuse` is a label, and the others are annotations. */
export const Metal3Name = {
  host: 'metal3.io/BareMetalHost',
  paused: 'baremetalhost.metal3.io/paused',
  detached: 'baremetalhost.metal3.io/detached',
  unhealthy: 'capi.metal3.io/unhealthy',
  newerUnhealthy: 'capm3.metal3.io/unhealthy',
  reuse: 'infrastructure.cluster.x-k8s.io/node-reuse',
  /** The operator labels each Secret that it reads, and watches only those. */
  watched: 'environment.metal3.io',
} as const;

export const EksaAnnotation = {
  paused: 'anywhere.eks.amazonaws.com/paused',
  managedByCli: 'anywhere.eks.amazonaws.com/managed-by-cli',
  bootstrapIp: 'anywhere.eks.amazonaws.com/tinkerbell-bootstrap-ip',
  componentsVersion: 'anywhere.eks.amazonaws.com/management-components-version',
} as const;
