import { shortDigest } from '../plan/digest.js';
import type { RunSummary } from '../plan/run-summary.js';
import { count, listOf } from '../support/words.js';
import { aligned, oneLine, paragraphs } from './terminal.js';
import { NO_END, spanOfRun } from './view/record.js';

/** A paragraph for each plan, and a line for each of its runs. */
export function renderHistory(plans: readonly RunSummary[]): string {
  if (plans.length === 0) return 'No plan has been applied here.';
  const next = 'Times are UTC. "refit report --digest DIGEST" writes the report of a plan.';
  return paragraphs([...plans.map(describe), [next]]).trimEnd();
}

function describe(summary: RunSummary): string[] {
  const { digest, outcome, takenOverBy, clusters, steps, hosts, runs, halts } = summary;
  const tallies = [
    `${steps.done} of ${count(steps.planned, 'step')}`,
    ...(hosts.planned > 0 ? [`${hosts.done} of ${count(hosts.planned, 'host')}`] : []),
    ...(takenOverBy ? [`taken over by ${takenOverBy}`] : []),
  ];
  const rows = runs.map((run, index) => {
    const halt = halts.find((each) => each.run === index + 1);
    const ending = halt ? `${halt.outcome}: ${halt.cause.split('\n')[0]}` : (run.outcome ?? NO_END);
    return [spanOfRun(run), run.operator, ending].map(oneLine);
  });
  const subject = listOf(clusters, 4) || 'hardware and components';
  return [oneLine(`${shortDigest(digest)}  ${subject}: ${outcome}, ${tallies.join(', ')}`), ...aligned(rows)];
}
