import { withFields } from '../../api/build.js';
import { CONTROL_PLANE_ENDPOINT } from '../../api/cluster-api.js';
import { tinkerbellSpecs } from '../../api/specs/cluster-api.js';
import {
  bmcView,
  hardwareView,
  machineTemplateView,
  preferencesIn,
  selectorOfAffinity,
  TINKERBELL_VIEWS,
  tinkerbellMachineView,
  workflowView,
} from '../../api/tinkerbell.js';
import { Kind, TinkerbellKind } from '../../kube/kinds.js';
import { matchesLabels } from '../../kube/label-selector.js';
import { TinkerbellLabel } from '../../kube/names.js';
import { conditionOf, hasCondition, isType, type KubeObject, refOf } from '../../kube/objects.js';
import { addressOf } from '../../model/host.js';
import { withoutUrlSecrets } from '../../secrets/text.js';
import type { HostInventory } from '../inventory.js';
import { hostObjects } from './row-objects.js';

const { owner: OWNER, ownerNamespace: OWNER_NAMESPACE } = TinkerbellLabel;

/** IPMI's and Redfish's. */
const USUAL_PORTS = [623, 443];

function systemOf(bmc: KubeObject): string | undefined {
  const { port, ipmiPort, redfishPort, redfishSystem } = bmcView.read(bmc);
  const ports = new Set([port, ipmiPort, redfishPort].filter((each) => each && !USUAL_PORTS.includes(each)));
  return [...ports, redfishSystem].filter(Boolean).join(' ') || undefined;
}

export const hasFailedJob = (job: KubeObject) => hasCondition(job, 'Failed', 'True');

export const powerOffJobOf = ({ namespace, name }: { namespace?: string; name: string }) =>
  refOf(TinkerbellKind.bmcJob, namespace, `${name}-poweroff`);

export const tinkerbell: HostInventory = {
  name: 'tinkerbell',
  title: 'Tinkerbell',
  apiGroup: TinkerbellKind.hardware.group,
  definitions: [TinkerbellKind.cluster, TinkerbellKind.machineTemplate],
  views: TINKERBELL_VIEWS,
  knownSpecs: (version) => (version === 'v1beta1' ? tinkerbellSpecs() : []),
  endpoints: [{ type: TinkerbellKind.cluster, ...CONTROL_PLANE_ENDPOINT }],
  hostKind: TinkerbellKind.hardware,
  bmcKind: TinkerbellKind.bmc,
  machineKind: TinkerbellKind.machine,
  templateKind: TinkerbellKind.machineTemplate,
  extraLists: [{ type: TinkerbellKind.bmcJob, isWanted: hasFailedJob }],
  // A host can be claimed the moment its Hardware exists, so its BMC comes first.
  writeOrder: [TinkerbellKind.bmc, TinkerbellKind.hardware, TinkerbellKind.bmcJob],
  ownerLabels: [OWNER, OWNER_NAMESPACE],
  controllersKeys: ['v1alpha1.tinkerbell.org/'],
  volatileFields: /\.(netboot|allow_pxe|always_pxe)\b/,
  bmcController: 'Rufio',
  lostServerAdvice: (host) => `take ${host} out of it and plan with --prune-hardware`,
  serialClaimsFlag: '--tinkerbellmachine-concurrency=1',
  refusesClasses: true,

  ownerOf({ metadata: { labels = {}, namespace } }) {
    const name = labels[OWNER];
    return name === undefined
      ? undefined
      : refOf(TinkerbellKind.machine, labels[OWNER_NAMESPACE] ?? namespace, name);
  },

  bmcRefOf(hardware) {
    const name = hardwareView.readField(hardware, 'bmcName');
    return name === undefined ? undefined : refOf(TinkerbellKind.bmc, hardware.metadata.namespace, name);
  },

  readBmc(object) {
    const { address, secretName, secretNamespace = object.metadata.namespace } = bmcView.read(object);
    const status = conditionOf(object, 'Contactable')?.status;
    const isDead = status === 'False';
    const isExempt = object.metadata.labels?.[TinkerbellLabel.skipContactCheck] === 'true';
    const otherwise = isDead ? 'unreachable' : 'unchecked';
    const answer = status === 'True' ? 'reachable' : otherwise;
    const credentials =
      secretName === undefined ? undefined : refOf(Kind.secret, secretNamespace, secretName);
    return {
      object,
      address,
      system: systemOf(object),
      credentials,
      isDead,
      contact: isExempt ? 'exempt' : answer,
    };
  },

  serverOf(hardware) {
    const { interfaces, disks } = hardwareView.read(hardware);
    return {
      macs: interfaces.flatMap(({ mac }) => mac?.toLowerCase() ?? []).sort(),
      disks: disks.flatMap(({ device }) => device ?? []),
    };
  },

  addressesOf: (hardware) =>
    hardwareView
      .read(hardware)
      .interfaces.flatMap(({ mac, address }) => [...addressOf('MAC', mac), ...addressOf('IP', address)]),

  hostOf(providerId = '', infrastructure) {
    const [, namespace, name] = /^tinkerbell:\/\/([^/]+)\/(.+)$/.exec(providerId) ?? [];
    if (name) return { namespace, name };
    if (!infrastructure || !isType(infrastructure, TinkerbellKind.machine)) return undefined;
    const { hardwareName } = tinkerbellMachineView.read(infrastructure);
    return hardwareName ? { namespace: infrastructure.metadata.namespace, name: hardwareName } : undefined;
  },

  selectorOf: (template) => selectorOfAffinity(machineTemplateView.read(template).affinity),

  installsImage: (template, image) =>
    withoutUrlSecrets(machineTemplateView.read(template).workflow ?? '').includes(withoutUrlSecrets(image)),

  evidenceFor: (machine) => [powerOffJobOf(machine), { ...TinkerbellKind.workflow, ...machine }],

  diagnose(evidence) {
    const [workflow] = evidence.ofType(TinkerbellKind.workflow).map(workflowView.read);
    const progress = workflow?.state?.replace('STATE_', '');
    const releaseFault = evidence.ofType(TinkerbellKind.bmcJob).some(hasFailedJob)
      ? 'its power-off Job failed, and is not retried: mend the BMC, then delete the Job'
      : undefined;
    return { progress, releaseFault, buildFault: progress && workflowFault(progress) };
  },

  objectsOfRow: (row, namespace) => Object.values(hostObjects(row, namespace)),

  /** A host's weight is that of the last term that it matches. */
  weigherFor(template) {
    const preferences = preferencesIn(machineTemplateView.read(template).affinity);
    if (preferences.length === 0) return undefined;
    return ({ labels }) => preferences.findLast(({ term }) => matchesLabels(term, labels))?.weight ?? 0;
  },

  assumeClaim(hardware, machine) {
    const { namespace, name } = hardware.metadata;
    const labels = { [OWNER]: machine.name, [OWNER_NAMESPACE]: machine.namespace };
    return {
      spec: { providerID: `tinkerbell://${namespace}/${name}`, hardwareName: name },
      host: withFields(hardware, { 'metadata.labels': labels }),
    };
  },
};

function workflowFault(state: string): string {
  if (state === 'SUCCESS') return 'the image is written, but the host has not joined: see its console';
  if (state === 'FAILED' || state === 'TIMEOUT')
    return 'its workflow failed: check the image URL and the disk';
  return 'its workflow is not finishing: check netboot and DHCP';
}
