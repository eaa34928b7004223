import * as z from 'zod';
import type { KubeObject } from '../kube/objects.js';
import { numberAt, valueAt, withValue } from '../support/json.js';
import { annotationOf, Mark, parseMark } from './marks.js';

const value = z.union([z.string(), z.number()]);

/** By path, what refit has set, and what was there. It outlives a run, so this is a stored format. */
const steeringSchema = z.object({
  fields: z.record(z.string(), z.object({ set: value, was: value.optional() })),
});
type SteeredFields = z.infer<typeof steeringSchema>['fields'];

export const REPLICAS = 'spec.replicas';

export function steeredFieldsOf(object: KubeObject): SteeredFields {
  return parseMark(steeringSchema, annotationOf(object, Mark.steered))?.fields ?? {};
}

/** The object as its owner wrote it. A field that somebody has changed since refit set it is theirs again. */
export function withoutSteering(object: KubeObject): KubeObject {
  return Object.entries(steeredFieldsOf(object)).reduce(
    (own, [path, { set, was }]) => (valueAt(own, path) === set ? withValue(own, path, was) : own),
    object,
  );
}

/** The size that its controller is working to, for as long as refit's settings stand. */
export function steeredSizeOf(object: KubeObject): number | undefined {
  const fields = Object.entries(steeredFieldsOf(object));
  const stands = fields.length > 0 && fields.every(([path, { set }]) => valueAt(object, path) === set);
  return stands ? numberAt(object, REPLICAS) : undefined;
}
