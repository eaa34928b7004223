import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withoutManagedFields } from '../../src/kube/managed-fields.js';

const awkward = fc.constantFrom('"', '\\', '[', ']', '{', '}', ':', ',', 'a', '\n', '"managedFields":[');
const text = fc.string({ unit: awkward });
const entry = fc.record({
  manager: text,
  fieldsV1: fc.dictionary(text, fc.dictionary(text, fc.constant({}))),
});

test('managed fields are cut out and all else stays, whatever the strings hold', () => {
  const object = fc.record({
    note: text,
    managedFields: fc.array(entry, { minLength: 1 }),
    items: fc.array(text),
  });
  fc.assert(
    fc.property(fc.array(object), (objects) => {
      const json = withoutManagedFields(JSON.stringify(objects));
      expect(json).toBe(JSON.stringify(objects.map((each) => ({ ...each, managedFields: undefined }))));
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
  const json = JSON.stringify({ name: 'a', ...object });
  expect(withoutManagedFields(json)).toBe(json);
});
