// Stands in for `template.go` and `config/` in EKS Anywhere's `pkg/providers/tinkerbell/`. The output is of no use to
// a real host, but each input reaches the same object as upstream, which decides what is replaced.
import { parse, stringify } from 'yaml';
import { EksaAnnotation } from '../../../kube/names.js';
import { isDefined, sortedBy } from '../../../support/collections.js';
import { mapTexts } from '../../../support/fields.js';
import {
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  textAt,
  textMap,
  textsAt,
  valueAt,
} from '../../../support/json.js';
import { isEmpty } from '../../store/content.js';
import type { Generation } from '../../upstream.js';
import type { Release } from './releases.js';
import { affinityOf, type ClusterSpec, imageOf, kubeletSettingsOf, osFamilyOf, type Part } from './spec.js';

export interface Renderer {
  spec: ClusterSpec;
  release: Release;
  clusterApi: Generation;
  newerController: boolean;
  /** Compiled into the controller's default workflow. */
  metadataPort: number;
}

export interface Rendering {
  version: string;
  /** The TinkerbellMachineTemplate's `spec.template.spec`. */
  machine: JsonObject;
  /** The control plane's `kubeadmConfigSpec`, or the KubeadmConfigTemplate's `spec.template.spec`. */
  kubeadm: JsonObject;
}

const PUBLIC_REGISTRY = 'public.ecr.aws';

const clusterField = ({ spec }: Renderer, path: string) => valueAt(spec.cluster, `spec.${path}`);

const yamlTexts = new Map<string, string>();

/** Every pass renders the same few values again, and writing YAML would be most of its cost. */
function yaml(value: Json): string {
  const key = JSON.stringify(value);
  const text = yamlTexts.get(key) ?? stringify(value, { sortMapEntries: true, lineWidth: 0 });
  yamlTexts.set(key, text);
  return text;
}

/** Upstream's templates print these values bare, so YAML 1.1 reads some of them as numbers or booleans. */
function unquoted<Value extends Json>(value: Value): Value {
  return mapTexts(value, (text) => {
    if (!/^([\d.]|(y|n|yes|no|on|off|true|false)$)/i.test(text)) return text;
    const read: unknown = parse(text, { version: '1.1' });
    return typeof read === 'number' || typeof read === 'boolean' ? String(read) : text;
  });
}

const unlessBlank = <Value extends Json | undefined>(value: Value) => (isEmpty(value) ? undefined : value);

function file(path: string, content: Json | undefined): JsonObject | undefined {
  if (content === undefined || isEmpty(content)) return undefined;
  return { path, content: typeof content === 'string' ? content : yaml(content) };
}

function argumentsOf({ clusterApi }: Renderer, values: JsonObject): Json | undefined {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== '');
  const pairs = sortedBy(given, ([name]) => name).map(([name, value]) => ({ name, value: String(value) }));
  if (pairs.length === 0) return undefined;
  return clusterApi === 'v1beta2' ? pairs : Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}

function registryOf(renderer: Renderer): string {
  const mirror = clusterField(renderer, 'registryMirrorConfiguration');
  const endpoint = textAt(mirror, 'endpoint');
  return endpoint ? `${endpoint}:${textAt(mirror, 'port') ?? '443'}` : PUBLIC_REGISTRY;
}

function proxyOf(renderer: Renderer): JsonObject | undefined {
  const proxy = clusterField(renderer, 'proxyConfiguration');
  if (!isObject(proxy)) return undefined;
  const direct = [
    'clusterNetwork.pods.cidrBlocks',
    'clusterNetwork.services.cidrBlocks',
    'controlPlaneConfiguration.endpoint.host',
  ];
  const noProxy = [...listAt(proxy, 'noProxy'), ...direct.map((path) => clusterField(renderer, path))];
  return { HTTP_PROXY: proxy.httpProxy, HTTPS_PROXY: proxy.httpsProxy, NO_PROXY: noProxy.join(',') };
}

function tinkerbellAddresses({ spec }: Renderer): string[] {
  const bootstrap = spec.cluster.metadata.annotations?.[EksaAnnotation.bootstrapIp];
  return [bootstrap, textAt(spec.datacenter, 'spec.tinkerbellIP')].filter(isDefined);
}

function defaultWorkflow(renderer: Renderer, part: Part, version: string): JsonObject {
  const image =
    imageOf(renderer.spec, part) ??
    `https://images.example/bottlerocket-${version}-${renderer.release.name}.img.gz`;
  const port = renderer.metadataPort;
  const metadata = tinkerbellAddresses(renderer).map((address) => `http://${address}:${port}`);
  const actions = [
    { name: 'stream image to disk', environment: { IMG_URL: image, ...proxyOf(renderer) } },
    { name: `configure ${osFamilyOf(part)}`, environment: { METADATA_URLS: metadata.join(',') } },
    ...(renderer.newerController ? [{ name: 'reboot' }] : []),
  ];
  return { name: renderer.spec.cluster.metadata.name, tasks: [{ name: 'install', actions }] };
}

