import { expect, test } from 'vitest';
import { EXAMPLES } from '../../scripts/saved-plans.js';
import { plan } from '../../src/engine/plan.js';
import { rehearse } from '../../src/engine/rehearse.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { Site, upgradeTo } from '../cluster-api/site.js';
import { exampleFiles } from '../support/operator.js';

async function expectToRehearse(made) {
  expect(made.findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  const { outcome, message } = await rehearse(made);
  expect(outcome, message).toBe('done');
}

const NEW_GROUP = `  workerNodeGroupConfigurations:
    - { name: batch, count: 1, machineGroupRef: { kind: TinkerbellMachineConfig, name: prod-general } }
`;
const withoutStrategies = (text) => text.replace(/ {6}upgradeRolloutStrategy:\n(?: {8}.*\n)+/g, '');

test.for([
  ['a scale-down', ['count: 4', 'count: 3'], { group: 'general', from: 4, to: 3 }],
  ['a scale-up', ['count: 4', 'count: 5'], { group: 'general', from: 4, to: 5 }],
  ['a new group', ['  workerNodeGroupConfigurations:\n', NEW_GROUP], { group: 'batch', from: 0, to: 1 }],
])('%s rehearses from spec files, with strategies and without', async ([, edit, scale]) => {
  for (const base of [(text) => text, withoutStrategies]) {
    const current = inputsFrom(exampleFiles('upgrade/current', base));
    const desired = inputsFrom(exampleFiles('upgrade/current', (text) => base(text).replace(...edit)));
    const made = makePlan(desired.desired, snapshotFrom(current, desired));
    expect(made.steps.filter(({ kind }) => kind.startsWith('nodes.'))).toMatchObject([scale]);
    await expectToRehearse(made);
  }
});

test.each(EXAMPLES)('the example %s plans from its files and rehearses to the end', async (name) => {
  const made = await plan({
    files: [`examples/${name}/desired`],
    current: [`examples/${name}/current`],
    variables: {},
  });
  expect(made.steps).not.toEqual([]);
  await expectToRehearse(made);
});

test("files that leave out another provider's machine template rehearse all the same", async () => {
  const site = (...edits) =>
    new Site('cluster-api').edit(
      (each) => {
        const others = each.objects.filter(({ kind }) => kind !== 'TinkerbellMachineTemplate');
        each.objects = JSON.parse(JSON.stringify(others).replaceAll('TinkerbellMachine', 'DockerMachine'));
        each.csv = undefined;
      },
      ...edits,
    );
  await expectToRehearse(makePlan(site(upgradeTo('v1.34.2')).inputs.desired, snapshotFrom(site().inputs)));
});
