import { groupBy, sortedBy, uniqueBy } from '../support/collections.js';
import { badInput } from '../support/errors.js';
import { count, listOf } from '../support/words.js';
import { Limit } from './limits.js';
import { DEFAULTING, OPERATORS } from './variable-operators.js';
import { type Source, sourceOf } from './yaml.js';

/** Values for clusterctl's `${NAME:=default}` variables. `process.env` is one. */
export type Variables = Readonly<Record<string, string | undefined>>;

export interface VariableUse {
  name: string;
  /** As it is written. A variable without one is required. */
  default?: string;
}

type Span = { start: number; end: number };
type Literal = Span & { text: string };
type Reference = Span & { name: string; operator: string; argument: Part[] };
type Part = Literal | Reference;

const isReference = (part: Part) => 'name' in part;

const PLAIN = /\$\{[ \t]*(\w+)[ \t]*\}/y;
const LENGTH = /\$\{#(\w+)\}/y;
const WITH_OPERATOR = /\$\{(\w+)(:[-=?+]?|=|\^\^?(?=\})|,,?(?=\})|##?|%%?|\/[/#%]?)/y;

const AS_WRITTEN =
  "If it is meant for the node's shell, write $${NAME}, or pass --no-variables to take the files as they are.";

function parse({ text, locate }: Source): Part[] {
  if (text.split('$', Limit.substitutions + 2).length > Limit.substitutions + 1)
    throw badInput(`over the limit of ${Limit.substitutions} variables in one file.`, locate());
  let at = 0;
  const take = (pattern: RegExp) => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };

  const reference = (depth: number): Reference => {
    const start = at;
    const [whole, name] = take(PLAIN) ?? take(LENGTH) ?? [];
    if (name) return { start, end: at, name, operator: whole?.[2] === '#' ? 'length' : '', argument: [] };
    const [, operand, operator] = take(WITH_OPERATOR) ?? [];
    const argument = operand && depth < Limit.nesting ? parts(depth + 1) : undefined;
    if (!operand || !operator || !argument || !take(/\}/y)) {
      const message = `not a variable that clusterctl can read. Write \${NAME} or \${NAME:=default}, or $$ for a plain $. ${AS_WRITTEN}`;
      throw badInput(message, locate(start));
    }
    return { start, end: at, name: operand, operator, argument };
  };

  const parts = (depth: number): Part[] => {
    const found: Part[] = [];
    while (at < text.length && (depth === 0 || text[at] !== '}')) {
      const start = at;
      if (text.startsWith('${', at)) found.push(reference(depth));
      else if (take(/\$\$?/y)) found.push({ start, end: at, text: '$' });
      else found.push({ start, text: take(depth === 0 ? /[^$]+/y : /[^$}]+/y)?.[0] ?? '', end: at });
    }
    return found;
  };
  return parts(0);
}

export function lookUp(variables: Variables, name: string): string | undefined {
  return Object.hasOwn(variables, name) ? variables[name] : undefined;
}

function evaluate(part: Part, variables: Variables): string {
  if (!isReference(part)) return part.text;
  const value = lookUp(variables, part.name) ?? '';
  const argument = part.argument.map((inner) => evaluate(inner, variables)).join('');
  if (DEFAULTING.includes(part.operator)) return value || argument;
  return OPERATORS[part.operator]?.(value, argument) ?? value;
}

/** clusterctl judges a variable by its first use alone, and does not look inside defaults. */
function firstUses(parts: Part[]): Reference[] {
  const nameOf = (use: Reference) => use.name;
  return sortedBy(uniqueBy(parts.filter(isReference).reverse(), nameOf), nameOf);
}

/** `NIC=eno1`, `for NIC in` and `read NIC`, with the rest of the line. */
const ASSIGNMENT = /(?:(?<![\w${.?&-])(\w+)=|\bfor (\w+) in\b|\bread (?:-\w+ )*(\w+))(?=(.{0,400}))/g;

/**
 * The names that a script in the text gives a value itself. `TOKEN=${TOKEN}` does not count: that is how a template
 * hands a variable to a script.
 */
function assignedIn(text: string): Set<string> {
  const assignments = [...text.matchAll(ASSIGNMENT)].map(([, set, looped, read, rest = '']) => {
    const name = set ?? looped ?? read ?? '';
    const [value = ''] = set ? rest.split(/;|&&|\\n/) : [];
    return { name, isHandedOver: new RegExp(`\\$\\{ *${name}\\b`).test(value) };
  });
  const byName = [...groupBy(assignments, ({ name }) => name)];
  // A script may add to what it has set, as in `ARGS="${ARGS} -v"`.
  return new Set(byName.filter(([, all]) => !all[0]?.isHandedOver).map(([name]) => name));
}

/**
 * Finds the references that are meant for the node's shell: unset variables that a script in the file assigns itself.
 * If all of those have defaults, clusterctl could read the file, so none counts as the shell's.
 */
function shellReferences(parts: Part[], text: string, variables: Variables): (part: Part) => boolean {
  const unset = parts.filter(isReference).filter(({ name }) => lookUp(variables, name) === undefined);
  const assigned = unset.length > 0 ? assignedIn(text) : new Set<string>();
  const references = unset.filter(({ name }) => assigned.has(name));
  const ofShell = new Set<Part>(
    references.every(({ operator }) => DEFAULTING.includes(operator)) ? [] : references,
  );
  return (part) => ofShell.has(part);
}

export function variablesIn(content: string, file: string): VariableUse[] {
  const source = sourceOf(content, file);
  const { text } = source;
  const parts = parse(source);
  const isForShell = shellReferences(parts, text, {});
  return firstUses(parts.filter((part) => !isForShell(part))).map(({ name, argument, end }) =>
    argument[0] ? { name, default: text.slice(argument[0].start, end - 1) } : { name },
  );
}

/**
 * Throws with the names of all the variables that are missing. The result still locates by the lines of the
 * template, however many lines a value has.
 */
export function expand(template: Source, variables: Variables): Source {
  const parts = parse(template);
  const isForShell = shellReferences(parts, template.text, variables);
  const own = parts.filter((part) => !isForShell(part));
  // If every reference is the shell's, the file is not a template, and its `$$` must stay too.
  if (own.length < parts.length && !own.some(isReference)) return template;
  const missing = firstUses(own).filter(
    ({ name, argument }) => argument.length === 0 && lookUp(variables, name) === undefined,
  );
  if (missing[0]) {
    const names = missing.map((use) => use.name);
    const message = `no value for ${count(names.length, 'variable')}: ${listOf(names, names.length)}. Set each in the environment or the clusterctl config file. ${AS_WRITTEN}`;
    throw badInput(message, template.locate(missing[0].start));
  }

  let text = '';
  const placed = parts.map((part) => {
    const at = text.length;
    text += isForShell(part) ? template.text.slice(part.start, part.end) : evaluate(part, variables);
    return { part, at };
  });
  const locate = (offset?: number) => {
    const origin = placed.findLast(({ at }) => offset !== undefined && at <= offset);
    if (!origin || offset === undefined) return template.locate();
    return template.locate(origin.part.start + (isReference(origin.part) ? 0 : offset - origin.at));
  };
  return { text, locate };
}
