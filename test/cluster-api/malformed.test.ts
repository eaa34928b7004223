import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { RefitError } from '../../src/support/errors.js';
import { Site } from './site.js';

const JUNK = [undefined, '', 'text', 0, -1, 1.5, 1e9, true, [], [1], [{}], {}, { name: 7 }];

function fieldsIn(holder) {
  return Object.entries(holder).flatMap(([key, value]) => [
    [holder, key],
    ...(value && typeof value === 'object' ? fieldsIn(value) : []),
  ]);
}

describe.each(['cluster-api', 'cluster-class'])('a mistyped field in the %s example', (example) => {
  it('gives a plan or a message, and never a crash', () => {
    const snapshot = snapshotFrom(new Site(example).inputs);
    const property = fc.property(fc.nat(), fc.constantFrom(...JUNK), (index, junk) => {
      const site = new Site(example, 'desired');
      const fields = site.objects.flatMap((object) => [[object, 'spec'], ...fieldsIn(object.spec)]);
      const [holder, key] = fields[index % fields.length];
      holder[key] = junk;
      try {
        expect(makePlan(site.inputs.desired, snapshot).digest).toMatch(/^sha256:/);
      } catch (error) {
        if (!(error instanceof RefitError)) throw error;
      }
    });
    fc.assert(property, { seed: 5, numRuns: 40 });
  });
});
