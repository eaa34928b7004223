import { INVENTORIES, inventoryOf } from '../../hosts/registry.js';
import { Kind } from '../../kube/kinds.js';
import { readFleet } from '../../model/fleet.js';
import { Mark } from '../../model/marks.js';
import type { Step, StepOf } from '../../plan/step.js';
import type { ObjectWrite } from '../../plan/write.js';
import { unique } from '../../support/collections.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { RefitError } from '../../support/errors.js';
import { objectAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Handler } from '../handler.js';
import type { PacedRun } from '../run.js';
import { makeWritesByKind, readWrites, summarise, type WriteState } from '../writes.js';

/** A host's credentials come before what uses them. */
const ARRIVAL_ORDER = [Kind.secret, ...INVENTORIES.flatMap(({ writeOrder }) => writeOrder)].map(
  ({ kind }) => kind,
);

const REMOVAL_ORDER = ARRIVAL_ORDER.toReversed();

/** As long as EKS Anywhere's own CLI waits for a BMC. */
const BMC_PATIENCE = 5 * MINUTE;

/** A little over Rufio's own timeout for a connection. */
const BMC_ATTEMPT = 75 * SECOND;

const liveOf = (states: readonly WriteState[]) => readFleet(states.flatMap(({ live }) => live ?? []));

/** A step of a thousand hosts is read once a turn: `advance` goes by what `inspect` has just seen. */
function lastSeen(step: { id: string }, run: PacedRun): { states: WriteState[]; hasOldAnswer?: boolean } {
  return run.once(`writes of ${step.id}`, () => ({ states: [] }));
}

const inventoriesIn = ({ writes }: Step) => unique(writes.flatMap(({ object }) => inventoryOf(object) ?? []));

const changesAccess = ({ after }: ObjectWrite) =>
  after?.spec !== undefined || objectAt(after, 'metadata.annotations')?.[Mark.recheck] !== undefined;

/** The BMCs whose address or login these writes change. One that is new has no earlier answer. */
const bmcsChangedBy = (states: readonly WriteState[]) =>
  liveOf(states.filter(({ write }) => write.before && changesAccess(write))).bmcs;

const RECHECKING = { state: 'running', message: 'waiting for the BMCs to be tried again' } as const;

/**
 * A BMC's status does not show which address or login it was reached with. So one that answered before it was changed
 * must go on answering for as long as a failed attempt takes.
 */
function isAnswerOld(step: Step, run: PacedRun): boolean {
  if (!lastSeen(step, run).hasOldAnswer) return false;
  return run.clock.now() < run.once(`BMCs of ${step.id} written`, () => run.clock.now()) + BMC_ATTEMPT;
}

export const hardwareHandler: Handler<StepOf<'hardware.add' | 'hardware.update'>, PacedRun> = {
  async inspect(step, run) {
    const states = await readWrites(step.writes, run);
    const seen = lastSeen(step, run);
    seen.states = states;
    // What an earlier run saw before its writes is lost with it, and so is how long it waited.
    const { startedAt, finishedAt } = run.journal.step(step.id) ?? {};
    seen.hasOldAnswer ??= Boolean(startedAt && !finishedAt) && bmcsChangedBy(states).length > 0;
    const state = summarise(states);
    if (state.state !== 'done') return state;
    const { bmcs, hosts } = liveOf(states);
    const unanswered = bmcs.filter(({ contact }) => contact === 'unchecked' || contact === 'unreachable');
    const preparing = [...hosts.values()].filter(({ availability }) => availability === 'preparing');
    if (unanswered.length === 0 && preparing.length > 0) {
      const message = `waiting for ${listOf(
        preparing.map(({ object }) => object.metadata.name),
        4,
      )} to become available`;
      return { state: 'running', message, done: hosts.size - preparing.length, total: hosts.size };
    }
    if (unanswered.length === 0) return isAnswerOld(step, run) ? RECHECKING : state;
    const names = unanswered.map(({ object }) => object.metadata.name);
    const message = `waiting for an answer from ${listOf(names, 4)}`;
    return { state: 'running', message, done: bmcs.length - unanswered.length, total: bmcs.length };
  },
  advance(step, run) {
    const seen = lastSeen(step, run);
    const bmcs = bmcsChangedBy(seen.states.filter(({ state }) => state === 'pending'));
    seen.hasOldAnswer ||= bmcs.some(({ contact }) => contact === 'reachable');
    return makeWritesByKind(seen.states, run, ARRIVAL_ORDER);
  },
  explain: async (step) =>
    `Check each BMC's address and credentials, and that ${listOf(inventoriesIn(step).map(({ bmcController }) => bmcController))} is running.`,
  patience({ id }, run) {
    // Inspecting a host boots it, which takes as long as installing it.
    const { bmcs } = liveOf(lastSeen({ id }, run).states);
    const haveAnswered = bmcs.length > 0 && bmcs.every(({ contact }) => contact === 'reachable');
    return (haveAnswered ? run.hostTimeout : Math.min(BMC_PATIENCE, run.hostTimeout)) + BMC_ATTEMPT;
  },
};

export const hardwareRemovalHandler: Handler<StepOf<'hardware.remove'>, PacedRun> = {
  inspect: async (step, run) => summarise(await readWrites(step.writes, run)),

  /** Each deletion is guarded by the version that was seen to be free, so a claim in between makes it fail. */
  async advance(step, run) {
    const states = await readWrites(step.writes, run);
    const claimed = [...liveOf(states).hosts.values()].filter(
      (host) => host.owner || host.isInstalledByOthers,
    );
    if (claimed.length > 0) {
      const names = listOf(claimed.map(({ object }) => object.metadata.name));
      throw new RefitError('plan-stale', `${step.id}: expected ${names} to be free, found a machine on it.`);
    }
    await makeWritesByKind(states, run, REMOVAL_ORDER);
  },
};
