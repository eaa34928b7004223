import { mapTexts } from '../../src/support/fields.js';
import { examplePlan } from './plans.js';

/** Every way out of a terminal line, a table cell, a code fence, an attribute, an element or a DOT string. */
export const PLANTED = [
  'PLANTED\u001b[2J\u001b]0;title\u0007\u009b31m\r\u202e',
  '"\'></title></text></style></script></details><img src=x onerror=alert(1)><script>alert(1)</script>',
  '[link](https://example.com) ![image](x) https://example.com/a|b www.example.com *bold* _slant_ ~~gone~~',
  '@someone #1 `tick` | &amp; \\" $1$ <!--',
  '\n```\n# FORGED\n\\',
].join(' ');

const STRUCTURAL = /(^|\.)(kind|role|severity|strategy|certainty|type|manager|edited)$/;

/** The example upgrade, with that text on the end of every name, label, URL and sentence, and in a key. */
export async function plantedRun() {
  const { context: _context, ...example } = await examplePlan('upgrade');
  const spec = example.steps.find(({ kind }) => kind === 'spec.update');
  spec.irreversible = 'Lost';
  spec.artifacts = [{ type: 'file', reference: 'https://example.com/a', digest: 'sha256:0' }];
  spec.writes[0].after.spec[PLANTED] = 'value';
  example.findings.push({ severity: 'error', code: 'c', message: 'm', location: { file: 'f', line: 1 } });
  const plan = mapTexts(example, (text, path) => (STRUCTURAL.test(path) ? text : text + PLANTED));

  const times = { startedAt: '2026-01-01T00:00:00.000Z', finishedAt: '2026-01-01T00:20:00.000Z' };
  const hosts = [{ host: PLANTED, ...times }];
  const record = {
    formatVersion: 1,
    digest: PLANTED,
    simulated: false,
    runs: [{ operator: PLANTED, startedAt: times.startedAt, outcome: 'halted', message: PLANTED }],
    steps: plan.steps.map(({ id, summary }) => ({ id, summary, ...times, hosts, wiped: hosts })),
  };
  const step = spec.id + PLANTED;
  const events = [
    { type: 'run-started', digest: PLANTED, simulated: false },
    { type: 'step-started', step },
    { type: 'step-progress', step, message: PLANTED },
    { type: 'host', step, cluster: PLANTED, group: PLANTED, host: PLANTED, phase: 'draining' },
    { type: 'notice', severity: 'warning', message: PLANTED },
    { type: 'step-done', step: plan.steps[0].id, already: false },
  ].map((event) => ({ at: times.startedAt, ...event }));
  return { plan, record, events };
}
