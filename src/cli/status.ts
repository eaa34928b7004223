import { status } from '../engine/runs.js';
import { renderStatus } from '../render/status.js';
import { defineCommand, Exit } from './command.js';
import { clusterFlags, clusterOptionsFrom, textOrJsonFlags } from './options.js';
import { printJson, styleOf } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({ ...textOrJsonFlags, ...clusterFlags })
      .example('$0 status', 'What is done, moving and held, and what to run next'),
  async (argv) => {
    const found = await status(clusterOptionsFrom(argv));
    if (argv.output === 'json') printJson(found);
    else process.stdout.write(`${renderStatus(found, styleOf(process.stdout))}\n`);
    return Exit.done;
  },
);
