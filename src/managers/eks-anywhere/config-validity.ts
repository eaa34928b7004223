import { isIP } from 'node:net';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { firstKeyOf } from './defaults.js';
import type { DatacenterSpec, MachineSpec } from './schema.js';
import { type Config, type NodeGroup, nameOf, nodeGroupsOf, placeOf, type Specs } from './specs.js';
import type { Fault } from './validity.js';
import { MINOR } from './versions.js';
import { machineConfigView } from './views.js';

const OS_FAMILIES = ['ubuntu', 'redhat', 'bottlerocket'];

function* urlFaults(field: string, url: string | undefined): Generator<Fault> {
  if (url && !URL.canParse(url)) yield [field, `${field} must be a URL`];
}

export function* datacenterFaults({ cluster, datacenter }: Specs): Generator<Fault> {
  const { tinkerbellIP, hookIsoURL, isoBoot, hookImagesURLPath, osImageURL } = datacenter.spec;
  if (!isIP(tinkerbellIP)) yield ['tinkerbellIP', 'tinkerbellIP must be an IP address'];
  if (tinkerbellIP === cluster.spec.controlPlaneConfiguration.endpoint.host)
    yield ['tinkerbellIP', "tinkerbellIP must differ from the control plane's endpoint"];
  if (hookIsoURL && !isoBoot) yield ['hookIsoURL', 'hookIsoURL needs isoBoot: true'];
  if (hookIsoURL && !hookIsoURL.endsWith('.iso')) yield ['hookIsoURL', 'hookIsoURL must end in .iso'];
  if (cluster.spec.proxyConfiguration && !hookImagesURLPath)
    yield [
      'hookImagesURLPath',
      'behind a proxy, hookImagesURLPath must be set, to a place that hosts reach without it',
    ];
  yield* urlFaults('osImageURL', osImageURL);
  yield* urlFaults('hookImagesURLPath', hookImagesURLPath);
}

/** `machines` are all that the cluster uses, the control plane's first. */
export function* machineFaults(
  { spec, stored }: Config<MachineSpec>,
  machines: Config<MachineSpec>[],
  datacenter: DatacenterSpec,
): Generator<Fault> {
  const { osFamily = '', osImageURL, hostOSConfiguration: host } = spec;
  const shared = datacenter.osImageURL;
  const needsImage = osFamily !== 'bottlerocket' || machines.some((other) => other.spec.osImageURL);
  const family = machines[0]?.spec.osFamily;
  if (!OS_FAMILIES.includes(osFamily)) yield ['osFamily', `osFamily must be one of ${listOf(OS_FAMILIES)}`];
  if (osFamily !== family) yield ['osFamily', `osFamily must be ${family}, like the control plane's`];
  if (!stored && !firstKeyOf(spec))
    yield ['users', 'a new machine config needs an SSH key for its first user'];
  if (osImageURL && shared)
    yield ['osImageURL', 'osImageURL is also set on the datacenter config; keep one of the two'];
  if (!osImageURL && !shared && needsImage)
    yield ['osImageURL', 'osImageURL must be set, on the datacenter config or on every machine config'];
  if ((host?.certBundles || host?.bottlerocketConfiguration) && osFamily !== 'bottlerocket')
    yield ['hostOSConfiguration', 'certBundles and bottlerocketConfiguration are only for Bottlerocket'];
  yield* urlFaults('osImageURL', osImageURL);
}

/** See pkg/api/v1alpha1/hostosconfig.go. */
export function* hostFaults({ object, spec }: Config<MachineSpec>): Generator<Fault> {
  const { ntpConfiguration, certBundles = [], bottlerocketConfiguration } = spec.hostOSConfiguration ?? {};
  const { kubernetes = {}, kernel, boot } = bottlerocketConfiguration ?? {};
  const ntp = 'hostOSConfiguration.ntpConfiguration';
  const bottlerocket = 'hostOSConfiguration.bottlerocketConfiguration';
  const badServers = ntpConfiguration?.servers?.filter((server) => !isNtpServer(server)) ?? [];
  const names = [
    ...(kubernetes.allowedUnsafeSysctls ?? []),
    ...Object.keys({ ...kernel?.sysctlSettings, ...boot?.bootKernelParameters }),
  ];
  if (machineConfigView.read(object).ntp && !ntpConfiguration)
    yield [ntp, 'ntpConfiguration needs a server; to have none, remove it'];
  if (badServers.length > 0)
    yield [
      `${ntp}.servers`,
      `an NTP server must be a host name or an address, not ${listOf(badServers.map((server) => JSON.stringify(server)))}`,
    ];
  if (certBundles.some(({ name, data }) => !name || !data))
    yield ['hostOSConfiguration.certBundles', 'each of certBundles needs a name and data'];
  if (names.includes('')) yield [bottlerocket, 'a sysctl or kernel parameter needs a name'];
  if (kubernetes.clusterDNSIPs?.some((address) => !isIP(address)))
    yield [`${bottlerocket}.kubernetes.clusterDNSIPs`, 'each of clusterDNSIPs must be an IP address'];
  if ((kubernetes.maxPods ?? 0) < 0)
    yield [`${bottlerocket}.kubernetes.maxPods`, 'maxPods cannot be negative'];
}

function isNtpServer(server: string): boolean {
  const url = server.includes('://') ? server : `udp://${server}`;
  return isIP(server) !== 0 || (URL.canParse(url) && new URL(url).host !== '' && !/\s/.test(server));
}

export function* selectionFaults({ hardwareSelector, hardwareAffinity }: MachineSpec): Generator<Fault> {
  const { required = [], preferred = [] } = hardwareAffinity ?? {};
  const terms = [...required, ...preferred.map((preference) => preference.hardwareAffinityTerm)];
  const expressions = terms.flatMap((term) => term.labelSelector.matchExpressions ?? []);
  const field = 'hardwareAffinity';
  if (!hardwareSelector === !hardwareAffinity)
    yield ['hardwareSelector', 'set exactly one of hardwareSelector and hardwareAffinity'];
  if (Object.keys(hardwareSelector ?? {}).length > 1)
    yield ['hardwareSelector', 'hardwareSelector takes exactly one label; use hardwareAffinity for more'];
  if (hardwareAffinity && required.length === 0)
    yield [field, 'hardwareAffinity needs at least one required term'];
  if (preferred.some(({ weight }) => weight < 1 || weight > 100))
    yield [`${field}.preferred`, 'a weight must be from 1 to 100'];
  if (expressions.some(({ operator, values }) => operator.endsWith('In') === !values))
    yield [field, 'In and NotIn need values, and Exists and DoesNotExist take none'];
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
