import fc from 'fast-check';
import { FUNCTIONS } from '../../src/go-template/execute.js';

export const DATA = {
  name: 'rack-1',
  empty: '',
  lines: 'a: 1\nb: "é"',
  version: 'v1.33.5+rke2r1',
  early: 'v1.33.5-k0s.0',
  three: 3,
  million: 1000000,
  half: 0.5,
  zero: 0,
  yes: true,
  no: false,
  nothing: null,
  none: [],
  servers: ['b', 'a', 'b'],
  mixed: [1, null, 'x', { a: 1 }],
  labels: { z: 'last', 'a/b': 'first', gone: null },
  nested: { a: { b: 'deep' } },
};

/** Each template with what Go writes for `DATA`. */
export const WRITTEN = [
  ['{{ .name }} {{ .nested.a.b }} {{ $.yes }}', 'rack-1 deep true'],
  ['a \n {{- .name -}} \n b {{- /* c */ -}} d', 'arack-1bd'],
  ['{{ .missing }} {{ .missing.field }} {{ .nothing }}', '<no value> <no value> <no value>'],
  ['{{ .constructor }} {{ index .labels "__proto__" }}', '<no value> <no value>'],
  ['{{ .three }} {{ .million }} {{ int .million }} {{ .half }}', '3 1e+06 1000000 0.5'],
  ['{{ .mixed }} {{ .labels }}', '[1 <nil> x map[a:1]] map[a/b:first gone:<nil> z:last]'],
  ['{{ if .zero }}a{{ else if .none }}b{{ else if .labels }}c{{ else }}d{{ end }}', 'c'],
  ['{{ with .empty }}a{{ else with .nested.a }}{{ .b }}{{ end }}', 'deep'],
  ['{{ range $key, $_ := .labels }}{{ $key }},{{ end }}', 'a/b,gone,z,'],
  ['{{ range $i, $s := .servers }}{{ if $i }},{{ end }}{{ . }}{{ end }}', 'b,a,b'],
  ['{{ range .missing }}a{{ else }}b{{ end }}', 'b'],
  [
    '{{ range until 9 }}{{ if eq . 1 }}{{ continue }}{{ else if gt . 2 }}{{ break }}{{ end }}{{ . }}{{ end }}',
    '02',
  ],
  ['{{ $a := 1 }}{{ if .yes }}{{ $a = 2 }}{{ $a := 3 }}{{ end }}{{ $a }}', '2'],
  [
    '{{ eq .three 3.0 }} {{ eq .missing "" }} {{ ne .name "x" }} {{ eq .name "x" "rack-1" }}',
    'true false true true',
  ],
  [
    '{{ gt (len .servers) 2 }} {{ len "é" }} {{ index .servers 1 }} {{ index .labels "a/b" }}',
    'true 2 a first',
  ],
  ['{{ and .missing (fail "no") }} {{ or .empty .name }} {{ not .none }}', '<no value> rack-1 true'],
  ['{{ printf "%s:%02d %q %v%%" .name 7 "é\\n" .half }}', 'rack-1:07 "é\\n" 0.5%'],
  ['{{ printf "%d %s %.0f" .three .missing .million }}', '%!d(float64=3) %!s(<nil>) 1000000'],
  ['{{ .version | replace "+" "_" | trimPrefix "v" | trimSuffix "r1" | upper }}', '1.33.5_RKE2'],
  ['{{ .missing | default "x" }} {{ .zero | default 4 }} {{ ternary "a" "b" .no }}', 'x 4 b'],
  [
    '{{ quote .three .missing }} {{ squote .name }} {{ .servers | uniq | sortAlpha | join "," }}',
    `"3" 'rack-1' a,b`,
  ],
  ['x:{{ .lines | nindent 2 }}', 'x:\n  a: 1\n  b: "é"'],
  ['{{ dict "b" "<" "a" (list 1 .nothing) | toJson }}', '{"a":[1,null],"b":"\\u003c"}'],
  [
    '{{ .name | b64enc }} {{ .name | b64enc | b64dec }} {{ sha256sum "" | trunc 6 }}',
    'cmFjay0x rack-1 e3b0c4',
  ],
  ['{{ dig "a" "b" "x" .nested }} {{ hasKey .labels "gone" }} {{ has "a" .servers }}', 'deep true true'],
  ['{{ add .three 1 }} {{ div 7 2 }} {{ splitList "." .version | first }}', '4 3 v1'],
  ['{{ $v := semver .version }}{{ $v.Major }}.{{ (semver .early).Minor }} {{ $v }}', '1.33 1.33.5+rke2r1'],
  ['{{ semverCompare ">= 1.30" .version }} {{ semverCompare ">1.33" .version }}', 'true false'],
  ['{{ semverCompare ">=1.30" .early }} {{ semverCompare ">=1.30.0-0" .early }}', 'false true'],
  ['{{ semverCompare "<1.30 || ~1.33.1, !=1.33.4" .version }}', 'true'],
  ['{{ regexReplaceAll "^v(\\\\d+)\\\\.(\\\\d+).*" .version "${1}x$2-$1x" }}', '1x33-'],
  [
    '{{ regexReplaceAll "a*" "baac" "-" }} {{ regexFind `\\d+` .name }} {{ regexMatch "(?i)^R" .name }}',
    '-b-c- 1 true',
  ],
];

