import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SECOND } from '../../src/support/duration.js';
import { type FleetSketch, filesOf, upgraded } from '../../test/support/fleet-files.js';
import { atMost, type Figure, inSeconds, race, runRefit } from '../speed/measure.js';
import { oneCluster, stocked } from './fleets.js';

function written(fleet: FleetSketch, folder: string): string {
  mkdirSync(folder, { recursive: true });
  for (const { file, text } of filesOf(fleet)) writeFileSync(join(folder, file), text);
  return folder;
}

/** Plans an upgrade, and gives the command that rehearses it. */
async function rehearsalOf(hosts: 60 | 600, parent: string) {
  const [fleet, folder] = [stocked(oneCluster(hosts)), join(parent, `rehearsal-${hosts}`)];
  const current = written(fleet, join(folder, 'current'));
  const desired = written(upgraded(fleet), join(folder, 'desired'));
  const plan = join(folder, 'plan.json');
  await runRefit(['plan', '-f', desired, '--current', current, '--out', plan]);
  return () => runRefit(['apply', plan, '--rehearse', '--auto-approve']);
}

export async function rehearsalTime(folder: string): Promise<Figure[]> {
  const [small, large] = await race(3, [await rehearsalOf(60, folder), await rehearsalOf(600, folder)]);
  return [
    { what: 'rehearsal, 600 hosts', measured: inSeconds(large), target: atMost(large / SECOND, 30, ' s') },
    {
      what: '  beside one of 60 hosts',
      measured: `${inSeconds(large)} to ${inSeconds(small)}: ${(large / small).toFixed(1)}x`,
      target: atMost(large / small, 15, 'x'),
    },
  ];
}
