import { plan, planAndReveal } from '../engine/plan.js';
import { type ListedVariable, listVariables } from '../engine/variables.js';
import { writePlan } from '../plan/file.js';
import { isBlocked } from '../plan/plan.js';
import { RefitError } from '../support/errors.js';
import { tableLines } from '../support/table.js';
import { defineCommand, Exit } from './command.js';
import {
  clusterFlags,
  currentFlags,
  fileFlags,
  inputOptionsFrom,
  inputPathsOf,
  planOutputFlags,
  textFlag,
  textsFlag,
} from './options.js';
import { print, printPlan, tell } from './output.js';
import { checkOutputPath } from './output-path.js';
import { changeFlags, planOptionsFrom } from './plan-options.js';
import { providerPlanFlags } from './provider-options.js';
import { releasePlanFlags } from './release-options.js';

const planFlags = {
  out: { ...textFlag, describe: 'Save the plan, for show, verify and apply' },
  replace: { ...textsFlag, describe: 'Rebuild the node on this host, or on every host with LABEL=VALUE' },
  ...changeFlags,
  reveal: { type: 'boolean', describe: 'Print hidden text, such as commands. It is never saved' },
  'list-variables': { type: 'boolean', describe: 'List the variables that the files use, and stop' },
} as const;

const mainFlags = { ...fileFlags, ...currentFlags, ...planFlags, ...planOutputFlags, ...clusterFlags };

export const command = defineCommand(
  (parser) =>
    parser
      .options(mainFlags)
      // Naming this group puts it before the provider flags in the help.
      .group(Object.keys(mainFlags), 'Options:')
      .options(releasePlanFlags)
      .options(providerPlanFlags)
      .example('$0 plan -f cluster.yaml -z hardware.csv --out plan.json', 'Plan against the live cluster')
      .example('$0 plan -f site --current base/site -o markdown', "Plan against a pull request's base branch")
      .example('$0 plan --replace rack=r4 --out plan.json', 'Rebuild the nodes of one rack, with no edit')
      .example('$0 plan -z hardware.csv --prune-hardware', 'Make the inventory match the CSV')
      .example(
        '$0 plan --release v0.25.3 -f site --out plan.json',
        'Install a release, and then edit the clusters',
      )
      .example('$0 plan --contract v1beta2 --out plan.json', 'Upgrade the Cluster API providers'),
  async (argv) => {
    const { current, classFrom, replace } = argv;
    const options = { ...inputOptionsFrom(argv), current, classFrom };
    if (argv.listVariables) {
      print(formatVariables(await listVariables(options.files ?? [], options)));
      return Exit.done;
    }

    if (argv.reveal && argv.output !== 'text') {
      const message = `--reveal works only with -o text, because -o ${argv.output} is likely to be saved. Give only one of them.`;
      throw new RefitError('usage', message);
    }
    const inputs = inputPathsOf(argv);
    if (argv.out !== undefined) await checkOutputPath({ flag: 'out', path: argv.out, inputs });
    const request = { ...planOptionsFrom(argv), ...options, replace };
    const { made, revealed } = argv.reveal ? await planAndReveal(request) : { made: await plan(request) };
    if (argv.out !== undefined) await writePlan(argv.out, made);
    await printPlan(revealed ?? made, argv.output, argv.maxLength);
    if (argv.out !== undefined) tell(`Saved the plan to ${argv.out}.`);
    if (isBlocked(made)) return Exit.blocked;
    return argv.detailedExitcode && made.steps.length > 0 ? Exit.changes : Exit.done;
  },
);

function formatVariables(variables: ListedVariable[]): string {
  const rows = variables.map(({ name, default: fallback, isSet }) => [
    name,
    isSet ? 'set    ' : 'not set',
    fallback === undefined ? 'required' : `defaults to ${fallback}`,
  ]);
  return tableLines(rows).join('\n') || 'The files use no variables.';
}
