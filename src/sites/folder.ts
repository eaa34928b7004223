import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { parseSaved, type SavedFormat, validateSaved } from '../inputs/saved.js';
import { failingAt, readText, writeText } from '../inputs/text.js';
import { readPlan, writePlan } from '../plan/file.js';
import { badInput, RefitError } from '../support/errors.js';
import { siteNameSchema } from './document.js';
import { readEach } from './each-site.js';
import { digestOfFleet, type FleetPlan, type SitePlan } from './fleet-plan.js';
import { renderFleetPlan } from './render.js';

/** It is JSON under another extension, so that `*.json` is just the plans. */
const INDEX = 'fleet.index';

const SUMMARIES = [
  ['text', 'summary.txt'],
  ['markdown', 'summary.md'],
  ['html', 'summary.html'],
] as const;

const indexSchema = z.object({
  kind: z.literal('RefitFleetIndex'),
  formatVersion: z.literal(1),
  digest: z.string(),
  name: z.string(),
  waves: z.array(z.array(z.string())),
  parallel: z.int().min(1),
  maxFailures: z.int().min(0),
  sites: z.array(
    z.object({
      name: siteNameSchema,
      kubeconfig: z.string().optional(),
      context: z.string().optional(),
      digest: z.string().optional(),
      unknown: z.string().optional(),
    }),
  ),
});

type Index = z.infer<typeof indexSchema>;

const FORMAT: SavedFormat<Index> = { name: 'fleet index', version: 1, schema: indexSchema };

const planFileOf = (folder: string, site: string) => join(folder, `${site}.json`);

async function readIndex(folder: string): Promise<Index> {
  const file = join(folder, INDEX);
  if (!existsSync(file))
    throw badInput(`this is not a folder that "refit fleet plan" wrote: it has no ${INDEX}.`, {
      file: folder,
    });
  return validateSaved(FORMAT, parseSaved(FORMAT, await readText(file), file), file);
}

/** Saves each site's plan, the summary, and an index. An earlier plan goes if its site now has none, so that nobody applies it. */
export async function writeFleetPlan(folder: string, planned: FleetPlan): Promise<void> {
  const { sites, ...fleet } = planned;
  const isFleets = existsSync(join(folder, INDEX));
  const earlier = isFleets ? (await readIndex(folder)).sites : [];
  const inTheWay = (what: string, file: string) =>
    badInput(`this is not ${what}, and would be overwritten. Save the plans in another folder.`, { file });
  const summary = SUMMARIES.map(([, name]) => join(folder, name)).find(existsSync);
  if (summary && !isFleets) throw inTheWay("a fleet's summary", summary);
  const present = [...sites, ...earlier].map(({ name }) => planFileOf(folder, name)).filter(existsSync);
  for (const file of present) {
    if (!/^\{\s*"formatVersion"/.test(await readText(file))) throw inTheWay('a plan', file);
  }
  await mkdir(folder, { recursive: true }).catch(failingAt(folder));
  await readEach(sites, async ({ name, plan }) => plan && writePlan(planFileOf(folder, name), plan));
  const kept = new Set(sites.filter(({ plan }) => plan).map(({ name }) => planFileOf(folder, name)));
  for (const file of present) if (!kept.has(file)) await rm(file, { force: true });
  const entries = sites.map(({ plan, ...site }) => ({ ...site, digest: plan?.digest }));
  const index: Index = { kind: 'RefitFleetIndex', formatVersion: 1, ...fleet, sites: entries };
  await writeText(join(folder, INDEX), `${JSON.stringify(index, null, 2)}\n`);
  for (const [format, name] of SUMMARIES)
    await writeText(join(folder, name), await renderFleetPlan(planned, format));
}

/** Refuses a folder in which any plan is not the one that was made with the others. */
export async function readFleetPlan(folder: string): Promise<FleetPlan> {
  const { kind: _kind, formatVersion: _version, sites: entries, ...fleet } = await readIndex(folder);
  const altered = (message: string, file: string) =>
    new RefitError('plan-altered', `${message} Plan the fleet again.`, { location: { file } });
  if (digestOfFleet(fleet, entries) !== fleet.digest)
    throw altered('this index was changed after it was made.', join(folder, INDEX));
  const sites = await readEach(entries, async ({ digest, unknown = '', ...site }): Promise<SitePlan> => {
    if (digest === undefined) return { ...site, unknown };
    const file = planFileOf(folder, site.name);
    const plan = await readPlan(file);
    if (plan.digest !== digest) throw altered("this is not the plan that the fleet's digest covers.", file);
    return { ...site, plan };
  });
  return { ...fleet, sites };
}
