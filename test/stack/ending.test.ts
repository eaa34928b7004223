import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { chartName } from '../../src/helm/helm.js';
import { runHelm } from '../../src/helm/process.js';
import { StandInHelm } from '../../src/simulator/helm.js';
import { simulate } from '../../src/simulator/simulation.js';
import { intercepting } from '../support/operator.js';
import { isAlive } from '../support/processes.js';
import { crdsIn } from './charts.js';
import { bundles, cluster, controllers, datacenter } from './fixtures.js';
import { install, planFor } from './site.js';

test('helm, and what it started, end before the lock is released', async () => {
  const { api, clock } = await simulate([cluster(), datacenter(), ...controllers(bundles(90))], {
    identity: 'uid',
  });
  const helm = new StandInHelm(api, clock, ({ chart }) => crdsIn(chartName(chart), chart.version));
  for (const name of ['tinkerbell-crds', 'stack']) await install(helm, name, 90);
  const plan = await planFor(api, 100);

  const file = join(mkdtempSync(join(tmpdir(), 'refit-helm-')), 'pids');
  const pids = () =>
    existsSync(file) ? readFileSync(file, 'utf8').split(' ').filter(Boolean).map(Number) : [];
  const script = `trap 'sleep 0.2; exit 1' TERM; (trap '' TERM; sleep 600) & echo $$ $! > ${file}; wait`;
  helm.upgrade = (_installation, signal) =>
    runHelm('install', { program: 'sh', args: ['-c', script], env: process.env, lifetime: 60_000, signal });

  const leave = new AbortController();
  let alive;
  const { outcome } = await applyPlan(plan, {
    api: intercepting(api, (call, write) => {
      if (write?.verb === 'delete' && write.ref.kind === 'Lease') alive = pids().map(isAlive);
      return call();
    }),
    clock: { now: clock.now, sleep: () => setTimeout(20).then(() => pids().length > 0 && leave.abort()) },
    helm,
    leave: leave.signal,
  });
  expect([outcome, alive]).toEqual(['interrupted', [false, false]]);
});
