import { EksaKind } from '../../kube/kinds.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { Objects } from '../../model/objects.js';
import { datacenterOf, runsStack } from '../../model/stack.js';
import { numberAt, objectsAt, textAt, textsAt, valueAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';

/** What the stack's values take from the management cluster and its datacenter config. */
export type Site = {
  tinkerbellIp?: string;
  podCidr?: string;
  hookImagesUrl?: string;
  hookIsoUrl?: string;
  loadBalancer: boolean;
  loadBalancerInterface?: string;
  mirror?: Mirror;
  proxy?: { http: string; https: string; bypass: string[] };
};

export type Mirror = {
  /** `host:port`. */
  address: string;
  /** By the registry that it stands in for. */
  namespaces: Record<string, string>;
  authenticate: boolean;
  insecure: boolean;
  certificate?: string;
};

/** The self-managed cluster, on which the one stack runs. */
export interface Management {
  live: KubeObject;
  /** Whether the files say anything of it, its datacenter or its release. Otherwise its stack is left alone. */
  described: boolean;
  current: Site;
  desired: Site;
}

export function findManagement({ desired, fleet }: PlanContext): Management | undefined {
  const live = fleet.objects.ofType(EksaKind.cluster).find(runsStack);
  if (!live) return undefined;
  const files = new Objects(desired.documents.map(({ object }) => object));
  const cluster = files.get(refTo(live));
  const datacenter = files.get(datacenterOf(cluster ?? live));
  const liveDatacenter = fleet.objects.get(datacenterOf(live));
  const hasBundles = files.ofType(EksaKind.bundles).length > 0;
  return {
    live,
    described: hasBundles || cluster !== undefined || datacenter !== undefined,
    current: readSite(live, liveDatacenter),
    desired: readSite(cluster ?? live, datacenter ?? liveDatacenter),
  };
}

function readSite(cluster: KubeObject, datacenter: KubeObject | undefined): Site {
  const tinkerbellIp = textAt(datacenter, 'spec.tinkerbellIP');
  const hasWorkers = objectsAt(cluster, 'spec.workerNodeGroupConfigurations').length > 0;
  return {
    tinkerbellIp,
    podCidr: textAt(cluster, 'spec.clusterNetwork.pods.cidrBlocks.0'),
    hookImagesUrl: textAt(datacenter, 'spec.hookImagesURLPath'),
    hookIsoUrl: textAt(datacenter, 'spec.hookIsoURL'),
    loadBalancer: hasWorkers && valueAt(datacenter, 'spec.skipLoadBalancerDeployment') !== true,
    loadBalancerInterface: textAt(datacenter, 'spec.loadBalancerInterface'),
    mirror: readMirror(cluster),
    proxy: readProxy(cluster, tinkerbellIp),
  };
}

function readMirror(cluster: KubeObject): Mirror | undefined {
  const mirror = valueAt(cluster, 'spec.registryMirrorConfiguration');
  const endpoint = textAt(mirror, 'endpoint');
  if (endpoint === undefined) return undefined;
  const port = textAt(mirror, 'port') ?? numberAt(mirror, 'port') ?? 443;
  const namespaces = objectsAt(mirror, 'ociNamespaces').map((entry) => [
    textAt(entry, 'registry'),
    textAt(entry, 'namespace') ?? '',
  ]);
  return {
    address: `${endpoint.includes(':') ? `[${endpoint}]` : endpoint}:${port}`,
    namespaces: Object.fromEntries(namespaces),
    authenticate: valueAt(mirror, 'authenticate') === true,
    insecure: valueAt(mirror, 'insecureSkipVerify') === true,
    certificate: textAt(mirror, 'caCertContent'),
  };
}

function readProxy(cluster: KubeObject, tinkerbellIp: string | undefined): Site['proxy'] {
  const proxy = valueAt(cluster, 'spec.proxyConfiguration');
  if (!proxy) return undefined;
  const bypass = [
    ...textsAt(cluster, 'spec.clusterNetwork.pods.cidrBlocks'),
    ...textsAt(cluster, 'spec.clusterNetwork.services.cidrBlocks'),
    ...textsAt(proxy, 'noProxy'),
    'localhost',
    '127.0.0.1',
    '.svc',
    textAt(cluster, 'spec.controlPlaneConfiguration.endpoint.host') ?? [],
    tinkerbellIp ?? [],
  ].flat();
  return { http: textAt(proxy, 'httpProxy') ?? '', https: textAt(proxy, 'httpsProxy') ?? '', bypass };
}

/** Where the mirror keeps an image or a chart. */
export function mirrored(reference: string, mirror: Mirror | undefined): string {
  if (!mirror) return reference;
  const [registry = '', ...path] = reference.split('/');
  return [mirror.address, mirror.namespaces[registry], ...path].filter(Boolean).join('/');
}
