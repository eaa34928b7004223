import { type KubeObject, type OwnerReference, type ResourceType, refOf } from '../../kube/objects.js';
import { rebase } from '../../support/fields.js';
import {
  isObject,
  type JsonObject,
  mergePatchBetween,
  objectAt,
  objectsAt,
  textAt,
} from '../../support/json.js';
import type { Controller, Pass } from '../engine/pass.js';
import { timestamp } from '../store/content.js';

export function controllerOf(managed: ResourceType, reconcile: Controller['reconcile']): Controller {
  return { manages: ({ group, kind }) => group === managed.group && kind === managed.kind, reconcile };
}

export function controlledBy({ apiVersion, kind, metadata }: KubeObject): OwnerReference[] {
  return [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '', controller: true }];
}

export function ownerOf(object: KubeObject, type: ResourceType, pass: Pass): KubeObject | undefined {
  const owner = object.metadata.ownerReferences?.find(({ kind }) => kind === type.kind);
  return owner && pass.get(refOf(type, object.metadata.namespace, owner.name));
}

export function createdAt(object: KubeObject): number {
  return Date.parse(object.metadata.creationTimestamp ?? '');
}

/** A template's `spec.template.spec` as the simulator last rendered it. */
export function contentOf(template: KubeObject, pass: Pass): JsonObject {
  return pass.baselines.get(template.metadata.uid) ?? objectAt(template, 'spec.template.spec') ?? {};
}

/** The patch that makes in `content` the changes between two renderings, and leaves the rest of it alone. */
export function patchBetween(content: JsonObject, before: JsonObject, after: JsonObject): JsonObject {
  const next = rebase(content, before, after);
  return mergePatchBetween(content, isObject(next) ? next : after);
}

export type Status = 'True' | 'False' | 'Unknown';
export type Condition = { type: string; status: Status; reason: string; message?: string };

export function condition(type: string, holds: boolean, reason?: string, message?: string): Condition {
  return { type, status: holds ? 'True' : 'False', reason: reason ?? (holds ? type : `Not${type}`), message };
}

/** The list at `path` with these conditions set in it. Those of other types stay. */
export function withConditions(
  object: KubeObject,
  path: string,
  conditions: Condition[],
  now: number,
  observedGeneration?: number,
): JsonObject[] {
  const byType = new Map(objectsAt(object, path).map((entry) => [entry.type, entry]));
  for (const { type, status, reason, message } of conditions) {
    const old = byType.get(type);
    const since = old?.status === status ? textAt(old, 'lastTransitionTime') : undefined;
    byType.set(type, {
      type,
      status,
      reason,
      // New-style conditions, which carry a generation, must have a message. Old-style ones may not have an empty one.
      message: observedGeneration === undefined ? message : (message ?? ''),
      observedGeneration,
      lastTransitionTime: since ?? timestamp(now),
    });
  }
  return [...byType.values()];
}
