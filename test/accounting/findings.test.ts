import { describe, expect, test } from 'vitest';
import { renderPlan } from '../../src/index.js';
import { readFiles } from '../../src/inputs/files.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { exampleFiles } from '../support/operator.js';

const same = (text) => text;

/** An example's current files against themselves, with each side's cluster.yaml edited. */
function planOf(example, { old = same, next = old }) {
  const side = (edit) =>
    inputsFrom(
      exampleFiles(`${example}/current`).map((each) =>
        each.file === 'cluster.yaml' ? { ...each, text: edit(each.text) } : each,
      ),
    );
  const desired = side(next);
  const made = makePlan(desired.desired, snapshotFrom(side(old), desired));
  const lines = next(exampleFiles(`${example}/current`)[0].text).split('\n');
  const said = made.findings
    .filter(({ severity }) => severity !== 'info')
    .map((finding) => ({ ...finding, line: lines[finding.location?.line - 1]?.trim() }));
  return { made, said };
}

test.each([
  ['upgrade', 'count: 4', 'cout: 4', 'count'],
  ['upgrade', 'hardwareSelector:', 'hardwareSelecter:', 'hardwareSelector'],
  ['cluster-api', 'replicas: 3', 'replcas: 3', 'replicas'],
  ['cluster-api', 'kubeadmConfigSpec:', 'kubeAdmConfigSpec:', 'kubeadmConfigSpec'],
  ['cluster-api', /^spec:/m, 'sepc:', 'spec'],
  ['cluster-api', /^ {2}name: /m, '  label: {}\n  name: ', 'labels'],
])('in %s, %s misspelt blocks at its line, with the nearest name', (example, right, wrong, nearest) => {
  const { said } = planOf(example, { next: (text) => text.replace(right, wrong) });
  expect(said.filter(({ code }) => code === 'unknown-field')).toMatchObject([
    {
      severity: 'error',
      message: expect.stringContaining(`The nearest valid name is ${nearest}.`),
      line: expect.stringContaining(wrong.trim().split('\n')[0]),
    },
  ]);
});

test.each([
  ['replicas: 3', 'replicas: "3"', 'spec.replicas must be a whole number'],
  ['cluster.x-k8s.io/v1beta1', 'cluster.x-k8s.io/v1beta9', 'has no API version v1beta9'],
])('%s written as %s blocks', (right, wrong, message) => {
  const { said } = planOf('cluster-api', { next: (text) => text.replace(right, wrong) });
  expect(said).toContainEqual(
    expect.objectContaining({ code: 'spec-invalid', message: expect.stringContaining(message) }),
  );
});

test("the fields of Tinkerbell's newest provider are known without its CRDs", () => {
  const old = (text) =>
    text
      .replace('  imageLookupBaseRegistry:', '  templateOverrideRef: {name: ubuntu}\n$&')
      .replace(/( +)hardwareAffinity:/, '$1bootOptions: {bootMode: customboot, custombootConfig: {}}\n$&');
  expect(planOf('cluster-api', { old }).said).toEqual([]);
});

describe('a key that is written twice', () => {
  const twice = (first) => (text) => text.replace(/( +)count: 4/, `$1count: ${first}\n$&`);

  test.each([
    ['with two values', twice(5), 'count: 4'],
    ['for want of a "---"', (text) => text.replace('---\n', ''), 'kind: TinkerbellDatacenterConfig'],
    ['for want of a "- "', (text) => text.replace('- name: gpu', '  name: gpu'), 'name: gpu'],
  ])('%s blocks', (_, next, line) => {
    expect(planOf('upgrade', { next }).said).toContainEqual(
      expect.objectContaining({ severity: 'error', code: 'key-repeated', line }),
    );
  });

  test('passes with one value, or in the old file', () => {
    expect(planOf('upgrade', { old: twice(5), next: twice(4) }).said).toEqual([]);
  });
});

test('an SSH key that is taken out is said to stay, unless eksctl may have generated it', () => {
  const withKey = (key) => (text) => text.replace(/ssh-ed25519 .*/, key);
  const next = withKey('""');
  expect(planOf('upgrade', { next }).said).toMatchObject([
    { code: 'field-kept', object: 'TinkerbellMachineConfig/prod-cp' },
  ]);
  const old = withKey('ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAACAQEXAMPLE');
  expect(planOf('upgrade', { old, next }).said).toEqual([]);
});

