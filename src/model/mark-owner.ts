import * as z from 'zod';
import type { KubeObject } from '../kube/objects.js';
import { memoized } from '../support/memoized.js';
import { annotationOf, Mark, parseMark } from './marks.js';

/** The value of a mark: whose it is. It outlives a run, so this is a stored format. */
const ownerSchema = z.object({
  /** The plan's short digest. */
  plan: z.string(),
  round: z.number(),
  /** On a hold whose object has yet to be verified: its generation before the round's write, and a digest of its spec. */
  generation: z.number().optional(),
  spec: z.string().optional(),
  /** On a hold that was set ahead of an edit to the cluster's class. */
  classEdit: z.boolean().optional(),
  /** On a hold whose round changes none of the group's unpredicted fields: a digest of them. */
  unpredicted: z.string().optional(),
  /** On a seal: a digest of the group's machine template, and the step that the group was released for. */
  template: z.string().optional(),
  step: z.string().optional(),
  /** On a replacement: the Machine whose place it took. */
  replaces: z.string().optional(),
});
export type MarkOwner = z.infer<typeof ownerSchema>;

export const NO_OWNER: MarkOwner = { plan: 'unknown', round: 0 };

const parseOwner = memoized((value) => parseMark(ownerSchema, value) ?? NO_OWNER);

export function ownerOfMark(object: KubeObject | undefined, mark: string): MarkOwner | undefined {
  const value = annotationOf(object, mark);
  return value === undefined ? undefined : parseOwner(value);
}

/** A plan set its brake for the time that controllers change, which belongs to no round. */
export function isBrakedForControllers({ object }: { object: KubeObject }): boolean {
  const owner = ownerOfMark(object, Mark.brake);
  return owner !== NO_OWNER && owner?.round === 0;
}
