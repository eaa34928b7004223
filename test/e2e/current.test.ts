import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasServerTools } from '../support/api-server.js';
import { exampleFiles } from '../support/operator.js';
import { realWorld } from '../support/world.js';
import { desk } from './support.js';

describe.skipIf(!hasServerTools)('files that stand in for a real cluster', () => {
  let world;
  let operator;
  let live;

  /** Without a kubeconfig, so that nothing but the files can have been read. */
  const offline = (line) => operator.run(line, '--kubeconfig', 'absent');
  const read = (file) => JSON.parse(readFileSync(join(operator.cwd, file), 'utf8'));
  const planFrom = async (flags) => {
    const { code, stdout, stderr } = await offline(`plan -f cluster.yaml -o json ${flags}`);
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  };

  beforeAll(async () => {
    const smaller = (text) => text.replace(/count: \d/g, 'count: 1');
    world = await realWorld({ files: exampleFiles('upgrade/current', smaller), workload: false });
    operator = desk(world, exampleFiles('upgrade/desired', smaller));
    for (const line of [
      'snapshot --out snapshot.json',
      'plan -f cluster.yaml -z hardware.csv --out plan.json',
    ]) {
      expect(await operator.run(line)).toMatchObject({ code: 0 });
    }
    live = read('plan.json');
  });
  afterAll(() => world?.stop());

  test('a snapshot gives the digest of the live plan, when no secret is to be compared', async () => {
    const { digest } = JSON.parse((await operator.run('plan -f cluster.yaml -o json')).stdout);
    expect(await planFrom('--current snapshot.json')).toMatchObject({ digest });
  });

  test('with BMC passwords in the CSV it differs only by saying that they were not compared', async () => {
    const made = await planFrom('-z hardware.csv --current snapshot.json');
    expect([made.identity, made.steps, made.forecast]).toEqual([live.identity, live.steps, live.forecast]);
    expect(made.findings.filter(({ code }) => code !== 'bmc-credentials-unknown')).toEqual(live.findings);
    expect(made.findings).toHaveLength(live.findings.length + 1);
  });

  test('what kubectl prints gives the steps of the live plan, and verifies it', async () => {
    const kinds = (await world.kubectl(['get', 'crd', '-o', 'jsonpath={.items[*].metadata.name}'])).split(
      ' ',
    );
    const text = await world.kubectl(['get', [...kinds, 'namespaces', 'secrets'].join(), '-A', '-o', 'yaml']);
    writeFileSync(join(operator.cwd, 'all.yaml'), text);
    const made = await planFrom('-z hardware.csv --current all.yaml');
    expect([made.identity, made.steps]).toEqual([live.identity, live.steps]);
    expect(await offline('verify plan.json --current all.yaml')).toMatchObject({ code: 0 });
  });

  test('verify holds against the snapshot, and not against one taken after the spares have gone', async () => {
    expect(await offline('verify plan.json --current snapshot.json')).toMatchObject({ code: 0 });
    const spares = ['cp-02', 'cp-03', 'cp-04'];
    await world.kubectl(['label', '--overwrite', '-n', 'eksa-system', 'hardware', ...spares, 'type=lent']);
    await operator.run('snapshot --out later.json');
    expect(await offline('verify plan.json --current later.json')).toMatchObject({
      code: 4,
      stdout: expect.stringContaining('type=cp: expected 1 free spare, found 0'),
    });
  });
});
