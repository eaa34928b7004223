import { describe, expect, it } from 'vitest';
import { rehearse, renderPlan } from '../../src/index.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { sealedSnapshot } from '../../src/plan/seal.js';
import { makePlan } from '../../src/planner/planner.js';
import { set, topology } from '../cluster-api/site.js';
import { all, define, fromTemplate, give, patching, planFromFiles, rollsOf, staging } from './site.js';

const WORKERS = { web: 'certain', batch: 'certain' };
const MAYBE_WORKERS = { web: 'possible', batch: 'possible' };
const word = (value) => define('word', { type: 'string', default: value });
const image = (template, fields?) => patching('machines', 'customImage', fromTemplate(template), fields);
const failures = ({ findings }) => findings.filter(({ code }) => code === 'patch-fails');
const textOf = async (plan) => (await renderPlan(plan, 'text', { width: 1000 })).replace(/ +/g, ' ');

describe('a Go template', () => {
  it('gives a certain rollout, and the diff has its values', async () => {
    const both = all(
      word('b1'),
      image('node:{{ .word }}-{{ .builtin.machineDeployment.version | trimPrefix "v" }}'),
    );
    const plan = planFromFiles(give('word', 'b2'), both);
    expect(rollsOf(plan)).toEqual(WORKERS);
    expect(await textOf(plan)).toMatch(/spec.customImage: "node:b1-1\.\d+\.\d+" → "node:b2-1\./);
  });

  it.each([
    ['other text with the same result', image('{{ .word }}'), image('{{ upper .word | lower }}')],
    [
      'a variable in a branch that is not taken',
      image('a{{ if false }}{{ .word }}{{ end }}'),
      give('word', 'b'),
    ],
    [
      'a condition that stays false',
      image('{{ .word }}', { enabledIf: '{{ eq .word "c" }}' }),
      give('word', 'b'),
    ],
    ['a condition whose "true" is quoted', undefined, image('b', { enabledIf: '{{ quote true }}' })],
    ['a template that writes nothing', undefined, patching('machines', 'extra', fromTemplate('{{ "" }}'))],
  ])('rolls nothing for %s', (_, both, edit) => {
    const plan = planFromFiles(edit, all(word('a'), both));
    expect([rollsOf(plan), failures(plan)]).toEqual([{}, []]);
  });

  it('names a function that refit lacks, and rehearses all the same', async () => {
    const both = all(word('a'), image('{{ camelcase .word }}'));
    const plan = planFromFiles(give('word', 'b'), both);
    expect(rollsOf(plan)).toEqual(MAYBE_WORKERS);
    expect(await textOf(plan)).toContain('the patch extra-1 calls camelcase');
    expect(JSON.stringify(plan)).not.toContain('\\u0000');
    expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
  });

  it.each([
    ['error', image('{{ .unset | lower }}'), 'line 1: lower is given a missing value'],
    ['error', image('a', { enabledIf: '{{ gt .builtin.machineDeployment.replicas 1 }}' }), 'float'],
    ['warning', image('{{ .workerImage }}: b: c'), 'valid YAML'],
  ])('that fails is an %s', (severity, edit, words) => {
    expect(failures(planFromFiles(edit))).toMatchObject([
      { severity, message: expect.stringContaining(words) },
    ]);
  });

  it('blocks an edit to a Cluster that makes it fail', () => {
    const both = all(define('zone', { type: 'string' }), image('{{ lower .zone }}'), give('zone', 'A'));
    expect(failures(planFromFiles(set(topology, { variables: [] }), both))).toMatchObject([
      { severity: 'error' },
    ]);
  });
});

describe('hidden text in a Go template', () => {
  const [OLD, NEW] = ['73915-quince', '46208-medlar'];
  const password = define('password', { type: 'string' });
  const spellings = (text) => [...text.split('-'), text.toUpperCase(), btoa(text), btoa(text).slice(0, 8)];
  const expectHidden = async (plan) => {
    const shown = JSON.stringify(plan).replace(/\b[0-9a-f]{12,}\b/g, '') + (await textOf(plan));
    expect([OLD, NEW].flatMap(spellings).filter((each) => shown.includes(each))).toEqual([]);
  };

  it.each([
    ['customImage', 'node:{{ .password }}', WORKERS],
    ['customImage', '{{ upper .password }}', WORKERS],
    ['customImage', '{{ b64enc .password | trunc 8 }}', WORKERS],
    ['customImage', '{{ $a := .password }}{{ regexFind "[a-z]+" $a }}', WORKERS],
    ['preLoadImages', '{{ splitList "-" .password | toJson }}', WORKERS],
    ['disks', '[{ name: "{{ upper .password }}" }]', WORKERS],
    ['size', '{{ splitList "-" .password | first }}', MAYBE_WORKERS],
    ['labels', '{{ upper .password }}: a', MAYBE_WORKERS],
  ])('stays hidden in %s as %s', async (path, template, rolls) => {
    const both = all(password, patching('machines', path, fromTemplate(template)), give('password', OLD));
    const plan = planFromFiles(set(topology, { variables: [{ name: 'password', value: NEW }] }), both);
    expect(rollsOf(plan)).toEqual(rolls);
    await expectHidden(plan);
  });

  it('is not quoted when the template fails on it', async () => {
    const plan = planFromFiles(
      image('{{ semver (print "x" .password) }}'),
      all(password, give('password', OLD)),
    );
    expect(failures(plan)).toHaveLength(1);
    await expectHidden(plan);
  });

  it('decides a condition by its true value', () => {
    const edit = image('other', { enabledIf: '{{ hasSuffix "ce" .password }}' });
    const rollsWith = (value) => rollsOf(planFromFiles(edit, all(password, give('password', value))));
    expect([rollsWith(OLD), rollsWith(NEW)]).toEqual([WORKERS, {}]);
  });

  it('is not guessed at from a saved snapshot', () => {
    const both = all(password, give('password', OLD));
    const { inputs } = staging(both, image('other', { enabledIf: '{{ hasSuffix "ce" .password }}' }));
    const saved = sealedSnapshot(snapshotFrom(staging(both).inputs, inputs));
    expect(rollsOf(makePlan(inputs.desired, saved))).toEqual(MAYBE_WORKERS);
  });
});
