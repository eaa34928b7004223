import { stalePlan } from '../applier/preconditions.js';
import { requireIdentity, requireSound } from '../applier/refusals.js';
import { apply } from '../engine/apply.js';
import type { VerifyOptions } from '../engine/options.js';
import { rehearse } from '../engine/rehearse.js';
import { verify } from '../engine/verify.js';
import { readPlan } from '../plan/file.js';
import type { Plan } from '../plan/plan.js';
import { parseDrill } from '../simulator/drills.js';
import { type ApplyFlags, applyOptionsFrom, rehearsalFlags, resumeFlags } from './apply-options.js';
import { defineCommand, Exit, type ExitCode } from './command.js';
import { confirm, requireTerminal } from './confirm.js';
import { inputOptionsFrom, inputPathsOf, planArgument, requireDigest } from './options.js';
import { printPlan, tell, warn } from './output.js';
import { checkOutputPath } from './output-path.js';
import { writeReport } from './report.js';
import { EXIT_OF_OUTCOME, printOutcome, watch } from './running.js';
import { listenForSignals } from './signals.js';

export const command = defineCommand(
  (parser) =>
    parser
      .positional('plan', planArgument)
      .options({ ...resumeFlags, ...rehearsalFlags })
      .example('$0 apply plan.json --window 4h', 'Work for four hours, then park. Run it again to resume')
      .example('$0 apply plan.json --gate ./ceph-ok.sh', 'Ask a script before each host')
      .example('$0 apply plan.json --rehearse', 'Watch it on the simulator first')
      .example('$0 apply plan.json --rehearse --fault dead-bmc=n-03', 'See how it halts'),
  async (argv) => {
    const plan = await readPlan(argv.plan);
    requireDigest(plan, argv.digest);
    return applyAsAsked(plan, argv, argv.plan);
  },
);

/** Shows the plan, asks for approval, runs it and reports. */
export async function applyAsAsked(plan: Plan, argv: ApplyFlags, planFile?: string): Promise<ExitCode> {
  requireSound(plan);
  if (!argv.rehearse) requireIdentity(plan);
  const inputs = [planFile, ...plan.context.sources, ...inputPathsOf(argv)];
  if (argv.report !== undefined) await checkOutputPath({ flag: 'report', path: argv.report, inputs });
  const inputOptions = inputOptionsFrom(argv);
  const applyOptions = applyOptionsFrom(argv);
  const faults = argv.fault?.map(parseDrill);

  const needsApproval = !argv.rehearse && !argv.autoApprove;
  // Verify first, so that the operator is not asked to approve a plan that is stale or already finished.
  const shouldAsk = needsApproval && (await hasWorkLeft(plan, inputOptions));
  if (shouldAsk) requireTerminal();
  if (!argv.json) await printPlan(plan);
  if (shouldAsk && !(await confirm('\nApply this plan?'))) {
    tell('Nothing was changed.');
    return Exit.failed;
  }

  const watcher = await watch(plan, argv.json);
  const signals = listenForSignals(watcher);
  // A plan that looked finished was not approved. Start it parked, so that it begins nothing if it does find work.
  const park = needsApproval && !shouldAsk ? AbortSignal.abort() : signals.park;
  const options = { ...applyOptions, ...signals, park, onEvent: watcher.onEvent };
  const run = argv.rehearse
    ? rehearse(plan, { ...options, current: argv.current, faults, onWarning: warn })
    : apply(plan, { ...options, ...inputOptions });
  const result = await run.finally(watcher.close);

  printOutcome(result, argv.json);
  if (argv.report !== undefined) await writeReport(argv.report, plan, result.record);
  return EXIT_OF_OUTCOME[result.outcome];
}

async function hasWorkLeft(plan: Plan, options: VerifyOptions): Promise<boolean> {
  const { problems, done } = await verify(plan, options);
  if (problems.length > 0) throw stalePlan(problems);
  return done.length < plan.steps.length;
}
