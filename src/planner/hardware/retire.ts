import type { Labels } from '../../kube/label-selector.js';
import { type ObjectRef, objectName, typeKey } from '../../kube/objects.js';
import { type Host, hostObjectName } from '../../model/host.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { describeSelector, type HostSelector, selects } from '../../model/selector.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import { unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';

/** A host taken out of every pool, so that nothing claims it once it is released. */
export interface Fence {
  host: Host;
  /** What is left of them, where a host is fenced by taking its labels off. */
  labels?: Labels;
  writes: ObjectWrite[];
  /** Its BMC does not answer, so it is released without being powered off. */
  bypassesBmc: boolean;
}

export function checkFence({ host, labels, bypassesBmc }: Fence, selectors: HostSelector[]): Finding[] {
  const place = { object: hostObjectName(host) };
  const findings: Finding[] = [];
  // A spare is deleted at once, and only if nothing has claimed it.
  const open = host.owner && labels && selectors.find((selector) => selects(selector, { labels }));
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

export interface Removal {
  host: Host;
  writes: ObjectWrite[];
}

/** Names the BMCs and Secrets that a removal leaves behind because they could not be read. */
export function checkLeftovers({ fleet, snapshot }: PlanContext, hosts: readonly Host[]): Finding[] {
  const isUnread = (ref: ObjectRef | undefined): ref is ObjectRef =>
    ref !== undefined && snapshot.unreadable.includes(typeKey(ref)) && !fleet.objects.get(ref);
  const left = hosts.flatMap(({ object, inventory, bmc }) =>
    [inventory.bmcRefOf(object), bmc?.credentials].filter(isUnread),
  );
  if (left.length === 0) return [];
  const message =
    `Removing these hosts leaves behind ${listOf(unique(left.map(objectName)))}, which could not be read. ` +
    'Plan with permission to read BMCs and Secrets, or afterwards delete those that no other host uses.';
  return [warning('prune-incomplete', message)];
}
