import { applyPatch, Pointer } from 'rfc6902';
import type { KubeObject } from '../../kube/objects.js';
import type { WorkerList } from '../../model/cluster-class.js';
import { isToken, renderedAt, tokenFor } from '../../planner/manifests/unknowns.js';
import type { HiddenTexts } from '../../secrets/placeholders.js';
import { placeOfPointer } from '../../secrets/places.js';
import { isObject, type Json, type JsonObject, valueAt } from '../../support/json.js';
import { type Evaluation, evaluateCondition, evaluateValue } from './evaluation.js';
import { classView, type Definition, type Operation } from './views.js';

/** Whom a template is for: a worker class, or a part of the cluster. */
type TemplateUser = { list: WorkerList; class: string } | 'controlPlane' | 'infrastructureCluster';

interface PatchTarget {
  template: KubeObject;
  /** The class's reference to the template, which is what selectors are compared with. */
  reference: JsonObject | undefined;
  user: TemplateUser;
  /** With the built-in ones under `builtin`. */
  variables: JsonObject;
  texts: HiddenTexts;
}

/** An operation that the controller cannot apply, which stops it for the whole cluster. */
export interface PatchFault {
  patch: string;
  /** Of the operation or the condition, in the patch. */
  path: string;
  problem: string;
  /** A token, where the operation depends on an `enabledIf` that refit cannot work out. */
  condition?: string;
  /** refit may be wrong about the problem itself. */
  isDoubtful?: boolean;
}

export interface Rendering {
  /** The template's `spec.template.spec`, patched. */
  spec: Json | undefined;
  /** Stands for whatever external patches do. */
  external?: string;
  faults: PatchFault[];
  /** Why Go templates were not evaluated, each as a clause. */
  doubts: string[];
  isPatched: boolean;
}

/** Applies a class's patches to one of its templates. See upstream's `topology/cluster/patches/engine.go`. */
export function render(clusterClass: KubeObject, target: PatchTarget): Rendering {
  const { template, variables, texts } = target;
  const document = structuredClone({ spec: template.spec });
  const faults: PatchFault[] = [];
  const doubts: string[] = [];
  const external: JsonObject[] = [];
  let isPatched = false;
  for (const patch of classView.readField(clusterClass, 'patches')) {
    // An external patch may also only validate, or only define variables.
    if (patch.external?.generateExtension ?? patch.external?.generatePatchesExtension)
      external.push(patch.written);
    const operations = operationsFor(patch.definitions, target);
    if (operations.length === 0) continue;
    const report = (path: string, problem: string, rest: Partial<PatchFault>) =>
      faults.push({ patch: String(patch.name), path, problem, ...rest });
    const noted = ({ value, doubt, failure }: Evaluation, path: string, condition?: string) => {
      if (doubt) doubts.push(`the patch ${patch.name} ${doubt}`);
      if (failure)
        report(path, `has a Go template that ${failure.problem}`, {
          condition,
          isDoubtful: !failure.isCertain,
        });
      return value;
    };
    const enabled =
      !patch.enabledIf || noted(evaluateCondition(patch.enabledIf, variables, texts), 'enabledIf');
    if (enabled === false) continue;
    isPatched = true;
    const condition = enabled === true ? undefined : String(enabled);
    for (const { operation, path } of operations) {
      const evaluation = operandOf(operation, target);
      const operand = evaluation && noted(evaluation, path, condition);
      const problem = applyOperation(document, operation, operand, condition);
      // An external patch may have added what the operation needs.
      if (problem && external.length === 0) report(path, problem, { condition });
    }
  }
  return {
    spec: withoutNulls(renderedAt(document, 'spec.template.spec')),
    external: external.length > 0 ? tokenFor(external, variables) : undefined,
    faults,
    doubts,
    isPatched: isPatched || external.length > 0,
  };
}

export function matchesClassName(pattern: string, workerClass: string): boolean {
  if (pattern.startsWith('*')) return workerClass.endsWith(pattern.slice(1));
  return pattern.endsWith('*') ? workerClass.startsWith(pattern.slice(0, -1)) : pattern === workerClass;
}

export function matchesReference(
  { apiVersion, kind }: Definition,
  reference: JsonObject | undefined,
): boolean {
  return apiVersion === reference?.apiVersion && kind === reference?.kind;
}

function selects(definition: Definition, { reference, user }: PatchTarget): boolean {
  if (!matchesReference(definition, reference)) return false;
  if (typeof user === 'string') return definition[user];
  return definition[user.list].some((name) => matchesClassName(name, user.class));
}

export const OPERATIONS = ['add', 'replace', 'remove'];

/** A patch's operations on the target, each with its path in the patch. Invalid ones are reported with the class. */
function operationsFor(definitions: Definition[], target: PatchTarget) {
  return definitions.flatMap((definition, outer) =>
    (selects(definition, target) ? definition.operations : [])
      .map((operation, inner) => ({ operation, path: `definitions.${outer}.jsonPatches.${inner}` }))
      .filter(({ operation: { op = '', path } }) => OPERATIONS.includes(op) && path?.startsWith('/spec')),
  );
}

/** Nothing for a variable that has no value. */
function operandOf(operation: Operation, { variables, texts }: PatchTarget): Evaluation | undefined {
  const { op, path = '', value = null, variable, template } = operation;
  if (op === 'remove') return { value: null };
  if (template !== undefined) return evaluateValue(template, variables, placeOfPointer(path), texts);
  const found = variable === undefined ? value : valueAt(variables, variable.replace(/\[(\d+)\]/g, '.$1'));
  return found === undefined ? undefined : { value: found };
}

/** The API server drops a field that is null, as one is whose Go template writes nothing. */
function withoutNulls(value: Json | undefined): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item) ?? null);
  if (!isObject(value)) return value;
  const members = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(members.map(([key, member]) => [key, withoutNulls(member)]));
}

/** Changes the document in place, and says what the controller would fail on. */
function applyOperation(
  document: JsonObject,
  operation: Operation,
  operand: Json | undefined,
  condition: string | undefined,
): string | undefined {
  const pointer = Pointer.fromJSON(String(operation.path));
  const value = operand === undefined ? tokenFor(operation.valueFrom) : operand;
  const hiddenParent = parentsOf(pointer).find((parent) => isToken(parent.get(document)));
  const unknown = (at: Pointer) => tokenFor(at.get(document), operation.op, operation.path, value, condition);

  let problem: string | undefined;
  if (hiddenParent) hiddenParent.set(document, unknown(hiddenParent));
  else if (condition === undefined) problem = write(document, operation.op, pointer, value);
  else problem = write(document, operation.op === 'add' ? 'add' : 'replace', pointer, unknown(pointer));
  // A condition's usual job is to skip the patch while its variable is unset.
  if (operand !== undefined || condition !== undefined) return problem;
  return `copies the variable ${operation.variable}, which has no value`;
}

/** Outermost first, without the root. */
function parentsOf({ tokens }: Pointer): Pointer[] {
  return tokens.slice(2).map((_, index) => new Pointer(tokens.slice(0, index + 2)));
}

/** Reports a parent that the template lacks, and creates it anyway, since a webhook's defaults may supply it. */
function write(document: JsonObject, op: Operation['op'], pointer: Pointer, value: Json): string | undefined {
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
