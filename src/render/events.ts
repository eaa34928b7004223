import type { ApplyEvent, HostPhase } from '../applier/events.js';
import { shortDigest } from '../plan/digest.js';
import type { Plan } from '../plan/plan.js';
import { isClusterStep } from '../plan/step.js';
import { perObject } from '../support/memoized.js';
import { oneLine, type Paint, paletteOf } from './terminal.js';
import { formatMinutes } from './view/steps.js';

type Outline = Pick<Plan, 'steps' | 'clusters'>;

export const SIMULATION_NOTICE = 'This is a simulation: no cluster is contacted and no host is touched.';

/** A brake on every host is routine, and one line each would bury the rest. */
const PHASE_WORDS: Record<HostPhase, string | undefined> = {
  provisioning: 'is being wiped and provisioned',
  joining: 'is joining',
  ready: 'is ready',
  braked: undefined,
  draining: 'is draining',
  released: 'is released',
};

const stepsById = perObject(({ steps }: Outline) => new Map(steps.map((step) => [step.id, step])));

/** A step's summary, led by its cluster where the plan has several. */
export function stepTitle(plan: Outline, id: string): string {
  const step = stepsById(plan).get(id);
  if (!step) return id;
  return isClusterStep(step) && plan.clusters.length > 1 ? `${step.cluster}: ${step.summary}` : step.summary;
}

/** One line of a log, or nothing for an event that needs none. The caller prints how the run ended. */
export function eventLine(
  event: ApplyEvent,
  plan: Outline,
  { color }: { color: boolean },
): string | undefined {
  const ink = paletteOf(color);
  const line = (sign: string, text: string, paint: Paint = String) =>
    `${ink.dim(oneLine(event.at.slice(11, 19)))} ${paint(`${sign} ${oneLine(text)}`)}`;
  switch (event.type) {
    case 'run-started': {
      const until = event.deadline ? `, until ${event.deadline}` : '';
      const text = `${event.simulated ? 'Rehearsing' : 'Applying'} plan ${shortDigest(event.digest)}${until}. Times are UTC.`;
      return [
        line('»', text, ink.bold),
        ...(event.simulated ? [line('!', SIMULATION_NOTICE, ink.yellow)] : []),
      ].join('\n');
    }
    case 'step-started':
      return line('›', stepTitle(plan, event.step));
    case 'step-progress': {
      const tally = event.total === undefined ? '' : ` (${event.done ?? 0} of ${event.total})`;
      return line(' ', `${event.step}: ${event.message}${tally}`, ink.dim);
    }
    case 'step-done':
      return event.already
        ? line('✓', `${stepTitle(plan, event.step)} (already done)`, ink.dim)
        : line('✓', stepTitle(plan, event.step), ink.green);
    case 'host': {
      const words = PHASE_WORDS[event.phase];
      return (
        words && line(' ', `${event.host} ${words} (${event.cluster}, ${event.group ?? 'control plane'})`)
      );
    }
    case 'estimate':
      return event.minutesLeft > 0
        ? line(' ', `About ${formatMinutes(event.minutesLeft)} left.`, ink.dim)
        : undefined;
    case 'notice': {
      const [sign, paint] = event.severity === 'warning' ? ['!', ink.yellow] : ['i', ink.cyan];
      return event.message
        .split('\n')
        .map((text) => line(sign, text, paint))
        .join('\n');
    }
    case 'run-ended':
      return undefined;
  }
}
