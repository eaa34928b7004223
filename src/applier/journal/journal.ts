import { isDeepStrictEqual } from 'node:util';
import { failedWith, type KubeApi } from '../../kube/api.js';
import type { CommandNames } from '../../model/plan-marks.js';
import type { Plan } from '../../plan/plan.js';
import type { Outcome, RunRecord } from '../../plan/record.js';
import { isComponentStep } from '../../plan/step-traits.js';
import type { Clock } from '../../support/clock.js';
import { type ClusterJournal, splitByCluster, withOwnServers } from './by-cluster.js';
import { markPlan, type Standing } from './plan-marks.js';
import { journalName, pack, type StoredJournal, writeJournal } from './stored.js';

type StepRecord = RunRecord['steps'][number];

const MOST_RUNS = 200;
const MOST_MESSAGE_LENGTH = 4000;

export function isFinished({ runs }: RunRecord): boolean {
  const outcome = runs.at(-1)?.outcome;
  return outcome === 'done' || outcome === 'abandoned';
}

const historyOf = (stored: readonly StoredJournal[]) =>
  JSON.stringify(stored.map(({ record }) => record.runs));

/** The records of a plan's parts, put together again. */
function joinRecords(plan: Plan, records: readonly RunRecord[], simulated: boolean): RunRecord {
  const known = new Map(records.flatMap(({ steps }) => steps).map((step) => [step.id, step]));
  // A run that parks one cluster is recorded in that part alone.
  const [longest = []] = records.map(({ runs }) => runs).sort((a, b) => b.length - a.length);
  return {
    formatVersion: 1,
    digest: plan.digest,
    simulated,
    runs: longest.slice(-MOST_RUNS),
    steps: plan.steps.map(({ id, summary }) => known.get(id) ?? { id, summary, hosts: [], wiped: [] }),
  };
}

/**
 * The record of a plan's runs. It informs people and estimates, and a run can resume without it. What must
 * outlast it is saved first, as marks on the objects.
 */
export class Journal {
  /** Continues the record of the runs that left this plan unfinished. */
  readonly record: RunRecord;
  /** An earlier run left this plan unfinished. */
  readonly resumes: boolean;
  /** The record of the runs that finished or abandoned this plan. */
  readonly finishedRecord: RunRecord;
  /** The steps of this plan that belong to a run which ended as done. */
  readonly completedSteps: ReadonlySet<string>;
  readonly #clock: Clock;
  readonly #history: string;
  readonly #steps: Map<string, StepRecord>;
  readonly #parts: ClusterJournal[];
  readonly #partOfStep: Map<string, ClusterJournal>;
  readonly #packedPlans = new Map<ClusterJournal, string>();
  readonly #unsaved = new Set<ClusterJournal>();
  /** The parts whose cluster still has another plan's unfinished journal. That is kept until this plan starts there. */
  readonly #ofOtherPlan: Set<ClusterJournal>;
  readonly #marked = new Map<ClusterJournal, Standing | undefined>();
  #commands: CommandNames = {};

  constructor(plan: Plan, stored: readonly StoredJournal[], clock: Clock, simulated: boolean) {
    const own = stored.map(({ record }) => record).filter(({ digest }) => digest === plan.digest);
    const unfinished = own.filter((record) => !isFinished(record));
    const completed = own.filter(({ runs }) => runs.at(-1)?.outcome === 'done');
    this.record = joinRecords(plan, unfinished, simulated);
    this.resumes = unfinished.length > 0;
    this.finishedRecord = joinRecords(plan, own.filter(isFinished), simulated);
    this.completedSteps = new Set(completed.flatMap(({ steps }) => steps.map(({ id }) => id)));

    this.#clock = clock;
    this.#history = historyOf(stored);
    this.#steps = new Map(this.record.steps.map((step) => [step.id, step]));
    this.#parts = splitByCluster(plan);
    this.#partOfStep = new Map(this.#parts.flatMap((part) => part.plan.steps.map(({ id }) => [id, part])));
    const foreign = stored.filter(({ record }) => record.digest !== plan.digest && !isFinished(record));
    const taken = new Set(foreign.map(({ cluster }) => journalName(cluster)));
    this.#ofOtherPlan = new Set(this.#parts.filter(({ cluster }) => taken.has(journalName(cluster))));
  }

  /** False if another run has written the journals since this one read them. */
  wasReadFrom(stored: readonly StoredJournal[]): boolean {
    return historyOf(stored) === this.#history;
  }

  step(id: string): Readonly<StepRecord> | undefined {
    return this.#steps.get(id);
  }

