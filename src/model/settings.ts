// For refit's own documents, the Policy and the Fleet.
import { closest } from 'fastest-levenshtein';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import type { DocumentPath } from './desired.js';

/** An unknown key is refused: a misspelt cap would otherwise mean no cap. */
export function strict<Shape extends z.ZodRawShape>(shape: Shape) {
  const unknown = (key: string) => `unknown field ${key}; the nearest is ${closest(key, Object.keys(shape))}`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? issue.keys.map(unknown).join('; ') : 'expected a mapping',
  });
}

/** Each mistake in words, with the field whose line it is on. */
export function faultsOf({ issues }: z.ZodError): { path: DocumentPath; problem: string }[] {
  return issues.map((issue) => {
    const path = issue.path.filter((key) => typeof key !== 'symbol');
    return {
      path: issue.code === 'unrecognized_keys' ? [...path, ...issue.keys.slice(0, 1)] : path,
      problem: `${path.length > 0 ? `${toDotPath(path)}: ` : ''}${issue.message}`,
    };
  });
}
