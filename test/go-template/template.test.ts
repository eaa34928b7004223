import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { TemplateLimit } from '../../src/go-template/faults.js';
import { readOutput } from '../../src/go-template/output.js';
import { expand, syntaxFaultOf } from '../../src/go-template/template.js';
import { DATA, damagedTemplate, FAILING, randomTemplate, WRITTEN } from './samples.js';

it.each(WRITTEN)('%s', (source, text) => {
  expect(expand(source, DATA)).toEqual({ is: 'text', text });
});

it.each(FAILING)('%s fails, and quotes no value', (source, words) => {
  const result = expand(source, DATA);
  expect(result).toEqual({ is: 'failed', problem: expect.stringContaining(words) });
  expect(result.problem).not.toContain(DATA.name);
});

describe('what is left undecided', () => {
  const doubling = (step) => `{{ $a := "ab" }}{{ range until 200 }}{{ $a = ${step} }}{{ end }}`;
  it.each([
    ['{{ randInt 1 9 }}', 'calls randInt'],
    ['{{ .name | toYaml }}', 'calls toYaml'],
    ['{{ constructor }}', 'calls constructor'],
    ['{{ define "a" }}{{ template "a" }}{{ end }}', 'uses define'],
    ['{{ printf "%x" 255 }}', 'printf'],
    ['{{ semverCompare "1.2 - 1.4" .version }}', 'constraint'],
    ['{{ repeat 999999999999 "ab" }}', 'too large'],
    ['{{ until 999999999999 }}', 'too large'],
    ['{{ indent 999999999999 "a" }}', 'too large'],
    ['{{ $a := repeat 100000 "a" }}{{ replace "a" $a $a }}', 'too large'],
    [doubling('cat $a $a'), 'too large'],
    [doubling('list $a $a'), 'too large'],
    [doubling('list $a'), 'too deeply'],
    [`${'{{ range until 999 }}'.repeat(9)}${'{{ end }}'.repeat(9)}`, 'too long'],
    [`{{ ${'('.repeat(9999)} }}`, 'too deeply'],
    ['{{ if 1 }}'.repeat(9999), 'too deeply'],
  ])('%#: $1', (source, words) => {
    expect(expand(source, DATA)).toEqual({ is: 'undecided', why: expect.stringContaining(words) });
  });

  it('is not a function in a branch that is not taken', () => {
    expect(expand('{{ if .no }}{{ randInt 1 9 }}{{ end }}a', DATA).text).toBe('a');
  });

  it('is not a pattern that would backtrack for ever', () => {
    expect(expand(`{{ regexMatch "^(a+)+$" "${'a'.repeat(200)}b" }}`, DATA).text).toBe('false');
  });

  it('is any use of an opaque text, except to see that it is there', () => {
    const kindOf = (source) => expand(source, DATA, (text) => text === 'deep').is;
    const uses = [
      '.nested',
      'len .nested.a.b',
      'eq .nested.a.b .missing',
      'toJson .nested',
      'int .nested.a.b',
    ];
    expect(uses.map((use) => kindOf(`{{ ${use} }}`))).toEqual(uses.map(() => 'undecided'));
    expect(kindOf('{{ if .nested.a.b }}{{ len .nested }}{{ end }}')).toBe('text');
  });
});

it.each([
  ['1.30', 1.3],
  ['"1.30"', '1.30'],
  ['on', true],
  ['0644', 420],
  [' \n', null],
  ['00:00:00:00:00:01', '00:00:00:00:00:01'],
  ['- a: no\n---\nb', [{ a: false }]],
  ['a: b: c', undefined],
  ['{{ a }}', undefined],
  ['%d', undefined],
  ['[http://a/b?c]', undefined],
  ['["a?"]', ['a?']],
  ['&a [*a]', undefined],
])('the output %j is read as %j', (text, value) => {
  expect(readOutput(text)).toEqual(value);
});

it('gives any template one of its three answers, within its limits', () => {
  const kinds = new Set();
  const property = fc.property(fc.oneof(randomTemplate, damagedTemplate, fc.string()), (source) => {
    const [result, fault] = [expand(source, DATA), syntaxFaultOf(source)];
    kinds.add(result.is);
    if (fault) expect(result).toEqual({ is: 'failed', problem: fault });
    if (result.is === 'failed') expect(result.problem).toMatch(/^line \d+: /);
    if (result.is !== 'text') return;
    expect(result.text.length).toBeLessThanOrEqual(TemplateLimit.size);
    readOutput(result.text);
  });
  fc.assert(property, { seed: 1, numRuns: 30 * Number(process.env.REFIT_PROPERTY_RUNS ?? 100) });
  expect([...kinds].sort()).toEqual(['failed', 'text', 'undecided']);
});
