import { closest } from 'fastest-levenshtein';
import { RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';
import type { Faults } from './faults.js';

/** Something that goes wrong in a rehearsal, so that the runbook can be practised. */
export type Drill =
  | { fault: 'dead-bmc' | 'dead-host' | 'failed-node'; host: string }
  /** Without `image`, every image is bad. With it, those whose URL contains that text. */
  | { fault: 'bad-image'; image?: string }
  /** Building the host takes `factor` times as long, or 3 times. */
  | { fault: 'slow-host'; host: string; factor?: number };

export const DRILL_FORMS = [
  'dead-bmc=HOST',
  'dead-host=HOST',
  'failed-node=HOST',
  'slow-host=HOST[:FACTOR]',
  'bad-image[=TEXT]',
];

const USUAL_SLOWNESS = 3;
const MOST_SLOWNESS = 1000;

/** Reads a fault as it is typed, such as `slow-host=n-03:5`. */
export function parseDrill(text: string): Drill {
  const [, fault, subject] = /^([^=]*)(?:=(.+))?$/.exec(text.trim()) ?? [];
  if (fault === 'bad-image') return { fault, image: subject };
  if (subject && (fault === 'dead-bmc' || fault === 'dead-host' || fault === 'failed-node'))
    return { fault, host: subject };
  const [, host, factor] = /^([^:]+)(?::(\d+(?:\.\d+)?)x?)?$/.exec(subject ?? '') ?? [];
  if (host && fault === 'slow-host') return { fault, host, factor: factor ? Number(factor) : undefined };
  throw new RefitError(
    'usage',
    `${JSON.stringify(text)} is no fault. The faults are ${listOf(DRILL_FORMS)}.`,
  );
}

/** What there is to break. */
export interface Breakable {
  hosts: readonly string[];
  /** Text in which every image's URL appears, if all of them are known. */
  specs?: string;
}

/** Throws for a fault that would hit nothing, since the drill would then pass for the wrong reason. */
export function checkDrill(drill: Drill, { hosts, specs }: Breakable): void {
  const refuse = (why: string) => new RefitError('usage', `The fault ${drill.fault} cannot happen: ${why}.`);
  if (drill.fault === 'bad-image') {
    if (specs?.includes(drill.image ?? '') === false) throw refuse(`no image's URL contains ${drill.image}`);
    return;
  }
  const nearest = hosts.length > 0 ? `. The nearest is ${closest(drill.host, hosts)}` : '';
  if (!hosts.includes(drill.host)) throw refuse(`there is no host ${drill.host}${nearest}`);
  const { factor = USUAL_SLOWNESS } = drill.fault === 'slow-host' ? drill : {};
  if (!(factor >= 1 && factor <= MOST_SLOWNESS))
    throw refuse(`its factor must be from 1 to ${MOST_SLOWNESS}`);
}

export function startDrill(drill: Drill, faults: Faults): unknown {
  switch (drill.fault) {
    case 'dead-bmc':
      return faults.killBmc(drill.host);
    case 'dead-host':
      return faults.neverBoot(drill.host);
    case 'failed-node':
      return faults.failNode(drill.host);
    case 'slow-host':
      return faults.slowHost(drill.host, drill.factor ?? USUAL_SLOWNESS);
    case 'bad-image':
      return faults.breakImage(drill.image ?? '');
  }
}
