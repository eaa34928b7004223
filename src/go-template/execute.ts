// Mirrors `text/template/exec.go` in Go.
import { BUILTINS, type Parameter, type TemplateFunction } from './builtins.js';
import { checkSize, TemplateError, TemplateLimit, Undecided } from './faults.js';
import { print } from './format.js';
import type { Block, Command, Node, Operand, Pipeline } from './parser.js';
import { Version } from './semver.js';
import { SPRIG } from './sprig.js';
import { isNil, isTrue, kindOf, sizeOf, sortedEntries, type Value } from './values.js';

export const FUNCTIONS = new Map<string, TemplateFunction>(Object.entries({ ...BUILTINS, ...SPRIG }));

/** What an action or an operand costs, beside the sizes of its values. */
const STEP = 32;

type Jump = 'break' | 'continue' | undefined;

/** One run of one template. */
export class Execution {
  output = '';
  readonly #variables: { name: string; value: Value }[];
  #work = 0;

  constructor(root: Value) {
    this.#variables = [{ name: '$', value: root }];
  }

  walk(nodes: readonly Node[], dot: Value): Jump {
    this.#spend(STEP);
    for (const node of nodes) {
      try {
        const jump = this.#visit(node, dot);
        if (jump) return jump;
      } catch (error) {
        if (error instanceof TemplateError) error.line ??= node.line;
        throw error;
      }
    }
    return undefined;
  }

  #spend(work: number): void {
    this.#work += work;
    if (this.#work > TemplateLimit.work) throw new Undecided('takes too long to evaluate');
  }

  #write(text: string): undefined {
    this.#spend(text.length + 1);
    this.output += text;
    checkSize(this.output.length);
  }

  #visit(node: Node, dot: Value): Jump {
    if (node.is === 'text') return this.#write(node.text);
    if (!('pipeline' in node)) return node.is;
    const declared = this.#variables.length;
    const value = this.#pipeline(node.pipeline, dot);
    if (node.is === 'action') {
      if (node.pipeline.variables.length > 0) return undefined;
      return this.#write(value === undefined ? '<no value>' : print(value));
    }
    const jump = this.#block(node, value, dot);
    this.#variables.length = declared;
    return jump;
  }

  #block(block: Block, value: Value, dot: Value): Jump {
    const { is, pipeline, body, otherwise } = block;
    if (is !== 'range')
      return isTrue(value) ? this.walk(body, is === 'with' ? value : dot) : this.walk(otherwise, dot);
    const entries = entriesOf(value);
    this.#spend(entries.length * STEP);
    const declared = this.#variables.length;
    for (const [key, item] of entries) {
      const values: Value[] = pipeline.variables.length > 1 ? [key, item] : [item];
      for (const [at, name] of pipeline.variables.entries()) this.#variable(name).value = values[at];
      const jump = this.walk(body, item);
      this.#variables.length = declared;
      if (jump === 'break') break;
    }
    if (entries.length > 0) return undefined;
    // A `break` in the `else` of an inner range ends only that range.
    return this.walk(otherwise, dot) === 'continue' ? 'continue' : undefined;
  }

  #variable(name: string) {
    this.#spend(this.#variables.length);
    const found = this.#variables.findLast((each) => each.name === name);
    if (!found) throw new TemplateError(`${name} is not defined`);
    return found;
  }

  #pipeline({ commands, variables, assigns }: Pipeline, dot: Value): Value {
    let piped: Value[] = [];
    for (const command of commands) piped = [this.#command(command, piped, dot) ?? undefined];
    const [value] = piped;
    for (const name of variables) {
      if (assigns) this.#variable(name).value = value;
      else this.#variables.push({ name, value });
    }
    return value;
  }

  #command([head, ...operands]: Command, piped: Value[], dot: Value): Value {
    if (head.is === 'function' && head.fields.length === 0)
      return this.#call(head.name, operands, piped, dot);
    if (head.is === 'constant' && head.value === null) throw new TemplateError('nil is not a command');
    const hasArguments = operands.length + piped.length > 0;
    if (hasArguments && head.fields.length === 0) throw new TemplateError('only a function takes arguments');
    return this.#operand(head, dot, hasArguments);
  }

  #operand(operand: Operand, dot: Value, hasArguments = false): Value {
    const { fields } = operand;
    this.#spend(STEP + fields.length);
    return fields.reduce(
      (holder, field, at) => fieldOf(holder, field, hasArguments && at === fields.length - 1),
      this.#term(operand, dot),
    );
  }

  #term(term: Operand, dot: Value): Value {
    switch (term.is) {
      case 'constant':
        return term.value;
      case 'dot':
        return dot;
      case 'variable':
        return this.#variable(term.name).value;
      case 'function':
        return this.#call(term.name, [], [], dot);
      case 'pipeline':
        return this.#pipeline(term.pipeline, dot);
    }
  }

  #call(name: string, operands: Operand[], piped: Value[], dot: Value): Value {
    if (name === 'and' || name === 'or') return this.#logic(name, operands, piped, dot);
    const callee = FUNCTIONS.get(name);
    if (!callee) throw new Undecided(`calls ${name}, which refit does not evaluate`);
    const { parameters, rest, call } = callee;
    const count = operands.length + piped.length;
    if (count < parameters.length || (!rest && count > parameters.length))
      throw new TemplateError(`${name} has the wrong number of arguments`);
    const values = [...operands.map((operand) => this.#operand(operand, dot)), ...piped].map((value, at) =>
      asArgument(value, parameters[at] ?? rest, { name, isConstant: operands[at]?.is === 'constant' }),
    );
    this.#spend((name.startsWith('regex') ? TemplateLimit.size / 4 : STEP) + sizeOf(values));
    try {
      // The arguments have just been checked against the parameters.
      const result = call(...(values as never));
      this.#spend(sizeOf([result]));
      return result;
    } catch (error) {
      throw error instanceof TemplateError ? new TemplateError(`${name} fails, as ${error.message}`) : error;
    }
  }

  /** `and` gives its first false argument, and `or` its first true one. Failing that, each gives its last. */
  #logic(name: 'and' | 'or', operands: Operand[], piped: Value[], dot: Value): Value {
    if (operands.length + piped.length === 0) throw new TemplateError(`${name} has no arguments`);
    let value: Value;
    for (const operand of operands) {
      value = this.#operand(operand, dot);
      if (isTrue(value) === (name === 'or')) return value;
    }
    return piped.length > 0 ? piped[0] : value;
  }
}

