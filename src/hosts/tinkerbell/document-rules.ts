import { hardwareView } from '../../api/tinkerbell.js';
import type { KubeObject } from '../../kube/objects.js';
import { type DocumentRules, leftToProvider } from '../../planner/hardware/document-writes.js';
import { withValue } from '../../support/json.js';
import { recheckOf } from './bmcs.js';
import { tinkerbell } from './inventory.js';

export const documentRules: DocumentRules = {
  bootFields: ['spec.interfaces', 'spec.disks'],
  defaults: { 'spec.connection.port': 623, 'spec.connection.providerOptions.intelAMT.hostScheme': 'http' },
  recheck: recheckOf,
  providersFields: () => [
    'spec.userData',
    'spec.metadata.state',
    'spec.metadata.instance.state',
    'spec.metadata.instance.userdata',
  ],

  withProviders(wanted, live, { snapshot }) {
    const flags = pairInterfaces(wanted, live).flatMap(({ allowPxe, match }) => {
      const asked = allowPxe === true;
      return match && (match.allowPxe === true) !== asked ? [asked] : [];
    });
    // Every host that has been provisioned differs in this way from the document that it was made from.
    const unwritten = flags.map((asked) =>
      leftToProvider(asked && !snapshot.assumed ? 'info' : 'warning', 'netboot.allowPXE', tinkerbell),
    );
    return { object: withLivePxe(wanted, live), unwritten };
  },
};

/** The interfaces of a document, each with the live one that has its MAC. */
function pairInterfaces(wanted: KubeObject, live: KubeObject) {
  const { interfaces } = hardwareView.read(live);
  return hardwareView.read(wanted).interfaces.map(({ mac, allowPxe }) => ({
    allowPxe,
    match: interfaces.find((each) => each.mac?.toLowerCase() === mac?.toLowerCase()),
  }));
}

/** Provisioning turns `allowPXE` off. Turned on again, a running host would netboot at its next restart. */
function withLivePxe(wanted: KubeObject, live: KubeObject): KubeObject {
  const isInUse = tinkerbell.ownerOf(live) !== undefined;
  return pairInterfaces(wanted, live).reduce((result, { match }, index) => {
    const path = `spec.interfaces.${index}.netboot.allowPXE`;
    return match || isInUse ? withValue(result, path, match ? match.allowPxe : false) : result;
  }, wanted);
}