describe('a document that is dropped', () => {
  const underFlux = (text) =>
    text.replace(/^metadata:\n/gm, '$&  labels: {kustomize.toolkit.fluxcd.io/name: site}\n');
  const without = (kind, before) => (text) =>
    before(text)
      .split('---\n')
      .filter((document) => !document.includes(`\nkind: ${kind}\n`))
      .join('---\n');

  test.each([
    ['cluster-api', 'Cluster', 'error'],
    ['cluster-api', 'TinkerbellCluster', 'warning'],
    ['cluster-api', 'KubeadmConfigTemplate', 'warning'],
    ['upgrade', 'TinkerbellDatacenterConfig', 'warning'],
  ])('from %s, a %s, is named where Flux would prune it', (example, kind, severity) => {
    const { said } = planOf(example, { old: underFlux, next: without(kind, underFlux) });
    expect(said.filter(({ code }) => code === 'gitops-object-dropped')).toMatchObject([
      { severity, object: expect.stringMatching(`^${kind}/`) },
    ]);
    expect(planOf(example, { next: without(kind, same) }).said).toEqual([]);
  });

  test.each([
    ['info', same],
    ['warning', underFlux],
  ])('with its whole cluster gives a finding of severity %s', async (severity, edit) => {
    const files = (await readFiles(['examples/fleet/current'])).map((each) => ({
      ...each,
      text: edit(each.text),
    }));
    const { desired } = inputsFrom(files.filter(({ file }) => !file.endsWith('west.yaml')));
    expect(makePlan(desired, snapshotFrom(inputsFrom(files))).findings).toContainEqual(
      expect.objectContaining({ severity, message: expect.stringContaining('old files have Cluster/west.') }),
    );
  });
});

describe('a document that refit does not write', () => {
  const withMap = (data) => (text) =>
    `${text}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: cni}, data: ${data}}`;

  test.each([
    ['is new', same, withMap('{a: b}')],
    ['is edited', withMap('{a: b}'), withMap('{a: c}')],
    ['loses an entry', withMap('{a: b, c: d}'), withMap('{a: b}')],
  ])('is named when it %s, and the plan does not claim that all matches', async (_, old, next) => {
    const { made, said } = planOf('upgrade', { old, next });
    expect(said).toMatchObject([{ severity: 'warning', code: 'document-ignored', object: 'ConfigMap/cni' }]);
    expect(await renderPlan(made)).toMatch(/^Nothing to apply, but not everything is known to match/);
  });

  const withDeployment = (more) => (text) =>
    `${text}\n---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns}, spec: {replicas: 1, ${more}}}`;

  test('is held to the whole of its old file', () => {
    const old = withDeployment('template: {spec: {containers: [{name: a, image: b}]}}');
    expect(planOf('upgrade', { old }).said).toEqual([]);
    expect(planOf('upgrade', { old, next: withDeployment('') }).said).toMatchObject([
      { object: 'Deployment/dns' },
    ]);
  });

  test("matches in the other of Cluster API's spellings", () => {
    const template = (version, args) => (text) =>
      `${text}\n---\n{apiVersion: bootstrap.cluster.x-k8s.io/${version}, kind: KubeadmConfigTemplate, metadata: {name: idle}, ` +
      `spec: {template: {spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: ${args}}}}}}}`;
    const old = template('v1beta2', '[{name: v, value: "1"}]');
    const said = (args) => planOf('upgrade', { old, next: template('v1beta1', args) }).said;
    expect(said('{v: "1"}')).toEqual([]);
    expect(said('{v: "2"}')).toMatchObject([{ code: 'document-ignored' }]);
  });

  test('passes in silence when it matches', async () => {
    expect(await renderPlan(planOf('upgrade', { old: withMap('{a: b}') }).made)).toMatch(/^No changes/);
  });
});

test.each([
  ['upgrade', 'anywhere.eks.amazonaws.com/paused'],
  ['cluster-api', 'cluster.x-k8s.io/paused'],
])("somebody's pause on %s is said in a plan with no steps", (example, annotation) => {
  const old = (text) => text.replace('metadata:\n', `metadata:\n  annotations: {${annotation}: "true"}\n`);
  expect(planOf(example, { old }).said).toMatchObject([{ severity: 'warning', code: 'cluster-paused' }]);
});

test('a group that the file no longer lists is named in the summary', async () => {
  const next = (text) => text.replace(/^( *)- name: gpu\n(\1 .*\n)+/m, '');
  const [summary] = (await renderPlan(planOf('upgrade', { next }).made)).split('\nCluster ');
  expect(summary).toMatch(/Removes +Group gpu of prod, which the files no longer list/);
});

test('for a GitOps cluster, the pull request view opens by saying when to merge', async () => {
  const old = (text) =>
    text.replace('metadata:\n', 'metadata:\n  labels: {kustomize.toolkit.fluxcd.io/name: site}\n');
  const grow = (text) => text.replace('count: 4', 'count: 5');
  const view = (edits) => renderPlan(planOf('upgrade', edits).made, 'markdown');
  expect(await view({ old, next: (text) => grow(old(text)) })).toMatch(
    /^> ⚠️ \*\*Do not merge before .* Flux would/,
  );
  expect(await view({ next: grow })).not.toContain('merge');
});
