import { type KubeObject, splitApiVersion } from '../../kube/objects.js';
import { redactedPaths } from '../../model/secrets.js';
import type { Entry } from '../../model/topology.js';
import { digestOfJson } from '../../plan/digest.js';
import { type FieldChange, textsOf } from '../../support/fields.js';
import {
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  objectsAt,
  textAt,
  textsAt,
  valueAt,
} from '../../support/json.js';

/**
 * refit does not run Go templates or call extensions. Where a patch needs one, the value becomes a token made
 * from all that it could depend on: equal tokens mean no change, and different ones a possible change.
 */
const TOKEN = '\0unknown:';

const tokenFor = (...inputs: (Json | undefined)[]) =>
  `${TOKEN}${digestOfJson(inputs.map((input) => input ?? null))}`;
const isToken = (value: Json | undefined) => typeof value === 'string' && value.startsWith(TOKEN);

export function isUncertain(value: Json | undefined): boolean {
  return value !== undefined && [...textsOf(value).values()].some(isToken);
}

export function isKnown({ before, after }: FieldChange): boolean {
  return !isUncertain(before) && !isUncertain(after);
}

/** As `valueAt`, except that a token on the way stands for all that lies under it. */
export function renderedAt(root: Json | undefined, path: string): Json | undefined {
  return path.split('.').reduce((node, key) => (isObject(node) ? node[key] : node), root);
}

interface PatchTarget {
  template: KubeObject;
  /** The worker group that it is for, or the part of the cluster. */
  user: Entry | 'controlPlane' | 'infrastructureCluster';
  /** With the built-in ones that refit can work out under `builtin`. */
  variables: JsonObject;
}

export interface Rendering {
  /** The template's `spec.template.spec`, patched. */
  spec: Json | undefined;
  /** Stands for whatever external patches do. */
  external?: string;
  isPatched: boolean;
  patchesHoldSecrets: boolean;
}

export function render(clusterClass: KubeObject, target: PatchTarget): Rendering {
  const patches = objectsAt(clusterClass, 'spec.patches');
  const operations = patches.flatMap((patch) =>
    objectsAt(patch, 'definitions')
      .filter(({ selector }) => selects(selector, target))
      .flatMap((definition) => objectsAt(definition, 'jsonPatches'))
      .map((operation) => ({ operation, condition: textAt(patch, 'enabledIf') })),
  );
  const patched = operations.reduce<Json | undefined>(
    (document, { operation, condition }) => applyOperation(document, operation, condition, target.variables),
    { spec: target.template.spec },
  );
  const external = patches.filter((patch) => objectAt(patch, 'external'));
  return {
    spec: renderedAt(patched, 'spec.template.spec'),
    external: external.length > 0 ? tokenFor(external, target.variables) : undefined,
    isPatched: operations.length + external.length > 0,
    patchesHoldSecrets: redactedPaths([...operations, ...external]).length > 0,
  };
}

function selects(selector: Json | undefined, { template, user }: PatchTarget): boolean {
  const groupOf = (apiVersion = '') => splitApiVersion(apiVersion).group;
  if (textAt(selector, 'kind') !== template.kind) return false;
  if (groupOf(textAt(selector, 'apiVersion')) !== groupOf(template.apiVersion)) return false;
  if (typeof user === 'string') return valueAt(selector, `matchResources.${user}`) === true;
  const field = user.list === 'machinePools' ? 'machinePoolClass' : 'machineDeploymentClass';
  return textsAt(selector, `matchResources.${field}.names`).some((name) => {
    if (name.startsWith('*')) return user.class.endsWith(name.slice(1));
    return name.endsWith('*') ? user.class.startsWith(name.slice(0, -1)) : name === user.class;
  });
}

/** Whether a Go template hands all its variables to something, as `$` or as a lone dot outside `range` and `with`. */
function takesAllVariables(text: string): boolean {
  // For each open block, whether the dot means something narrower inside it.
  const narrowed: boolean[] = [];
  for (const [, action = ''] of text.matchAll(/\{\{-?(.*?)-?\}\}/gs)) {
    const [keyword = '', ...rest] = action.trim().split(/[\s()|]+/);
    if (keyword === 'else' || keyword === 'end') narrowed.pop();
    const words = [keyword, ...rest];
    if (words.includes('$') || (words.includes('.') && !narrowed.includes(true))) return true;
    if (keyword === 'range' || keyword === 'with') narrowed.push(true);
    if (['if', 'else', 'define', 'block'].includes(keyword)) narrowed.push(false);
  }
  return false;
}

/** The values of the variables that a Go template mentions. */
function inputsOf(text: string, variables: JsonObject): Json {
  if (takesAllVariables(text)) return variables;
  const { builtin: _builtin, ...own } = variables;
  const words = new Set(text.split(/[^\w-]+/));
  const builtins = [...text.matchAll(/\.(builtin(?:\.\w+)*)/g)].map(
    ([, path = '']) => valueAt(variables, path) ?? null,
  );
  return [...builtins, Object.fromEntries(Object.entries(own).filter(([name]) => words.has(name)))];
}

function valueGivenBy(operation: JsonObject, variables: JsonObject): Json | undefined {
  const variable = textAt(operation, 'valueFrom.variable');
  const template = textAt(operation, 'valueFrom.template');
  if (template !== undefined) return tokenFor(template, inputsOf(template, variables));
  if (variable === undefined) return operation.value;
  return valueAt(variables, variable.replace(/\[(\d+)\]/g, '.$1')) ?? tokenFor(variable);
}

function applyOperation(
  document: Json | undefined,
  operation: JsonObject,
  condition: string | undefined,
  variables: JsonObject,
) {
  const keys = (textAt(operation, 'path') ?? '')
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const value = operation.op === 'remove' ? undefined : valueGivenBy(operation, variables);
  const enabled = condition === undefined ? 'true' : decide(condition, variables);
  if (enabled === 'false') return document;
  const edit = (node: Json | undefined, [key, ...rest]: string[]): Json | undefined => {
    if (key === undefined) return enabled === 'true' ? value : tokenFor(node, value, enabled);
    if (isToken(node)) return tokenFor(node, [key, ...rest], value, enabled);
    if (!Array.isArray(node)) {
      const members = isObject(node) ? node : {};
      return { ...members, [key]: edit(members[key], rest) };
    }
    const index = key === '-' ? node.length : Number(key);
    const inserts = operation.op === 'add' && rest.length === 0;
    const item = edit(inserts ? undefined : node[index], rest);
    return node.toSpliced(index, inserts ? 0 : 1, ...(item === undefined ? [] : [item]));
  };
  return edit(document, keys);
}

/** `true`, `false`, or a token. Only a condition that is a single boolean variable is worked out. */
function decide(condition: string, variables: JsonObject): string {
  const [, path] = /^\s*\{\{-?\s*\.([\w.]+)\s*-?\}\}\s*$/.exec(condition) ?? [];
  const value = path === undefined ? undefined : valueAt(variables, path);
  return typeof value === 'boolean' ? String(value) : tokenFor(condition, inputsOf(condition, variables));
}
