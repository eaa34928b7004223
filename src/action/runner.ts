import { randomUUID } from 'node:crypto';
import { appendFile } from 'node:fs/promises';
import * as z from 'zod';
import { RefitError } from '../support/errors.js';
import { plainText } from '../support/terminal.js';

export const given = z.string().trim().min(1, 'must be given');

/** The runner passes an input that was left out as an empty string. */
export const optional = z
  .string()
  .trim()
  .optional()
  .transform((text) => text || undefined);

export const flag = optional.pipe(z.stringbool('must be true or false').default(false));

/** Inputs arrive in the environment, as `INPUT_PRUNE_HARDWARE` for `prune-hardware`, and never pass through a shell. */
export function readEnvironment<Shape extends z.ZodRawShape>(shape: Shape) {
  const { data, error } = z.object(shape).safeParse(process.env);
  if (!error) return data;
  const faults = error.issues.map(({ path, message }) => {
    const name = String(path[0]).replace(
      /^INPUT_(.*)/,
      (_, rest) => `The input ${rest.toLowerCase().replaceAll('_', '-')}`,
    );
    return `${name}: ${message}`;
  });
  throw new RefitError('usage', faults.join('\n'));
}

interface Place {
  title?: string;
  file?: string;
  line?: number;
}

export function annotate(level: 'error' | 'warning' | 'notice', message: string, place: Place = {}): void {
  const escaped = (text: string, special: RegExp) => plainText(text).replace(special, encodeURIComponent);
  const properties = Object.entries(place)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${escaped(String(value), /[%\n:,]/g)}`);
  process.stdout.write(`::${`${level} ${properties.join(',')}`.trim()}::${escaped(message, /[%\n]/g)}\n`);
}

/** The runner obeys log lines that look like commands, and the plan holds words from the pull request. */
export function log(text: string): void {
  const token = randomUUID();
  process.stdout.write(`::stop-commands::${token}\n${text}::${token}::\n`);
}

export async function setOutputs(file: string, outputs: Record<string, string | boolean>): Promise<void> {
  await appendFile(
    file,
    Object.entries(outputs)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(''),
  );
}
