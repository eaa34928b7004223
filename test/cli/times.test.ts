import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { durationFlag, parseUntil } from '../../src/cli/times.js';
import { formatDuration, HOUR, MINUTE, parseDuration, SECOND } from '../../src/support/duration.js';

describe('durations', () => {
  test.each([
    ['4h', 4 * HOUR],
    ['1H 30m', 90 * MINUTE],
    ['20m0s', 20 * MINUTE],
    ['1.5h', 90 * MINUTE],
    ['250ms', 250],
  ])('%s', (text, expected) => {
    expect(parseDuration(text)).toBe(expected);
  });

  test.each(['30', '', '-4h', '1h foo 5m', '4 hours', '1,5h', 'h'])(
    '"%s" is refused, naming the flag',
    (text) => {
      expect(() => durationFlag('window', text)).toThrow(/--window takes a duration with its unit/);
    },
  );

  test('any text gives a finite time or nothing, and what is printed reads back', () => {
    const text = fc.string({ unit: fc.constantFrom(...'0123456789.hmsd -+e') });
    const isSane = (each) => Number.isFinite(parseDuration(each) ?? 0) && (parseDuration(each) ?? 0) >= 0;
    fc.assert(fc.property(text, isSane), { seed: 4, numRuns: 2000 });
    const whole = fc.oneof(
      fc.nat(59).map((seconds) => seconds * SECOND),
      fc.nat(100_000).map((minutes) => minutes * MINUTE),
    );
    fc.assert(
      fc.property(whole, (time) => parseDuration(formatDuration(time)) === time),
      { seed: 4 },
    );
  });
});

describe('--until', () => {
  const now = new Date(2027, 0, 8, 23, 0);

  test('a time of day is the next one', () => {
    expect(parseUntil('04:30', now)).toEqual(new Date(2027, 0, 9, 4, 30));
    expect(parseUntil('23:30', now)).toEqual(new Date(2027, 0, 8, 23, 30));
  });

  test('one that has just passed is refused, even across midnight', () => {
    expect(() => parseUntil('22:55', now)).toThrow('--until 22:55 was 5m ago');
    expect(() => parseUntil('23:30', new Date(2027, 0, 9, 0, 30))).toThrow('was 1h 00m ago');
    expect(parseUntil('19:00', now)).toEqual(new Date(2027, 0, 9, 19, 0));
  });

  test('a date must be ISO 8601, and still to come', () => {
    expect(parseUntil('2027-02-01T04:30+01:00', now)).toEqual(new Date('2027-02-01T03:30Z'));
    expect(() => parseUntil('01/02/2027 04:30', now)).toThrow(/takes a time such as/);
    expect(() => parseUntil('2026-01-01T00:00Z', now)).toThrow(/is in the past/);
  });
});
