import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withManagedFieldsEmptied } from '../../src/kube/managed-fields.js';

const awkward = fc.constantFrom('"', '\\', '[', ']', '{', '}', ':', ',', 'a', '\n', '"managedFields":[');
const text = fc.string({ unit: awkward });
const entry = fc.record({
  manager: text,
  fieldsV1: fc.dictionary(text, fc.dictionary(text, fc.constant({}))),
});

test('managed fields are emptied and all else stays, whatever the strings hold', () => {
  const object = fc.record({ note: text, managedFields: fc.array(entry), items: fc.array(text) });
  fc.assert(
    fc.property(fc.array(object), (objects) => {
      const json = withManagedFieldsEmptied(JSON.stringify(objects));
      expect(json).toBe(JSON.stringify(objects.map((each) => ({ ...each, managedFields: [] }))));
    }),
    { seed: 1, numRuns: 200 },
  );
});

test.each([
  [{ managedFields: ['spec.replicas'] }],
  [{ managedFields: [{ name: 'a' }] }],
  [{ managedFields: [{ manager: 'a', values: ['b'] }] }],
  [{ annotation: JSON.stringify({ managedFields: [{ manager: 'a' }] }) }],
])('what only looks like them stays: %j', (object) => {
  const json = JSON.stringify(object);
  expect(withManagedFieldsEmptied(json)).toBe(json);
});
