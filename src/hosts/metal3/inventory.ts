import { withFields } from '../../api/build.js';
import { CONTROL_PLANE_ENDPOINT } from '../../api/cluster-api.js';
import { Kind, Metal3Kind } from '../../kube/kinds.js';
import { Label, Metal3Name } from '../../kube/names.js';
import { conditionOf, isType, type KubeObject, refOf, refTo } from '../../kube/objects.js';
import { addressOf } from '../../model/host.js';
import { annotationOf } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import { withoutUrlSecrets } from '../../secrets/text.js';
import { isDefined } from '../../support/collections.js';
import type { Diagnosis, HostInventory } from '../inventory.js';
import { freeAddresses, poolsNamedIn } from './address-pools.js';
import { inVersion } from './conversion.js';
import { ownerOf, readBmc, serverOf, standingOf, whyNotReleasable } from './hosts.js';
import { hostObjects } from './row-objects.js';
import { selectorOf } from './selector.js';
import { metal3Specs } from './specs.js';
import { hostView, METAL3_VIEWS, templateView } from './views.js';

export function dataTemplateOf(template: KubeObject) {
  const { dataTemplate, dataTemplateNamespace = template.metadata.namespace } = templateView.read(template);
  return dataTemplate === undefined
    ? undefined
    : refOf(Metal3Kind.dataTemplate, dataTemplateNamespace, dataTemplate);
}

export const metal3: HostInventory = {
  name: 'metal3',
  title: 'Metal3',
  apiGroup: Metal3Kind.host.group,
  definitions: [Metal3Kind.cluster, Metal3Kind.machineTemplate, Metal3Kind.addressPool],
  views: METAL3_VIEWS,
  knownSpecs: metal3Specs,
  endpoints: [{ type: Metal3Kind.cluster, ...CONTROL_PLANE_ENDPOINT }],
  inVersion,
  hostKind: Metal3Kind.host,
  bmcKind: Metal3Kind.host,
  machineKind: Metal3Kind.machine,
  templateKind: Metal3Kind.machineTemplate,
  writeOrder: [Metal3Kind.host],
  ownerLabels: [],
  controllersKeys: [Label.cluster, Metal3Name.reuse, Metal3Name.watched, 'baremetalhost.metal3.io/status'],
  bmcController: "Metal3's bare-metal operator",
  lostServerAdvice: (host) =>
    `annotate ${host} with ${Metal3Name.detached}, and then delete it and its Machine, if the server is gone for good`,
  claimsWithinNamespace: true,

  // The provider reads these from the template in use. In a new template they would come too late for the hosts that leave.
  editedInPlace: [
    [Metal3Kind.machineTemplate, ['spec.nodeReuse', 'spec.template.spec.automatedCleaningMode']],
    [Metal3Kind.addressPool, ['spec']],
  ],
  immutable: [
    [Metal3Kind.dataTemplate, ['spec.metaData', 'spec.networkData']],
    [Metal3Kind.addressPool, ['spec.namePrefix']],
  ],

  objectsNamedBy(object) {
    if (isType(object, Metal3Kind.dataTemplate)) return poolsNamedIn(object);
    if (isType(object, Metal3Kind.machineTemplate)) return [dataTemplateOf(object)].filter(isDefined);
    if (!isType(object, Metal3Kind.host)) return [];
    const { earlyNetworkData, networkData } = hostView.read(object);
    return [earlyNetworkData, networkData]
      .filter(isDefined)
      .map((name) => refOf(Kind.secret, object.metadata.namespace, name));
  },

  ownerOf,
  standingOf,
  readBmc,
  serverOf,
  selectorOf,
  whyNotReleasable,
  freeAddresses,
  cleansOnRelease: (host) => hostView.readField(host, 'cleaning') !== 'disabled',
  bmcRefOf: (host) => (hostView.readField(host, 'bmcAddress') ? refTo(host) : undefined),
  addressesOf: (host) => addressOf('MAC', hostView.readField(host, 'mac')),

  /** The annotation is written at the claim, and the provider id only once the host is installed. */
  hostOf(providerId = '', infrastructure) {
    const isOwn = infrastructure && isType(infrastructure, Metal3Kind.machine);
    const claimed = isOwn ? annotationOf(infrastructure, Metal3Name.host) : undefined;
    const [, namespace, name] =
      /^([^/]+)\/(.+)$/.exec(claimed ?? '') ?? /^metal3:\/\/([^/]+)\/([^/]+)\//.exec(providerId) ?? [];
    return name ? { namespace, name } : undefined;
  },

  installsImage: (template, image) =>
    withoutUrlSecrets(templateView.readField(template, 'imageUrl') ?? '') === withoutUrlSecrets(image),

  evidenceFor: (machine) => [{ ...Metal3Kind.machine, ...machine }],
  diagnose,

  objectsOfRow: (row, namespace) => Object.values(hostObjects(row, namespace)),
  // The provider picks at random.
  weigherFor: () => undefined,

  assumeClaim(host, { namespace, name }) {
    const path = `${host.metadata.namespace}/${host.metadata.name}`;
    const { group, kind } = Metal3Kind.machine;
    return {
      spec: { providerID: `metal3://${path}/${name}` },
      annotations: { [Metal3Name.host]: path },
      host: withFields(host, {
        'spec.consumerRef': { apiVersion: `${group}/v1beta2`, kind, namespace, name },
      }),
    };
  },
};

function diagnose(evidence: Objects): Diagnosis {
  const [[host], [machine]] = [evidence.ofType(Metal3Kind.host), evidence.ofType(Metal3Kind.machine)];
  if (!host)
    return {
      releaseFault: machine?.metadata.deletionTimestamp
        ? undefined
        : 'its BareMetalHost is gone: delete this Machine',
    };
  const { state: progress, errorType, error } = hostView.read(host);
  const fault =
    error && `${errorType ?? 'error'} on its BareMetalHost, which the operator retries: see its status`;
  if (machine?.metadata.deletionTimestamp) {
    const slow =
      progress === 'deprovisioning' ? 'its host is still being cleaned: check netboot and DHCP' : undefined;
    return { progress, releaseFault: whyNotReleasable(host, machine) ?? fault ?? slow };
  }
  return { progress, buildFault: fault ?? buildFault(progress, machine) };
}

function buildFault(state: string | undefined, machine: KubeObject | undefined): string {
  if (state === 'provisioned') return 'the image is written, but the host has not joined: see its console';
  const waitsForData = ['Metal3DataReady', 'AssociateMetal3MachineMetaData'].some(
    (type) => conditionOf(machine, type)?.reason === 'WaitingForMetal3Data',
  );
  return waitsForData
    ? 'it waits for its network data. If an IPPool ran out, add addresses and then delete this Machine: a failed claim is not retried'
    : 'its host is not being installed: check netboot, DHCP and the image URL';
}
