import { applyPatch, Pointer } from 'rfc6902';
import type { KubeObject } from '../../kube/objects.js';
import type { WorkerList } from '../../model/cluster-class.js';
import { isToken, renderedAt, tokenFor, tokenOfTemplate } from '../../planner/manifests/unknowns.js';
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

/** Whom a template is for: a worker class, or a part of the cluster. */
export type TemplateUser = { list: WorkerList; class: string } | 'controlPlane' | 'infrastructureCluster';

interface PatchTarget {
  template: KubeObject;
  /** The class's reference to the template, which is what selectors are compared with. */
  reference: JsonObject | undefined;
  user: TemplateUser;
  /** With the built-in ones under `builtin`. */
  variables: JsonObject;
}

/** An operation that the controller cannot apply, which stops it for the whole cluster. */
export interface PatchFault {
  patch: string;
  /** Of the operation, in the patch. */
  path: string;
  problem: string;
  /** A token, where the operation depends on an `enabledIf` that refit cannot work out. */
  condition?: string;
}

export interface Rendering {
  /** The template's `spec.template.spec`, patched. */
  spec: Json | undefined;
  /** Stands for whatever external patches do. */
  external?: string;
  faults: PatchFault[];
  isPatched: boolean;
}

/** Applies a class's patches to one of its templates. See upstream's `topology/cluster/patches/engine.go`. */
export function render(clusterClass: KubeObject, target: PatchTarget): Rendering {
  const { template, variables } = target;
  const document = structuredClone({ spec: template.spec });
  const faults: PatchFault[] = [];
  const external: JsonObject[] = [];
  let isPatched = false;
  for (const patch of objectsAt(clusterClass, 'spec.patches')) {
    if (isGenerating(patch)) external.push(patch);
    const operations = operationsOf(patch).filter(
      ({ selector, operation }) => selects(selector, target) && isApplicable(operation),
    );
    const enabled = operations.length > 0 && decide(textAt(patch, 'enabledIf'), variables);
    if (enabled === false) continue;
    isPatched = true;
    const condition = enabled === true ? undefined : enabled;
    for (const { operation, path } of operations) {
      const problem = applyOperation(document, operation, variables, condition);
      // An extension may have added what the operation needs.
      if (problem && external.length === 0)
        faults.push({ patch: String(patch.name), path, problem, condition });
    }
  }
  return {
    spec: renderedAt(document, 'spec.template.spec'),
    external: external.length > 0 ? tokenFor(external, variables) : undefined,
    faults,
    isPatched: isPatched || external.length > 0,
  };
}

/** An external patch may only validate, or only define variables. */
function isGenerating(patch: JsonObject): boolean {
  const { generateExtension, generatePatchesExtension } = objectAt(patch, 'external') ?? {};
  return Boolean(generateExtension ?? generatePatchesExtension);
}

/** A patch's operations in order, each with its selector and with its path in the patch. */
export function operationsOf(patch: JsonObject) {
  return objectsAt(patch, 'definitions').flatMap((definition, outer) =>
    objectsAt(definition, 'jsonPatches').map((operation, inner) => ({
      operation,
      selector: definition.selector,
      path: `definitions.${outer}.jsonPatches.${inner}`,
    })),
  );
}

export const SELECTOR_FIELDS = {
  machineDeployments: 'matchResources.machineDeploymentClass.names',
  machinePools: 'matchResources.machinePoolClass.names',
} as const;

export function matchesClassName(pattern: string, workerClass: string): boolean {
  if (pattern.startsWith('*')) return workerClass.endsWith(pattern.slice(1));
  return pattern.endsWith('*') ? workerClass.startsWith(pattern.slice(0, -1)) : pattern === workerClass;
}

export function matchesReference(selector: Json | undefined, reference: JsonObject | undefined): boolean {
  return ['apiVersion', 'kind'].every((field) => textAt(selector, field) === textAt(reference, field));
}

