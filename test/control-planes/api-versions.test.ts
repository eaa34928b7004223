import { expect, test } from 'vitest';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { filesFor, NEXT } from './site.js';

test('an upgrade that also moves a control plane to another API version is blocked, and says why', () => {
  const { desired } = inputsFrom(filesFor('k3s', { version: NEXT }));
  const { findings } = makePlan(desired, snapshotFrom(inputsFrom(filesFor('k3s v1beta1'))));
  expect(findings.find(({ code }) => code === 'api-versions-differ')).toMatchObject({
    severity: 'error',
    message: expect.stringContaining('differ in spec.version'),
  });
});
