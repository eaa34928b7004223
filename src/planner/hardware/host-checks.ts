import { standingOf } from '../../hosts/registry.js';
import { objectKey, objectName } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import type { Host } from '../../model/host.js';
import { describeSelector, selects, withoutReserved } from '../../model/selector.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import { groupBy, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { type HostChange, placeOf } from './host-change.js';
import type { HostConsumer } from './listing.js';

/** Files exported from a cluster may still have the owner labels of that time. */
export function checkOwnerLabels(change: HostChange): Finding[] {
  const { id, inventory, object, live } = change;
  const keys = inventory.ownerLabels.filter((key) => object.metadata.labels?.[key] !== live?.labels[key]);
  if (keys.length === 0) return [];
  const message = `The files give ${id} ${listOf(keys)}, with which ${inventory.title}'s provider records who has claimed a host. Take that out of its labels.`;
  return [blocker('host-label-reserved', message, placeOf(change))];
}

/** Edits that do not affect a host while it runs. */
export function deferredEdits(change: HostChange, consumer?: HostConsumer): Finding[] {
  const { id, live, object, bootFields } = change;
  if (!live?.owner) return [];
  const messages: string[] = [];
  if (bootFields.length > 0) {
    messages.push(
      `${id} is running, so its new ${listOf(bootFields)} cannot take effect until it is next provisioned.`,
    );
  }
  const selector = consumer?.group.selector;
  if (selector && selects(selector, live) && !selects(selector, standingOf(object))) {
    messages.push(
      `${id} will no longer match ${describeSelector(withoutReserved(selector))}, but a label does not move a running host: ` +
        'it stays in its group until its Machine is replaced.',
    );
  }
  const place = { ...placeOf(change), cluster: consumer?.cluster.name };
  return messages.map((message) => warning('host-edit-deferred', message, place));
}

/** One row's new password would be written for every BMC that uses the Secret. */
export function sharedCredentials(fleet: Fleet, changes: HostChange[]): Finding[] {
  const rotated = changes.filter(({ credentials }) => credentials === 'changed');
  if (rotated.length === 0) return [];
  const secretOf = (host?: Host) => {
    const reference = host?.bmc?.credentials;
    return reference && objectKey(reference);
  };
  const users = groupBy(fleet.hosts.values(), secretOf);
  return [...groupBy(rotated, ({ live }) => secretOf(live))].flatMap(([secret, [first]]) => {
    const hosts = (secret && users.get(secret)) || [];
    if (!first || hosts.length < 2) return [];
    const message =
      `${listOf(hosts.map(({ id }) => id))} share one Secret for their BMCs, and the CSV gives credentials that differ from it. ` +
      'Change that Secret directly, or give each BMC its own.';
    return [blocker('bmc-secret-shared', message, placeOf(first))];
  });
}

/** What the files say of a host and the plan does not write. */
export function checkUnwritten(changes: HostChange[]): Finding[] {
  const differences = changes.flatMap((change) => change.unwritten.map((each) => ({ ...each, change })));
  return [...groupBy(differences, ({ severity, message }) => `${severity} ${message}`).values()].flatMap(
    (alike) => {
      const [first] = alike;
      if (!first) return [];
      const message = `For ${listOf(unique(alike.map(({ change }) => change.id)))}, ${first.message}.`;
      return { severity: first.severity, code: 'host-not-written', message, ...placeOf(first.change) };
    },
  );
}

/** An empty password keeps the cluster's, so a host that has none there needs one. */
export function missingCredentials(described: HostChange[]): Finding[] {
  return described
    .filter(({ credentials }) => credentials === 'missing')
    .map((change) => {
      const message = `${change.id} has no BMC login in the cluster to keep. Fill in its bmc_username and bmc_password.`;
      return blocker('bmc-login-missing', message, placeOf(change));
    });
}

export function uncomparedCredentials(described: HostChange[]): Finding[] {
  const changes = described.filter(({ credentials }) => credentials === 'unknown');
  const [first] = changes;
  if (!first) return [];
  const message =
    `The BMC credentials of ${listOf(changes.map(({ id }) => id))} could not be compared with the files, so this plan leaves them as they are. ` +
    'To change them, plan against the live cluster with permission to read its BMCs and their Secrets.';
  return [warning('bmc-credentials-unknown', message, placeOf(first))];
}

/** A GitOps tool would undo these writes: a fenced host would become claimable, and a deleted one would come back. */
export function checkGitOps({ objects }: Fleet, writes: ObjectWrite[]): Finding[] {
  return [...groupBy(writes, ({ object }) => gitOpsToolOf(objects.get(object)))].flatMap(([tool, owned]) => {
    const names = owned.map(({ object }) => objectName(object));
    const message = `${tool} applies ${listOf(names)} from git, and would undo this plan's change. Make the change in git, then plan again.`;
    return tool ? blocker('host-in-git', message, { object: names[0] }) : [];
  });
}
