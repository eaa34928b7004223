import { describe, expect, test } from 'vitest';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { parseYaml } from '../../src/inputs/yaml.js';

const documentsOf = (text, file = 'a.yaml') => inputsFrom([{ file, text }]).desired.documents;
const CLUSTER = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: prod
spec:
  kubernetesVersion: &version 1.30
  workerNodeGroupConfigurations:
    - name: a
    - name: b
      kubernetesVersion: *version
`;

describe('YAML means what it means to kubectl', () => {
  test.each([
    ['yes', true],
    ['Off', false],
    ['n', false],
    ['yEs', 'yEs'],
    ['0644', 420],
    ['0X1F', 31],
    ['-0b11', -3],
    ['089', 89],
    ['1_000', 1000],
    ['1e3', 1000],
    ['e3', 'e3'],
    ['.', '.'],
    ['1e999', '1e999'],
    ['00:00:00:00:00:01', '00:00:00:00:00:01'],
    ['2026-01-02', '2026-01-02'],
    ['10.0.0.1', '10.0.0.1'],
    ['!!str 12', '12'],
    ['~', null],
  ])('%s', (written, value) => {
    expect(parseYaml(`a: ${written}`, 'a.yaml')).toEqual([{ a: value }]);
  });

  test('the later of two keys wins, even when it comes from a merge', () => {
    const text = 'base: &base {a: 1, b: 1}\nearly: {<<: *base, a: 2}\nlate: {a: 2, <<: *base}\nc: 1\nc: 2';
    expect(parseYaml(text, 'a.yaml')).toMatchObject([{ early: { a: 2, b: 1 }, late: { a: 1 }, c: 2 }]);
  });

  test('empty documents are dropped', () => {
    expect(parseYaml('---\n# nothing\n---\na: 1\n---\n', 'a.yaml')).toEqual([{ a: 1 }]);
  });
});

describe('documents', () => {
  test('an unquoted 1.30 keeps its zero, in YAML and in JSON', () => {
    expect(documentsOf(CLUSTER)[0].object.spec).toMatchObject({
      kubernetesVersion: '1.30',
      workerNodeGroupConfigurations: [{}, { kubernetesVersion: '1.30' }],
    });
    const json = JSON.stringify(parseYaml(CLUSTER, 'a.yaml')[0]).replaceAll('1.3', '1.30');
    expect(documentsOf(json, 'a.json')[0].object.spec.kubernetesVersion).toBe('1.30');
  });

  test.each(['\n', '\r\n'])('a field is located by its line, or by its nearest ancestor (%j)', (ending) => {
    const text = `\ufeffapiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n---\n${CLUSTER}`;
    const [, cluster] = documentsOf(text.replaceAll('\n', ending));
    expect(cluster.locate()).toEqual({ file: 'a.yaml', line: 5 });
    expect(cluster.locate(['spec', 'workerNodeGroupConfigurations', 1, 'kubernetesVersion']).line).toBe(14);
    expect(cluster.locate(['spec', 'absent', 'deeper']).line).toBe(9);
  });

  test('files that were joined with their byte-order marks are read as they were apart', () => {
    const joined = `\ufeff${CLUSTER}---\n\ufeff${CLUSTER.replace('prod', 'edge')}`;
    expect(documentsOf(joined).map(({ object }) => object.metadata.name)).toEqual(['prod', 'edge']);
  });

  test('a List gives its items, in the default namespace', () => {
    const item = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels: null } });
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [item('a'), item('b')] }, null, 1);
    const documents = documentsOf(list, 'a.json');
    expect(documents.map(({ object }) => object.metadata)).toEqual([
      { name: 'a', namespace: 'default' },
      { name: 'b', namespace: 'default' },
    ]);
    expect(documents[1].locate().line).toBe(13);
  });

  test('a List whose item has lost its dash is refused, and not taken for an empty one', () => {
    expect(() => documentsOf('apiVersion: v1\nkind: List\nitems:\n  kind: Secret\n', 'a.yaml')).toThrow(
      'a.yaml:3: items must be a list.',
    );
  });

  test('an object may be repeated, but not with other content', () => {
    const twice = (text) =>
      inputsFrom([
        { file: 'a.yaml', text: CLUSTER },
        { file: 'b.yaml', text },
      ]);
    expect(twice(CLUSTER).desired.documents).toHaveLength(1);
    expect(() => twice(CLUSTER.replace('1.30', '1.31'))).toThrow(
      'b.yaml:1: Cluster/prod is also defined, differently, at a.yaml:1',
    );
  });

  test.each([
    [`${CLUSTER}---\nkind: Cluster\n`, 'a.yaml:12: this document has no apiVersion'],
    ['---\n'.repeat(50_001), 'over the limit of 50000 documents'],
    [`apiVersion: cluster.x-k8s.io/v1beta1\n${'$'.repeat(100_001)}`, 'over the limit of 100000 variables'],
    [CLUSTER.replace('kind: Cluster', 'kind: cluster'), 'a.yaml:2: write the kind exactly as Cluster'],
    [`\`\`\`yaml\n${CLUSTER}`, 'Markdown code fence'],
    [CLUSTER.replace(': ', ':\u00a0'), 'non-breaking space'],
    [CLUSTER.replace('name: b', 'name: “b”'), 'a.yaml:9: this text is in curly quotes'],
    ['just words', 'not a Kubernetes object'],
    [
      'apiVersion: v1\nkind: A\nmetadata:\n  name: a\n  labels:\n    rack: 7',
      'a.yaml:6: metadata.labels.rack must be text',
    ],
    ['a:\n\tb: 1', 'a.yaml:2: not valid YAML: indent with spaces'],
    [`a: ${'['.repeat(100_000)}`, 'nested deeper than the limit'],
    [`{"a": ${'['.repeat(50_000)}${']'.repeat(50_000)}}`, 'nested deeper than the limit'],
  ])('a bad document is refused for its reason (%#)', (text, message) => {
    expect(() => documentsOf(text)).toThrow(message);
  });

  test('aliases cannot multiply without bound', () => {
    const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);
    expect(() => parseYaml(['a0: &a0 x', ...levels].join('\n'), 'a.yaml')).toThrow('aliases repeat more');
  });

  test.each(['*hunter2', '"hunter2\\q"', '@hunter2', '"a" hunter2', '|hunter2'])(
    '%s is not quoted in the error',
    (value) => {
      expect(() => parseYaml(`password: ${value}`, 'a.yaml')).toThrow(/^a\.yaml:1: (?!.*hunter2)/);
    },
  );
});
