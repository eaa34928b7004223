import pLimit from 'p-limit';
import type { KubeApi, KubeWrite } from '../kube/api.js';
import { type KubeObject, type ObjectRef, objectKey, objectName } from '../kube/objects.js';
import { Objects } from '../model/objects.js';
import { readObjects } from '../observe/scope.js';
import { departures, describeDepartures, withoutEarlyVariables } from '../plan/comparison.js';
import type { ObjectWrite } from '../plan/write.js';
import { groupBy } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { diffFields, type FieldChange, mapTexts, rebase, textsOf } from '../support/fields.js';
import {
  applyMergePatch,
  isObject,
  type JsonObject,
  mergePatchBetween,
  objectAt,
  sameJson,
} from '../support/json.js';
import { count } from '../support/words.js';
import type { Run, StepState } from './handler.js';

export type WriteState = { write: ObjectWrite; live?: KubeObject } & (
  | { state: 'pending' | 'landed' }
  | { state: 'stale'; message: string }
);

/** Enough to keep an API server busy, and few enough that its other clients do not notice. */
const CONCURRENT_WRITES = 24;
const MOST_STALE_SHOWN = 20;

/**
 * Two writes leave no proof on the object: one that removes a field, since the server may put a default back, and
 * one that changes only a secret, where the files are not at hand. So a run remembers what has been sent.
 */
const sentBy = (run: Run) => run.once('sent writes', () => new Set<ObjectWrite>());

export function rememberSent(writes: readonly ObjectWrite[], run: Run): void {
  for (const write of writes) sentBy(run).add(write);
}

export async function readWrites(
  writes: readonly ObjectWrite[],
  run: Run,
  api = run.api,
): Promise<WriteState[]> {
  const objects = new Objects(
    await readObjects(
      api,
      writes.map((write) => write.object),
    ),
  );
  return writes.map((write) => {
    const live = objects.get(write.object);
    const state = stateOf(write, live, run);
    const overtaken =
      state.state !== 'landed' && laterWrites(write, run).some((later) => hasLanded(later, live, run));
    return overtaken ? { write, live, state: 'landed' } : state;
  });
}

function stateOf(write: ObjectWrite, live: KubeObject | undefined, run: Run): WriteState {
  const stale = (message: string): WriteState => ({
    write,
    live,
    state: 'stale',
    message: `${objectName(write.object)}${message}`,
  });
  if (hasLanded(write, live, run)) return { write, live, state: 'landed' };
  if (!live) return write.before ? stale(': expected it to exist, found none') : { write, state: 'pending' };
  if (!write.before) {
    return stale(
      ` already exists with other content. ${describeDepartures(departures(live, write.after ?? {}))}`,
    );
  }
  const changes = departures(withoutEarlyVariables(live, write), write.before, write.exact);
  // It has all that the write sets, and a field is yet to be removed or a secret to be changed.
  const isAlmostThere = () =>
    write.after !== null && departures(live, write.after).length === 0 && !onlyRemoves(write);
  return changes.length === 0 || isAlmostThere()
    ? { write, live, state: 'pending' }
    : stale(` ${describeDepartures(changes)}`);
}

function onlyRemoves({ before, after }: ObjectWrite): boolean {
  return diffFields(before, after).every((change) => change.after === undefined);
}

function hasLanded(write: ObjectWrite, live: KubeObject | undefined, run: Run): boolean {
  const { before, after } = write;
  if (!live || !after) return !live && !after;
  if (departures(live, after).length > 0) return false;
  if (!before || sentBy(run).has(write)) return true;
  const changes = diffFields(before, after);
  if (changes.length === 0) return holdsSecretsOf(write, live, run);

  // Absent passes for empty above, which cannot tell that a field was removed or that an empty one was added.
  const due = new Map(diffFields(live, rebase(live, before, after)).map((change) => [change.path, change]));
  const isRemovalDue = ({ path, after: value }: FieldChange) => value === undefined && due.has(path);
  const isUnmade = ({ path, before: old }: FieldChange) =>
    due.has(path) && sameJson(due.get(path)?.before, old);
  return !changes.some(isRemovalDue) && !changes.every(isUnmade);
}

/** When only a secret changes, nothing but the values themselves can tell. */
function holdsSecretsOf({ secrets }: ObjectWrite, live: KubeObject, run: Run): boolean {
  const values = textsOf(live);
  return !secrets || secrets.paths.every((path) => values.get(path) === run.secrets(secrets.source, path));
}

/** The plan's later writes to the same object. Once one of them has landed, this one is history. */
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

export async function inspectWrites(
  writes: readonly ObjectWrite[],
  run: Run,
  api = run.api,
): Promise<StepState> {
  return summarise(await readWrites(writes, run, api));
}

