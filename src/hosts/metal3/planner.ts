import { Metal3Name } from '../../kube/names.js';
import { objectName } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import { type Host, hostObjectName } from '../../model/host.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { hostsAtRisk } from '../../plan/step-traits.js';
import { editFields } from '../../planner/hardware/field-edits.js';
import type { Fence } from '../../planner/hardware/retire.js';
import type { Move, Scheduled } from '../../planner/schedule/work.js';
import { isDefined, unique, uniqueBy } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { InventoryPlanner } from '../inventory.js';
import { checkPoolEdits, guardAddresses } from './address-needs.js';
import { checkDisks, disksOf, reservationOf } from './disks.js';
import { FENCE, hostRules } from './host-rules.js';
import { isDetached } from './hosts.js';
import { metal3 } from './inventory.js';
import { compareRow } from './rows.js';
import { unknownOperators } from './selector.js';
import { hostView, templateView } from './views.js';

const OCI = 'oci://';

export const metal3Planner: InventoryPlanner = {
  compareRow,
  documentRules: hostRules,
  fence,
  belongingsOf: ({ objects }, { bmc }) => [objects.get(bmc?.credentials)].filter(isDefined),
  identityOf: (host) => ({ spec: { bootMACAddress: hostView.readField(host, 'mac') } }),
  reservationOf,
  disksOf,

  artifactsOf({ group }, { hardware }) {
    const template = hardware.foreseen.templateOf(group);
    if (!template) return [];
    const { imageUrl = '', imageChecksum = '' } = templateView.read(template);
    if (imageUrl.startsWith(OCI)) return [{ type: 'image', reference: imageUrl.slice(OCI.length) }];
    return [imageUrl, imageChecksum].map((reference) => ({ type: 'file', reference }));
  },

  check(scheduled) {
    const moves = scheduled.moves.filter(({ group }) => group.inventory === metal3);
    return [
      ...uniqueBy(
        moves.flatMap((move) => checkSelector(move, scheduled)),
        ({ message }) => message,
      ),
      ...checkDetachedSpares(moves, scheduled),
      ...moves.flatMap((move) => checkDisks(move, scheduled)),
      ...checkPoolEdits(scheduled),
      ...guardAddresses(moves, scheduled),
    ];
  },
};

/** Every version of the provider passes over a host that is marked unhealthy, and the operator still releases it. */
function fence(_fleet: Fleet, host: Host): Fence {
  const marks = {
    [Mark.fenced]: '',
    [Metal3Name.unhealthy]: annotationOf(host.object, Metal3Name.unhealthy) ?? FENCE,
  };
  const edits = Object.entries(marks).map(([key, value]) => ({
    path: ['metadata', 'annotations', key],
    value,
  }));
  return { host, writes: [editFields(host.object, edits)].filter(isDefined), bypassesBmc: false };
}

function checkSelector({ group, claims }: Move, { hardware }: Scheduled): Finding[] {
  const template = claims > 0 ? hardware.foreseen.templateOf(group) : undefined;
  const operators = template ? unknownOperators(template) : [];
  if (!template || operators.length === 0) return [];
  const object = objectName({
    kind: template.kind,
    name: annotationOf(template, Mark.templateOf) ?? template.metadata.name,
  });
  const message = `The hostSelector of ${object} has the operator ${listOf(operators)}, which Metal3's provider does not know, so no machine would get a host. Use in, notin, exists or "!".`;
  return [blocker('host-selector-invalid', message, { object })];
}

function checkDetachedSpares(moves: Move[], { fleet, hardware }: Scheduled): Finding[] {
  const hosts = unique(moves.flatMap(({ step }) => hostsAtRisk(step))).flatMap(
    (id) => fleet.hosts.get(id) ?? [],
  );
  return hosts
    .filter(
      ({ id, owner, availability, object }) =>
        !owner && availability === 'available' && isDetached(hardware.foreseen.host(id) ?? object),
    )
    .map((host) => {
      const message = `The spare ${host.id} is detached. The provider could still claim it, and that machine would never be built. Attach it, or annotate it with ${Metal3Name.unhealthy}.`;
      return blocker('spare-detached', message, { object: hostObjectName(host) });
    });
}
