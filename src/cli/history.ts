import { history } from '../engine/history.js';
import { renderHistory } from '../render/history.js';
import { defineCommand, Exit } from './command.js';
import { clusterFlags, clusterOptionsFrom, textOrJsonFlags } from './options.js';
import { print, printJson } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({ ...textOrJsonFlags, ...clusterFlags })
      .example('$0 history', 'Who ran which plan and when, and how each run ended'),
  async (argv) => {
    const plans = await history(clusterOptionsFrom(argv));
    if (argv.output === 'json') printJson({ plans });
    else print(renderHistory(plans));
    return Exit.done;
  },
);