function entriesOf(value: Value): [key: Value, item: Value][] {
  if (Array.isArray(value)) return value.map((item, index) => [BigInt(index), item]);
  if (value instanceof Map) return sortedEntries(value);
  if (typeof value === 'bigint') throw new Undecided('ranges over a number, which refit does not evaluate');
  if (value === undefined) return [];
  throw new TemplateError(`range cannot go through a ${kindOf(value)}`);
}

/** A field of a missing value is missing too. A field of a null is an error. */
function fieldOf(holder: Value, field: string, hasArguments: boolean): Value {
  if (holder === undefined) return undefined;
  if (!(holder instanceof Map || holder instanceof Version))
    throw new TemplateError(`a ${holder === null ? 'null' : kindOf(holder)} has no field ${field}`);
  const value = holder instanceof Map ? holder.get(field) : holder.field(field);
  if (hasArguments) throw new TemplateError(`${field} is a field, and takes no arguments`);
  return value;
}

/** See `validateType`. Go converts nothing but a constant. */
function asArgument(value: Value, type: Parameter = 'any', of: { name: string; isConstant: boolean }): Value {
  if (type === 'any' || kindOf(value) === type) return value;
  if (type === 'map' && (value === undefined || (of.isConstant && value === null))) return new Map();
  if (type === 'int' && of.isConstant && typeof value === 'number' && Number.isInteger(value))
    return BigInt(value);
  const given = isNil(value) ? 'a missing value' : `a value of type ${kindOf(value)}`;
  throw new TemplateError(`${of.name} is given ${given}, where it needs the type ${type}`);
}
