import { INVENTORIES } from '../hosts/registry.js';
import type { KubeObject } from '../kube/objects.js';
import { SOURCE_APIS } from '../managers/registry.js';
import { blanked } from '../secrets/placeholders.js';
import { redact } from '../secrets/redact.js';
import { diffFields, type FieldChange, mapTexts, textsOf, uncovered } from '../support/fields.js';
import { type Json, type JsonObject, objectsAt, sameJson, withValue } from '../support/json.js';
import { listOf } from '../support/words.js';
import type { Bindings } from './bindings.js';
import type { ObjectWrite } from './write.js';

/** Fills in the defaults that a manager's controller writes to its own objects. */
const withDefaults = <Content extends JsonObject>(content: Content) =>
  SOURCE_APIS.reduce((filled, api) => api.withDefaults(filled), content);

const VARIABLES = 'spec.topology.variables';

const variableNames = (cluster: JsonObject | null) => objectsAt(cluster, VARIABLES).map(({ name }) => name);

/**
 * Writing a class makes its controller append the new defaults to its Clusters. This removes from the live object the
 * variables that the write would add anyway. Any other new variable still counts as a difference.
 */
export function withoutEarlyVariables(live: KubeObject, { before, after }: ObjectWrite): KubeObject {
  const [old, next] = [variableNames(before), variableNames(after)];
  const variables = objectsAt(live, VARIABLES);
  const others = variables.filter(({ name }) => old.includes(name) || !next.includes(name));
  return others.length < variables.length ? withValue(live, VARIABLES, others) : live;
}

/** The order of a Cluster's variables does not matter, and its webhook adds defaults in an order of its own. */
function withVariablesInOrder(live: KubeObject, expected: JsonObject): KubeObject {
  const [names, variables] = [variableNames(expected), objectsAt(live, VARIABLES)];
  if (variables.length < 2) return live;
  const inOrder = variables.toSorted((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
  return withValue(live, VARIABLES, inOrder);
}

/** How a live object differs from the plan's record of it. `before` is expected, and `after` is found and redacted. */
export function differencesFrom(
  live: KubeObject,
  recorded: JsonObject,
  bindings: Bindings,
  exact = false,
): FieldChange[] {
  const expected = withDefaults(recorded);
  const planned = bindings.asPlanned(live, expected);
  if (changesFrom(expected, planned, exact).length === 0) return [];
  const [ours, theirs] = [textsOf(expected), textsOf(planned)];
  const shown = mapTexts(redact(live), (text, path) =>
    theirs.get(path) === ours.get(path) ? (ours.get(path) ?? text) : text,
  );
  return changesFrom(expected, shown, exact);
}

function changesFrom(expected: JsonObject, live: KubeObject, exact: boolean): FieldChange[] {
  const found = withVariablesInOrder(withDefaults(live), expected);
  const missing = uncovered(found, expected);
  const added = exact && missing.length === 0 ? additions(found, expected) : [];
  return [...missing, ...added].filter(
    ({ path }) => !INVENTORIES.some(({ volatileFields }) => volatileFields?.test(path)),
  );
}

function additions(found: KubeObject, expected: JsonObject): FieldChange[] {
  const sections = Object.keys(expected).filter((section) => section !== 'metadata');
  return sections
    .flatMap((section) => uncovered(expected[section], found[section], section))
    .map(({ path, before, after }) => ({ path, before: after, after: before }));
}

function quote(value: Json): string {
  const text = value === null ? 'nothing' : JSON.stringify(blanked(value));
  return text.length > 120 ? `${text.slice(0, 117)}...` : text;
}

export function describeDifferences(changes: readonly FieldChange[]): string {
  const sentences = changes
    .flatMap(({ before, after, path }) => diffFields(before, after, path))
    .map(({ path, before = null, after = null }) =>
      sameJson(blanked(before), blanked(after))
        ? `${path}: its hidden text is not the one that was planned`
        : `${path}: expected ${quote(before)}, found ${quote(after)}`,
    );
  return listOf(sentences, 5);
}
