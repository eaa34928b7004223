import { existsSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { type PlanOptions, plan } from '../engine/plan.js';
import { groupBy } from '../support/collections.js';
import { badInput } from '../support/errors.js';
import { listOf } from '../support/words.js';
import { readFleetDocument, type Site } from './document.js';
import { clusterOptionsFor, type FleetOptions, readEach, reasonOf } from './each-site.js';
import { digestOfFleet, digestsOf, type FleetPlan, type SitePlan } from './fleet-plan.js';

export interface FleetPlanOptions
  extends FleetOptions,
    Omit<PlanOptions, 'files' | 'hardwareCsv' | 'current' | 'context'> {
  /** The folder that stands for the Fleet's own in an older copy of the files. With it, no cluster is contacted. */
  current?: string;
}

/** Plans each site of a Fleet. A site that cannot be reached or read is unknown, and does not stop the others. */
export async function planFleet(file: string, options: FleetPlanOptions = {}): Promise<FleetPlan> {
  const { sites: described, ...fleet } = await readFleetDocument(file);
  const currentFilesOf = options.current === undefined ? undefined : await olderCopy(file, options.current);
  const planned = await readEach(described, async (site): Promise<SitePlan> => {
    const { files, ...place } = site;
    try {
      const current = currentFilesOf?.(site);
      return {
        ...place,
        plan: await plan({ ...options, ...clusterOptionsFor(site, options), files, current }),
      };
    } catch (error) {
      return { ...place, unknown: reasonOf(error) };
    }
  });
  const sites = withoutTwins(planned);
  return { ...fleet, sites, digest: digestOfFleet(fleet, digestsOf(sites)) };
}

/** A change may point a site at other files. So where the older copy has the Fleet too, that says which the site had. */
async function olderCopy(file: string, root: string): Promise<(site: Site) => string[]> {
  if (!existsSync(root)) throw badInput('there is no such folder.', { file: root });
  const [folder, older] = [dirname(file), join(root, basename(file))];
  const sites = existsSync(older) ? (await readFleetDocument(older, folder)).sites : [];
  const byName = new Map(sites.map((site) => [site.name, site]));
  return (site) => {
    const { files } = byName.get(site.name) ?? site;
    return currentAmong(
      files.map((path) => join(root, relative(folder, path))),
      site,
    );
  };
}

/** Leaves out the files that are new. */
function currentAmong(paths: string[], { files }: Site): string[] {
  const same = paths.find((path) => files.some((file) => relative(path, file) === ''));
  if (same) throw badInput('this is on both sides, so it would be compared with itself.', { file: same });
  const found = paths.filter(existsSync);
  if (found.length > 0) return found;
  throw badInput(`there is nothing to compare with: ${listOf(paths, 3)} not found.`);
}

/** A context that is copied and not edited would plan one site's files against another's servers. */
function withoutTwins(sites: SitePlan[]): SitePlan[] {
  const byIdentity = groupBy(sites, (site) => site.plan?.identity);
  return sites.map((site) => {
    const { plan: made, ...place } = site;
    const twins = (made?.identity && byIdentity.get(made.identity)) || [];
    if (twins.length < 2) return site;
    const names = listOf(twins.map(({ name }) => name));
    return { ...place, unknown: `${names} reach the same management cluster. Check their contexts.` };
  });
}
