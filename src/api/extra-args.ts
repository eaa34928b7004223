import { sortedBy } from '../support/collections.js';
import { isObject, type Json, type JsonObject } from '../support/json.js';

// A component's arguments are a map in older APIs, kubeadm's and Cluster API's alike, and a list in newer ones.

/** If a name is repeated, the last value wins. */
export function argumentMap(extraArgs: Json | undefined): JsonObject {
  if (!Array.isArray(extraArgs)) return isObject(extraArgs) ? extraArgs : {};
  return Object.fromEntries(extraArgs.filter(isObject).map(({ name, value }) => [name, value ?? '']));
}

export function argumentList(extraArgs: JsonObject): JsonObject[] {
  return sortedBy(Object.entries(extraArgs), ([name]) => name).map(([name, value]) => ({ name, value }));
}
