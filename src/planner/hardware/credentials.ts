import { Kind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, type ObjectRef, objectKey, typeKey } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import { REDACTED } from '../../secrets/placeholders.js';
import { hostSource } from '../../secrets/redact.js';
import { objectAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import type { HostChange } from './host-change.js';

/**
 * Compares a row's login with the Secret that its BMC refers to. The row's own `secret` is created for a BMC that is
 * new, and for one that refers to it when it is known to be gone.
 */
export function compareCredentials(
  { fleet, snapshot }: PlanContext,
  row: HostRow,
  reference: ObjectRef | undefined,
  { secret, isNew }: { secret?: KubeObject; isNew: boolean },
): Pick<HostChange, 'credentials'> & { write?: ObjectWrite } {
  const source = hostSource(row.hostname);
  const live = fleet.objects.get(reference);
  const given = row.credentials;
  if (!live && isNew && !given?.password) return { credentials: 'missing' };
  if (!given?.username) return {};
  if (!live) {
    const isOwn = secret && reference && objectKey(reference) === keyOf(secret);
    const isLost = isOwn && !snapshot.unreadable.includes(typeKey(Kind.secret));
    return secret && given.password && (isNew || isLost)
      ? { write: creation(secret, { source }) }
      : { credentials: 'unknown' };
  }
  const { username, password } = objectAt(live, 'data') ?? {};
  // A saved snapshot keeps nothing of a Secret's data.
  if (password === REDACTED) return { credentials: 'unknown' };
  // An empty password is no part of the write, so it stays.
  const change = {
    before: { data: { username, password: given.password && password } },
    after: { data: given },
  };
  const write = update(live, change, { source });
  return write ? { write, credentials: 'changed' } : {};
}
