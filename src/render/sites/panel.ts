import type { FleetEvent } from '../../sites/apply.js';
import { type FleetPlan, wavesOf } from '../../sites/fleet-plan.js';
import { tableLines } from '../../support/table.js';
import { count } from '../../support/words.js';
import { stepTitle } from '../events.js';
import { oneLine } from '../terminal.js';
import { formatMinutes } from '../view/steps.js';
import { tallyOf } from './lines.js';

type Running = { done: Set<string>; doing: string; minutesLeft?: number };

/** What a fleet's run is doing: one line of totals, and one for each site at work. Its height never depends on the fleet's size. */
export class FleetPanel {
  readonly #plans;
  readonly #outcomes: Map<string, string>;
  readonly #running = new Map<string, Running>();
  #wave = '';

  constructor(fleet: FleetPlan) {
    this.#plans = new Map(fleet.sites.map(({ name, plan }) => [name, plan]));
    this.#outcomes = new Map(
      wavesOf(fleet)
        .flat()
        .map(({ name }) => [name, 'waiting']),
    );
  }

  update(event: FleetEvent): void {
    if (event.type === 'wave-started') this.#wave = `Wave ${event.wave} of ${event.waves}: `;
    if (!('site' in event) || event.site === undefined) return;
    const { site } = event;
    const running = this.#running.get(site) ?? { done: new Set(), doing: 'starting' };
    const plan = this.#plans.get(site);
    this.#outcomes.set(site, event.type === 'site-ended' ? event.outcome : 'running');
    this.#running.set(site, running);
    if (event.type === 'site-ended') this.#running.delete(site);
    if (event.type === 'step-done') running.done.add(event.step);
    if (event.type === 'estimate') running.minutesLeft = event.minutesLeft;
    if (event.type === 'step-started' && plan) running.doing = stepTitle(plan, event.step);
    if (event.type === 'step-progress' && plan)
      running.doing = `${stepTitle(plan, event.step)}: ${event.message}`;
  }

  lines(rows: number): string[] {
    const all = [...this.#running].map(([site, { done, doing, minutesLeft }]) => [
      `  ${site}`,
      `${done.size}/${this.#plans.get(site)?.steps.length}`,
      minutesLeft ? `${formatMinutes(minutesLeft)} left` : '',
      oneLine(doing),
    ]);
    const shown = all.length < rows - 1 ? all : all.slice(0, Math.max(0, rows - 3));
    const rest =
      all.length > shown.length ? [`  and ${count(all.length - shown.length, 'more site')} at work`] : [];
    return ['', `${this.#wave}${tallyOf([...this.#outcomes.values()])}`, ...tableLines(shown), ...rest];
  }
}
