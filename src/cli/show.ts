import { readPlan } from '../plan/file.js';
import { defineCommand, Exit } from './command.js';
import { planArgument, planOutputFlags } from './options.js';
import { printPlan } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .positional('plan', planArgument)
      .options(planOutputFlags)
      .example('$0 show plan.json', 'Read a saved plan')
      .example('$0 show plan.json -o html > plan.html', 'Make a page for the change ticket'),
  async (argv) => {
    await printPlan(await readPlan(argv.plan), argv.output, argv.maxLength);
    return Exit.done;
  },
);
