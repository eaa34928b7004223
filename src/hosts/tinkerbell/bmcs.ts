import { bmcView } from '../../api/tinkerbell.js';
import { Kind, TinkerbellKind } from '../../kube/kinds.js';
import { TinkerbellLabel } from '../../kube/names.js';
import { type KubeObject, refTo, typeKey } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';
import type { Fleet } from '../../model/fleet.js';
import type { Host } from '../../model/host.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { creation, type ObjectWrite } from '../../plan/write.js';
import type { PlanContext } from '../../planner/context.js';
import { compareCredentials } from '../../planner/hardware/credentials.js';
import { editFields, type FieldEdit, labelEdit } from '../../planner/hardware/field-edits.js';
import type { HostChange, Unwritten } from '../../planner/hardware/host-change.js';
import { isDefined } from '../../support/collections.js';
import type { JsonObject } from '../../support/json.js';
import { perObject } from '../../support/memoized.js';
import { tinkerbell } from './inventory.js';
import { bmcObjects } from './row-objects.js';

/** What it takes to bring a host's BMC and its Secret in line with the row. */
interface BmcChange extends Pick<HostChange, 'writes' | 'credentials'> {
  /** For a Hardware that does not refer to this BMC yet. */
  newBmcRef?: JsonObject;
}

/** A row without a BMC leaves a live one alone. A BMC or Secret left by an earlier host of that name is reused. */
export function compareBmc(context: PlanContext, row: HostRow, host: Host | undefined): BmcChange {
  const { bmc } = bmcObjects(row, context.fleet.hardwareNamespace);
  if (!bmc) return { writes: [] };
  if (host?.bmc) return compareLiveBmc(context, row, host.bmc.object, host);
  if (host && hasUnseenBmc(context, host)) return { writes: [], credentials: 'unknown' };

  const newBmcRef = { kind: bmc.kind, name: bmc.metadata.name };
  const leftover = context.fleet.objects.get(refTo(bmc));
  if (leftover) return { ...compareLiveBmc(context, row, leftover, host), newBmcRef };
  const { write, credentials } = compareSecret(context, row, bmc, true);
  return { writes: [write, creation(bmc)].filter(isDefined), credentials, newBmcRef };
}

/** The Hardware names a BMC that could not be read, or one of Rufio's old kind. */
function hasUnseenBmc({ fleet, snapshot }: PlanContext, host: Host): boolean {
  const reference = tinkerbell.bmcRefOf(host.object);
  if (!reference) return false;
  const legacy = fleet.objects.get({ ...reference, ...TinkerbellKind.legacyBmc });
  return legacy !== undefined || snapshot.unreadable.includes(typeKey(TinkerbellKind.bmc));
}

function compareLiveBmc(context: PlanContext, row: HostRow, bmc: KubeObject, host?: Host): BmcChange {
  const edits: FieldEdit[] = [{ path: ['spec', 'connection', 'host'], value: row.bmcIp }];
  // A fenced host whose row is back must show that its BMC answers again.
  if (annotationOf(host?.object, Mark.fenced) !== undefined)
    edits.push(labelEdit(TinkerbellLabel.skipContactCheck));
  const { write, credentials } = compareSecret(context, row, bmc, false);
  return { writes: [write, editFields(bmc, edits)].filter(isDefined), credentials };
}

function compareSecret(context: PlanContext, row: HostRow, bmc: KubeObject, isNew: boolean) {
  const { secret } = bmcObjects(row, context.fleet.hardwareNamespace);
  // Over RPC a BMC needs no Secret.
  const needed = isNew || !bmcView.read(bmc).rpc ? secret : undefined;
  return compareCredentials(context, row, tinkerbell.readBmc(bmc).credentials, { secret: needed, isNew });
}

const WITHOUT_RPC: Unwritten = {
  severity: 'warning',
  message:
    "the new BMC is reached directly, while others here go through an RPC consumer, so it may never answer. If it must go that way too, give its Machine as YAML, with the others' providerOptions.rpc",
};

/** A CSV cannot say how a BMC is reached, and upstream's CLI takes that from flags. */
export function rpcCaution({ fleet }: PlanContext, writes: readonly ObjectWrite[]): Unwritten[] {
  const isNew = writes.some(
    ({ object, before }) => before === null && object.kind === TinkerbellKind.bmc.kind,
  );
  return isNew && usesRpc(fleet.bmcs) ? [WITHOUT_RPC] : [];
}

const usesRpc = perObject((bmcs: Fleet['bmcs']) => bmcs.some(({ object }) => bmcView.read(object).rpc));

/**
 * Rufio would try a new login only at its next check, up to half an hour later. A change to the BMC itself wakes it:
 * see `SetupWithManager` in Tinkerbell's `rufio/internal/controller/machine.go`.
 */
export function recheckOf(
  bmc: KubeObject | undefined,
  writes: readonly ObjectWrite[],
): ObjectWrite | undefined {
  const isWritten = ({ kind }: { kind: string }) => writes.some(({ object }) => object.kind === kind);
  if (!bmc || !isWritten(Kind.secret) || isWritten(TinkerbellKind.bmc)) return undefined;
  const value = String((Number(annotationOf(bmc, Mark.recheck)) || 0) + 1);
  return editFields(bmc, [{ path: ['metadata', 'annotations', Mark.recheck], value }]);
}
