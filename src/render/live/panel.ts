import type { ChalkInstance } from 'chalk';
import type { HostPhase } from '../../applier/events.js';
import { groupBy, isDefined } from '../../support/collections.js';
import { formatDuration } from '../../support/duration.js';
import { widest } from '../../support/table.js';
import { count } from '../../support/words.js';
import { stepTitle } from '../events.js';
import { oneLine, visibleLength } from '../terminal.js';
import { formatMinutes } from '../view/steps.js';
import type { PlanData } from '../view/view.js';
import type { RunningStep, RunProgress } from './progress.js';

interface Screen {
  colors: ChalkInstance;
  columns: number;
  rows: number;
}

const PHASE_COLORS: Record<HostPhase, 'magenta' | 'cyan' | 'green' | 'yellow' | 'dim'> = {
  provisioning: 'magenta',
  joining: 'cyan',
  ready: 'green',
  braked: 'dim',
  draining: 'yellow',
  released: 'dim',
};

/** The part of the screen that is redrawn. It drops detail as needed to fit in `rows`. */
export function panelLines(plan: PlanData, progress: RunProgress, now: number, screen: Screen): string[] {
  const footer = footerLines(plan, progress, now, screen);
  const room = Math.max(1, screen.rows - footer.length);
  const steps = [...progress.running.values()];
  if (steps.length <= room) {
    const detailed = steps.flatMap((step) => detailLines(stepLine(plan, step, screen), step, now, screen));
    if (detailed.length <= room) return [...detailed, ...footer];
  }
  // One line for each step. Steps with moving hosts come first.
  const shown = steps
    .toSorted((a, b) => Number(b.hosts.size > 0) - Number(a.hosts.size > 0))
    .slice(0, steps.length > room ? room - 1 : room);
  const rest = steps.length - shown.length;
  return [
    ...shown.map((step) => `${stepLine(plan, step, screen)}  ${summaryOf(step, screen)}`),
    ...(rest > 0 ? [screen.colors.dim(`  and ${count(rest, 'more step')} under way`)] : []),
    ...footer,
  ];
}

function stepLine(plan: PlanData, { id, done = 0, total }: RunningStep, { colors, columns }: Screen): string {
  const tally = total ? `  ${done}/${total}` : '';
  const title = oneLine(stepTitle(plan, id));
  const room = columns - 2 - tally.length;
  return `${colors.cyan('›')} ${colors.bold(title.length > room ? `${title.slice(0, room - 1)}…` : title)}${tally}`;
}

function detailLines(
  head: string,
  { message, hosts }: RunningStep,
  now: number,
  { colors, columns }: Screen,
): string[] {
  const width = widest([...hosts.keys()]);
  const remark = colors.dim(oneLine(message ?? ''));
  const isBeside = visibleLength(`${head}  ${remark}`) <= columns;
  return [
    ...(isBeside || !message ? [`${head}  ${remark}`] : [head, `    ${remark}`]),
    ...[...hosts].map(([host, { phase, since }]) => {
      const lasted = formatDuration(Math.max(0, now - since));
      return `    ${oneLine(host.padEnd(width))}  ${colors[PHASE_COLORS[phase]](phase.padEnd(12))}  ${colors.dim(lasted)}`;
    }),
  ];
}

function summaryOf({ message = '', hosts }: RunningStep, { colors }: Screen): string {
  const phases = [...hosts].map(
    ([host, { phase }]) => `${oneLine(host)} ${colors[PHASE_COLORS[phase]](phase)}`,
  );
  return phases.join(', ') || colors.dim(oneLine(message));
}

function footerLines(
  plan: PlanData,
  progress: RunProgress,
  now: number,
  { colors, columns }: Screen,
): string[] {
  const { fractionDone, finished, minutesLeft, deadline } = progress;
  const length = Math.max(5, Math.min(40, columns - 36));
  const filled = Math.floor(fractionDone * length);
  const bar = colors.green('█'.repeat(filled)) + colors.dim('░'.repeat(length - filled));
  const moving = [...progress.running.values()].flatMap(({ hosts }) => [...hosts.values()]);
  const phases = [...groupBy(moving, ({ phase }) => phase)].map(([phase, all]) => `${all.length} ${phase}`);
  const times = [
    minutesLeft > 0 ? `about ${formatMinutes(minutesLeft)} left` : undefined,
    deadline === undefined ? undefined : `window ends in ${formatDuration(Math.max(0, deadline - now))}`,
    `${formatDuration(Math.max(0, now - progress.startedAt))} so far`,
    phases.sort().join(', ') || undefined,
  ];
  const label = progress.simulated ? `${colors.yellow('simulation')} ` : '';
  return [
    '',
    `${label}${bar} ${Math.floor(fractionDone * 100)}%  ${finished.size}/${plan.steps.length} steps`,
    colors.dim(times.filter(isDefined).join(' · ')),
  ];
}
