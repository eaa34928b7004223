import type { KubeReader } from '../kube/api.js';
import { annotationOf } from '../model/marks.js';
import { PlanMark } from '../model/plan-marks.js';
import { digestOf, shortDigest } from '../plan/digest.js';
import type { Plan } from '../plan/plan.js';
import { summaryOf } from '../plan/run-summary.js';
import { RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';
import { type PastPlan, readHistory } from './journal/history.js';
import { isFinished } from './journal/journal.js';
import { bearersOfOpenPlans, fateOf, unlessUnavailable } from './journal/plan-marks.js';
import { readJournals } from './journal/stored.js';

interface PlanChoice {
  /** Only a plan with steps in one of these clusters. */
  clusters?: readonly string[];
  /** Only the plan with this digest. */
  digest?: string;
  onWarning?: (message: string) => void;
}

/** The one plan that a run has left unfinished, from the history. Nothing if there is none. */
export async function findUnfinished(api: KubeReader, choice: PlanChoice): Promise<Plan | undefined> {
  const { clusters, digest } = choice;
  const history = await readHistory(api, choice.onWarning);
  const plans = history.map(({ plan }) => plan);
  const open = await openPlans(api, clusters);
  const unknown = clusters?.find((name) => !plans.some((plan) => namesIn(plan).includes(name)));
  if (unknown !== undefined && open.size === 0)
    throw new RefitError('usage', `The history has no plan for a cluster called ${unknown}.`);

  const unfinished: Plan[] = [];
  const stranded: string[] = [];
  for (const plan of plans.filter((each) => open.delete(shortDigest(each.digest)))) {
    const { end, openIn } = await fateOf(plan, api);
    if (end) stranded.push(...openIn.filter((name) => clusters?.includes(name) ?? true));
    else unfinished.push(plan);
  }
  const chosen = unfinished.filter((plan) => digest === undefined || plan.digest === digest);
  const [plan, ...others] = chosen;
  const described = listOf(
    unfinished.map((each) => `${each.digest} (${listOf(namesIn(each)) || 'no cluster'})`),
  );
  if (others.length > 0)
    throw new RefitError(
      'usage',
      `Several plans are unfinished: ${described}. Choose with --cluster or --digest.`,
    );
  if (!plan && unfinished.length > 0)
    throw new RefitError(
      'plan-altered',
      `This is not the approved plan: expected ${digest}, found ${described}.`,
    );
  const lost = plan ? digestOf(plan) !== plan.digest && shortDigest(plan.digest) : [...open][0];
  if (lost)
    throw new RefitError(
      'bad-input',
      `Plan ${lost} is unfinished, and the history does not hold it whole. Run "refit apply" with its file, or make a new plan.`,
    );
  if (plan) return plan;
  if (stranded.length > 0)
    throw new RefitError(
      'plan-stale',
      `The work in ${listOf(stranded)} is unfinished, but its plan was abandoned or taken over in another cluster. Make a new plan, or run "refit abandon".`,
    );
  // With a choice of clusters, the plan may be open in others.
  if (digest !== undefined && !(clusters && (await openPlans(api)).has(shortDigest(digest))))
    requireDone(digest, history);
  return undefined;
}

/** To whoever names a plan, "nothing to resume" says that it has been carried out. */
function requireDone(digest: string, history: readonly PastPlan[]): void {
  const past = history.find(({ plan }) => plan.digest === digest);
  if (past && summaryOf(past.plan, past.record).outcome === 'done') return;
  const why = past ? 'it is not done, and has been abandoned or taken over' : 'the history does not have it';
  throw new RefitError('plan-stale', `Plan ${digest} cannot be resumed: ${why}.`);
}

const namesIn = ({ clusters }: Plan) => clusters.map(({ name }) => name);

/** Short digests. The marks know of a plan whose journal is lost. */
async function openPlans(api: KubeReader, only?: readonly string[]): Promise<Set<string>> {
  const journals = (await readJournals(api)).filter(
    ({ cluster, record }) => !isFinished(record) && (!only || (cluster && only.includes(cluster.name))),
  );
  const bearers = await unlessUnavailable(bearersOfOpenPlans(api, only));
  return new Set([
    ...journals.map(({ record }) => shortDigest(record.digest)),
    ...bearers.flatMap((bearer) => annotationOf(bearer, PlanMark.open) ?? []),
  ]);
}
