import type { Forecast } from '../../plan/forecast.js';
import type { Policy } from '../../plan/policy.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { alternatives } from './advice.js';
import { runTasks, type Span, type Task } from './timeline.js';

const inMinutes = (seconds: number) => Math.round(seconds / 60);

export function forecastOf(tasks: Task[], policy: Policy): Omit<Forecast, 'pools'> {
  const limits = { maxHostsDown: policy.maxHostsDown };
  const window = Math.round(policy.windowMinutes * 60);
  const spans = runTasks(tasks, limits);
  const seconds = endOf(spans);
  const withGaps = seconds > window ? endOf(runTasks(tasks, { ...limits, window })) : seconds;
  const critical = criticalPath(spans);
  const spanOf = new Map(spans.map((span) => [span.task, span]));
  const advice = alternatives(tasks, critical, limits).map((other) => {
    const savesMinutes = inMinutes(seconds - endOf(runTasks(other.tasks, other.limits)));
    return { message: `${other.change} saves ${formatDuration(savesMinutes * MINUTE)}.`, savesMinutes };
  });
  return {
    minutes: inMinutes(seconds),
    windows: tasks.length === 0 ? 0 : Math.max(1, Math.ceil(withGaps / window)),
    timeline: tasks
      .flatMap((task) => spanOf.get(task) ?? [])
      .map(({ task, start, end }) => ({ step: task.step.id, start: inMinutes(start), end: inMinutes(end) })),
    criticalPath: critical.map((task) => task.step.id),
    advice: advice
      .filter(({ savesMinutes }) => savesMinutes > 0)
      .sort((a, b) => b.savesMinutes - a.savesMinutes),
  };
}

function endOf(spans: Span[]): number {
  return spans.at(-1)?.end ?? 0;
}

function criticalPath(spans: Span[]): Task[] {
  const path: Task[] = [];
  for (let span = spans.at(-1); span; span = span.after) path.push(span.task);
  return path.reverse();
}
