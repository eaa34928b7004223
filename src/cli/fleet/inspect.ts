import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { hasWork } from '../../sites/fleet-plan.js';
import { readFleetPlan } from '../../sites/folder.js';
import { fleetStatus, verifyFleet } from '../../sites/inspect.js';
import { defineCommand, Exit } from '../command.js';
import {
  artifactFlags,
  configFlags,
  digestFlags,
  requireDigest,
  textFlag,
  textOrJsonFlags,
} from '../options.js';
import { warn } from '../output.js';
import { timeoutFlag } from '../times.js';
import { EXIT_OF_SITE, folderArgument, kubeconfigFlags, printSites, worstOf } from './common.js';

export const verifyCommand = defineCommand(
  (parser) =>
    parser
      .positional('folder', folderArgument)
      .options({ ...digestFlags, ...artifactFlags, ...textOrJsonFlags, ...configFlags, ...kubeconfigFlags })
      .example('$0 fleet verify plans', 'A line for each site'),
  async ({ folder, digest, output, kubeconfig, config, checkArtifacts }) => {
    const fleet = await readFleetPlan(folder);
    requireDigest(fleet, digest);
    const sites = await verifyFleet(fleet, { kubeconfig, config, checkArtifacts, onWarning: warn });
    printSites(fleet.digest, sites, output);
    return worstOf(sites.map(({ outcome }) => EXIT_OF_SITE[outcome]));
  },
);

export const statusCommand = defineCommand(
  (parser) =>
    parser
      .positional('folder', folderArgument)
      .options({
        watch: {
          ...textFlag,
          describe: 'Look again this often, and print each site that has changed, until all are done',
        },
        ...textOrJsonFlags,
        ...kubeconfigFlags,
      })
      .example('$0 fleet status plans --watch 1m', 'Follow the Jobs that apply the plans'),
  async ({ folder, output, kubeconfig, watch }) => {
    const interval = timeoutFlag('watch', watch);
    const fleet = await readFleetPlan(folder);
    let sites = await fleetStatus(fleet, { kubeconfig, onWarning: warn });
    printSites(fleet.digest, sites, output);
    const hasWorkLeft = () =>
      fleet.sites.some((site, index) => hasWork(site) && sites[index]?.outcome !== 'done');
    while (interval !== undefined && hasWorkLeft()) {
      await setTimeout(interval);
      const earlier = sites;
      sites = await fleetStatus(fleet, { kubeconfig });
      const changed = sites.filter((site, index) => !isDeepStrictEqual(site, earlier[index]));
      if (changed.length > 0) printSites(fleet.digest, sites, output, changed);
    }
    return sites.some(({ outcome }) => outcome === 'unknown') ? Exit.failed : Exit.done;
  },
);