function machineOf(renderer: Renderer, part: Part, version: string): JsonObject {
  const workflow = objectAt(part.templateConfig, 'spec.template') ?? defaultWorkflow(renderer, part, version);
  const isoURL = `http://${tinkerbellAddresses(renderer)[0]}:7171/iso/hook.iso`;
  return {
    hardwareAffinity: unquoted(affinityOf(part)),
    bootOptions: valueAt(renderer.spec.datacenter, 'spec.isoBoot')
      ? { bootMode: 'iso', isoURL }
      : { bootMode: 'netboot' },
    templateOverride: yaml(workflow).replaceAll(PUBLIC_REGISTRY, registryOf(renderer)),
  };
}

/** The setting is free-form, so a zero or a `false` in it is kept. */
function kubeletFileOf({ spec }: Renderer, part: Part): string | undefined {
  const settings = kubeletSettingsOf(spec.cluster, part);
  return settings && yaml(settings);
}

/** What control-plane and worker nodes have in common. Only the first user's first key is ever rendered. */
function nodeOf(renderer: Renderer, part: Part, ownFiles: (JsonObject | undefined)[] = []): JsonObject {
  const { config, machineConfig } = part;
  const bottlerocket = osFamilyOf(part) === 'bottlerocket';
  const { ntpConfiguration, ...hostOs } = objectAt(machineConfig, 'spec.hostOSConfiguration') ?? {};
  const servers = unlessBlank(textsAt(ntpConfiguration, 'servers'));
  const key = textAt(machineConfig, 'spec.users.0.sshAuthorizedKeys.0')?.split(' ').slice(0, 2).join(' ');
  const labels = Object.entries(textMap(config.labels) ?? {}).map((label) => label.join('='));
  const kubeletExtraArgs = argumentsOf(renderer, {
    'provider-id': 'PROVIDER_ID',
    'node-labels': labels.sort().join(','),
    'resolv-conf': clusterField(renderer, 'clusterNetwork.dns.resolvConf.path'),
  });
  const files = [
    file('/etc/os-family', bottlerocket ? `bottlerocket ${renderer.release.name}` : osFamilyOf(part)),
    file('/etc/host-os.yaml', hostOs),
    file('/etc/containerd/proxy.yaml', proxyOf(renderer)),
    file('/etc/containerd/mirror.yaml', clusterField(renderer, 'registryMirrorConfiguration')),
    file('/etc/kubernetes/kubelet.yaml', bottlerocket ? undefined : kubeletFileOf(renderer, part)),
    ...ownFiles,
  ];
  return {
    joinConfiguration: {
      nodeRegistration: { kubeletExtraArgs, taints: unlessBlank(unquoted(config.taints ?? [])) },
    },
    files: files.filter(isDefined),
    ntp: servers && { enabled: true, servers },
    users: [
      { name: textAt(machineConfig, 'spec.users.0.name') ?? 'ec2-user', sshAuthorizedKeys: key && [key] },
    ],
  };
}

function controlPlaneOf(renderer: Renderer, part: Part, version: string): JsonObject {
  const { spec, release } = renderer;
  const { config } = part;
  const alone = spec.workers.length === 0;
  const kubeVip = {
    release: release.name,
    address: textAt(config, 'endpoint.host'),
    services: alone && !valueAt(spec.datacenter, 'spec.skipLoadBalancerDeployment'),
  };
  const identity = spec.identityProviders.map(({ kind, spec }) =>
    kind === 'OIDCConfig' ? (spec ?? kind) : kind,
  );
  const node = nodeOf(renderer, part, [
    file('/etc/kubernetes/manifests/kube-vip.yaml', config.skipLoadBalancerDeployment ? undefined : kubeVip),
    file('/etc/kubernetes/node.yaml', { release: release.name, runsWorkloads: alone }),
    file('/etc/kubernetes/audit-policy.yaml', config.auditPolicyContent),
    file('/etc/kubernetes/admission.yaml', config.skipAdmissionForSystemResources),
    file('/etc/kubernetes/identity.yaml', identity),
  ]);
  const apiServer = {
    certSANs: unlessBlank(config.certSans),
    extraArgs: argumentsOf(renderer, {
      profiling: 'false',
      'service-account-issuer': clusterField(renderer, 'podIamConfig.serviceAccountIssuer'),
      ...objectAt(config, 'apiServerExtraArgs'),
    }),
  };
  const build = version.replace(/^[^-]*/, '');
  return {
    ...node,
    clusterConfiguration: {
      imageRepository: `${PUBLIC_REGISTRY}/eks-distro/kubernetes`,
      etcd: { local: { imageTag: `v3.5.0${build}` } },
      dns: { imageTag: `v1.12.0${build}` },
      apiServer,
    },
  };
}

export function render(renderer: Renderer, part: Part): Rendering {
  const version = renderer.release.versionOf(part.minor);
  return {
    version,
    machine: machineOf(renderer, part, version),
    kubeadm: part.group === undefined ? controlPlaneOf(renderer, part, version) : nodeOf(renderer, part),
  };
}
