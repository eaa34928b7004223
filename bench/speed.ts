// Measures the built CLI beside its peers, and the quality of its schedules.
// `npm run bench -- help apply` runs only those rows.
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { forecastAccuracy } from './schedule/forecast.js';
import { scheduleQuality } from './schedule/quality.js';
import { rehearsalTime } from './schedule/rehearsal.js';
import { applyNewHosts, waitOnRollout } from './speed/applying.js';
import { atMost, type Figure, race, run } from './speed/measure.js';
import { openSite, planAtScale, planBesideDiff, planRequests, type Site } from './speed/planning.js';
import { planSites } from './speed/sites.js';

async function startUp(): Promise<Figure[]> {
  const [own, bare] = await race(21, [
    () => run(process.execPath, ['bin/refit.js', '--help']),
    () => run(process.execPath, ['-e', '0']),
  ]);
  const measured = `${own.toFixed(0)} ms to ${bare.toFixed(0)} ms: ${(own / bare).toFixed(1)}x`;
  return [{ what: 'refit --help, beside node -e 0', measured, target: atMost(own / bare, 4, 'x') }];
}

const sites = new Map<number, Site>();

/** Loading a fleet takes longer than any measurement, so the rows share them. */
async function siteOf(hosts: number): Promise<Site> {
  const site = sites.get(hosts) ?? (await openSite(hosts, folder));
  sites.set(hosts, site);
  return site;
}

const ROWS: Record<string, () => Promise<Figure[]>> = {
  help: startUp,
  apply: () => applyNewHosts(folder),
  rollout: () => waitOnRollout(folder),
  plan: async () => planBesideDiff(await siteOf(1000)),
  scale: async () => planAtScale(await siteOf(1000), await siteOf(10_000)),
  requests: async () => planRequests(await siteOf(1000), await siteOf(10_000)),
  sites: () => planSites(folder),
  rehearsal: () => rehearsalTime(folder),
  forecast: forecastAccuracy,
  schedule: scheduleQuality,
};

function lineOf({ what, measured, target }: Figure): string {
  const verdict = target ? `${target.text.padEnd(28)}${target.isMet ? 'met' : 'MISSED'}` : '';
  return `${what.padEnd(48)}${measured.padEnd(52)}${verdict}`.trimEnd();
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ROWS);
const unknown = names.find((name) => !Object.hasOwn(ROWS, name));
if (unknown) {
  console.error(`There is no row "${unknown}". The rows are: ${Object.keys(ROWS).join(', ')}.`);
  process.exit(1);
}

const folder = mkdtempSync(join(tmpdir(), 'refit-bench-'));
const load = loadavg()[0].toFixed(1);
console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.version}, load ${load} at the start\n`);
try {
  for (const name of names) {
    const figures = await ROWS[name]();
    console.log(figures.map(lineOf).join('\n'));
    if (figures.some(({ target }) => target?.isMet === false)) process.exitCode = 1;
  }
} finally {
  await Promise.all([...sites.values()].map(({ server }) => server.stop()));
  rmSync(folder, { recursive: true, force: true });
}
