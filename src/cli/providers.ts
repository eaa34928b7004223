import { providers } from '../engine/providers.js';
import { isBlocked } from '../plan/plan.js';
import { renderOffers } from '../render/offers.js';
import { defineCommand, Exit } from './command.js';
import { clusterFlags, clusterOptionsFrom, configFlags, currentFlags, textOrJsonFlags } from './options.js';
import { print, printJson } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({ ...clusterFlags, ...currentFlags, ...configFlags, ...textOrJsonFlags })
      .example('$0 providers', 'List the available upgrades, then choose one with plan --contract'),
  async (argv) => {
    const report = await providers({
      ...clusterOptionsFrom(argv),
      current: argv.current,
      config: argv.config,
    });
    if (argv.output === 'json') printJson(report);
    else print(renderOffers(report));
    return isBlocked(report) ? Exit.blocked : Exit.done;
  },
);
