// Mirrors `text/template/parse/parse.go` in Go.
import { checkNesting, checkSize, TemplateError, Undecided } from './faults.js';
import { numberOf, stringOf, type Token, tokensOf } from './lexer.js';

type Term =
  | { is: 'constant'; value: string | number | bigint | boolean | null }
  | { is: 'dot' }
  | { is: 'variable' | 'function'; name: string }
  | { is: 'pipeline'; pipeline: Pipeline };

/** A term, and the fields that are read from it in turn. */
export type Operand = Term & { fields: string[] };

/** What is called, and its arguments. */
export type Command = [Operand, ...Operand[]];

export interface Pipeline {
  /** Those that it declares, or with `assigns`, sets. */
  variables: string[];
  assigns: boolean;
  commands: Command[];
}

export type Node = { line: number } & (
  | { is: 'text'; text: string }
  | { is: 'action'; pipeline: Pipeline }
  | Block
  | { is: 'break' | 'continue' }
);

export type Block = { is: 'if' | 'with' | 'range'; pipeline: Pipeline; body: Node[]; otherwise: Node[] };

const CONSTANTS = new Map([
  ['true', true],
  ['false', false],
  ['nil', null],
]);
const KEYWORDS = /^(if|else|end|range|with|break|continue|define|template|block)$/;

export function parse(source: string): Node[] {
  checkSize(source.length);
  return new Parser(tokensOf(source)).template();
}

class Parser {
  readonly #tokens: Token[];
  readonly #variables = ['$'];
  #at = 0;
  #depth = 0;
  #loops = 0;

  constructor(tokens: Token[]) {
    this.#tokens = tokens;
  }

  template(): Node[] {
    try {
      const { nodes, closer } = this.#list();
      if (closer) throw new TemplateError(`this ${closer} has no if, range or with`);
      return nodes;
    } catch (error) {
      if (error instanceof TemplateError) error.line = this.#peek().line;
      throw error;
    }
  }

