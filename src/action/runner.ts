import { randomUUID } from 'node:crypto';
import { error, notice, warning } from '@actions/core';
import * as z from 'zod';
import { type Location, RefitError } from '../support/errors.js';
import { plainText } from '../support/terminal.js';

export const given = z.string().trim().min(1, 'must be given');

/** The runner passes an input that was left out as an empty string. */
export const optional = z
  .string()
  .trim()
  .optional()
  .transform((text) => text || undefined);

export const flag = optional.pipe(z.stringbool('must be true or false').default(false));

/** Reads and checks environment variables. action.yml passes the input `prune-hardware` as `INPUT_PRUNE_HARDWARE`. */
export function readEnvironment<Shape extends z.ZodRawShape>(shape: Shape) {
  const parsed = z.object(shape).safeParse(process.env);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => {
    const name = String(path[0]).replace(
      /^INPUT_(.*)/,
      (_, rest) => `The input ${rest.toLowerCase().replaceAll('_', '-')}`,
    );
    return `${name}: ${message}`;
  });
  throw new RefitError('usage', faults.join('\n'));
}

const ANNOTATE = { error, warning, info: notice };

/** @actions/core escapes line breaks, but not the other control characters that a pull request's text may hold. */
export function annotate(
  severity: keyof typeof ANNOTATE,
  message: string,
  location?: Location,
  title?: string,
): void {
  const file = location && plainText(location.file);
  ANNOTATE[severity](plainText(message), { title, file, startLine: location?.line });
}

/** Logs text with workflow commands turned off, so that a pull request cannot issue one through the plan. */
export function log(text: string): void {
  const token = randomUUID();
  process.stdout.write(`::stop-commands::${token}\n${text}::${token}::\n`);
}
