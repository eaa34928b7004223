import { TinkerbellKind } from '../kube/kinds.js';
import { type HostSelector, labelSelectorSchema } from '../model/selector.js';
import type { Json } from '../support/json.js';
import { infrastructureView } from './cluster-api.js';
import { anything, list, number, parseFields, section, text, type Views, view } from './view.js';

/** How the names of the images that HookOS has in it begin. */
export const EMBEDDED = '127.0.0.1/embedded/';

export const hardwareView = view({
  bmcName: text('spec.bmcRef.name'),
  bmcKind: text('spec.bmcRef.kind'),
  interfaces: list('spec.interfaces', {
    mac: text('dhcp.mac'),
    address: text('dhcp.ip.address'),
    allowPxe: anything('netboot.allowPXE'),
  }),
  disks: list('spec.disks', { device: text('device') }),
});

export const bmcView = view({
  address: text('spec.connection.host'),
  port: number('spec.connection.port'),
  ipmiPort: number('spec.connection.providerOptions.ipmitool.port'),
  redfishPort: number('spec.connection.providerOptions.redfish.port'),
  redfishSystem: text('spec.connection.providerOptions.redfish.systemName'),
  secretName: text('spec.connection.authSecretRef.name'),
  secretNamespace: text('spec.connection.authSecretRef.namespace'),
  rpc: section('spec.connection.providerOptions.rpc'),
});

const AFFINITY = {
  required: list('required', { selector: section('labelSelector') }),
  preferred: list('preferred', {
    weight: number('weight'),
    selector: section('hardwareAffinityTerm.labelSelector'),
  }),
};

export const machineTemplateView = view({
  affinity: section('spec.template.spec.hardwareAffinity', AFFINITY),
  workflow: text('spec.template.spec.templateOverride'),
});

export const tinkerbellMachineView = view({ hardwareName: text('spec.hardwareName') });
export const workflowView = view({ state: text('status.state') });

export const TINKERBELL_VIEWS: Views = [
  [TinkerbellKind.hardware, hardwareView],
  [TinkerbellKind.bmc, bmcView],
  [TinkerbellKind.machineTemplate, machineTemplateView],
  [TinkerbellKind.machine, tinkerbellMachineView],
  [TinkerbellKind.machine, infrastructureView],
  [TinkerbellKind.workflow, workflowView],
];

/** A selector that cannot be parsed matches every host. */
const termOf = (selector: Json | undefined) => labelSelectorSchema.safeParse(selector).data ?? {};

/** An affinity with no required term matches every host. */
export function selectorOfAffinity(affinity: Json | undefined): HostSelector {
  const { required } = parseFields(AFFINITY, affinity);
  return required.length > 0 ? required.map(({ selector }) => termOf(selector)) : [{}];
}

export function preferencesIn(affinity: Json | undefined) {
  return parseFields(AFFINITY, affinity).preferred.map(({ weight = 0, selector }) => ({
    weight,
    term: termOf(selector),
  }));
}