  #peek(): Token {
    return this.#tokens[this.#at] ?? { type: 'end', text: '', line: this.#tokens.at(-1)?.line ?? 1 };
  }

  #peekPastSpace(): Token {
    if (this.#peek().type === 'space') this.#at++;
    return this.#peek();
  }

  #take(text: string): boolean {
    const isNext = this.#peekPastSpace().text === text;
    if (isNext) this.#at++;
    return isNext;
  }

  #endAction(): void {
    if (this.#peekPastSpace().type !== 'end') throw new TemplateError('an action has a word too many');
    this.#at++;
  }

  /** Stops after the word `else` or `end`, or with the template. */
  #list(): { nodes: Node[]; closer?: 'else' | 'end' } {
    const nodes: Node[] = [];
    while (this.#at < this.#tokens.length) {
      const { type, text, line } = this.#peekPastSpace();
      const isKeyword = type === 'word' && KEYWORDS.test(text);
      if (type === 'text' || isKeyword) this.#at++;
      if (type === 'text') nodes.push({ is: 'text', text, line });
      else if (!isKeyword) nodes.push({ is: 'action', pipeline: this.#wholeAction(1), line });
      else if (text === 'else' || text === 'end') return { nodes, closer: text };
      else nodes.push(this.#control(text, line));
    }
    return { nodes };
  }

  #control(word: string, line: number): Node {
    if (word === 'if' || word === 'with' || word === 'range') return { ...this.#block(word), line };
    if (word !== 'break' && word !== 'continue')
      throw new Undecided(`uses ${word}, which refit does not evaluate`);
    if (this.#loops === 0) throw new TemplateError(`this ${word} is outside any range`);
    this.#endAction();
    return { is: word, line };
  }

  #block(is: Block['is']): Block {
    checkNesting(++this.#depth);
    const [declared, loops] = [this.#variables.length, this.#loops];
    const pipeline = this.#wholeAction(is === 'range' ? 2 : 1);
    if (is === 'range') this.#loops++;
    const { nodes: body, closer } = this.#list();
    this.#loops = loops;
    const otherwise = this.#rest(is, closer);
    this.#variables.length = declared;
    this.#depth--;
    return { is, pipeline, body, otherwise };
  }

  /** The `else` branch, if there is one, and the `end`. An `else if` shares its end with the first `if`. */
  #rest(is: Block['is'], closer: string | undefined): Node[] {
    const { line } = this.#peek();
    if (closer === 'else' && is !== 'range' && this.#take(is)) return [{ ...this.#block(is), line }];
    if (closer === 'else') this.#endAction();
    const rest = closer === 'else' ? this.#list() : { nodes: [], closer };
    if (rest.closer !== 'end') throw new TemplateError(`${is} lacks its end`);
    this.#endAction();
    return rest.nodes;
  }

  #wholeAction(mostVariables: number): Pipeline {
    const pipeline = this.#pipeline(mostVariables);
    this.#endAction();
    return pipeline;
  }

  #pipeline(mostVariables: number): Pipeline {
    const declaration = this.#declaration(mostVariables);
    this.#variables.push(...declaration.variables);
    const commands: Command[] = [];
    while (!this.#isAtEndOfPipeline()) {
      const command = this.#command();
      const [{ is, fields }] = command;
      if (commands.length > 0 && (is === 'constant' || (is === 'dot' && fields.length === 0)))
        throw new TemplateError('only a function can follow a |');
      commands.push(command);
      this.#take('|');
    }
    if (commands.length === 0) throw new TemplateError('an action lacks its value');
    return { ...declaration, commands };
  }

  #isAtEndOfPipeline(): boolean {
    const { type, text } = this.#peekPastSpace();
    return type === 'end' || text === ')';
  }

  #declaration(most: number): Omit<Pipeline, 'commands'> {
    const start = this.#at;
    const variables: string[] = [];
    while (variables.length < most && this.#peekPastSpace().type === 'variable') {
      variables.push(this.#peek().text);
      this.#at++;
      if (this.#take(':=')) return { variables, assigns: false };
      if (this.#take('=')) return { variables, assigns: true };
      if (!this.#take(',')) break;
    }
    this.#at = start;
    return { variables: [], assigns: false };
  }

  #command(): Command {
    const command: Command = [this.#operand()];
    for (;;) {
      const isApart = this.#peek().type === 'space';
      if (this.#isAtEndOfPipeline() || this.#peek().text === '|') return command;
      if (!isApart) throw new TemplateError('a space is missing between two operands');
      command.push(this.#operand());
    }
  }

  #operand(): Operand {
    const isNamedField = () => this.#peek().type === 'field' && this.#peek().text !== '.';
    const isField = isNamedField();
    const term: Term = isField ? { is: 'dot' } : this.#term();
    const takesFields = isField || (term.is !== 'constant' && term.is !== 'dot');
    const fields: string[] = [];
    for (; takesFields && isNamedField(); this.#at++) fields.push(this.#peek().text.slice(1));
    return { ...term, fields };
  }

  #term(): Term {
    const token = this.#peek();
    const { type, text: name } = token;
    this.#at++;
    if (type === 'field') return { is: 'dot' };
    if (type === 'string') return { is: 'constant', value: stringOf(token) };
    if (type === 'number') return { is: 'constant', value: numberOf(token) };
    if (type === 'variable') {
      if (!this.#variables.includes(name)) throw new TemplateError(`${name} is not defined`);
      return { is: type, name };
    }
    if (type === 'word' && !KEYWORDS.test(name)) {
      const value = CONSTANTS.get(name);
      return value === undefined ? { is: 'function', name } : { is: 'constant', value };
    }
    if (name !== '(') throw new TemplateError(`${name} is out of place`);
    checkNesting(++this.#depth);
    const pipeline = this.#pipeline(1);
    this.#depth--;
    if (!this.#take(')')) throw new TemplateError('a ( lacks its )');
    return { is: 'pipeline', pipeline };
  }
}
