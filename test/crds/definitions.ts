import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { ClusterApiVersion } from '../../src/api/versions.js';
import type { KubeObject } from '../../src/kube/objects.js';

/** Kinds by group and version. `*` is the Cluster API generation, and `+` marks a status subresource. */
const KINDS = {
  'anywhere.eks.amazonaws.com/v1alpha1': `Cluster+ TinkerbellDatacenterConfig+ TinkerbellMachineConfig+
    TinkerbellTemplateConfig+ OIDCConfig+ AWSIamConfig+ FluxConfig+ GitOpsConfig+ Bundles+ EKSARelease+
    ControlPlaneUpgrade+ MachineDeploymentUpgrade+ NodeUpgrade+`,
  'distro.eks.amazonaws.com/v1alpha1': 'Release',
  'cluster.x-k8s.io/*': 'Cluster+ ClusterClass+ MachineDeployment+ MachineSet+ MachinePool+ Machine+',
  'controlplane.cluster.x-k8s.io/*': `KubeadmControlPlane+ KubeadmControlPlaneTemplate RKE2ControlPlane+
    RKE2ControlPlaneTemplate KThreesControlPlane+ K0sControlPlane+ K0smotronControlPlane+`,
  'controlplane.cluster.x-k8s.io/v1alpha3': 'TalosControlPlane+',
  'controlplane.cluster.x-k8s.io/v1alpha2': 'KamajiControlPlane+',
  'bootstrap.cluster.x-k8s.io/*': `KubeadmConfig+ KubeadmConfigTemplate RKE2ConfigTemplate
    KThreesConfigTemplate K0sWorkerConfigTemplate`,
  'bootstrap.cluster.x-k8s.io/v1alpha3': 'TalosConfig+ TalosConfigTemplate',
  'clusterctl.cluster.x-k8s.io/v1alpha3': 'Provider',
  'infrastructure.cluster.x-k8s.io/v1beta1':
    'TinkerbellCluster+ TinkerbellMachine+ TinkerbellMachineTemplate',
  'infrastructure.cluster.x-k8s.io/*': `DockerCluster+ DockerClusterTemplate DockerMachine+ DockerMachineTemplate
    DockerMachinePool+ DockerMachinePoolTemplate`,
  'infrastructure.cluster.x-k8s.io/v1beta2':
    'Metal3Cluster+ Metal3Machine+ Metal3MachineTemplate Metal3DataTemplate+',
  'metal3.io/v1alpha1': 'BareMetalHost+',
  'ipam.metal3.io/v1alpha1': 'IPPool+',
  'tinkerbell.org/v1alpha1': 'Hardware+ Workflow+ Template+',
  'bmc.tinkerbell.org/v1alpha1': 'Machine+ Job+',
};

const PLURALS: Record<string, string> = {
  Bundles: 'bundles',
  Hardware: 'hardware',
  ClusterClass: 'clusterclasses',
};

/** A CRD that takes any content. */
export function minimalCrd(group: string, version: string, kind: string, status = true): KubeObject {
  const plural = PLURALS[kind] ?? `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [
        { name: version, served: true, storage: true, schema, subresources: status ? { status: {} } : {} },
      ],
    },
  };
}

/** The providers that few tests need. Their CRDs would double the time that a server takes to start. */
const UNUSUAL = [/^(Metal3|BareMetalHost|IPPool)/, /^RKE2/, /^KThrees/, /^K0s/, /^Talos/, /^Kamaji/];

/**
 * The CRDs of a management cluster. Those in `$REFIT_UPSTREAM/crds` take the place of the minimal ones. If `inUse` is
 * given, an unusual provider's are left out unless it has one of those kinds.
 */
export function testCrds(generation: ClusterApiVersion, { inUse }: { inUse?: string[] } = {}): KubeObject[] {
  const unused = inUse ? UNUSUAL.filter((provider) => !inUse.some((kind) => provider.test(kind))) : [];
  return Object.entries(KINDS).flatMap(([apiVersion, kinds]) => {
    const [group, version] = apiVersion.replace('*', generation).split('/');
    return kinds
      .split(/\s+/)
      .filter((entry) => !unused.some((provider) => provider.test(entry)))
      .map((entry) => minimalCrd(group, version, entry.replace('+', ''), entry.endsWith('+')))
      .map((crd) => upstreamCrd(crd.metadata.name, generation, version) ?? crd);
  });
}

const parsed = new Map();

/** Descriptions are most of a CRD's weight, and validate nothing. */
const withoutProse = (key, value) => (key === 'description' && typeof value === 'string' ? undefined : value);

/** Serves one version alone, since no conversion webhook runs here. */
function upstreamCrd(name: string, generation: ClusterApiVersion, version: string): KubeObject | undefined {
  if (!process.env.REFIT_UPSTREAM) return undefined;
  const root = join(process.env.REFIT_UPSTREAM, 'crds');
  const file = readdirSync(root)
    .filter((folder) => !folder.startsWith('capi-') || folder === `capi-${generation}`)
    .map((folder) => join(root, folder, name.replace(/^(\w+)\.(.*)$/, '$2_$1.yaml')))
    .find((candidate) => existsSync(candidate));
  if (!file) return undefined;
  if (!parsed.has(file)) parsed.set(file, parse(readFileSync(file, 'utf8'), withoutProse));
  const { apiVersion, kind, spec } = parsed.get(file);
  const isOwnVersion = /^(RKE2|KThrees|K0s)/.test(spec.names.kind);
  const versions = spec.versions
    .filter((each) => (isOwnVersion ? each.name === version : each.storage))
    .map((each) => ({ ...each, storage: true }));
  return { apiVersion, kind, metadata: { name }, spec: { ...spec, conversion: undefined, versions } };
}
