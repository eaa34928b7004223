import pLimit from 'p-limit';
import type { KubeWrite } from '../kube/api.js';
import { type KubeObject, objectKey, objectName } from '../kube/objects.js';
import { clusterKey } from '../model/cluster.js';
import { Objects } from '../model/objects.js';
import { withoutSteering } from '../model/steering.js';
import { readObjects } from '../observe/scope.js';
import { describeDifferences, differencesFrom, withoutEarlyVariables } from '../plan/comparison.js';
import type { Step } from '../plan/step.js';
import { specsWrittenBy } from '../plan/step-traits.js';
import { asObject, type ObjectWrite } from '../plan/write.js';
import { placeholdersIn } from '../secrets/placeholders.js';
import { groupBy, isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { diffFields, type FieldChange, rebase, textsOf } from '../support/fields.js';
import { applyMergePatch, isObject, mergePatchBetween, sameJson } from '../support/json.js';
import { count } from '../support/words.js';
import type { Run, StepState } from './handler.js';
import { bindingsOf, faultInFiles, type LiveWrite, predecessorOf, withSecrets } from './secrets.js';

export type WriteState = LiveWrite & ({ state: 'pending' | 'landed' } | { state: 'stale'; message: string });

/** Enough to keep an API server busy, and few enough that its other clients do not notice. */
const CONCURRENT_WRITES = 24;
const MOST_STALE_SHOWN = 20;

/**
 * A run remembers what it has sent, since two kinds of write cannot be seen on the object: removing a field that the
 * server defaults again, and changing only a secret of which the plan has no digest.
 */
const sentBy = (run: Run) => run.once('sent writes', () => new Set<ObjectWrite>());

export function rememberSent(writes: readonly ObjectWrite[], run: Run): void {
  for (const write of writes) sentBy(run).add(write);
}

export async function readWrites(writes: readonly ObjectWrite[], run: Run): Promise<WriteState[]> {
  const refs = writes.flatMap((write) => [write.object, predecessorOf(write)]).filter(isDefined);
  const objects = new Objects((await readObjects(run.api, refs)).map(withoutSteering));
  const bindings = await bindingsOf(run);
  return writes.map((write) => {
    const [live, predecessor] = [objects.get(write.object), objects.get(predecessorOf(write))];
    const liveWrite = { write, live, predecessor, bindings };
    const state = stateOf(liveWrite, run);
    const overtaken =
      state.state !== 'landed' &&
      laterWrites(write, run).some((later) => hasLanded({ ...liveWrite, write: later }, run));
    return overtaken ? { ...liveWrite, state: 'landed' } : state;
  });
}

function stateOf(liveWrite: LiveWrite, run: Run): WriteState {
  if (hasLanded(liveWrite, run)) return { ...liveWrite, state: 'landed' };
  const fault = liveWrite.live ? faultInObject(liveWrite.live, liveWrite) : faultWithoutObject(liveWrite);
  if (fault === undefined) return { ...liveWrite, state: 'pending' };
  return { ...liveWrite, state: 'stale', message: `${objectName(liveWrite.write.object)}${fault}` };
}

function faultInObject(live: KubeObject, { write, bindings }: LiveWrite): string | undefined {
  const fromAfter = () => differencesFrom(live, write.after ?? {}, bindings);
  if (!write.before) return ` already exists with other content. ${describeDifferences(fromAfter())}`;
  const changes = differencesFrom(withoutEarlyVariables(live, write), write.before, bindings, write.exact);
  // It has all that the write sets, and a field is yet to be removed or a secret to be changed.
  const isAlmostThere = () => write.after !== null && fromAfter().length === 0 && !onlyRemoves(write);
  return changes.length === 0 || isAlmostThere() ? undefined : ` ${describeDifferences(changes)}`;
}

function faultWithoutObject({ write, predecessor, bindings }: LiveWrite): string | undefined {
  if (write.before) return ': expected it to exist, found none';
  if (!write.succeeds || !write.after) return undefined;
  const { name, spec } = write.succeeds;
  const needed = placeholdersIn(write.after);
  const found = textsOf(predecessor ?? null);
  const lost = [...textsOf({ spec })].find(
    ([path, text]) =>
      [...placeholdersIn(text)].some((each) => needed.has(each)) && !bindings.match(found.get(path), text),
  );
  return lost && ` takes hidden text from ${name}, where ${lost[0]} is not as it was planned`;
}

function onlyRemoves({ before, after }: ObjectWrite): boolean {
  return diffFields(before, after).every((change) => change.after === undefined);
}

function hasLanded({ write, live, bindings }: LiveWrite, run: Run): boolean {
  const { before, after } = write;
  if (!live || !after) return !live && !after;
  if (differencesFrom(live, after, bindings).length > 0) return false;
  if (!before || sentBy(run).has(write)) return true;
  const changes = diffFields(before, after);
  if (changes.length === 0) return holdsSecretsOf(write, live, run);

  // The comparison above takes absent and empty for equal, so it misses a removed field or an added empty one.
  const found = bindings.asPlanned(live, before, after);
  const due = new Map(diffFields(found, rebase(found, before, after)).map((change) => [change.path, change]));
  const isRemovalDue = ({ path, after: value }: FieldChange) => value === undefined && due.has(path);
  const isUnmade = ({ path, before: old }: FieldChange) =>
    due.has(path) && sameJson(due.get(path)?.before, old);
  return !changes.some(isRemovalDue) && !changes.every(isUnmade);
}

/** For a write that changes only secrets without a digest in the plan: compares the live values with the files'. */
function holdsSecretsOf({ secrets }: ObjectWrite, live: KubeObject, run: Run): boolean {
  const values = textsOf(live);
  return !secrets || secrets.paths.every((path) => values.get(path) === run.secrets(secrets.source, path));
}

/** The plan's later writes to the same object. Once one of them has landed, this one counts as landed too. */
function laterWrites(write: ObjectWrite, run: Run): ObjectWrite[] {
  const byObject = run.once('writes by object', () =>
    groupBy(
      run.plan.steps.flatMap((step) => step.writes),
      (each) => objectKey(each.object),
    ),
  );
  const writes = byObject.get(objectKey(write.object)) ?? [];
  const later = writes.includes(write) ? writes.slice(writes.indexOf(write) + 1) : [];
  // An object that is created and later deleted is absent at both ends, which proves nothing.
  return write.before === null ? later.filter((each) => each.after !== null) : later;
}

export function summarise(states: readonly WriteState[]): StepState {
  const stale = states.flatMap((each) => (each.state === 'stale' ? [each.message] : []));
  if (stale.length > 0) return { state: 'stale', message: stale.slice(0, MOST_STALE_SHOWN).join('\n') };
  const done = states.filter((each) => each.state === 'landed').length;
  if (done === states.length) return { state: 'done' };
  if (done === 0) return { state: 'pending' };
  return {
    state: 'running',
    message: `writing ${count(states.length, 'object')}`,
    done,
    total: states.length,
  };
}

export async function inspectWrites(writes: readonly ObjectWrite[], run: Run): Promise<StepState> {
  return summarise(await readWrites(writes, run));
}

/** Makes the writes that have yet to land, one after another. */
export async function makeWrites(writes: readonly ObjectWrite[], run: Run): Promise<void> {
  for (const state of pendingOf(await readWrites(writes, run))) await send(state, run);
}

/** Makes pending writes concurrently, one kind after another: a host's Secret, then its BMC, then its Hardware. */
export async function makeWritesByKind(states: readonly WriteState[], run: Run, kinds: readonly string[]) {
  const rank = ({ write }: WriteState) => kinds.indexOf(write.object.kind);
  const inOrder = pendingOf(states).sort((a, b) => rank(a) - rank(b));
  for (const ofKind of groupBy(inOrder, rank).values())
    await writeEach(ofKind, CONCURRENT_WRITES, (state) => send(state, run));
}

/** After a failure nothing new is sent. It is thrown once the requests in flight have ended. */
export async function writeEach<Item>(
  items: Item[],
  atOnce: number,
  write: (item: Item) => Promise<unknown>,
) {
  const failures: unknown[] = [];
  await pLimit(atOnce).map(items, async (item) => {
    if (failures.length === 0) await write(item).catch((error) => failures.push(error));
  });
  if (failures.length > 0) throw failures[0];
}

/** Throws if any has gone stale since it was last inspected. */
export function pendingOf(states: readonly WriteState[]): WriteState[] {
  const summary = summarise(states);
  if (summary.state === 'stale') throw new RefitError('plan-stale', summary.message);
  return states.filter((each) => each.state === 'pending');
}

interface SendOptions {
  dryRun?: boolean;
  /** Annotations to set in the same request. */
  annotations?: Record<string, string>;
}

export async function send(state: WriteState, run: Run, options: SendOptions = {}): Promise<void> {
  const { write, bindings } = state;
  const { dryRun, annotations } = options;
  const stored = await run.api.write({ ...requestFor(state, run, annotations), dryRun });
  const dropped =
    stored && write.after ? differencesFrom(withoutSteering(stored), write.after, bindings) : [];
  if (dropped.length > 0) {
    throw new RefitError(
      'step-failed',
      `The server accepts the write to ${objectName(write.object)}, but does not keep it: ` +
        `${describeDifferences(dropped)}. Its CRD may lack the field, or a webhook may be changing it.`,
    );
  }
  if (!dryRun) rememberSent([write], run);
}

function requestFor(liveWrite: LiveWrite, run: Run, annotations?: Record<string, string>): KubeWrite {
  const { write, live } = liveWrite;
  const { object: ref } = write;
  const { uid, resourceVersion } = live?.metadata ?? {};
  const { before, after } = write.after ? withSecrets(liveWrite, run) : write;
  if (!after) return { verb: 'delete', ref, preconditions: { uid, resourceVersion } };
  if (!live) return { verb: 'create', object: asObject(ref, after) };
  const rebased = rebase(withoutEarlyVariables(live, write), before, after);
  const patch = mergePatchBetween(live, isObject(rebased) ? rebased : after);
  const metadata = applyMergePatch(patch.metadata, { resourceVersion, annotations });
  return { verb: 'patch', ref, patch: { ...patch, metadata } };
}

/**
 * Finds hidden text that these steps have yet to write, and that the files lack or have changed. Specs that a GitOps
 * tool writes need none.
 */
export async function faultsInFiles(steps: readonly Step[], run: Run) {
  const merged = new Set(run.plan.clusters.filter(({ gitOps }) => gitOps).map(clusterKey));
  const own = steps.filter((step) => {
    const written = specsWrittenBy(step);
    return !written || !merged.has(clusterKey(written));
  });
  const stepOf = new Map(own.flatMap(({ id, writes }) => writes.map((write) => [write, id] as const)));
  const bindings = await bindingsOf(run);
  const faulty = [...stepOf.keys()].filter((write) => faultInFiles({ write, bindings }, run));
  return (await readWrites(faulty, run)).flatMap((each) => {
    const error = each.state === 'landed' ? undefined : faultInFiles(each, run);
    return error ? [{ step: stepOf.get(each.write) ?? '', error }] : [];
  });
}
