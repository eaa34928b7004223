import { isDefined, sum, unique } from '../support/collections.js';
import type { Plan } from './plan.js';
import type { Outcome, RunRecord } from './record.js';
import type { Step } from './step.js';
import { drainedBy, growthOf, hasNoBrakes } from './step-traits.js';

type Run = RunRecord['runs'][number];
type StepRecord = RunRecord['steps'][number];

/** How a plan's runs went, in short. */
export interface RunSummary {
  digest: string;
  /** `unfinished`: its last run has recorded no end, because it is at work or has crashed. */
  outcome: Outcome | 'unfinished';
  /** The short digest of the plan that has taken over from it, so that no run can carry on. */
  takenOverBy?: string;
  clusters: string[];
  runs: Run[];
  steps: { planned: number; done: number };
  /** The hosts that are replaced, upgraded in place, removed or added. One counts each time that it is. */
  hosts: { planned: number; done: number };
  /** The unfinished steps, each with the hosts that it has yet to drain. */
  remaining: { step: string; hosts: string[] }[];
  /** Each run that ended neither as done nor as parked. `run` counts from 1. */
  halts: { run: number; at?: string; outcome: Outcome | 'crashed'; cause: string }[];
}

const CAUSES = {
  crashed: 'It was killed or cut off, and recorded no end.',
  abandoned: "refit's holds and brakes were removed, and the rest was left to the controllers.",
};

export function summaryOf(plan: Pick<Plan, 'steps' | 'clusters'>, record: RunRecord): RunSummary {
  const recorded = new Map(record.steps.map((step) => [step.id, step]));
  const unfinished = plan.steps.filter(({ id }) => !recorded.get(id)?.finishedAt);
  const outcome = record.isAbandoned ? 'abandoned' : (record.runs.at(-1)?.outcome ?? 'unfinished');
  return {
    digest: record.digest,
    // `refit park` can finish one cluster's steps and leave another's.
    outcome: outcome === 'done' && unfinished.length > 0 ? 'parked' : outcome,
    takenOverBy: record.takenOverBy,
    clusters: unique(plan.clusters.map(({ name }) => name)),
    runs: record.runs,
    steps: { planned: plan.steps.length, done: plan.steps.length - unfinished.length },
    hosts: {
      planned: sum(plan.steps.map(hostsPlanned)),
      done: sum(plan.steps.map((step) => hostsDone(step, recorded.get(step.id)))),
    },
    remaining: unfinished.map((step) => {
      const gone = new Set(finishedIn(recorded.get(step.id)?.hosts));
      return { step: step.id, hosts: drainedBy(step).filter((host) => !gone.has(host)) };
    }),
    halts: record.runs.map(haltOf).filter(isDefined),
  };
}

const hostsPlanned = (step: Step) => Math.max(drainedBy(step).length, growthOf(step));
const finishedIn = (entries: StepRecord['hosts'] = []) =>
  entries.filter(({ finishedAt }) => finishedAt).map(({ host }) => host);

function hostsDone(step: Step, recorded: StepRecord | undefined): number {
  // A host can come and go while no run is watching, and one without a brake is never seen to go.
  const hasSurelyMoved = !('certainty' in step && step.certainty === 'possible') || hasNoBrakes(step);
  if (recorded?.finishedAt && hasSurelyMoved) return hostsPlanned(step);
  const moved = finishedIn(growthOf(step) > 0 ? recorded?.wiped : recorded?.hosts);
  return Math.min(moved.length, hostsPlanned(step));
}

function haltOf({ outcome, endedAt, cause, message }: Run, index: number, runs: Run[]) {
  const ending = outcome ?? (index < runs.length - 1 ? 'crashed' : undefined);
  if (ending === undefined || ending === 'done' || ending === 'parked') return undefined;
  const words = ending === 'crashed' || ending === 'abandoned' ? CAUSES[ending] : message?.split('\n')[0];
  return { run: index + 1, at: endedAt, outcome: ending, cause: cause ?? words ?? '' } as const;
}
