import { formatDuration, HOUR, parseDuration } from '../support/duration.js';
import { RefitError } from '../support/errors.js';

export function durationFlag(name: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const duration = text.trim() === '0' ? 0 : parseDuration(text);
  if (duration !== undefined) return duration;
  throw new RefitError(
    'usage',
    `--${name} takes a duration with its unit, such as 90s, 20m or 4h, not "${text}".`,
  );
}

/** A duration that must not be 0, because the run would then halt with the old controllers already removed. */
export function timeoutFlag(name: string, text: string | undefined): number | undefined {
  const timeout = durationFlag(name, text);
  if (timeout === 0) throw new RefitError('usage', `--${name} must be longer than 0.`);
  return timeout;
}

/** A command that is run again just after its window has closed must not work on through the next day. */
const JUST_PASSED = 4 * HOUR;

/** `04:30` means the next 04:30 in local time. A date must be ISO 8601, and in the future. */
export function parseUntil(text: string, now: Date): Date {
  const [, hours, minutes] = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(text.trim()) ?? [];
  if (hours !== undefined) {
    const until = new Date(now);
    until.setHours(Number(hours), Number(minutes), 0, 0);
    if (until <= now) until.setDate(until.getDate() + 1);
    const since = now.getTime() - new Date(until).setDate(until.getDate() - 1);
    if (since >= JUST_PASSED) return until;
    const message = `--until ${text} was ${formatDuration(since)} ago. If you mean the next one, give its date too, or use --window.`;
    throw new RefitError('usage', message);
  }
  const isIso = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?$/.test(text.trim());
  const until = new Date(isIso ? text.trim().replace(' ', 'T') : Number.NaN);
  if (until > now) return until;
  const fault = Number.isNaN(until.getTime())
    ? 'takes a time such as 04:30 or 2027-01-09T04:30Z, not'
    : 'is in the past:';
  throw new RefitError('usage', `--until ${fault} "${text}".`);
}
