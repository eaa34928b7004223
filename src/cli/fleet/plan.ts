import { verdictOf } from '../../sites/fleet-plan.js';
import { writeFleetPlan } from '../../sites/folder.js';
import { planFleet } from '../../sites/plan.js';
import { renderFleetPlan } from '../../sites/render.js';
import { defineCommand, Exit } from '../command.js';
import { planOutputFlags, textFlag } from '../options.js';
import { styleOf, tell } from '../output.js';
import { planFlags, planOptionsFrom } from '../plan-options.js';
import { kubeconfigFlags, worstOf } from './common.js';

export const planCommand = defineCommand(
  (parser) =>
    parser
      .positional('fleet', { type: 'string', demandOption: true, describe: 'A file that holds a Fleet' })
      .options({
        out: { ...textFlag, describe: "Save each site's plan in this folder, with the summary" },
        current: {
          ...textFlag,
          describe: "Contact no cluster. A site's current files are its files under this folder",
        },
        ...planOutputFlags,
        output: { ...planOutputFlags.output, choices: ['text', 'json', 'markdown', 'html'] as const },
        ...kubeconfigFlags,
        ...planFlags,
      })
      .example('$0 fleet plan fleet.yaml --out plans', 'Plan every site against its cluster')
      .example(
        '$0 fleet plan fleet.yaml --current base -o markdown',
        "Plan against a pull request's base branch",
      ),
  async (argv) => {
    const { current, kubeconfig, out, maxLength } = argv;
    const fleet = await planFleet(argv.fleet, { ...planOptionsFrom(argv), current, kubeconfig });
    if (out !== undefined) await writeFleetPlan(out, fleet);
    process.stdout.write(
      await renderFleetPlan(fleet, argv.output, { ...styleOf(process.stdout), maxLength }),
    );
    if (out !== undefined) tell(`Saved the plans in ${out}.`);
    const changes = argv.detailedExitcode ? Exit.changes : Exit.done;
    const codes = { unknown: Exit.failed, blocked: Exit.blocked, changes, 'no-steps': Exit.done };
    return worstOf(fleet.sites.map((site) => codes[verdictOf(site)]));
  },
);
