// Mirrors `engine.go` and `inline/json_patch_generator.go` in `internal/controllers/topology/cluster/patches/`.
import { hash } from 'node:crypto';
import { applyPatch, type Operation, Pointer } from 'rfc6902';
import { readOutput } from '../../../go-template/output.js';
import { expand } from '../../../go-template/template.js';
import { KubeadmKind } from '../../../kube/kinds.js';
import { isType, type KubeObject } from '../../../kube/objects.js';
import { REDACTED } from '../../../secrets/placeholders.js';
import {
  applyMergePatch,
  type Json,
  type JsonObject,
  nested,
  objectAt,
  objectsAt,
  textAt,
  textsAt,
  valueAt,
} from '../../../support/json.js';
import { ReconcileError } from '../../engine/pass.js';
import { generationOf } from '../../upstream.js';

/** What a template is being rendered for, as a patch's `matchResources` names it. */
export interface Target {
  resource: 'controlPlane' | 'infrastructureCluster' | 'machineDeploymentClass' | 'machinePoolClass';
  workerClass?: string;
}

/**
 * The patch operations that a snapshot's Clusters were reconciling with, noted while `isLearning`. If one fails here,
 * the simulator is at fault, since it has no provider's defaults.
 */
export interface Proven {
  operations: Set<string>;
  isLearning?: boolean;
}

/** See `matchesSelector`. */
function selects(selector: Json | undefined, template: KubeObject, target: Target): boolean {
  const { resource, workerClass = '' } = target;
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
  const variable = textAt(operation, 'valueFrom.variable');
  const template = textAt(operation, 'valueFrom.template');
  if (variable) return valueAt(values, variable.replace(/\[(\d+)\]/g, '.$1'));
  return template ? outputOf(template, values, () => standInFor(template, values)) : operation.value;
}

/** See `renderValueTemplate`. A rehearsal has placeholders for hidden text, so a failure may be due to those. */
function outputOf(template: string, values: JsonObject, otherwise: () => Json): Json {
  const result = expand(template, values);
  const output = result.is === 'text' ? readOutput(result.text) : undefined;
  if (output !== undefined) return output;
  if (result.is !== 'failed' || JSON.stringify([template, values]).includes(REDACTED)) return otherwise();
  throw new ReconcileError(`failed to render template: ${result.problem}`);
}

/** For a template that cannot be run here: a text that changes with the template, and with what it mentions. */
function standInFor(template: string, values: JsonObject): string {
  const mentioned = [...template.matchAll(/\.([\w.]+)/g)].map(([, path = '']) => valueAt(values, path));
  return `unknown-${hash('sha256', JSON.stringify([template, mentioned])).slice(0, 12)}`;
}

/** Changes the document in place, or says why it cannot. */
function operate(document: JsonObject, operation: JsonObject, value: Json | undefined): string | undefined {
  const { op, path } = operation;
  if (op !== 'remove' && value === undefined)
    return `variable "${textAt(operation, 'valueFrom.variable')}" does not exist`;
  const hasParent = typeof Pointer.fromJSON(String(path)).parent().get(document) === 'object';
  const isApplied = hasParent && applyPatch(document, [{ op, path, value } as Operation])[0] === null;
  return isApplied ? undefined : `${op} operation does not apply: doc is missing path: "${path}"`;
}

function addWithParents(document: JsonObject, path: string, value: Json | undefined): void {
  const { tokens } = Pointer.fromJSON(path);
  for (let depth = 2; depth < tokens.length; depth++) {
    const parent = new Pointer(tokens.slice(0, depth));
    if (typeof parent.get(document) !== 'object')
      parent.set(document, /^(-|0)$/.test(tokens[depth] ?? '') ? [] : {});
  }
  applyPatch(document, [{ op: 'add', path, value }]);
}

/** A class template's `spec.template.spec` after the inline patches that select it. */
export function patchedContent(
  template: KubeObject,
  clusterClass: KubeObject,
  { target, values, proven }: { target: Target; values: JsonObject; proven: Proven },
): JsonObject {
  const document = structuredClone({ spec: storedSpec(template) });
  for (const patch of objectsAt(clusterClass, 'spec.patches')) {
    const operations = objectsAt(patch, 'definitions')
      .filter((definition) => selects(definition.selector, template, target))
      .flatMap((definition) => objectsAt(definition, 'jsonPatches'));
    const isEnabled = () => outputOf(textAt(patch, 'enabledIf') || 'true', values, () => true) === true;
    if (operations.length === 0 || !isEnabled()) continue;
    for (const operation of operations) {
      const value = operandOf(operation, values);
      const failure = operate(document, operation, value);
      const key = `${template.kind} ${operation.op} ${operation.path}`;
      if (proven.isLearning && (failure || !KUBEADM_SETTINGS[template.kind])) proven.operations.add(key);
      if (!failure) continue;
      if (!proven.operations.has(key))
        throw new ReconcileError(`failed to apply patch "${patch.name}": ${failure}`);
      if (value !== undefined) addWithParents(document, String(operation.path), value);
    }
  }
  return objectAt(document, 'spec.template.spec') ?? {};
}

const KUBEADM_SETTINGS: Record<string, string> = {
  KubeadmConfigTemplate: 'template.spec',
  KubeadmControlPlaneTemplate: 'template.spec.kubeadmConfigSpec',
};

/** With what v1beta1's webhooks and Go's structs add to a kubeadm template, since a patch may rely on that. */
function storedSpec(template: KubeObject): Json | undefined {
  const [path, spec] = [KUBEADM_SETTINGS[template.kind], objectAt(template, 'spec')];
  if (!path || !spec || generationOf(template) !== 'v1beta1') return template.spec;
  const nodeRegistration = { imagePullPolicy: 'IfNotPresent' };
  const sections = Object.entries({
    clusterConfiguration: {
      etcd: {},
      networking: {},
      apiServer: {},
      controllerManager: {},
      scheduler: {},
      dns: {},
    },
    initConfiguration: { nodeRegistration, localAPIEndpoint: {} },
    joinConfiguration: { nodeRegistration, discovery: {} },
  }).filter(([name]) => valueAt(spec, `${path}.${name}`) !== undefined);
  const strategy = nested('template.spec.rolloutStrategy', {
    type: 'RollingUpdate',
    rollingUpdate: { maxSurge: 1 },
  });
  const settings = nested(path, { format: 'cloud-config', ...Object.fromEntries(sections) });
  return [settings, isType(template, KubeadmKind.controlPlaneTemplate) ? strategy : {}, spec].reduce(
    applyMergePatch,
  );
}
