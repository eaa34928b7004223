import {
  anything,
  flag,
  list,
  parseFields,
  section,
  text,
  texts,
  type Viewed,
  view,
} from '../../api/view.js';
import { EksaKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import { datacenterOf, managerIn } from '../../model/stack-objects.js';
import type { PlanContext } from '../context.js';
import { documentFor, documentsOf } from '../scope.js';

const ALWAYS_DIRECT = ['localhost', '127.0.0.1', '.svc'];
const OWN_REGISTRY = 'public.ecr.aws';
const TAINTS = { effect: text('effect') };

/** What the stack depends on in EKS Anywhere's Cluster and datacenter config. */
export const siteView = view({
  release: text('spec.eksaVersion'),
  endpoint: text('spec.controlPlaneConfiguration.endpoint.host'),
  taints: list('spec.controlPlaneConfiguration.taints', TAINTS),
  workers: list('spec.workerNodeGroupConfigurations', { name: text('name'), taints: list('taints', TAINTS) }),
  podCidrs: texts('spec.clusterNetwork.pods.cidrBlocks'),
  serviceCidrs: texts('spec.clusterNetwork.services.cidrBlocks'),
  mirror: section('spec.registryMirrorConfiguration'),
  proxy: section('spec.proxyConfiguration'),
});

const DATACENTER = {
  tinkerbellIp: text('spec.tinkerbellIP'),
  hookImagesUrl: text('spec.hookImagesURLPath'),
  hookIsoUrl: text('spec.hookIsoURL'),
  skipsLoadBalancer: flag('spec.skipLoadBalancerDeployment'),
  loadBalancerInterface: text('spec.loadBalancerInterface'),
};

const MIRROR = {
  endpoint: text('endpoint'),
  port: anything('port'),
  namespaces: list('ociNamespaces', { registry: text('registry'), namespace: text('namespace') }),
  authenticate: flag('authenticate'),
  insecure: flag('insecureSkipVerify'),
  certificate: text('caCertContent'),
};

const PROXY = { http: text('httpProxy'), https: text('httpsProxy'), noProxy: texts('noProxy') };

type Cluster = Viewed<typeof siteView>;
export type Site = ReturnType<typeof readSite>;
export type Mirror = NonNullable<Site['mirror']>;

/** The self-managed cluster, on which the one stack runs. */
export interface Management {
  live: Cluster;
  /** As the files have it, or else the live one. */
  wanted: Cluster;
  /** The release of EKS Anywhere's running controllers. It may be ahead of every cluster's own. */
  release?: string;
  /** Whether the plan is for a release, or the files hold its Cluster, its datacenter config or a Bundles. If not, its stack is left alone. */
  described: boolean;
  current: Site;
  desired: Site;
}

export function findManagement(context: PlanContext): Management | undefined {
  const { objects } = context.fleet;
  const stored = managerIn(objects);
  if (!stored) return undefined;
  const cluster = documentFor(context, refTo(stored))?.object;
  const datacenter = documentFor(context, datacenterOf(cluster ?? stored))?.object;
  const liveDatacenter = objects.get(datacenterOf(stored));
  const [live, wanted] = [siteView.read(stored), siteView.read(cluster ?? stored)];
  return {
    live,
    wanted,
    release: annotationOf(stored, EksaAnnotation.componentsVersion) ?? live.release,
    described:
      (context.release ?? cluster ?? datacenter ?? documentsOf(context, EksaKind.bundles)[0]) !== undefined,
    current: readSite(live, liveDatacenter),
    desired: readSite(wanted, datacenter ?? liveDatacenter),
  };
}

/** What the stack's values take from the management cluster and its datacenter config. */
function readSite(cluster: Cluster, datacenter: KubeObject | undefined) {
  const { skipsLoadBalancer, ...settings } = parseFields(DATACENTER, datacenter);
  const { podCidrs, serviceCidrs, endpoint = [] } = cluster;
  const { http = '', https = '', noProxy } = parseFields(PROXY, cluster.proxy);
  const bypass = [
    podCidrs,
    serviceCidrs,
    noProxy,
    ALWAYS_DIRECT,
    endpoint,
    settings.tinkerbellIp ?? [],
  ].flat();
  return {
    ...settings,
    podCidr: podCidrs[0] || undefined,
    loadBalancer: cluster.workers.length > 0 && !skipsLoadBalancer,
    mirror: readMirror(cluster),
    proxy: cluster.proxy && { http, https, bypass },
  };
}

export function readMirror(cluster: Cluster) {
  const { endpoint, port, namespaces, ...access } = parseFields(MIRROR, cluster.mirror);
  if (endpoint === undefined) return undefined;
  const registries = namespaces.length > 0 ? namespaces : [{ registry: OWN_REGISTRY, namespace: '' }];
  return {
    address: `${endpoint.includes(':') ? `[${endpoint}]` : endpoint}:${port || 443}`,
    /** By the registry that it stands in for. */
    namespaces: Object.fromEntries(
      registries.map(({ registry = '', namespace = '' }) => [registry, namespace]),
    ),
    access,
  };
}

/**
 * Where an image or a chart is fetched from. A mirror stands in only for the registries that it lists: see
 * `ReplaceRegistry` in pkg/registrymirror/registrymirror.go.
 */
export function mirrored(reference: string, mirror: Mirror | undefined): string {
  const [registry = '', ...path] = reference.split('/');
  if (!mirror || !Object.hasOwn(mirror.namespaces, registry)) return reference;
  return [mirror.address, mirror.namespaces[registry], ...path].filter(Boolean).join('/');
}

/** Bundles that were made for a site may name its mirror themselves, with or without the usual port. */
export function isInMirror(reference: string, { address }: Mirror): boolean {
  return [address, address.replace(/:443$/, '')].some((host) => reference.startsWith(`${host}/`));
}
