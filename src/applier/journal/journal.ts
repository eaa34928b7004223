import type { KubeApi } from '../../kube/api.js';
import type { Plan } from '../../plan/plan.js';
import type { Outcome, RunRecord } from '../../plan/record.js';
import type { Clock } from '../../support/clock.js';
import { type Share, sharesOf } from './shares.js';
import { journalName, pack, type StoredJournal, writeJournal } from './stored.js';

export type StepRecord = RunRecord['steps'][number];

const MOST_RUNS = 200;
const MOST_MESSAGE_LENGTH = 4000;

export function isFinished({ runs }: RunRecord): boolean {
  const outcome = runs.at(-1)?.outcome;
  return outcome === 'done' || outcome === 'abandoned';
}

const historyOf = (stored: readonly StoredJournal[]) =>
  JSON.stringify(stored.map(({ record }) => record.runs));

/** The record of a plan's runs. It informs people and estimates, and a run can resume without it. */
export class Journal {
  readonly record: RunRecord;
  /** An earlier run of this plan left it unfinished. */
  readonly resumes: boolean;
  /** The steps of this plan that a run saw through to its end. */
  readonly seenThrough: ReadonlySet<string>;
  readonly #clock: Clock;
  readonly #history: string;
  readonly #steps: Map<string, StepRecord>;
  readonly #shares: Share[];
  readonly #shareOfStep: Map<string, Share>;
  readonly #packedPlans = new Map<Share, string>();
  readonly #unsaved = new Set<Share>();
  /** Another plan's unfinished journal is kept until this one reaches its cluster. */
  readonly #notReached = new Set<Share>();

  constructor(plan: Plan, stored: readonly StoredJournal[], clock: Clock, simulated: boolean) {
    const unfinished = stored.filter(({ record }) => !isFinished(record));
    const earlier = unfinished
      .filter(({ record }) => record.digest === plan.digest)
      .map(({ record }) => record);
    const known = new Map(earlier.flatMap(({ steps }) => steps).map((step) => [step.id, step]));
    const runs = earlier.map((record) => record.runs).sort((a, b) => b.length - a.length)[0] ?? [];
    const steps = plan.steps.map(({ id, summary }) => known.get(id) ?? { id, summary, hosts: [], wiped: [] });

    this.record = { formatVersion: 1, digest: plan.digest, simulated, runs: runs.slice(-MOST_RUNS), steps };
    this.resumes = earlier.length > 0;
    const completed = stored.filter(
      ({ record }) => record.digest === plan.digest && record.runs.at(-1)?.outcome === 'done',
    );
    this.seenThrough = new Set(completed.flatMap(({ record }) => record.steps.map(({ id }) => id)));
    this.#clock = clock;
    this.#history = historyOf(stored);
    this.#steps = new Map(steps.map((step) => [step.id, step]));
    this.#shares = sharesOf(plan);
    this.#shareOfStep = new Map(
      this.#shares.flatMap((share) => share.plan.steps.map(({ id }) => [id, share])),
    );
    const foreign = unfinished.filter(({ record }) => record.digest !== plan.digest);
    const taken = new Set(foreign.map(({ cluster }) => journalName(cluster)));
    for (const share of this.#shares) if (taken.has(journalName(share.cluster))) this.#notReached.add(share);
  }

  wasReadFrom(stored: readonly StoredJournal[]): boolean {
    return historyOf(stored) === this.#history;
  }

  step(id: string): Readonly<StepRecord> | undefined {
    return this.#steps.get(id);
  }

  beginRun(operator: string): void {
    this.record.runs.push({ operator, startedAt: this.#now() });
    this.#touchAll();
  }

  endRun(outcome: Outcome, message: string): void {
    const run = this.record.runs.at(-1);
    if (run)
      Object.assign(run, { endedAt: this.#now(), outcome, message: message.slice(0, MOST_MESSAGE_LENGTH) });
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
    this.#touch(id);
  }

  /** Closes the open entries of all hosts but these. */
  closeHosts(id: string, list: 'hosts' | 'wiped', stillOpen: ReadonlySet<string>): void {
    const closing = (this.#steps.get(id)?.[list] ?? []).filter(
      ({ host, finishedAt }) => !finishedAt && !stillOpen.has(host),
    );
    for (const entry of closing) entry.finishedAt = this.#now();
    if (closing.length > 0) this.#touch(id);
  }

  async save(api: KubeApi): Promise<void> {
    for (const share of [...this.#unsaved]) {
      const packedPlan = this.#packedPlans.get(share) ?? pack(share.plan);
      this.#packedPlans.set(share, packedPlan);
      const steps = share.plan.steps.flatMap(({ id }) => this.#steps.get(id) ?? []);
      await writeJournal(api, { cluster: share.cluster, record: { ...this.record, steps } }, packedPlan);
      this.#unsaved.delete(share);
    }
  }

  #touch(id: string): void {
    const share = this.#shareOfStep.get(id);
    if (!share) return;
    this.#notReached.delete(share);
    this.#unsaved.add(share);
  }

  #touchAll(): void {
    for (const share of this.#shares) if (!this.#notReached.has(share)) this.#unsaved.add(share);
  }

  #now(): string {
    return new Date(this.#clock.now()).toISOString();
  }
}
