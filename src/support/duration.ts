export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: 24 * HOUR };
const TERM = /(\d{1,12}(?:\.\d{1,9})?) ?(ms|[smhd]) ?/gy;

/** Parses `4h`, `1h 30m` or `20m0s` into milliseconds. A bare number is refused, because its unit is ambiguous. */
export function parseDuration(text: string): number | undefined {
  const written = text.trim().toLowerCase();
  const terms = [...written.matchAll(TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== written) return undefined;
  return terms.reduce((total, [, amount, unit = '']) => total + Number(amount) * (UNITS[unit] ?? 0), 0);
}

/** `45s`, `20m` or `2h 05m`. */
export function formatDuration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / SECOND);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes}m`;
  return `${Math.floor(minutes / 60)}h ${String(minutes % 60).padStart(2, '0')}m`;
}
