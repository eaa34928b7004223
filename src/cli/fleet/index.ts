import type { Command } from '../command.js';
import { applyCommand } from './apply.js';
import { statusCommand, verifyCommand } from './inspect.js';
import { planCommand } from './plan.js';

export const command: Command = (parser, usage, summary) => {
  parser.command(usage, summary, (fleet) => {
    planCommand(fleet, 'plan <fleet>', 'Plan each site of a Fleet, and summarise the plans');
    verifyCommand(fleet, 'verify <folder>', "Check that each site's plan still holds. Changes nothing");
    applyCommand(fleet, 'apply <folder>', "Apply the sites' plans in waves, or resume them");
    statusCommand(fleet, 'status <folder>', "Show how far each site's plan has come");
    return fleet
      .demandCommand(1, 'Name a command of refit fleet')
      .example('$0 fleet plan fleet.yaml --out plans', 'A plan for each site, and one summary to review')
      .example('$0 fleet apply plans --until 04:30', 'Apply them in waves. Run it again to resume');
  });
};
