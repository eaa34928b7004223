import type { KubeObject } from '../../kube/objects.js';
import { variableSchemas } from '../../model/class-variables.js';
import { CONTROL_PLANE_MACHINES, slotIn, WORKER_LISTS, workerSlotId } from '../../model/cluster-class.js';
import { workerClassesOf } from '../../model/topology.js';
import {
  type Json,
  type JsonObject,
  objectAt,
  objectsAt,
  textAt,
  textsAt,
  valueAt,
} from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { BUILTIN_VARIABLES } from './builtins.js';
import { matchesClassName, matchesReference, OPERATIONS, operationsOf, SELECTOR_FIELDS } from './patches.js';

/** A field of a class, and what is wrong with it in words that complete its name. */
export type ClassFault = [path: string, problem: string];

/** The rules of upstream's `patch_validation.go`, except that Go templates are left to the server to parse. */
export function* patchFaults(clusterClass: KubeObject): Generator<ClassFault> {
  const names = new Set<string>();
  for (const [index, patch] of objectsAt(clusterClass, 'spec.patches').entries()) {
    const path = `spec.patches.${index}`;
    const name = textAt(patch, 'name');
    if (!name || name === 'inline') yield [`${path}.name`, 'must be set, to anything but "inline"'];
    else if (names.has(name)) yield [`${path}.name`, `repeats the name ${name}. Give each patch its own`];
    else names.add(name);
    if ((patch.definitions === undefined) === (patch.external === undefined))
      yield [path, 'must have either definitions or external'];
    for (const [at, { selector }] of objectsAt(patch, 'definitions').entries())
      yield* selectorFaults(clusterClass, selector, `${path}.definitions.${at}.selector`);
    for (const each of operationsOf(patch))
      yield* operationFaults(clusterClass, each.operation, `${path}.${each.path}`);
  }
}

function* selectorFaults(
  clusterClass: KubeObject,
  selector: Json | undefined,
  path: string,
): Generator<ClassFault> {
  const ofCluster = Object.entries({
    'matchResources.infrastructureCluster': ['infrastructure'],
    'matchResources.controlPlane': ['controlPlane', CONTROL_PLANE_MACHINES],
  }).filter(([field]) => valueAt(selector, field) === true);
  const ofWorkers = WORKER_LISTS.flatMap((list) =>
    textsAt(selector, SELECTOR_FIELDS[list]).map((pattern, index): [string, string[]] => [
      `${SELECTOR_FIELDS[list]}.${index}`,
      workerClassesOf(clusterClass)
        .filter((entry) => entry.list === list && matchesClassName(pattern, entry.class))
        .flatMap((entry) =>
          (['infrastructure', 'bootstrap'] as const).map((part) => workerSlotId(list, entry.class, part)),
        ),
    ]),
  );
  const choices = [...ofCluster, ...ofWorkers];
  if (choices.length === 0) yield [`${path}.matchResources`, 'selects nothing. Name what the patch is for'];
  for (const [field, slotIds] of choices) {
    if (slotIds.some((id) => matchesReference(selector, slotIn(clusterClass, id)?.written))) continue;
    const type = `${textAt(selector, 'kind')} in ${textAt(selector, 'apiVersion')}`;
    yield [
      `${path}.${field}`,
      slotIds.length > 0 ? `selects nothing that is built from a ${type}` : 'names no worker class',
    ];
  }
}

function* operationFaults(
  clusterClass: KubeObject,
  operation: JsonObject,
  path: string,
): Generator<ClassFault> {
  const { op } = operation;
  const pointer = textAt(operation, 'path') ?? '';
  const indexes = pointer.split('/').filter((key) => /^[-+]?\d+$/.test(key));
  if (!OPERATIONS.includes(String(op))) yield [`${path}.op`, `must be one of ${listOf(OPERATIONS)}`];
  if (!pointer.startsWith('/spec')) yield [`${path}.path`, 'must start with /spec'];
  else if (indexes.some((index) => op !== 'add' || Number(index) !== 0))
    yield [`${path}.path`, 'names a list item. A patch can only add one, at 0 or at -'];
  if (op !== 'add' && op !== 'replace') return;

  const { variable, template } = objectAt(operation, 'valueFrom') ?? {};
  // A null value is one too, and cannot be told from none here.
  const sources = [operation.value, variable, template].filter((source) => source !== undefined);
  if (sources.length > 1 || (sources.length === 0 && operation.valueFrom))
    yield [path, 'must have just one of value, valueFrom.variable and valueFrom.template'];
  if (typeof variable !== 'string') return;
  const [name = ''] = variable.split(/[.[]/);
  if (name === 'builtin' && !BUILTIN_VARIABLES.includes(variable))
    yield [
      `${path}.valueFrom.variable`,
      'is not a built-in variable. To read a part of one, use valueFrom.template',
    ];
  else if (name !== 'builtin' && !variableSchemas(clusterClass).has(name))
    yield [`${path}.valueFrom.variable`, `reads ${name}, which spec.variables does not define`];
}
