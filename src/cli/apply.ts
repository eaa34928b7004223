import { stalePlan } from '../applier/preconditions.js';
import { requireIdentity, requireSound } from '../applier/refusals.js';
import { apply, rehearse, verify } from '../engine/apply.js';
import type { ApplyOptions, VerifyOptions } from '../engine/options.js';
import { readPlan } from '../plan/file.js';
import type { Plan } from '../plan/plan.js';
import { defineCommand, Exit } from './command.js';
import { approveFlags, confirm, requireTerminal } from './confirm.js';
import {
  clusterFlags,
  currentFlags,
  digestFlags,
  fileFlags,
  planArgument,
  requireDigest,
  textFlag,
} from './options.js';
import { printPlan, tell, warn } from './output.js';
import { checkOutputPath } from './output-path.js';
import { providerApplyFlags, providerOptionsFrom } from './provider-options.js';
import { writeReport } from './report.js';
import {
  EXIT_OF_OUTCOME,
  listenForSignals,
  printEnding,
  runFlags,
  runOptionsFrom,
  watch,
} from './running.js';
import { chartOptionsFrom, stackFlags } from './stack-options.js';
import { durationFlag, parseUntil } from './times.js';

const applyFlags = {
  ...approveFlags,
  ...digestFlags,
  window: {
    ...textFlag,
    conflicts: 'until',
    describe: 'Start no host that cannot finish within this time, then park',
  },
  until: { ...textFlag, describe: 'The same, up to a time such as 04:30 or 2027-01-09T04:30Z' },
  'merge-timeout': {
    ...textFlag,
    defaultDescription: '30m',
    describe: 'Under GitOps, how long to wait for the merge',
  },
  report: { ...textFlag, describe: 'Write the record of the run, as .html, .md, .json or text' },
  rehearse: { type: 'boolean', describe: 'Apply to a simulation of the cluster, which contacts nothing' },
  current: { ...currentFlags.current, implies: 'rehearse', describe: 'What the rehearsal starts from' },
} as const;

export const command = defineCommand(
  (parser) =>
    parser
      .positional('plan', planArgument)
      .options({
        ...applyFlags,
        ...runFlags,
        ...fileFlags,
        ...clusterFlags,
        ...providerApplyFlags,
        ...stackFlags,
      })
      .example(
        '$0 apply plan.json --window 4h',
        'Work for four hours, then park. The same command carries on',
      )
      .example('$0 apply plan.json --gate ./ceph-ok.sh', 'Ask a script before each host')
      .example('$0 apply plan.json --rehearse', 'Watch it on the simulator first'),
  async (argv) => {
    const plan = await readPlan(argv.plan);
    requireDigest(plan, argv.digest);
    requireSound(plan);
    if (!argv.rehearse) requireIdentity(plan);
    const { kubeconfig, context, filename: files, hardwareCsv, config } = argv;
    const inputs = [
      argv.plan,
      plan.context.sources,
      files,
      argv.current,
      hardwareCsv,
      kubeconfig,
      config,
    ].flat();
    if (argv.report !== undefined) await checkOutputPath({ flag: 'report', path: argv.report, inputs });
    const where: VerifyOptions = {
      kubeconfig,
      context,
      files,
      hardwareCsv,
      config,
      onWarning: warn,
      variables: argv.variables ? undefined : false,
    };
    const pace: ApplyOptions = {
      ...chartOptionsFrom(argv),
      ...runOptionsFrom(argv),
      ...providerOptionsFrom(argv),
      window:
        argv.until === undefined ? durationFlag('window', argv.window) : parseUntil(argv.until, new Date()),
      mergeTimeout: durationFlag('merge-timeout', argv.mergeTimeout),
    };

    const asks = !argv.rehearse && !argv.autoApprove;
    // Nobody should read a plan and say yes, only to be told that it is stale or finished.
    const isWorthAsking = asks && (await hasWorkLeft(plan, where));
    if (isWorthAsking) requireTerminal();
    if (!argv.json) await printPlan(plan);
    if (isWorthAsking && !(await confirm('\nApply this plan?'))) {
      tell('Nothing was changed.');
      return Exit.failed;
    }

    const watcher = await watch(plan, argv.json);
    const signals = listenForSignals(watcher);
    // Nobody has approved this run, so if it finds work after all, it starts none.
    const park = asks && !isWorthAsking ? AbortSignal.abort() : signals.park;
    const options = { ...pace, ...signals, park, onEvent: watcher.onEvent };
    const run = argv.rehearse
      ? rehearse(plan, { ...options, current: argv.current })
      : apply(plan, { ...options, ...where });
    const result = await run.finally(watcher.close);

    printEnding(result, argv.json);
    if (argv.report !== undefined) await writeReport(argv.report, plan, result.record);
    return EXIT_OF_OUTCOME[result.outcome];
  },
);

async function hasWorkLeft(plan: Plan, where: VerifyOptions): Promise<boolean> {
  const { problems, done } = await verify(plan, where);
  if (problems.length > 0) throw stalePlan(problems);
  return done.length < plan.steps.length;
}
