import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { expand, variablesIn } from '../../src/inputs/variables.js';
import { sourceOf } from '../../src/inputs/yaml.js';
import { unhidden } from '../../src/secrets/placeholders.js';
import { RefitError } from '../../src/support/errors.js';

const substitute = (text, variables) => expand(sourceOf(text, 'a.yaml'), variables).text;

const VALUES = { V: 'v1.31.4', EMPTY: '', WORD: 'Prod' };

test.each([
  ['${V} ${ V } $V [${EMPTY}]', 'v1.31.4 v1.31.4 $V []'],
  ['${X:=d} ${X=d} ${X:-d} ${X:?d} ${X:+d} ${EMPTY:=d} ${V:=d}', 'd d d d d d v1.31.4'],
  ['${X:=""} ${Y:=:8443} ${Z:=a-${V}}', '"" :8443 a-v1.31.4'],
  ['$$ $${V} $$$$', '$ ${V} $$'],
  ['${#WORD} ${WORD,} ${WORD^^} ${V^} ${WORD,,}', '4 prod PROD V1.31.4 prod'],
  ['${V:1} ${V:1:4}', '1.31.4 1.31'],
  ['${V#v} ${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V#x}', '1.31.4 31.4 4 v1.31 v1 v1.31.4'],
  ['${V/./-} ${V//./-} ${V/#v/$&} ${V/%.4/}', 'v1-31.4 v1-31-4 $&1.31.4 v1.31'],
])('%s', (template, result) => {
  expect(substitute(template, VALUES)).toBe(result);
});

test('every missing name is reported at once, each judged by its first use', () => {
  const template = 'a\n${B} ${A:=} ${B:=late} ${C:=c} ${C} ${D:=${NESTED}} ${constructor}';
  expect(() => substitute(template, {})).toThrow('a.yaml:2: no value for 3 variables: A, B and constructor.');
  expect(variablesIn('${B} ${A:=["x"]} ${B:=b}', 'a.yaml')).toEqual([
    { name: 'A', default: '["x"]' },
    { name: 'B' },
  ]);
});

test.each(['${V-d}', '${V+d}', '${V', '${}', '${ V:=d }', '${V:=d'])(
  '%s is refused with its line',
  (template) => {
    expect(() => substitute(`\n${template}`, VALUES)).toThrow('a.yaml:2: not a variable');
  },
);

const TEMPLATE = `apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata: {name: workers}
spec:
  files:
    - path: /etc/key
      content: \${KEY}
  later: true
`;

test('a value of many lines moves no location, and stays redacted in a secret field', () => {
  const inputs = inputsFrom([{ file: 'a.yaml', text: TEMPLATE }], {
    variables: { KEY: '|\n        one\n        two' },
  });
  const [document] = inputs.desired.documents;
  expect(document.locate(['spec', 'later']).line).toBe(8);
  expect(document.object.spec.files[0].content).toContain('(secret)');
  const source = 'KubeadmConfigTemplate.bootstrap.cluster.x-k8s.io/default/workers';
  expect(inputs.secrets(source, 'spec.files[/etc/key].content')).toBe('one\ntwo\n');
});

test.each([
  ['an EKS Anywhere file', 'anywhere.eks.amazonaws.com/v1alpha1', '', {}],
  ['what kubectl printed', 'cluster.x-k8s.io/v1beta1', ', resourceVersion: "7"', {}],
  ['a file read without variables', 'cluster.x-k8s.io/v1beta1', '', false],
])('%s is taken as it is', (_, apiVersion, metadata, variables) => {
  const text = `apiVersion: ${apiVersion}\nkind: A\nmetadata: {name: a${metadata}}\nspec: echo \${HOME} $$`;
  const { documents, vault } = inputsFrom([{ file: 'a.yaml', text }], { variables }).desired;
  expect(unhidden(documents[0].object.spec, vault)).toBe('echo ${HOME} $$');
});

const noise = fc.string({
  unit: fc.constantFrom('${', '}', '$', 'V', 'X', ':', '=', '#', '%', '/', '*', '^', ' ', '\n', '1'),
  maxLength: 20,
});

test('any text is either substituted or refused as bad input', () => {
  const property = fc.property(noise, (text) => {
    try {
      expect(substitute(text, VALUES)).not.toMatch(/undefined|NaN/);
    } catch (error) {
      expect(error).toBeInstanceOf(RefitError);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('doubling each $ protects any text, and a value is never read as a template', () => {
  const property = fc.property(noise, (text) => {
    expect(substitute(text.split('$').join('$$'), {})).toBe(text);
    expect(substitute('${V}', { V: text })).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

describe("a variable of the node's shell", () => {
  const filled = (text, variables = {}) => expand(sourceOf(text, 'a.yaml'), variables).text;

  test.each([
    '- NIC=eno1\n- ip link set "${NIC}" up $$ ${NIC:-eth0}',
    '- for NIC in a b; do ip link set ${NIC} up; done',
    '- ls | while read -r NIC; do echo ${NIC%.*}; done',
    '- export ARGS=-a\n- ARGS="${ARGS} -b"',
  ])('is left for it, when a script sets it: %j', (text) => {
    expect(filled(text)).toBe(text);
    expect(variablesIn(text, 'a.yaml')).toEqual([]);
  });

  test("stands beside the file's own, which are filled in", () => {
    expect(filled('${NAME}: NIC=a; echo ${NIC}', { NAME: 'n' })).toBe('n: NIC=a; echo ${NIC}');
  });

  test.each(['- login ${TOKEN}', '- export TOKEN=${TOKEN}\n- echo ${TOKEN}', '- a --TOKEN=1 ${TOKEN}'])(
    'is not assumed of one that nothing sets: %j',
    (text) => expect(() => filled(text)).toThrow(/no value for 1 variable: TOKEN.*--no-variables/),
  );
});
