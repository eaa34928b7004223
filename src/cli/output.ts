import { type PlanFormat, renderPlan } from '../engine/render.js';
import type { Plan } from '../plan/plan.js';
import { RefitError } from '../support/errors.js';
import { plainText } from '../support/terminal.js';

/** How text for that stream should look. chalk on its own ignores NO_COLOR. */
export function styleOf(stream: NodeJS.WriteStream): { color: boolean; width: number } {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const isForced = FORCE_COLOR ? !['0', 'false'].includes(FORCE_COLOR) : undefined;
  return {
    color: isForced ?? (stream.isTTY === true && !NO_COLOR && TERM !== 'dumb'),
    width: stream.columns || 100,
  };
}

/** Progress and warnings go to stderr, so that stdout holds the result alone. */
export function tell(message: string): void {
  process.stderr.write(`${plainText(message)}\n`);
}

export function warn(message: string): void {
  tell(`Warning: ${message}`);
}

export const outputFlags = {
  output: {
    alias: 'o',
    type: 'string',
    requiresArg: true,
    choices: ['text', 'json', 'markdown', 'html', 'dot'],
    default: 'text',
    describe: 'How to print the plan',
  },
  'max-length': {
    type: 'string',
    requiresArg: true,
    coerce: parseLength,
    describe: 'The most characters of Markdown. Detail gives way, and findings never do',
    defaultDescription: '65000',
  },
} as const;

function parseLength(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new RefitError('usage', '--max-length takes one whole number of characters, such as 65000.');
}

export async function printPlan(plan: Plan, format?: PlanFormat, maxLength?: number): Promise<void> {
  process.stdout.write(await renderPlan(plan, format, { ...styleOf(process.stdout), maxLength }));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${plainText(JSON.stringify(value, null, 2))}\n`);
}
