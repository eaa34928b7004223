/** Go would fail too. The message quotes no value, since any could be a secret. */
export class TemplateError extends Error {
  /** In the template, counted from 1. */
  line?: number;
}

/** Go may well succeed, but what it writes cannot be told here. The message completes "the template ...". */
export class Undecided extends Error {}

/** Far above real use: Cluster API accepts no template of more than 10,240 characters. */
export const TemplateLimit = {
  /** Of a template, its output or any one value, in characters and items. */
  size: 2 ** 18,
  nesting: 50,
  /** All that one evaluation reads and makes, in the units of `size`. */
  work: 2 ** 22,
} as const;

export function checkSize(size: number): void {
  if (size > TemplateLimit.size) throw new Undecided('is too large to evaluate');
}

export function checkNesting(depth: number): void {
  if (depth > TemplateLimit.nesting) throw new Undecided('is nested too deeply to evaluate');
}
