import type { ChalkInstance } from 'chalk';
import type { FleetEvent } from '../../sites/apply.js';
import type { FleetPlan } from '../../sites/fleet-plan.js';
import { groupBy } from '../../support/collections.js';
import { widest } from '../../support/table.js';
import { listOf } from '../../support/words.js';
import { eventLine } from '../events.js';
import { oneLine, paletteOf } from '../terminal.js';
import { foldNames } from '../view/names.js';

export type SiteLine = { site: string; outcome: string; message: string };

const CALM = ['done', 'holds', 'running'];
const WAITING = ['parked', 'not-started'];

function paintOf(outcome: string, ink: ChalkInstance) {
  if (CALM.includes(outcome)) return ink.green;
  return WAITING.includes(outcome) ? ink.yellow : ink.red;
}

/** `198 done, 1 halted and 1 not-started`. */
export function tallyOf(outcomes: readonly string[]): string {
  return listOf(
    [...groupBy(outcomes, String)].map(([outcome, { length }]) => `${length} ${outcome}`),
    12,
  );
}

/** A line for each listed site, and the tally of all. A long message is cut, since the site's own command gives all of it. */
export function siteLines(
  listed: readonly SiteLine[],
  sites: readonly SiteLine[],
  { color }: { color: boolean },
): string {
  const ink = paletteOf(color);
  const [names, outcomes] = [
    widest(sites.map(({ site }) => site)),
    widest(sites.map(({ outcome }) => outcome)),
  ];
  const lines = listed.map(({ site, outcome, message }) => {
    const words = oneLine(message.replace(/\s*\n\s*/g, ' ')).replace(/^(.{300}).+/, '$1...');
    return `${site.padEnd(names)}  ${paintOf(outcome, ink)(outcome.padEnd(outcomes))}  ${words}`.trimEnd();
  });
  return `${lines.join('\n')}\n\n${ink.bold(`${tallyOf(sites.map(({ outcome }) => outcome))}.`)}\n`;
}

/** Gives one line of a log for an event, led by its site, or nothing for an event that needs none. */
export function fleetLog(
  { sites }: FleetPlan,
  style: { color: boolean },
): (event: FleetEvent) => string | undefined {
  const ink = paletteOf(style.color);
  const plans = new Map(sites.map(({ name, plan }) => [name, plan]));
  const width = widest([...plans.keys()]);
  return (event) => {
    const time = ink.dim(event.at.slice(11, 19));
    if (event.type === 'wave-started')
      return `${' '.repeat(width)} ${time} ${ink.bold(`» Wave ${event.wave} of ${event.waves}: ${foldNames(event.sites)}`)}`;
    if (event.type === 'fleet-ended') return undefined;
    const { site = '' } = event;
    const text =
      event.type === 'site-ended'
        ? event.message
            .split('\n')
            .map(
              (line, index) =>
                `${time} ${paintOf(event.outcome, ink)(index === 0 ? `■ ${event.outcome}:` : ' ')} ${oneLine(line)}`,
            )
            .join('\n')
        : eventLine(event, plans.get(site) ?? { steps: [], clusters: [] }, style);
    return text?.replace(/^/gm, `${site.padEnd(width)} `);
  };
}
