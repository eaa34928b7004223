import { hardwareView } from '../../api/tinkerbell.js';
import { TinkerbellKind } from '../../kube/kinds.js';
import { TinkerbellLabel } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import type { Host } from '../../model/host.js';
import { Mark } from '../../model/marks.js';
import { deletion, type ObjectWrite } from '../../plan/write.js';
import { editFields, type FieldEdit, labelEdit } from '../../planner/hardware/field-edits.js';
import { withoutLabels } from '../../planner/hardware/host-change.js';
import { type Fence, fencedBmc } from '../../planner/hardware/retire.js';
import { isDefined } from '../../support/collections.js';
import type { JsonObject } from '../../support/json.js';
import { hasFailedJob, powerOffJobOf, tinkerbell } from './inventory.js';

/** Removes the selector labels. That does not disturb a running host, which the provider finds by its owner labels. */
export function fence(fleet: Fleet, host: Host, selectorKeys: ReadonlySet<string>): Fence {
  const keys = Object.keys(host.labels).filter((key) => selectorKeys.has(key));
  const { bmc, owner } = host;
  const bypassesBmc = owner !== undefined && bmc?.isDead === true;
  const bmcName = bmc?.object.metadata.name ?? fencedBmc(host) ?? '';
  const edits: FieldEdit[] = [
    ...keys.map((key) => labelEdit(key)),
    { path: ['metadata', 'annotations', Mark.fenced], value: bmcName },
  ];
  if (bypassesBmc) edits.push({ path: ['spec', 'bmcRef'] });
  const skipsCheck = [labelEdit(TinkerbellLabel.skipContactCheck, 'true')];
  const exemption = bypassesBmc ? editFields(bmc.object, skipsCheck) : undefined;
  const writes = [editFields(host.object, edits), exemption, failedPowerOff(fleet, host)].filter(isDefined);
  return { host, labels: withoutLabels(host.labels, keys), writes, bypassesBmc };
}

/** The provider never retries a failed Job, and never releases the host while one exists. */
function failedPowerOff({ objects }: Fleet, { owner }: Host): ObjectWrite | undefined {
  const job = objects.get(owner && powerOffJobOf(owner));
  return job && hasFailedJob(job) ? deletion(job) : undefined;
}

export function belongingsOf({ objects }: Fleet, host: Host): KubeObject[] {
  const { namespace } = host.object.metadata;
  const bmc =
    host.bmc?.object ?? objects.get({ ...TinkerbellKind.bmc, namespace, name: fencedBmc(host) ?? '' });
  return [bmc, objects.get(bmc && tinkerbell.readBmc(bmc).credentials)].filter(isDefined);
}

export function identityOf(object: KubeObject): JsonObject {
  const interfaces = hardwareView.read(object).interfaces.map(({ mac }) => ({ dhcp: { mac } }));
  return { spec: { interfaces } };
}