function selects(selector: Json | undefined, { reference, user }: PatchTarget): boolean {
  if (!matchesReference(selector, reference)) return false;
  if (typeof user === 'string') return valueAt(selector, `matchResources.${user}`) === true;
  return textsAt(selector, SELECTOR_FIELDS[user.list]).some((name) => matchesClassName(name, user.class));
}

export const OPERATIONS = ['add', 'replace', 'remove'];

/** Any other is reported with the class, whose webhook refuses it. */
function isApplicable({ op, path }: JsonObject): boolean {
  return OPERATIONS.includes(String(op)) && String(path).startsWith('/spec');
}

/** Whether a patch is enabled, or a token. Only a constant and a single boolean variable are worked out. */
function decide(condition: string | undefined, variables: JsonObject): boolean | string {
  if (condition === undefined) return true;
  if (/^\s*(true|false)\s*$/.test(condition)) return condition.trim() === 'true';
  const [, path] = /^\s*\{\{-?\s*\.([\w.]+)\s*-?\}\}\s*$/.exec(condition) ?? [];
  const value = path === undefined ? undefined : valueAt(variables, path);
  return typeof value === 'boolean' ? value : tokenOfTemplate(condition, variables);
}

function operandOf(operation: JsonObject, variables: JsonObject): Json | undefined {
  const variable = textAt(operation, 'valueFrom.variable');
  const template = textAt(operation, 'valueFrom.template');
  if (template !== undefined) return tokenOfTemplate(template, variables);
  if (variable === undefined) return operation.value ?? null;
  return valueAt(variables, variable.replace(/\[(\d+)\]/g, '.$1'));
}

/** Changes the document in place, and says what the controller would fail on. */
function applyOperation(
  document: JsonObject,
  operation: JsonObject,
  variables: JsonObject,
  condition: string | undefined,
): string | undefined {
  const pointer = Pointer.fromJSON(String(operation.path));
  const operand = operation.op === 'remove' ? null : operandOf(operation, variables);
  const value = operand === undefined ? tokenFor(operation.valueFrom) : operand;
  const hiddenParent = parentsOf(pointer).find((parent) => isToken(parent.get(document)));
  const unknown = (at: Pointer) => tokenFor(at.get(document), operation.op, operation.path, value, condition);

  let problem: string | undefined;
  if (hiddenParent) hiddenParent.set(document, unknown(hiddenParent));
  else if (condition === undefined) problem = write(document, operation.op, pointer, value);
  else problem = write(document, operation.op === 'add' ? 'add' : 'replace', pointer, unknown(pointer));
  // A condition's usual job is to skip the patch while its variable is unset.
  if (operand !== undefined || condition !== undefined) return problem;
  return `copies the variable ${textAt(operation, 'valueFrom.variable')}, which has no value`;
}

/** Outermost first, without the root. */
function parentsOf({ tokens }: Pointer): Pointer[] {
  return tokens.slice(2).map((_, index) => new Pointer(tokens.slice(0, index + 2)));
}

/** What the template lacks is reported and then made, since a webhook's defaults may supply it. */
function write(
  document: JsonObject,
  op: Json | undefined,
  pointer: Pointer,
  value: Json,
): string | undefined {
  const path = pointer.toString();
  const missing = parentsOf(pointer).filter((parent) => {
    const node = parent.get(document);
    return !isObject(node) && !Array.isArray(node);
  });
  const lacking = missing[0] ?? (op !== 'add' && pointer.get(document) === undefined ? pointer : undefined);
  if (op === 'remove') {
    if (!lacking) applyPatch(document, [{ op, path }]);
  } else {
    for (const parent of missing)
      parent.set(document, /^(-|0)$/.test(pointer.tokens[parent.tokens.length] ?? '') ? [] : {});
    const [error] = applyPatch(document, [{ op: op === 'replace' && !lacking ? op : 'add', path, value }]);
    if (error) return `writes ${path}, where the template has a list`;
  }
  return lacking && `needs ${lacking}, which the template lacks`;
}
