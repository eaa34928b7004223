import { expect, test } from 'vitest';
import { declares, schemaFaults } from '../../src/model/schema-faults.js';
import { REDACTED } from '../../src/secrets/placeholders.js';

const text = { type: 'string' };
const schema = {
  type: 'object',
  required: ['size', 'mode'],
  properties: {
    size: { type: 'integer', minimum: 0, exclusiveMinimum: true, maximum: 9 },
    mode: { type: 'string', enum: ['fast', 'safe'], default: 'safe' },
    surge: { anyOf: [{ type: 'integer' }, text], 'x-kubernetes-int-or-string': true },
    id: { type: 'string', pattern: '^[a-z]+$' },
    vendor: { type: 'string', pattern: '(?i)^dell$' },
    labels: { type: 'object', additionalProperties: text },
    free: { type: 'object', properties: { a: text }, 'x-kubernetes-preserve-unknown-fields': true },
    args: {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['name'],
      items: { type: 'object', properties: { name: text, value: text } },
    },
  },
};

test.each([
  [{ surge: '25%', vendor: 'DELL', free: { b: 1 }, id: REDACTED, labels: undefined }, []],
  [{ size: undefined }, ['size is required']],
  [{ size: 0 }, ['size must be more than 0']],
  [{ size: '3' }, ['size must be a whole number']],
  [{ sizes: 3 }, ['sizes is not a known field. The nearest valid name is size']],
  [{ constructor: 3 }, [expect.stringContaining('constructor is not a known field')]],
  [{ mode: 'hunter2' }, ['mode must be one of fast, safe']],
  [{ surge: true }, ['surge must be a whole number or text']],
  [{ id: 'A' }, ['id must match ^[a-z]+$']],
  [{ labels: { 'a/b c%': 1 } }, ['labels.a/b c% must be text (put it in quotes)']],
  [{ args: [{ name: 'v' }, { name: 'v' }] }, ['args.1 has the same name as an earlier item']],
  [
    { args: [{ name: 'v', valu: '' }] },
    ['args.0.valu is not a known field. The nearest valid name is value'],
  ],
])('%j', (edit, expected) => {
  const faults = schemaFaults(schema, { size: 1, ...edit });
  expect(faults.map(({ path, message }) => `${path.join('.')} ${message}`)).toEqual(expected);
});

test('a field that is only tolerated is not declared', () => {
  expect(declares(schema, ['args', 0, 'value'])).toBe(true);
  expect(declares(schema, ['free', 'b'])).toBe(false);
});
