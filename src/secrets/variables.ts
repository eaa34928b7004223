import { clusterClassView, clusterView } from '../api/cluster-api.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject } from '../kube/objects.js';
import { groupBy } from '../support/collections.js';
import { isObject, type Json, listAt, mapMembers, objectAt } from '../support/json.js';
import { ACTION } from '../support/templated-yaml.js';
import { type HiddenTexts, isPlaceholder, textBehind } from './placeholders.js';
import { FREE_TEXT, KNOWN, type Place, placeAlong, placeOfPointer, VARIABLE } from './places.js';
import { mapSchemaValues, redactAt, redactText } from './redact.js';
import { stretchesOf } from './yaml.js';

/** A variable, or a part of one, and the place that a class puts it in. */
interface Use {
  path: string[];
  place: Place;
  /** Only for these values, which the class spells out. */
  choices?: Json[];
}

const pathOf = (variable: string) => variable.replace(/\[\d+\]/g, '').split('.');

function usesInTemplate(template: string, start: Place): Use[] {
  const isOneAction = template.replace(ACTION, '').trim() === '';
  const stretches = isOneAction ? [{ source: template, place: start }] : stretchesOf(template, start);
  return stretches.flatMap(({ source, place }) => {
    if (place?.text === 'workflow' && !isOneAction)
      return usesInTemplate(source.replace(/^[|>].*/, ''), place.at(''));
    // Inside `range` and `with`, the dot may not be the variables. At worst, a harmless value then stays hidden.
    const written = [...source.matchAll(/\{\{-?\s*\$?\.([\w.]+).*?\}\}/gs)];
    return written
      .filter(([action]) => isLeftReadable(action, source))
      .map(([, variable = '']) => ({ path: pathOf(variable), place: place ?? FREE_TEXT }));
  });
}

const PROBE = 'what-the-action-writes';

/** Whether the action's output would be shown. Even a readable text has hidden parts, such as a URL's login. */
function isLeftReadable(action: string, text: string): boolean {
  return redactAt(KNOWN, text.replace(action, PROBE).replace(ACTION, 'x')).includes(PROBE);
}

/** A value from the class's own `enum` is not a secret. */
function choicesIn(schema: Json | undefined, path: string[]): Use[] {
  if (!isObject(schema)) return [];
  const choices = listAt(schema, 'enum');
  if (choices.length > 0 && schema.type === 'string') return [{ path, place: KNOWN, choices }];
  const properties = Object.entries(objectAt(schema, 'properties') ?? {});
  return [
    ...choicesIn(schema.items, path),
    ...properties.flatMap(([name, each]) => choicesIn(each, [...path, name])),
  ];
}

function choicesInConditions(template = ''): Use[] {
  const compared = [...template.matchAll(/\b(?:eq|ne) \$?\.([\w.]+) "([^"]+(?:" "[^"]+)*)"/g)];
  return compared.map(([, variable = '', words = '']) => ({
    path: pathOf(variable),
    place: KNOWN,
    choices: words.split('" "'),
  }));
}

function usesIn(clusterClass: KubeObject): Use[] {
  const { patches, variables } = clusterClassView.read(clusterClass);
  const operations = patches.flatMap(({ definitions }) => definitions).flatMap((each) => each.operations);
  return [
    ...variables.flatMap(({ name, schema }) => choicesIn(schema, [String(name)])),
    ...patches.flatMap(({ enabledIf }) => choicesInConditions(enabledIf)),
    ...operations.flatMap(({ path = '', variable, template = '' }) => {
      const place = placeOfPointer(path);
      if (variable) return [{ path: pathOf(variable), place }];
      return [...usesInTemplate(template, place), ...choicesInConditions(template)];
    }),
  ];
}

/**
 * Variables are hidden when they are read, since only their class says what they are for. This returns a function that
 * shows those that every class in `all` puts in a readable place, such as a host selector.
 */
export function variableShower(
  all: readonly KubeObject[],
  keepers: (HiddenTexts | undefined)[],
): (object: KubeObject) => KubeObject {
  const definitions = groupBy(
    all
      .filter((object) => isType(object, Kind.clusterClass))
      .flatMap((clusterClass) => {
        const uses = usesIn(clusterClass);
        return clusterClassView.readField(clusterClass, 'variables').map(({ name }) => ({ name, uses }));
      }),
    ({ name }) => name,
  );
  const hider = keepers.find((keeper) => keeper !== undefined);

  const showText = (placeholder: string, path: string[]): string => {
    const text = textBehind(placeholder, keepers);
    if (!hider || text === undefined || placeAlong(VARIABLE, path) === FREE_TEXT) return placeholder;
    const shownBy = (uses: Use[]) =>
      uses
        .filter((use) => use.path.every((field, index) => field === path[index]))
        .filter(({ choices }) => choices?.includes(text) ?? true)
        .map((use) => redactText(text, placeAlong(use.place, path.slice(use.path.length)), hider))
        .find((shown) => shown !== placeholder);
    const shown = (definitions.get(path[0]) ?? []).map(({ uses }) => shownBy(uses));
    return shown.includes(undefined) ? placeholder : (shown.sort()[0] ?? placeholder);
  };
  const show = (value: Json, path: string[]): Json => {
    if (typeof value === 'string') return isPlaceholder(value) ? showText(value, path) : value;
    if (Array.isArray(value)) return value.map((item) => show(item, path));
    return isObject(value) ? mapMembers(value, (member, field) => show(member, [...path, field])) : value;
  };
  const showIn = (node: Json, isVariable = false): Json => {
    if (Array.isArray(node)) return node.map((item) => showIn(item, isVariable));
    if (!isObject(node)) return node;
    const name = String(node.name);
    return mapMembers(node, (member, field) => {
      if (isVariable && field === 'value') return show(member, [name]);
      if (isVariable && field === 'schema') return mapSchemaValues(member, show, [name]);
      return showIn(member, field === 'variables' || field === 'overrides');
    });
  };
  const hasVariables = (object: KubeObject) =>
    isType(object, Kind.clusterClass) ||
    (isType(object, Kind.cluster) && clusterView.readField(object, 'topology'));
  return (object) =>
    definitions.size > 0 && hasVariables(object) ? { ...object, spec: showIn(object.spec ?? {}) } : object;
}
