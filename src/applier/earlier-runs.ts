import { failedWith } from '../kube/api.js';
import type { KubeObject } from '../kube/objects.js';
import { annotationOf } from '../model/marks.js';
import { COMMAND_KINDS, commandsOn, type EndedPlan, endedOn, flagOf, PlanMark } from '../model/plan-marks.js';
import { shortDigest } from '../plan/digest.js';
import { isClusterStep, type Step } from '../plan/step.js';
import { RefitError } from '../support/errors.js';
import { type ClusterJournal, splitByCluster } from './journal/by-cluster.js';
import { readBearers } from './journal/plan-marks.js';
import type { Problem } from './preconditions.js';
import type { PacedRun } from './run.js';

/** By step id, the record that the step has run to its end, was abandoned, or was taken over. */
export async function endedSteps(run: PacedRun): Promise<Map<string, EndedPlan>> {
  const digest = shortDigest(run.plan.digest);
  const ended = new Map<string, EndedPlan>();
  for (const [{ plan }, bearer] of await readBearers(run.api, splitByCluster(run.plan))) {
    const own = endedOn(bearer).filter((each) => each.plan === digest);
    for (const { id } of plan.steps) {
      const found = own.find(({ step = id }) => step === id);
      if (found) ended.set(id, found);
    }
  }
  return ended;
}

/** An approval is for one run to the end. If its work has been undone since, somebody meant it to be. */
export function repeatOf({ id }: Step, ended: EndedPlan | undefined): Problem[] {
  if (!ended) return [];
  if (ended.by) return [{ step: id, message: `plan ${ended.by} has taken over from this one` }];
  if (ended.isAbandoned) return [{ step: id, message: 'this plan has been abandoned' }];
  return [
    { step: id, message: 'this plan has been applied already, and what it did has been changed since' },
  ];
}

/** Throws if the work that is left was begun with a command, such as a gate, which this run neither has nor waives. */
export async function requireCommands(run: PacedRun): Promise<void> {
  const missing = COMMAND_KINDS.filter((kind) => run.options[kind] === undefined);
  if (run.simulated || missing.length === 0 || !run.unfinished.some(isClusterStep)) return;
  const parts = splitByCluster(run.plan).filter(({ plan }) => plan.steps.some(({ id }) => !run.done.has(id)));
  // No cluster can be read halfway through a provider upgrade. That upgrade's own part then bears the same marks.
  const bearers = await readBearers(run.api, parts).catch((error) => {
    const own = parts.filter(({ cluster }) => !cluster);
    if (own.length === 0 || !failedWith(error, 'unavailable')) throw error;
    return readBearers(run.api, own);
  });
  const applies = ({ cluster }: ClusterJournal, bearer: KubeObject | undefined) =>
    cluster || annotationOf(bearer, PlanMark.open) === shortDigest(run.plan.digest);
  for (const [part, bearer] of bearers) {
    const commands = applies(part, bearer) ? commandsOn(bearer) : {};
    const kind = missing.find((each) => commands[each] !== undefined);
    if (!kind) continue;
    const flag = flagOf(kind);
    throw new RefitError(
      'usage',
      `The unfinished work${part.cluster ? ` in ${part.cluster.name}` : ''} was begun with --${flag} (${commands[kind]}). ` +
        `Give --${flag} again, since refit never runs a stored command, or --no-${flag} to carry on without it.`,
    );
  }
}