/** Each template that Go fails on, with a part of the reason. */
export const FAILING = [
  ['{{ eq .three 3 }}', 'line 1: eq fails, as it cannot compare float64 with int'],
  ['a\n\n{{ .missing | upper }}', 'line 3: upper is given a missing value'],
  ['{{ indent .three "a" }}', 'float64'],
  ['{{ .nothing.field }}', 'a null has no field'],
  ['{{ .name.field }}', 'a string has no field'],
  ['{{ index .missing "a" }}', 'missing'],
  ['{{ index .servers 3 }}', 'out of range'],
  ['{{ len .missing }}', 'no length'],
  ['{{ range .name }}{{ end }}', 'range cannot'],
  ['{{ semver .name }}', 'not a version'],
  ['{{ replace "a" .name }}', 'number of arguments'],
  ['{{ .name "a" }}', 'takes no arguments'],
  ['{{ fail .name }}', 'asks for that'],
  ['{{ .labels.a-b }}', 'with index'],
  ['a\n{{ if .yes }}', 'line 2: if lacks its end'],
  ['{{ end }}', 'has no if'],
  ['{{ .name', 'lacks its }}'],
  ['{{ "a }}', 'stray'],
  ['{{ "\\d" }}', 'escape'],
  ['{{ if .yes }}{{ $a := 1 }}{{ end }}{{ $a }}', '$a is not defined'],
  ['{{ (.name }}', 'lacks its )'],
  ['{{ }}', 'lacks its value'],
  ['{{ break }}', 'outside any range'],
];

const TEXTS = [
  '',
  'a',
  'b',
  '-',
  '.',
  ',',
  'rack',
  'z',
  '12',
  'é\t',
  '%s-%v',
  '%d',
  '%03d',
  '%5s',
  '%.1f',
  '%q',
];
const PATTERNS = ['(a|r)(c?)', '[^a]*', '\\b', '^v?(?P<n>\\d)', '$1$n$$', '$2.$'];
const VERSIONS = [
  '1.33',
  'v1.33.5',
  '1.34.0-rc.1',
  '>=1.33',
  '<=1.33',
  '> 1.33.4-0',
  '^1.2',
  '~1',
  '1.33.x',
  '!=1.33.5',
];
const text = fc.constantFrom(...TEXTS, ...PATTERNS, ...VERSIONS).map((each) => JSON.stringify(each));
const field = fc
  .constantFrom(...Object.keys(DATA), 'missing', 'nested.a', 'labels.gone')
  .map((name) => `$.${name}`);
const other = fc.constantFrom(
  '0',
  '1',
  '2',
  '-1',
  '3.0',
  '1e6',
  'true',
  'nil',
  '.',
  '.a',
  '.Minor',
  '$a',
  '$a.a',
);
const TYPED = {
  string: fc.oneof(text, fc.constantFrom('$.name', '$.version', '$.early', '$.lines')),
  int: fc.constantFrom('0', '2', '-2'),
  bool: fc.constantFrom('$.yes', '$.no'),
  map: fc.constantFrom('$.labels', '$.nested'),
};

/** Templates that mostly parse, and whose functions are mostly given the types that they need. */
export const { template: randomTemplate } = fc.letrec((tie) => {
  const operand = fc.oneof(
    { maxDepth: 3 },
    field,
    text,
    other,
    tie('call').map((call) => `(${call})`),
  );
  const argument = (type) =>
    TYPED[type] ? fc.oneof({ arbitrary: TYPED[type], weight: 8 }, operand) : operand;
  const logic = { parameters: ['any'], rest: 'any' };
  const calls = [...FUNCTIONS, ['and', logic], ['or', logic]].map(([name, { parameters, rest }]) =>
    fc
      .tuple(fc.tuple(...parameters.map(argument)), fc.array(operand, { maxLength: rest ? 3 : 0 }))
      .map((lists) => [name, ...lists.flat()]),
  );
  const call = fc.oneof(...calls);
  const piped = call.map((words) => `${words.at(-1)} | ${words.slice(0, -1).join(' ')}`);
  const pipeline = fc.oneof(operand, tie('call'), tie('call'), piped);
  const action = fc
    .tuple(
      fc.constantFrom('{{ ', '{{', ' \n{{- ', '{{ $a = '),
      pipeline,
      fc.constantFrom(' }}', '}}', ' -}} '),
    )
    .map((parts) => parts.join(''));
  const body = fc.oneof(
    { maxDepth: 2 },
    action,
    fc.constantFrom('{{ . }}', '{{ $a }}', '{{ break }}x'),
    tie('block'),
  );
  const block = fc
    .tuple(
      fc.constantFrom('if', 'with', 'with $a :=', 'range', 'range $a, $b :=', 'range $a ='),
      pipeline,
      body,
      body,
    )
    .map(([word, value, first, second]) => `{{ ${word} ${value} }}${first}{{ else }}${second}{{ end }}`);
  return {
    call: call.map((words) => words.join(' ')),
    block,
    template: fc.oneof(action, action, block).map((each) => `{{ $a := .nested }}${each}`),
  };
});

const SPLINTERS = [...'{}()|$.,:=-"`\'\\/* \n1eé', '', '{{', '}}', 'else ', 'end', '{{ end }}', '/*', '*/'];

/** A sample or a random template, with up to three slips of the hand. */
export const damagedTemplate = fc
  .tuple(
    fc.oneof(randomTemplate, fc.constantFrom(...[...WRITTEN, ...FAILING].map(([source]) => source))),
    fc.array(fc.tuple(fc.nat(200), fc.nat(2), fc.constantFrom(...SPLINTERS)), { minLength: 1, maxLength: 3 }),
  )
  .map(([source, slips]) =>
    slips.reduce((damaged, [place, cut, added]) => {
      const at = place % (damaged.length + 1);
      return damaged.slice(0, at) + added + damaged.slice(at + cut);
    }, source),
  );