/** Makes the writes that have yet to land, one after another. */
export async function makeWrites(writes: readonly ObjectWrite[], run: Run, api = run.api): Promise<void> {
  for (const state of pendingOf(await readWrites(writes, run, api))) await send(state, run, { api });
}

/** The same for writes of which only the kinds must keep their order, as a host's Secret, BMC and Hardware must. */
export async function makeWritesByKind(states: readonly WriteState[], run: Run, kinds: readonly string[]) {
  const limit = pLimit(CONCURRENT_WRITES);
  const rank = ({ write }: WriteState) => kinds.indexOf(write.object.kind);
  const inOrder = pendingOf(states).sort((a, b) => rank(a) - rank(b));
  for (const ofKind of groupBy(inOrder, rank).values()) {
    const failures: unknown[] = [];
    // After a failure nothing new is sent, and what is in flight is seen to its end.
    await limit.map(ofKind, async (state) => {
      if (failures.length === 0) await send(state, run).catch((error) => failures.push(error));
    });
    if (failures.length > 0) throw failures[0];
  }
}

/** Throws if any has gone stale since it was last inspected. */
export function pendingOf(states: readonly WriteState[]): WriteState[] {
  const summary = summarise(states);
  if (summary.state === 'stale') throw new RefitError('plan-stale', summary.message);
  return states.filter((each) => each.state === 'pending');
}

interface SendOptions {
  api?: KubeApi;
  dryRun?: boolean;
  /** Annotations to set in the same request. */
  annotations?: Record<string, string>;
}

export async function send({ write, live }: WriteState, run: Run, options: SendOptions = {}): Promise<void> {
  const { api = run.api, dryRun, annotations } = options;
  const stored = await api.write({ ...requestFor(write, live, run, annotations), dryRun });
  const dropped = stored && write.after ? departures(stored, write.after) : [];
  if (dropped.length > 0) {
    throw new RefitError(
      'step-failed',
      `The server accepts the write to ${objectName(write.object)}, but does not keep it: ` +
        `${describeDepartures(dropped)}. Its CRD may lack the field, or a webhook may be changing it.`,
    );
  }
  if (!dryRun) rememberSent([write], run);
}

function requestFor(
  write: ObjectWrite,
  live: KubeObject | undefined,
  run: Run,
  annotations?: Record<string, string>,
): KubeWrite {
  const { object: ref, before, after } = write;
  const { uid, resourceVersion } = live?.metadata ?? {};
  if (!after) return { verb: 'delete', ref, preconditions: { uid, resourceVersion } };
  const fault = secretsFault(write, run);
  if (fault) throw missingSecrets(fault);
  if (!live) return { verb: 'create', object: withSecrets(asObject(ref, after), write, run) };
  const rebased = rebase(withoutEarlyVariables(live, write), before, after);
  const patch = mergePatchBetween(live, withSecrets(isObject(rebased) ? rebased : after, write, run));
  const metadata = applyMergePatch(patch.metadata, { resourceVersion, annotations });
  return { verb: 'patch', ref, patch: { ...patch, metadata } };
}

function asObject({ group, version, kind, namespace, name }: ObjectRef, content: JsonObject): KubeObject {
  const apiVersion = group === '' ? `${version}` : `${group}/${version}`;
  return { ...content, apiVersion, kind, metadata: { ...objectAt(content, 'metadata'), namespace, name } };
}

function withSecrets<Value extends JsonObject>(object: Value, { secrets }: ObjectWrite, run: Run): Value {
  if (!secrets) return object;
  return mapTexts(object, (text, path) =>
    secrets.paths.includes(path) ? (run.secrets(secrets.source, path) ?? text) : text,
  );
}

/** Why the files that apply was given cannot supply this write's secrets. A rehearsal needs none. */
export function secretsFault(write: ObjectWrite, run: Run): string | undefined {
  const { object, after, secrets } = write;
  if (!secrets || !after || run.simulated) return undefined;
  const missing = secrets.paths.find((path) => run.secrets(secrets.source, path) === undefined);
  if (missing) return `${missing} of ${objectName(object)} is in none of the files that apply could read`;
  // A secret can be part of a longer value, such as a URL, and the rest of that is the plan's to say.
  const [edited] = departures(withSecrets(asObject(object, after), write, run), after);
  return edited && `${edited.path} of ${objectName(object)} has changed in the files since the plan was made`;
}

export function missingSecrets(fault: string): RefitError {
  const advice = 'Give apply the files that the plan was made from, with -f and -z.';
  return new RefitError('bad-input', `The plan holds no secrets, and ${fault}. ${advice}`);
}
