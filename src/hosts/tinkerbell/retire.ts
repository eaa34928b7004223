import { TinkerbellKind } from '../../kube/kinds.js';
import type { Labels } from '../../kube/label-selector.js';
import { TinkerbellLabel } from '../../kube/names.js';
import { hasCondition, type KubeObject, type ObjectRef, objectName, typeKey } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import { bmcRefOf, credentialsRefOf, type Host } from '../../model/host.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { describeSelector, type HostSelector, selects } from '../../model/selector.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { deletion, type ObjectWrite } from '../../plan/write.js';
import type { PlanContext } from '../../planner/context.js';
import { editFields, type FieldEdit, labelEdit } from '../../planner/hardware/field-edits.js';
import { withoutLabels } from '../../planner/hardware/host-change.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { type JsonObject, objectsAt, textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';

export function hasDeadBmc({ bmc }: Host): boolean {
  return hasCondition(bmc, 'Contactable', 'False');
}

/** A host taken out of every pool, so that nothing claims it once it is released. */
export interface Fence {
  host: Host;
  labels: Labels;
  writes: ObjectWrite[];
  /** Its release does not wait for a power-off that cannot happen. */
  bypassesBmc: boolean;
}

/** Harmless to a running host: the provider finds that by its owner labels. */
export function fence(fleet: Fleet, host: Host, selectorKeys: ReadonlySet<string>): Fence {
  const keys = Object.keys(host.labels).filter((key) => selectorKeys.has(key));
  const bypassesBmc = host.owner !== undefined && hasDeadBmc(host);
  const bmcName = host.bmc?.metadata.name ?? fencedBmc(host) ?? '';
  const edits: FieldEdit[] = [
    ...keys.map((key) => labelEdit(key)),
    { path: ['metadata', 'annotations', Mark.fenced], value: bmcName },
  ];
  if (bypassesBmc) edits.push({ path: ['spec', 'bmcRef'] });
  const exemption =
    bypassesBmc && host.bmc
      ? editFields(host.bmc, [labelEdit(TinkerbellLabel.skipContactCheck, 'true')])
      : undefined;
  const writes = [editFields(host.object, edits), exemption, failedPowerOff(fleet, host)].filter(isDefined);
  return { host, labels: withoutLabels(host.labels, keys), writes, bypassesBmc };
}

export function checkFence({ host, labels, bypassesBmc }: Fence, selectors: HostSelector[]): Finding[] {
  const place = { object: `Hardware/${host.id}` };
  const findings: Finding[] = [];
  // A spare is deleted at once, and only if nothing has claimed it.
  const open = host.owner && selectors.find((selector) => selects(selector, labels));
  if (open) {
    const message =
      `${host.id} would still match "${describeSelector(open)}" with its labels off, so it could be claimed and wiped ` +
      'as soon as it is released. First make that selector require a label.';
    findings.push(blocker('host-not-fenced', message, place));
  }
  if (bypassesBmc) {
    const message = `The BMC of ${host.id} does not answer, so it is released without being powered off. Make sure that it is off.`;
    findings.push(warning('host-not-powered-off', message, place));
  }
  return findings;
}

/** The mark holds the name of the host's BMC, which the Hardware may no longer refer to. */
export function fencedBmc({ object }: Host): string | undefined {
  return annotationOf(object, Mark.fenced);
}

/** The provider never retries a failed Job, and never releases the host while one exists. */
function failedPowerOff({ objects }: Fleet, { owner }: Host): ObjectWrite | undefined {
  const job = objects.get(
    owner && { ...TinkerbellKind.bmcJob, namespace: owner.namespace, name: `${owner.name}-poweroff` },
  );
  return job && hasCondition(job, 'Failed', 'True') ? deletion(job) : undefined;
}

export interface Removal {
  host: Host;
  writes: ObjectWrite[];
}

/** Deletes hosts: each Hardware, then its BMC, then the Secret, sparing what another host uses too. */
export function removalsOf(fleet: Fleet, hosts: readonly Host[]): Removal[] {
  if (hosts.length === 0) return [];
  const belongings = (host: Host): KubeObject[] => {
    const { namespace } = host.object.metadata;
    const bmc =
      host.bmc ?? fleet.objects.get({ ...TinkerbellKind.bmc, namespace, name: fencedBmc(host) ?? '' });
    return [bmc, fleet.objects.get(bmc && credentialsRefOf(bmc))].filter(isDefined);
  };
  const uses = groupBy([...fleet.hosts.values()].flatMap(belongings), (object) => object);
  return hosts.map((host) => {
    const unshared = belongings(host).filter((object) => uses.get(object)?.length === 1);
    const writes = [deletion(host.object, identityOf(host)), ...unshared.map((object) => deletion(object))];
    return { host, writes };
  });
}

/** What refit could not read it does not delete. */
export function checkLeftovers({ fleet, snapshot }: PlanContext, hosts: readonly Host[]): Finding[] {
  const isUnread = (ref: ObjectRef | undefined): ref is ObjectRef =>
    ref !== undefined && snapshot.unreadable.includes(typeKey(ref)) && !fleet.objects.get(ref);
  const left = hosts.flatMap(({ object, bmc }) =>
    [bmcRefOf(object), bmc && credentialsRefOf(bmc)].filter(isUnread),
  );
  if (left.length === 0) return [];
  const message =
    `Removing these hosts leaves behind ${listOf(unique(left.map(objectName)))}, which could not be read. ` +
    'Plan with leave to read BMCs and Secrets, or afterwards delete those that no other host uses.';
  return [warning('prune-incomplete', message)];
}

/** A name can be given to another server; a MAC address cannot. */
function identityOf({ object }: Host): JsonObject {
  const interfaces = objectsAt(object, 'spec.interfaces').map((each) => ({
    dhcp: { mac: textAt(each, 'dhcp.mac') },
  }));
  return { spec: { interfaces } };
}
