import { providers } from '../engine/providers.js';
import { isBlocked } from '../plan/plan.js';
import { renderOffers } from '../render/offers.js';
import { defineCommand, Exit } from './command.js';
import { clusterFlags, currentFlags } from './options.js';
import { outputFlags, warn } from './output.js';
import { configFlags } from './provider-options.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({ ...clusterFlags, ...currentFlags, ...configFlags })
      .option('output', {
        ...outputFlags.output,
        choices: ['text', 'json'],
        describe: 'How to print the offers',
      })
      .example('$0 providers', 'See the upgrades on offer, then take one with plan --contract'),
  async ({ kubeconfig, context, current, config, output }) => {
    const report = await providers({
      kubeconfig,
      context,
      current,
      config,
      onWarning: warn,
    });
    process.stdout.write(`${output === 'json' ? JSON.stringify(report, null, 2) : renderOffers(report)}\n`);
    return isBlocked(report) ? Exit.blocked : Exit.done;
  },
);
