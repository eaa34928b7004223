import { isIP } from 'node:net';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { unique } from '../../support/collections.js';
import { valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { firstKeyOf } from './defaults.js';
import { MINOR } from './minors.js';
import type { Rule } from './rule.js';
import type { DatacenterSpec, MachineSpec } from './schema.js';
import { type Config, type NodeGroup, nameOf, nodeGroupsOf, placeOf, type Specs } from './specs.js';

const OS_FAMILIES = ['ubuntu', 'redhat', 'bottlerocket'];

function urlRule(field: string, url: string | undefined): Rule {
  return [url && !URL.canParse(url), field, `${field} must be a URL`];
}

export function datacenterRules({ cluster, datacenter }: Specs): Rule[] {
  const { tinkerbellIP, hookIsoURL, isoBoot, hookImagesURLPath, osImageURL } = datacenter.spec;
  return [
    [!isIP(tinkerbellIP), 'tinkerbellIP', 'tinkerbellIP must be an IP address'],
    [
      tinkerbellIP === cluster.spec.controlPlaneConfiguration.endpoint.host,
      'tinkerbellIP',
      "tinkerbellIP must differ from the control plane's endpoint",
    ],
    [hookIsoURL && !isoBoot, 'hookIsoURL', 'hookIsoURL needs isoBoot: true'],
    [hookIsoURL && !hookIsoURL.endsWith('.iso'), 'hookIsoURL', 'hookIsoURL must end in .iso'],
    [
      cluster.spec.proxyConfiguration && !hookImagesURLPath,
      'hookImagesURLPath',
      'behind a proxy, hookImagesURLPath must be set, to a place that hosts reach without it',
    ],
    urlRule('osImageURL', osImageURL),
    urlRule('hookImagesURLPath', hookImagesURLPath),
  ];
}

/** `machines` are all that the cluster uses, the control plane's first. */
export function machineRules(
  { spec, stored }: Config<MachineSpec>,
  machines: Config<MachineSpec>[],
  datacenter: DatacenterSpec,
): Rule[] {
  const { osFamily = '', osImageURL, hostOSConfiguration: host } = spec;
  const shared = datacenter.osImageURL;
  const needsImage = osFamily !== 'bottlerocket' || machines.some((other) => other.spec.osImageURL);
  const family = machines[0]?.spec.osFamily;
  return [
    [!OS_FAMILIES.includes(osFamily), 'osFamily', `osFamily must be one of ${listOf(OS_FAMILIES)}`],
    [osFamily !== family, 'osFamily', `osFamily must be ${family}, like the control plane's`],
    [!stored && !firstKeyOf(spec), 'users', 'a new machine config needs an SSH key for its first user'],
    [
      osImageURL && shared,
      'osImageURL',
      'osImageURL is also set on the datacenter config; keep one of the two',
    ],
    [
      !osImageURL && !shared && needsImage,
      'osImageURL',
      'osImageURL must be set, on the datacenter config or on every machine config',
    ],
    [
      (host?.certBundles || host?.bottlerocketConfiguration) && osFamily !== 'bottlerocket',
      'hostOSConfiguration',
      'certBundles and bottlerocketConfiguration are only for Bottlerocket',
    ],
    urlRule('osImageURL', osImageURL),
  ];
}

/** As pkg/api/v1alpha1/hostosconfig.go has them. */
export function hostRules({ object, spec }: Config<MachineSpec>): Rule[] {
  const { ntpConfiguration, certBundles = [], bottlerocketConfiguration } = spec.hostOSConfiguration ?? {};
  const { kubernetes = {}, kernel, boot } = bottlerocketConfiguration ?? {};
  const ntp = 'hostOSConfiguration.ntpConfiguration';
  const bottlerocket = 'hostOSConfiguration.bottlerocketConfiguration';
  const badServers = ntpConfiguration?.servers?.filter((server) => !isNtpServer(server)) ?? [];
  const names = [
    ...(kubernetes.allowedUnsafeSysctls ?? []),
    ...Object.keys({ ...kernel?.sysctlSettings, ...boot?.bootKernelParameters }),
  ];
  return [
    [
      valueAt(object, `spec.${ntp}`) && !ntpConfiguration,
      ntp,
      'ntpConfiguration needs a server; to have none, remove it',
    ],
    [
      badServers.length > 0,
      `${ntp}.servers`,
      `an NTP server must be a host name or an address, not ${listOf(badServers.map((server) => JSON.stringify(server)))}`,
    ],
    [
      certBundles.some(({ name, data }) => !name || !data),
      'hostOSConfiguration.certBundles',
      'each of certBundles needs a name and data',
    ],
    [names.includes(''), bottlerocket, 'a sysctl or kernel parameter needs a name'],
    [
      kubernetes.clusterDNSIPs?.some((address) => !isIP(address)),
      `${bottlerocket}.kubernetes.clusterDNSIPs`,
      'each of clusterDNSIPs must be an IP address',
    ],
    [(kubernetes.maxPods ?? 0) < 0, `${bottlerocket}.kubernetes.maxPods`, 'maxPods cannot be negative'],
  ];
}

function isNtpServer(server: string): boolean {
  const url = server.includes('://') ? server : `udp://${server}`;
  return isIP(server) !== 0 || (URL.canParse(url) && new URL(url).host !== '' && !/\s/.test(server));
}

export function selectionRules({ hardwareSelector, hardwareAffinity }: MachineSpec): Rule[] {
  const { required = [], preferred = [] } = hardwareAffinity ?? {};
  const terms = [...required, ...preferred.map((preference) => preference.hardwareAffinityTerm)];
  const expressions = terms.flatMap((term) => term.labelSelector.matchExpressions ?? []);
  const field = 'hardwareAffinity';
  return [
    [
      !hardwareSelector === !hardwareAffinity,
      'hardwareSelector',
      'set exactly one of hardwareSelector and hardwareAffinity',
    ],
    [
      Object.keys(hardwareSelector ?? {}).length > 1,
      'hardwareSelector',
      'hardwareSelector takes exactly one label; use hardwareAffinity for more',
    ],
    [hardwareAffinity && required.length === 0, field, 'hardwareAffinity needs at least one required term'],
    [
      preferred.some(({ weight }) => weight < 1 || weight > 100),
      `${field}.preferred`,
      'a weight must be from 1 to 100',
    ],
    [
      expressions.some(({ operator, values }) => operator.endsWith('In') === !values),
      field,
      'In and NotIn need values, and Exists and DoesNotExist take none',
    ],
  ];
}

/** Upstream looks for the version anywhere in the URL, so even the server's address can satisfy it. */
export function checkImage({ imageUrl, minor, machine }: NodeGroup, specs: Specs): Finding[] {
  if (!imageUrl || !URL.canParse(imageUrl) || !MINOR.test(minor)) return [];
  const holder = machine.spec.osImageURL ? machine : specs.datacenter;
  const place = () => placeOf(holder, 'spec', 'osImageURL');
  const names = (text: string) => text.replace(/[-._]/g, '').includes(minor.replace('.', ''));
  if (!names(imageUrl)) {
    const isShared = unique(nodeGroupsOf(specs).map((group) => group.minor)).length > 1;
    const fix = isShared
      ? 'Give each version a machine config with its own image'
      : `Point it at an image built for ${minor}`;
    const message = `${nameOf(holder)}: osImageURL does not name Kubernetes ${minor}. ${fix}.`;
    return [blocker('image-version', message, place())];
  }
  if (names(new URL(imageUrl).pathname)) return [];
  const message = `${nameOf(holder)}: osImageURL names Kubernetes ${minor} only outside its path. Check that the image is built for ${minor}.`;
  return [warning('image-version', message, place())];
}
