import { syntaxFaultOf } from '../../go-template/template.js';
import type { KubeObject } from '../../kube/objects.js';
import { variableSchemas } from '../../model/class-variables.js';
import { CONTROL_PLANE_MACHINES, slotIn, WORKER_LISTS, workerSlotId } from '../../model/cluster-class.js';
import { workerClassesOf } from '../../model/topology.js';
import { placeholdersIn } from '../../secrets/placeholders.js';
import { listOf } from '../../support/words.js';
import { BUILTIN_VARIABLES } from './builtins.js';
import { matchesClassName, matchesReference, OPERATIONS } from './patches.js';
import { classView, DEFINITION, type Definition, type Operation, WORKER_PARTS } from './views.js';

/** A field of a class, and what is wrong with it in words that complete its name. */
export type ClassFault = [path: string, problem: string];

/** The rules of upstream's `patch_validation.go`. The class must have its hidden text, which no fault quotes. */
export function* patchFaults(clusterClass: KubeObject): Generator<ClassFault> {
  const names = new Set<string>();
  for (const [index, { name, enabledIf, definitions, written }] of classView
    .read(clusterClass)
    .patches.entries()) {
    const path = `spec.patches.${index}`;
    if (!name || name === 'inline') yield [`${path}.name`, 'must be set, to anything but "inline"'];
    else if (names.has(name)) yield [`${path}.name`, `repeats the name ${name}. Give each patch its own`];
    else names.add(name);
    if ((written.definitions === undefined) === (written.external === undefined))
      yield [path, 'must have either definitions or external'];
    yield* templateFaults(enabledIf, `${path}.enabledIf`);
    for (const [at, definition] of definitions.entries())
      yield* selectorFaults(clusterClass, definition, `${path}.definitions.${at}`);
    for (const [outer, { operations }] of definitions.entries())
      for (const [inner, operation] of operations.entries())
        yield* operationFaults(clusterClass, operation, `${path}.definitions.${outer}.jsonPatches.${inner}`);
  }
}

function templateFaults(template: string | undefined, path: string): ClassFault[] {
  const fault = template && placeholdersIn(template).size === 0 && syntaxFaultOf(template);
  return fault ? [[path, `is not a Go template, at its ${fault}`]] : [];
}

function* selectorFaults(
  clusterClass: KubeObject,
  definition: Definition,
  path: string,
): Generator<ClassFault> {
  const ofCluster = (['infrastructureCluster', 'controlPlane'] as const)
    .filter((part) => definition[part])
    .map((part) => ({
      field: DEFINITION[part].path,
      slotIds: part === 'controlPlane' ? [part, CONTROL_PLANE_MACHINES] : ['infrastructure'],
    }));
  const ofWorkers = WORKER_LISTS.flatMap((list) =>
    definition[list].map((pattern, index) => ({
      field: `${DEFINITION[list].path}.${index}`,
      slotIds: workerClassesOf(clusterClass)
        .filter((entry) => entry.list === list && matchesClassName(pattern, entry.class))
        .flatMap((entry) => WORKER_PARTS.map((part) => workerSlotId(list, entry.class, part))),
    })),
  );
  const choices = [...ofCluster, ...ofWorkers];
  if (choices.length === 0)
    yield [`${path}.selector.matchResources`, 'selects nothing. Name what the patch is for'];
  const mismatch = `selects nothing that is built from a ${definition.kind} in ${definition.apiVersion}`;
  for (const { field, slotIds } of choices) {
    if (slotIds.some((id) => matchesReference(definition, slotIn(clusterClass, id)?.written))) continue;
    yield [`${path}.${field}`, slotIds.length > 0 ? mismatch : 'names no worker class'];
  }
}

function* operationFaults(
  clusterClass: KubeObject,
  operation: Operation,
  path: string,
): Generator<ClassFault> {
  const { op, path: pointer = '', value, valueFrom } = operation;
  const indexes = pointer.split('/').filter((key) => /^[-+]?\d+$/.test(key));
  if (!OPERATIONS.includes(String(op))) yield [`${path}.op`, `must be one of ${listOf(OPERATIONS)}`];
  if (!pointer.startsWith('/spec')) yield [`${path}.path`, 'must start with /spec'];
  else if (indexes.some((index) => op !== 'add' || Number(index) !== 0))
    yield [`${path}.path`, 'names a list item. A patch can only add one, at 0 or at -'];
  if (op !== 'add' && op !== 'replace') return;

  const { variable, template } = valueFrom ?? {};
  // No source at all is allowed, since `value: null` is valid and reads as absent here.
  const sources = [value, variable, template].filter((source) => source !== undefined);
  if (sources.length > 1 || (sources.length === 0 && valueFrom))
    yield [path, 'must have just one of value, valueFrom.variable and valueFrom.template'];
  yield* templateFaults(operation.template, `${path}.valueFrom.template`);
  if (typeof variable !== 'string') return;
  const [name = ''] = variable.split(/[.[]/);
  const field = `${path}.valueFrom.variable`;
  if (name === 'builtin' && !BUILTIN_VARIABLES.includes(variable))
    yield [field, 'is not a built-in variable. To read a part of one, use valueFrom.template'];
  else if (name !== 'builtin' && !variableSchemas(clusterClass).has(name))
    yield [field, `reads ${name}, which spec.variables does not define`];
}
