import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Kind } from '../../src/kube/kinds.js';
import { hasServerTools } from '../support/api-server.js';
import { exampleFiles } from '../support/operator.js';
import { realWorld } from '../support/world.js';
import { desk, marksOn } from './support.js';

/** A kubeconfig for one of the service accounts in deploy/rbac.yaml. */
async function kubeconfigOf(world, account, folder) {
  const token = (await world.kubectl(['create', 'token', account, '-n', 'refit-system'])).trim();
  const config = JSON.parse(await world.kubectl(['config', 'view', '--raw', '-o', 'json']));
  config.users[0].user = { token };
  const path = join(folder, `${account}.kubeconfig`);
  writeFileSync(path, JSON.stringify(config));
  return path;
}

describe.skipIf(!hasServerTools).each(['v1beta1', 'v1beta2'])(
  'the example upgrade on Cluster API %s',
  (clusterApi) => {
    let world;
    let operator;
    let planner;
    let applier;
    const PLAN = 'plan -f cluster.yaml -z hardware.csv --detailed-exitcode';

    beforeAll(async () => {
      world = await realWorld({ files: 'examples/upgrade/current', clusterApi });
      operator = desk(world, exampleFiles('upgrade/desired'));
      await world.kubectl(['apply', '-f', 'deploy/rbac.yaml', '-f', 'deploy/job.yaml']);
      planner = await kubeconfigOf(world, 'refit-plan', operator.cwd);
      applier = await kubeconfigOf(world, 'refit-apply', operator.cwd);
    });
    afterAll(() => world?.stop());

    test('the old files plan nothing', async () => {
      expect(await desk(world, exampleFiles('upgrade/current')).run(PLAN)).toMatchObject({ code: 0 });
    });

    test('the read-only role can plan and verify, says what it could not compare, and cannot apply', async () => {
      const planned = await operator.run(`${PLAN} --out plan.json --kubeconfig`, planner);
      expect(planned.code, planned.stderr).toBe(2);
      expect(planned.stdout).toMatch(/Kubernetes 1.33 → 1.34. 12 nodes will be replaced/);
      expect(planned.stdout).toMatch(/not compared: .*Secret/s);
      expect(await operator.run('verify plan.json --kubeconfig', planner)).toMatchObject({ code: 0 });
      const refused = await operator.run('apply plan.json --auto-approve --kubeconfig', planner);
      expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(/forbidden/)]);
    });

    test('without a terminal apply needs --auto-approve, and a digest ties it to the ticket', async () => {
      expect(await operator.run('apply plan.json')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('--auto-approve'),
      });
      expect(await operator.run('apply plan.json --auto-approve --digest sha256:00')).toMatchObject({
        code: 4,
      });
      expect(await marksOn(world)).toEqual([]);
    });

    test('a spare that has gone makes verify and apply refuse', async () => {
      const relabel = (type) =>
        world.kubectl(['label', '--overwrite', '-n', 'eksa-system', 'hardware', 'cp-04', `type=${type}`]);
      await relabel('lent');
      const expected = expect.stringContaining('type=cp: expected 1 free spare, found 0');
      expect(await operator.run('verify plan.json')).toMatchObject({ code: 4, stdout: expected });
      expect(await operator.run('apply plan.json --auto-approve')).toMatchObject({
        code: 4,
        stderr: expected,
      });
      await relabel('cp');
    });

    test('the apply role carries it out, within each surge, and a second plan is empty', async () => {
      const gate = 'echo "$REFIT_CLUSTER $REFIT_GROUP $REFIT_HOST" >> gate.log';
      const applied = await operator.run(
        'apply plan.json --auto-approve --json --report run.json --kubeconfig',
        applier,
        '--gate',
        gate,
      );
      expect(applied.code, applied.stderr).toBe(0);
      const events = applied.stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      expect(events.at(-1)).toMatchObject({ type: 'run-ended', outcome: 'done' });

      const read = (file) => readFileSync(join(operator.cwd, file), 'utf8');
      const { steps } = JSON.parse(read('plan.json'));
      expect(world.log.drained.toSorted()).toEqual(
        steps.flatMap((step) => (step.mayWipe ? step.hosts : [])).sort(),
      );
      expect(steps.flatMap((step) => step.mayWipe ?? [])).toEqual(expect.arrayContaining(world.log.wiped));
      const extremes = ['prod', 'prod-general', 'prod-gpu', 'prod-storage'].map((name) =>
        world.log.groups.get(`eksa-system/${name}`),
      );
      expect(extremes.map(({ peakMachines, fewestAvailable }) => [peakMachines, fewestAvailable])).toEqual([
        [4, 3],
        [6, 4],
        [4, 3],
        [2, 1],
      ]);
      expect(new Set(read('gate.log').trim().split('\n')).size).toBe(12);
      expect(JSON.parse(read('run.json')).runs).toMatchObject([
        { operator: expect.stringContaining('refit-apply'), outcome: 'done' },
      ]);

      const secret = await world.api.get({
        ...Kind.secret,
        namespace: 'eksa-system',
        name: 'bmc-gpu-04-auth',
      });
      expect(atob(secret.data.password)).toBe('example-password');
      expect(await marksOn(world)).toEqual([]);
      expect(await operator.run(PLAN)).toMatchObject({ code: 0 });
      expect(await operator.run('apply plan.json')).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('Nothing to do'),
      });
      expect((await operator.run('status --kubeconfig', planner)).stdout).toMatch(/prod: done/);
    });
  },
);
