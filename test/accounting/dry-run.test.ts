import { expect, test } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { readFiles } from '../../src/inputs/files.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { objectName, refTo } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan } from '../../src/planner/planner.js';
import { memoryWorld } from '../support/world.js';

/** What verify sends for an example's plan, and what it says that it did not. */
async function verified(example, edit = (text) => text) {
  const { api } = await memoryWorld({ files: `examples/${example}/current` });
  const files = await readFiles([`examples/${example}/desired`]);
  const inputs = inputsFrom(files.map((each) => ({ ...each, text: edit(each.text) })));
  const before = await observeCluster(api, inputs);
  const sent = [];
  const write = api.write.bind(api);
  api.write = (request) => {
    sent.push(`${request.verb} ${objectName(request.ref ?? refTo(request.object))}`);
    return write(request);
  };
  const plan = makePlan(inputs.desired, before);
  const { problems, untried } = await verifyPlan(plan, { api, secrets: inputs.secrets, dryRun: true });
  expect(problems).toEqual([]);
  expect((await observeCluster(api, inputs)).objects).toEqual(before.objects);
  return { sent, untried };
}

test('verify tries the clusters of later waves too', async () => {
  const { sent, untried } = await verified('fleet');
  expect(sent).toEqual(expect.arrayContaining(['patch Cluster/staging', 'patch Cluster/mgmt']));
  expect(untried).toEqual([]);
});

test("verify leaves a cluster's second round for later, and says so", async () => {
  const { sent, untried } = await verified('upgrade', (text) => text.replace('count: 4', 'count: 3'));
  expect(sent.filter((each) => each === 'patch Cluster/prod')).toHaveLength(1);
  expect(untried).toEqual([expect.stringMatching(/Cluster.prod: an earlier step has to run first/)]);
});

test('verify tries a deletion', async () => {
  const { sent, untried } = await verified('cluster-api');
  expect(sent).toContain('delete TinkerbellMachineTemplate/edge-workers');
  expect(untried.join()).not.toContain('TinkerbellMachineTemplate');
});
