import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { rehearse } from '../../src/engine/rehearse.js';
import { eventLine } from '../../src/render/events.js';
import { panelLines } from '../../src/render/live/panel.js';
import { RunProgress } from '../../src/render/live/progress.js';
import { showLive } from '../../src/render/live.js';
import { renderReport } from '../../src/render/report.js';
import { paletteOf } from '../../src/render/terminal.js';
import { examplePlan } from './plans.js';

let plan;
let record;
const events = [];
beforeAll(async () => {
  plan = await examplePlan('upgrade');
  ({ record } = await rehearse(plan, { onEvent: (event) => events.push(event) }));
});

function panelAfter(taken, rows) {
  const progress = new RunProgress(plan);
  for (const event of taken) progress.update(event);
  return panelLines(plan, progress, progress.now, { colors: paletteOf(false), columns: 100, rows });
}

test('plain lines say that it is a simulation, and follow each host', () => {
  const log = events.flatMap((event) => eventLine(event, plan, { color: false }) ?? []).join('\n');
  expect(log).toContain('This is a simulation');
  expect(log).toMatch(
    /cp-04 is being wiped.*cp-04 is ready.*cp-01 is draining.*✓ Replace 3 nodes of the control/s,
  );
});

describe('the live view', () => {
  test("shows each moving host's phase and the time left, and lets go of a host that has settled", () => {
    const upTo = (host, phase) =>
      events.slice(0, events.findIndex((each) => each.host === host && each.phase === phase) + 1);
    const moving = panelAfter(upTo('cp-01', 'draining'), 24).join('\n');
    expect(moving).toMatch(/Replace 3 nodes of the control plane.*cp-01 +draining.*about .* left/s);
    expect(moving).not.toMatch(/cp-04 +(joining|provisioning)/);
    expect(panelAfter(events, 24).join('\n')).toContain('100%  11/11 steps');
  });

  test('fits the terminal while 200 clusters move, and counts what it leaves out', () => {
    const crowd = Array.from({ length: 200 }, (_, index) => ({
      at: events[0].at,
      type: 'host',
      step: `edge-${index}/rollout`,
      cluster: `edge-${index}`,
      host: `n-${index}`,
      phase: 'provisioning',
    }));
    const lines = panelAfter(crowd, 20);
    expect(lines).toHaveLength(20);
    expect(lines.join('\n')).toMatch(/and 184 more steps under way.*200 provisioning/s);
  });

  test('leaves finished steps and notices on the screen, once each, and never reads the keyboard', async () => {
    let screen = '';
    const stream = Object.assign(new PassThrough(), { isTTY: true, columns: 100, rows: 24 });
    stream.on('data', (data) => {
      screen += stripVTControlCharacters(String(data));
    });
    const readers = process.stdin.listenerCount('readable');
    const view = showLive(plan, { stream, color: false });
    view.onEvent({ at: events[0].at, type: 'notice', severity: 'warning', message: 'The gate said no.' });
    for (const event of events) view.onEvent(event);
    expect(process.stdin.listenerCount('readable')).toBe(readers);
    await view.close();
    expect(screen.match(/The gate said no/g)).toHaveLength(1);
    expect(screen.match(/✓/g)).toHaveLength(plan.steps.length);
  });
});

describe('the report', () => {
  test.each(['text', 'markdown', 'html'])('as %s says whether it is a simulation', (format) => {
    expect(renderReport(plan, record, format)).toContain('This is a simulation');
    expect(renderReport(plan, { ...record, simulated: false }, format)).not.toMatch(/simulation|Rehearsal/);
  });

  test('puts what happened beside what was planned', () => {
    const report = renderReport(plan, record, 'text');
    expect(report).toMatch(/Wiped +12 hosts \(planned: up to 16\)\n +cp-01 /);
    expect(report).toMatch(/Replace 3 nodes of gpu +1h 00m +1h 0\dm +done/);
  });

  test('counts neither the week between two windows, nor the time after a crash', () => {
    const at = (day, time) => `2026-01-0${day}T${time}:00.000Z`;
    const hosts = [{ host: 'gpu-01', startedAt: at(1, '00:10'), finishedAt: at(1, '00:30') }];
    const step = { id: 'prod/workers/gpu/rollout', startedAt: at(1, '00:00'), finishedAt: at(8, '00:45') };
    const runs = [
      { operator: 'first', startedAt: at(1, '00:00') },
      { operator: 'second', startedAt: at(8, '00:00'), endedAt: at(8, '01:00'), outcome: 'parked' },
    ];
    const report = renderReport(plan, { ...record, runs, steps: [{ ...step, hosts, wiped: [] }] }, 'text');
    expect(report).toContain('1h 30m of work in 2 runs');
    expect(report).toMatch(/Replace 3 nodes of gpu +1h 00m +1h 15m +done/);
    expect(report).toMatch(/Replace 4 nodes of general +40m +not started/);
  });
});
