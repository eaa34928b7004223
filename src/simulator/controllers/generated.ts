import type { KubeObject } from '../../kube/objects.js';
import { rebase } from '../../support/fields.js';
import { isObject, type JsonObject, mergePatchBetween, objectAt } from '../../support/json.js';

/**
 * By uid, what the simulator rendered for an object, or would have for one that it found already there.
 * Comparing with that, and not with the object's real content, rotates only what an edit changes.
 */
export type Baselines = Map<string | undefined, JsonObject>;

export function contentOf(template: KubeObject, baselines: Baselines): JsonObject {
  return baselines.get(template.metadata.uid) ?? objectAt(template, 'spec.template.spec') ?? {};
}

/** The patch that makes in `content` the changes between two renderings, and leaves the rest of it alone. */
export function patchBetween(content: JsonObject, before: JsonObject, after: JsonObject): JsonObject {
  const next = rebase(content, before, after);
  return mergePatchBetween(content, isObject(next) ? next : after);
}
