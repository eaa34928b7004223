import { type PlanFormat, renderPlan } from '../engine/render.js';
import type { Plan } from '../plan/plan.js';
import { plainText } from '../support/terminal.js';

/** The colour and width to use for a stream. The environment is read here because chalk ignores NO_COLOR. */
export function styleOf(stream: NodeJS.WriteStream): { color: boolean; width: number } {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const isForced = FORCE_COLOR ? !['0', 'false'].includes(FORCE_COLOR) : undefined;
  return {
    color: isForced ?? (stream.isTTY === true && !NO_COLOR && TERM !== 'dumb'),
    width: stream.columns || 100,
  };
}

/** Prints a result to stdout, with control characters escaped. */
export function print(text: string): void {
  process.stdout.write(`${plainText(text)}\n`);
}

/** Prints progress or a warning to stderr, so that stdout holds only the result. */
export function tell(message: string): void {
  process.stderr.write(`${plainText(message)}\n`);
}

export function warn(message: string): void {
  tell(`Warning: ${message}`);
}

export async function printPlan(plan: Plan, format?: PlanFormat, maxLength?: number): Promise<void> {
  process.stdout.write(await renderPlan(plan, format, { ...styleOf(process.stdout), maxLength }));
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}
