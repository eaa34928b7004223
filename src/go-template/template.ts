import type { JsonObject } from '../support/json.js';
import { Execution } from './execute.js';
import { TemplateError, Undecided } from './faults.js';
import { parse } from './parser.js';
import { fromJson } from './values.js';

/** `problem` is what Go would fail on. `why` completes "the template ...". Neither quotes a value. */
type Trouble = { is: 'failed'; problem: string } | { is: 'undecided'; why: string };

type Expansion = { is: 'text'; text: string } | Trouble;

function troubleOf(error: unknown): Trouble {
  if (error instanceof Undecided) return { is: 'undecided', why: error.message };
  if (error instanceof TemplateError)
    return { is: 'failed', problem: `line ${error.line}: ${error.message}` };
  throw error;
}

/** What keeps Go from parsing the template, if anything is known to. */
export function syntaxFaultOf(source: string): string | undefined {
  try {
    parse(source);
    return undefined;
  } catch (error) {
    const trouble = troubleOf(error);
    return trouble.is === 'failed' ? trouble.problem : undefined;
  }
}

/**
 * What Go's `text/template` writes, with Sprig's functions. It never guesses: whatever it lacks, or is over its limits,
 * is `undecided`. So is any use of a text that `isOpaque`, other than to see that it is there.
 */
export function expand(
  source: string,
  data: JsonObject,
  isOpaque: (text: string) => boolean = () => false,
): Expansion {
  try {
    const root = fromJson(data, isOpaque);
    const execution = new Execution(root);
    execution.walk(parse(source), root);
    return { is: 'text', text: execution.output };
  } catch (error) {
    return troubleOf(error);
  }
}