  beginRun(operator: string, commands: CommandNames): void {
    this.#commands = commands;
    this.record.runs.push({ operator, startedAt: this.#now() });
    this.#touchAll();
  }

  endRun(outcome: Outcome, message: string, cause?: string): void {
    const run = this.record.runs.at(-1);
    const cut = (text: string) => text.slice(0, MOST_MESSAGE_LENGTH);
    if (run)
      Object.assign(run, {
        endedAt: this.#now(),
        outcome,
        message: cut(message),
        ...(cause && { cause: cut(cause) }),
      });
    this.#touchAll();
  }

  stamp(id: string, moment: 'startedAt' | 'finishedAt'): void {
    const step = this.#steps.get(id);
    if (!step || step[moment]) return;
    step[moment] = this.#now();
    this.#touch(id);
  }

  /** Opens an entry for a host unless one is open. A host can be drained, claimed and drained again. */
  openHost(id: string, list: 'hosts' | 'wiped', host: string): void {
    const entries = this.#steps.get(id)?.[list];
    if (!entries || entries.some((entry) => entry.host === host && !entry.finishedAt)) return;
    entries.push({ host, startedAt: this.#now() });
    this.#touchHosts(id);
  }

  /** Closes the open entries of all hosts but these. */
  closeHosts(id: string, list: 'hosts' | 'wiped', stillOpen: ReadonlySet<string>): void {
    const closing = (this.#steps.get(id)?.[list] ?? []).filter(
      ({ host, finishedAt }) => !finishedAt && !stillOpen.has(host),
    );
    for (const entry of closing) entry.finishedAt = this.#now();
    if (closing.length > 0) this.#touchHosts(id);
  }

  async save(api: KubeApi): Promise<void> {
    const [own, ofClusters] = [true, false].map((isOwn) =>
      this.#parts.filter(({ cluster }) => !cluster === isOwn),
    );
    await this.#mark(api, own);
    await this.#mark(api, ofClusters).catch((error) => {
      // Clusters cannot be written while their webhooks are replaced. None of their steps starts until that is over.
      const isReplacing = own?.some(({ plan }) =>
        plan.steps.some((step) => isComponentStep(step) && !this.#hasFinished(step)),
      );
      if (!isReplacing || !failedWith(error, 'unavailable')) throw error;
    });
    for (const part of [...this.#unsaved]) {
      const packedPlan = this.#packedPlans.get(part) ?? pack(withOwnServers(part.plan));
      this.#packedPlans.set(part, packedPlan);
      const steps = part.plan.steps.flatMap(({ id }) => this.#steps.get(id) ?? []);
      await writeJournal(api, { cluster: part.cluster, record: { ...this.record, steps } }, packedPlan);
      this.#unsaved.delete(part);
    }
  }

  /** Call before marking the step's cluster. Its journal is this plan's from then on. */
  takeOver(id: string): void {
    const part = this.#partOfStep.get(id);
    if (part && this.#ofOtherPlan.has(part)) this.#touch(id);
  }

  async #mark(api: KubeApi, parts: readonly ClusterJournal[] = []): Promise<void> {
    const standings = parts.map((part) => [part, this.#standingOf(part)] as const);
    const changed = new Map(
      standings.filter(([part, standing]) => !isDeepStrictEqual(standing, this.#marked.get(part))),
    );
    if (changed.size === 0) return;
    for (const part of await markPlan(api, changed)) this.#marked.set(part, changed.get(part));
  }

  #standingOf(part: ClusterJournal): Standing {
    const finished = part.plan.steps.filter((step) => this.#hasFinished(step)).map(({ id }) => id);
    const unfinished = this.#ofOtherPlan.has(part) ? 'waiting' : 'open';
    return {
      stage: finished.length === part.plan.steps.length ? 'finished' : unfinished,
      steps: part.cluster ? [] : finished,
      commands: this.#commands,
    };
  }

  #hasFinished({ id }: { id: string }): boolean {
    return this.#steps.get(id)?.finishedAt !== undefined;
  }

  #touch(id: string): void {
    const part = this.#partOfStep.get(id);
    if (!part) return;
    this.#ofOtherPlan.delete(part);
    this.#unsaved.add(part);
  }

  /** A rehearsal cannot be resumed after a crash, so it does not pack its whole record again for each host. */
  #touchHosts(id: string): void {
    if (!this.record.simulated) this.#touch(id);
  }

  #touchAll(): void {
    for (const part of this.#parts) if (!this.#ofOtherPlan.has(part)) this.#unsaved.add(part);
  }

  #now(): string {
    return new Date(this.#clock.now()).toISOString();
  }
}
