import { unlessForbidden } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { objectName } from '../kube/objects.js';
import { readObjects } from '../observe/scope.js';
import type { Finding } from '../plan/finding.js';
import type { Plan } from '../plan/plan.js';
import type { ObjectWrite } from '../plan/write.js';
import type { ArtifactCheck } from '../repository/artifacts.js';
import { assessProgress } from './assess.js';
import { dryRunWrites } from './dry-run.js';
import { readJournals } from './journal/stored.js';
import type { ApplyOptions } from './options.js';
import type { Problem } from './preconditions.js';
import { checkReadiness } from './readiness/index.js';
import { PacedRun } from './run.js';

export interface Verification {
  /** Empty when the plan still holds. */
  problems: Problem[];
  /** What would stop a window although the plan holds, as findings. Any error would. */
  readiness: Finding[];
  /** With `checkArtifacts`, the answer for each artifact of the unfinished steps. */
  artifacts?: ArtifactCheck[];
  /** The ids of the steps that are done already. */
  done: string[];
  /** What could not be read: Secrets that the plan writes, and the local data of a workload cluster. */
  unchecked: string[];
  /** The writes that the server was not asked about, with the reason. */
  untried: string[];
}

const NO_SERVER = 'any write: files cannot answer for a server';

const isOfSecret = ({ object }: ObjectWrite) =>
  object.group === Kind.secret.group && object.kind === Kind.secret.kind;

/** Checks whether the plan would still apply, and whether its clusters are ready for it. It stores nothing, and works under a read-only role. */
export async function verifyPlan(
  plan: Plan,
  options: Pick<ApplyOptions, 'api' | 'secrets' | 'bindings' | 'clock'> & { dryRun?: boolean },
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
  const problems = await assessProgress(run);
  unchecked.push(...[...run.unread.keys()].map((cluster) => `the local data of ${cluster}`));
  const result = {
    problems,
    readiness: await checkReadiness(run),
    done: [...run.done],
    unchecked,
    untried: [],
  };
  if (problems.length > 0 || run.done.size === steps.length) return result;
  return { ...result, ...(options.dryRun ? await dryRunWrites(run) : { untried: [NO_SERVER] }) };
}
