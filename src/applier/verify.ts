import { unlessForbidden } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { objectName } from '../kube/objects.js';
import { readObjects } from '../observe/scope.js';
import type { Plan } from '../plan/plan.js';
import type { ObjectWrite } from '../plan/write.js';
import { readJournals } from './journal/stored.js';
import type { ApplyOptions } from './options.js';
import type { Problem } from './preconditions.js';
import { PacedRun } from './run.js';
import { survey } from './survey.js';

export interface Verification {
  /** Empty when the plan still holds. */
  problems: Problem[];
  /** The ids of the steps that are done already. */
  done: string[];
  /** Secrets that the plan writes and that the caller may not read. */
  unchecked: string[];
}

const isOfSecret = ({ object }: ObjectWrite) =>
  object.group === Kind.secret.group && object.kind === Kind.secret.kind;

/** Whether the plan would still apply. It only reads, and does with what a read-only role may see. */
export async function verifyPlan(
  plan: Plan,
  options: Pick<ApplyOptions, 'api' | 'secrets' | 'clock'>,
): Promise<Verification> {
  const { api } = options;
  const secrets = plan.steps.flatMap((step) => step.writes.filter(isOfSecret)).map(({ object }) => object);
  const unchecked = await unlessForbidden(
    readObjects(api, secrets).then((): string[] => []),
    () => secrets.map(objectName),
  );
  const steps = plan.steps.map((step) =>
    unchecked.length > 0 ? { ...step, writes: step.writes.filter((write) => !isOfSecret(write)) } : step,
  );
  const run = new PacedRun(
    { ...plan, steps },
    options,
    api,
    await unlessForbidden(readJournals(api), () => []),
  );
  return { problems: await survey(run), done: [...run.done], unchecked };
}
