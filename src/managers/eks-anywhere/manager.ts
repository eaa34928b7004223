import { selectorOfAffinity } from '../../api/tinkerbell.js';
import { EKSA_NAMESPACE, EksaKind, Kind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { isType, type KubeObject, refOf } from '../../kube/objects.js';
import { hasObservedGeneration } from '../../model/group.js';
import type { Objects } from '../../model/objects.js';
import { redact } from '../../secrets/redact.js';
import type { ClusterManager, ClusterSource, Rendering } from '../manager.js';
import { renderEksAnywhere } from './assume.js';
import { withMinorsAsTyped, withWorkflowsPlaced } from './documents.js';
import { withHealthChecksAsStored } from './health-checks.js';
import {
  affinityIn,
  childrenOf,
  generationsOf,
  hardwareFailureOf,
  isBareMetal,
  isReconciled,
  MIRROR_LOGIN,
  withKubeletDefaults,
} from './objects.js';
import { CONTROL_PLANE_UNAVAILABLE, eksAnywhereSpecs } from './schema.js';
import { eksaClusterView, statusView } from './views.js';

/** The datacenter's webhook lets these change only while the object says that EKS Anywhere's CLI manages it. */
const CLI_ONLY_FIELDS = ['spec.hookImagesURLPath', 'spec.skipLoadBalancerDeployment'];

export const eksAnywhere: ClusterManager = {
  name: 'eks-anywhere',
  title: 'EKS Anywhere',
  apiGroup: EksaKind.cluster.group,
  definitions: Object.values(EksaKind),
  readOnly: [EksaKind.bundles],
  knownSpecs: (version) => (version === 'v1alpha1' ? eksAnywhereSpecs() : []),
  endpoints: [
    {
      type: EksaKind.cluster,
      field: 'spec.controlPlaneConfiguration.endpoint.host',
      name: 'control-plane endpoint',
    },
    { type: EksaKind.datacenterConfig, field: 'spec.tinkerbellIP', name: 'tinkerbellIP' },
  ],
  skipsVersionPreflight: true,

  sources: {
    kind: EksaKind.cluster,
    namespace: EKSA_NAMESPACE,
    secrets: [MIRROR_LOGIN],
    pauseAnnotation: EksaAnnotation.paused,
    toleratedFields: [CONTROL_PLANE_UNAVAILABLE],
    keptApart: [EksaKind.fluxConfig],
    configsOf: childrenOf,
    hardwareFailureOf,
    holdAnnotationOf(object) {
      if (isType(object, EksaKind.datacenterConfig)) return EksaAnnotation.managedByCli;
      return isType(object, EksaKind.cluster) ? EksaAnnotation.paused : undefined;
    },
    needsHoldFor: (config, changes) =>
      isType(config, EksaKind.datacenterConfig) && changes.some(({ path }) => CLI_ONLY_FIELDS.includes(path)),
    withDefaults: (content) => withHealthChecksAsStored(withKubeletDefaults(content)),
    prepare: (documents) => withWorkflowsPlaced(documents.map(withMinorsAsTyped)),
  },

  readerFor(objects) {
    const byName = new Map(objects.ofType(EksaKind.cluster).map((object) => [object.metadata.name, object]));
    return ({ metadata: { namespace, name } }) => {
      const object = namespace === EKSA_NAMESPACE ? byName.get(name) : undefined;
      return object && { source: sourceOf(object, objects), rendering: renderingOf(object, objects) };
    };
  },

  // A cluster of another provider has no selector, and would seem to claim any host.
  assume: (objects) =>
    objects
      .ofType(EksaKind.cluster)
      .filter(isBareMetal)
      .filter(({ metadata }) => !objects.get(refOf(Kind.cluster, EKSA_NAMESPACE, metadata.name)))
      .flatMap((cluster) => renderEksAnywhere(cluster, objects)),
};

function sourceOf(object: KubeObject, objects: Objects): ClusterSource {
  const [configs, hardwareFailure] = [childrenOf(object, objects), hardwareFailureOf(object)];
  const { managementCluster, gitOpsRef } = eksaClusterView.read(object);
  const machineConfigs = configs.filter(({ kind }) => kind === EksaKind.machineConfig.kind);
  return {
    object,
    configs,
    generations: generationsOf(object, objects),
    selectors: () =>
      machineConfigs
        .flatMap((ref) => objects.get(ref) ?? [])
        .map((config) => selectorOfAffinity(affinityIn(config))),
    hardwareFailure,
    awaitsBmc: hardwareFailure === 'MachineInvalid',
    managementCluster,
    namesGitOps: Boolean(gitOpsRef?.name),
  };
}

function renderingOf(object: KubeObject, objects: Objects): Rendering {
  const failureIn = (cluster: KubeObject) => statusView.readField(cluster, 'failureMessage');
  const failure = failureIn(object) && failureIn(redact(object));
  return {
    isDone: isReconciled(object, objects),
    hasRead: hasObservedGeneration({ object }) && !failure,
    failure,
  };
}
