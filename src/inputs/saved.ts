import type * as z from 'zod';
import { badInput } from '../support/errors.js';
import { isObject, type Json, type JsonObject } from '../support/json.js';
import { Limit } from './limits.js';

/** One of the JSON files that refit writes. */
export interface SavedFormat<Value> {
  name: 'plan' | 'snapshot' | 'fleet index';
  version: number;
  schema: z.ZodType<Value>;
}

/** A plan has no `kind`. */
const NAMES = new Map<Json | undefined, string>([
  ['RefitSnapshot', 'snapshot'],
  ['RefitFleetIndex', 'fleet index'],
]);

/** A saved file holds documents, which may be as deep as their own limit allows, some levels down. */
const MOST_LEVELS = 2 * Limit.nesting;

function isDeeperThan(levels: number, value: Json | undefined): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => isDeeperThan(levels - 1, member));
}

/** Checks the version before the schema, since another version may differ in every field. */
export function parseSaved({ name, version }: SavedFormat<unknown>, text: string, file: string): JsonObject {
  const refusal = (message: string) => badInput(message, { file });
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // The parser's message quotes the text, and the wrong file may hold passwords.
    throw refusal(`this is not a refit ${name}: it is not JSON, or it was cut short.`);
  }
  if (!isObject(json) || typeof json.formatVersion !== 'number')
    throw refusal(`this is not a refit ${name}: it has no formatVersion number.`);
  if (isDeeperThan(MOST_LEVELS, json))
    throw refusal(`nested deeper than the limit of ${MOST_LEVELS} levels.`);
  const actual = NAMES.get(json.kind) ?? 'plan';
  if (actual !== name) throw refusal(`this is a ${actual}, and a ${name} is needed.`);
  if (json.formatVersion === version) return json;
  const remedy = `Use the refit that wrote it, or make the ${name} again.`;
  throw refusal(
    `this ${name} has formatVersion ${json.formatVersion}, and this refit reads ${version}. ${remedy}`,
  );
}

export function validateSaved<Value>(format: SavedFormat<Value>, json: JsonObject, file: string): Value {
  const result = format.schema.safeParse(json);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw badInput(`this is not a valid ${format.name}. At ${issue?.path.join('.')}: ${issue?.message}.`, {
    file,
  });
}
