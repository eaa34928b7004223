import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { SECOND } from '../../src/support/duration.js';
import { shop, shopNames, writeShops } from '../../test/sites/shops.js';
import { atMost, type Figure, inSeconds, race, runRefit } from './measure.js';

/** Sites of ten hosts, each with an upgrade, planned from files and saved. */
export async function planSites(folder: string): Promise<Figure[]> {
  const [probe, peak] = [join(folder, 'peak.mjs'), join(folder, 'peak')];
  writeFileSync(
    probe,
    `import { writeFileSync } from 'node:fs';
    process.on('exit', () => writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS)));`,
  );
  const plannerOf = (sites: number) => {
    const root = join(folder, `sites-${sites}`);
    mkdirSync(root);
    writeShops(
      root,
      shopNames(sites).map((name) => shop(name, { planes: 3, workers: 5 })),
    );
    const args = [
      'fleet',
      'plan',
      join(root, 'fleet.yaml'),
      '--current',
      join(root, 'base'),
      '--out',
      join(root, 'plans'),
    ];
    return () => runRefit(args, { NODE_OPTIONS: `--import=${pathToFileURL(probe)}` });
  };
  const [few, many] = await race(3, [plannerOf(20), plannerOf(200)]);
  const megabytes = Number(readFileSync(peak, 'utf8')) / 1024;
  return [
    { what: 'fleet plan of 200 sites', measured: inSeconds(many), target: atMost(many / SECOND, 30, ' s') },
    { what: '  its memory', measured: `${megabytes.toFixed(0)} MB`, target: atMost(megabytes, 1000, ' MB') },
    {
      what: '  beside 20 sites',
      measured: `${inSeconds(many)} to ${inSeconds(few)}: ${(many / few).toFixed(1)}x`,
      target: atMost(many / few, 12, 'x'),
    },
  ];
}
