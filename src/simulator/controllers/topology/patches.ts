import { parseDocument } from 'yaml';
import type { KubeObject } from '../../../kube/objects.js';
import {
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  objectsAt,
  textAt,
  textsAt,
  valueAt,
} from '../../../support/json.js';
import { expandTemplate } from './go-template.js';

/** What a template is being rendered for, as a patch's `matchResources` names it. */
export interface Target {
  resource: 'controlPlane' | 'infrastructureCluster' | 'machineDeploymentClass' | 'machinePoolClass';
  workerClass?: string;
}

function selects(
  selector: Json | undefined,
  template: KubeObject,
  { resource, workerClass = '' }: Target,
): boolean {
  const matchesClass = (pattern: string) =>
    pattern === workerClass ||
    (pattern.startsWith('*') && workerClass.endsWith(pattern.slice(1))) ||
    (pattern.endsWith('*') && workerClass.startsWith(pattern.slice(0, -1)));
  const match = valueAt(selector, `matchResources.${resource}`);
  return (
    textAt(selector, 'kind') === template.kind &&
    (match === true || textsAt(match, 'names').some(matchesClass))
  );
}

function operandOf(operation: JsonObject, values: JsonObject): Json | undefined {
  const [variable, template] = [
    textAt(operation, 'valueFrom.variable'),
    textAt(operation, 'valueFrom.template'),
  ];
  if (variable) return valueAt(values, variable.replace(/\[(\d+)\]/g, '.$1'));
  if (!template) return operation.value;
  const text = expandTemplate(template, values);
  const document = parseDocument(text);
  return document.errors.length === 0 ? document.toJS() : text;
}

/** One JSON patch operation, on a copy. Missing parents are made, since webhooks default many of them upstream. */
function operate(
  node: Json | undefined,
  [key, ...rest]: string[],
  op: string,
  value: Json | undefined,
): Json | undefined {
  if (key === undefined) return op === 'remove' ? undefined : value;
  if (!Array.isArray(node) && !(node === undefined && /^(-|0)$/.test(key))) {
    const members = isObject(node) ? node : {};
    return { ...members, [key]: operate(members[key], rest, op, value) };
  }
  const items = Array.isArray(node) ? node : [];
  const index = key === '-' ? items.length : Number(key);
  const item = operate(items[index], rest, op, value);
  return items.toSpliced(
    index,
    op === 'add' && rest.length === 0 ? 0 : 1,
    ...(item === undefined ? [] : [item]),
  );
}

/** A class template's `spec.template.spec` after the inline patches that select it. */
export function patchedContent(
  template: KubeObject,
  clusterClass: KubeObject,
  target: Target,
  values: JsonObject,
): JsonObject {
  const operations = objectsAt(clusterClass, 'spec.patches')
    .filter((patch) => expandTemplate(textAt(patch, 'enabledIf') ?? 'true', values).trim() === 'true')
    .flatMap((patch) => objectsAt(patch, 'definitions'))
    .filter((definition) => selects(definition.selector, template, target))
    .flatMap((definition) => objectsAt(definition, 'jsonPatches'));
  const result = operations.reduce<Json | undefined>((document, operation) => {
    const keys = String(operation.path).split('/').slice(1);
    const path = keys.map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    return operate(document, path, String(operation.op), operandOf(operation, values));
  }, template);
  return objectAt(result, 'spec.template.spec') ?? {};
}
