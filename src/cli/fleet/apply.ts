import type { Watcher } from '../../render/live.js';
import { fleetLog } from '../../render/sites/lines.js';
import { FleetPanel } from '../../render/sites/panel.js';
import { applyFleet, type FleetEvent, requireApplicable } from '../../sites/apply.js';
import { type FleetPlan, hasWork } from '../../sites/fleet-plan.js';
import { readFleetPlan } from '../../sites/folder.js';
import { renderFleetPlan } from '../../sites/render.js';
import { applyOptionsFrom, rehearsalFlags, windowFlags } from '../apply-options.js';
import { defineCommand, Exit } from '../command.js';
import { confirm, requireTerminal } from '../confirm.js';
import { requireDigest } from '../options.js';
import { styleOf, tell, warn } from '../output.js';
import { isLive, watchLines } from '../running.js';
import { listenForSignals } from '../signals.js';
import { EXIT_OF_SITE, folderArgument, kubeconfigFlags, printSites, worstOf } from './common.js';

export const applyCommand = defineCommand(
  (parser) =>
    parser
      .positional('folder', folderArgument)
      .options({ ...windowFlags, ...kubeconfigFlags, rehearse: rehearsalFlags.rehearse })
      .example('$0 fleet apply plans --until 04:30', 'Work until then, and park. Run it again to resume')
      .example('$0 fleet apply plans --gate ./site-ok.sh', 'The script also gets REFIT_SITE'),
  async (argv) => {
    const { rehearse, kubeconfig, config, json } = argv;
    const fleet = await readFleetPlan(argv.folder);
    requireDigest(fleet, argv.digest);
    requireApplicable(fleet, { rehearse });
    const { window } = applyOptionsFrom(argv);

    const shouldAsk = !rehearse && !argv.autoApprove && fleet.sites.some(hasWork);
    if (shouldAsk) requireTerminal();
    if (!json) process.stdout.write(await renderFleetPlan(fleet, 'text', styleOf(process.stdout)));
    if (shouldAsk && !(await confirm('\nApply these plans?'))) {
      tell('Nothing was changed.');
      return Exit.failed;
    }

    const watcher = await watch(fleet, json);
    const sites = await applyFleet(fleet, {
      ...listenForSignals(watcher),
      rehearse,
      kubeconfig,
      window,
      onEvent: watcher.onEvent,
      onWarning: warn,
      forSite: (site) => ({
        ...applyOptionsFrom({ ...argv, until: undefined }, { REFIT_SITE: site }),
        config,
      }),
    }).finally(watcher.close);
    if (!json) printSites(fleet.digest, sites);
    return worstOf(sites.map(({ outcome }) => EXIT_OF_SITE[outcome]));
  },
);

/** On a terminal, only what ends or goes wrong is logged. The rest of 200 sites' events would bury it. */
async function watch(fleet: FleetPlan, json: boolean | undefined): Promise<Watcher<FleetEvent>> {
  const lineOf = fleetLog(fleet, styleOf(process.stderr));
  if (!isLive(json)) return watchLines(lineOf, json);
  const { showPanel } = await import('../../render/live.js');
  const panel = new FleetPanel(fleet);
  return showPanel(process.stderr, {
    update(event) {
      panel.update(event);
      const isNews =
        event.type === 'notice' ? event.severity === 'warning' : /^(site|wave)-/.test(event.type);
      return isNews ? lineOf(event) : undefined;
    },
    lines: ({ rows }) => panel.lines(rows),
  });
}
