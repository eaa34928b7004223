// Converts specs between Cluster API's v1beta1 and v1beta2, and their schemas from v1beta2 to v1beta1.

import { type KubeObject, splitApiVersion } from '../kube/objects.js';
import { parseDuration, SECOND } from '../support/duration.js';
import { type IsUnset, withoutMembers } from '../support/fields.js';
import {
  applyMergePatch,
  isObject,
  type Json,
  type JsonObject,
  nested,
  objectAt,
  sameJson,
  valueAt,
} from '../support/json.js';
import { argumentList, argumentMap } from './extra-args.js';
import { mapping } from './specs/builders.js';
import type { ClusterApiVersion } from './versions.js';

/** How a field's value differs. One of an unexpected shape passes through, for the API server to refuse. */
interface Form extends Record<ClusterApiVersion, (value: Json) => Json> {
  /** Turns the field's v1beta2 schema into its v1beta1 schema. */
  schema?(v1beta2: JsonObject): JsonObject;
}

/** A field's path in each generation that has it. */
type Move = readonly [v1beta1: string | undefined, v1beta2: string | undefined, form?: Form];

const SECONDS: Form = {
  v1beta1: (value) => (typeof value === 'number' ? goDuration(value) : value),
  v1beta2: (value) => {
    const milliseconds = typeof value === 'string' ? parseDuration(value) : undefined;
    return milliseconds === undefined ? value : Math.floor(milliseconds / SECOND);
  },
};

/** `10m0s`, as Go formats a duration. */
export function goDuration(seconds: number): string {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours ? `${hours}h` : ''}${hours || minutes ? `${minutes}m` : ''}${seconds % 60}s`;
}

const ARGUMENTS: Form = {
  v1beta1: (value) => (Array.isArray(value) ? argumentMap(value) : value),
  v1beta2: (value) => (isObject(value) ? argumentList(value) : value),
  schema: () => ({ type: 'object', additionalProperties: { type: 'string' } }),
};

const onObjects = (convert: (value: JsonObject) => JsonObject) => (value: Json) =>
  isObject(value) ? convert(value) : value;

const REFERENCE: Form = {
  v1beta1: onObjects(({ apiGroup, kind, name }) => ({ apiVersion: `${apiGroup}/v1beta1`, kind, name })),
  v1beta2: onObjects(({ apiVersion, kind, name }) => ({
    apiGroup: splitApiVersion(String(apiVersion)).group,
    kind,
    name,
  })),
  schema: () => mapping('apiVersion kind name namespace fieldPath resourceVersion uid'),
};

const TEMPLATE_REFERENCE: Form = {
  v1beta1: (value) => value,
  v1beta2: onObjects(({ apiVersion, kind, name }) => ({ apiVersion, kind, name })),
  schema: REFERENCE.schema,
};

function eachItem(moves: Move[]): Form {
  const to = (version: ClusterApiVersion) => (value: Json) =>
    Array.isArray(value) ? value.map(onObjects((item) => moved(item, moves, version))) : value;
  const schema = (list: JsonObject) => ({
    ...list,
    items: schemaMoved(objectAt(list, 'items') ?? {}, moves),
  });
  return { v1beta1: to('v1beta1'), v1beta2: to('v1beta2'), schema };
}

const inPlace = (path: string, form: Form): Move => [path, path, form];
const dropped = (path: string): Move => [path, undefined];
const added = (path: string): Move => [undefined, path];

function under(v1beta1: string, moves: Move[], v1beta2 = v1beta1): Move[] {
  return moves.map(([old, next, form]) => [old && `${v1beta1}.${old}`, next && `${v1beta2}.${next}`, form]);
}

const TIMEOUTS = ['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'].map(
  (field): Move => [field, `deletion.${field}Seconds`, SECONDS],
);

const KUBEADM: Move[] = [
  ...['apiServer', 'controllerManager', 'scheduler', 'etcd.local'].map((component) =>
    inPlace(`clusterConfiguration.${component}.extraArgs`, ARGUMENTS),
  ),
  ...['initConfiguration', 'joinConfiguration'].flatMap((part) => [
    inPlace(`${part}.nodeRegistration.kubeletExtraArgs`, ARGUMENTS),
    dropped(`${part}.apiVersion`),
    dropped(`${part}.kind`),
    added(`${part}.timeouts`),
  ]),
  ...['apiVersion', 'kind', 'clusterName', 'kubernetesVersion', 'networking'].map((field) =>
    dropped(`clusterConfiguration.${field}`),
  ),
  ...['initConfiguration', 'joinConfiguration'].map(
    (part): Move => [
      'clusterConfiguration.apiServer.timeoutForControlPlane',
      `${part}.timeouts.controlPlaneComponentHealthCheckSeconds`,
      SECONDS,
    ],
  ),
  ['joinConfiguration.discovery.timeout', 'joinConfiguration.timeouts.tlsBootstrapSeconds', SECONDS],
  inPlace('initConfiguration.bootstrapTokens', eachItem([['ttl', 'ttlSeconds', SECONDS]])),
  dropped('useExperimentalRetryJoin'),
];

const CONTROL_PLANE: Move[] = [
  ...under('kubeadmConfigSpec', KUBEADM),
  ...under(
    'machineTemplate',
    [
      ...TIMEOUTS,
      inPlace('infrastructureRef', REFERENCE),
      ['readinessGates', 'readinessGates'],
      ['taints', 'taints'],
    ],
    'machineTemplate.spec',
  ),
  ['rolloutStrategy', 'rollout.strategy'],
  ['rolloutAfter', 'rollout.after'],
  ['rolloutBefore', 'rollout.before'],
  ['remediationStrategy.maxRetry', 'remediation.maxRetry'],
  ['remediationStrategy.retryPeriod', 'remediation.retryPeriodSeconds', SECONDS],
  ['remediationStrategy.minHealthyPeriod', 'remediation.minHealthyPeriodSeconds', SECONDS],
  ['machineNamingStrategy', 'machineNaming'],
];

const WORKER_MACHINES: Move[] = [
  ...under('template.spec', [
    ...TIMEOUTS,
    inPlace('infrastructureRef', REFERENCE),
    inPlace('bootstrap.configRef', REFERENCE),
  ]),
  ['minReadySeconds', 'template.spec.minReadySeconds'],
];

const WORKER_STRATEGY: Move[] = [
  ...under(
    'strategy',
    ['type', 'rollingUpdate.maxSurge', 'rollingUpdate.maxUnavailable'].map((field): Move => [field, field]),
    'rollout.strategy',
  ),
  ['strategy.rollingUpdate.deletePolicy', 'deletion.order'],
];

const CONDITION_TIMEOUTS = eachItem([['timeout', 'timeoutSeconds', SECONDS]]);

const HEALTH_CHECK = under(
  'machineHealthCheck',
  [
    ['enable', 'enabled'],
    ['nodeStartupTimeout', 'checks.nodeStartupTimeoutSeconds', SECONDS],
    ['unhealthyConditions', 'checks.unhealthyNodeConditions', CONDITION_TIMEOUTS],
    ['unhealthyMachineConditions', 'checks.unhealthyMachineConditions', CONDITION_TIMEOUTS],
    ['maxUnhealthy', 'remediation.triggerIf.unhealthyLessThanOrEqualTo'],
    ['unhealthyRange', 'remediation.triggerIf.unhealthyInRange'],
    ['remediationTemplate', 'remediation.templateRef', TEMPLATE_REFERENCE],
  ],
  'healthCheck',
);

const VARIABLES = eachItem([dropped('definitionFrom')]);
const OVERRIDES = inPlace('variables.overrides', VARIABLES);

/** What a class and a topology can both say of a group. */
const GROUP_SETTINGS: Move[] = [
  ...TIMEOUTS,
  ...HEALTH_CHECK,
  ...WORKER_STRATEGY,
  ['strategy.remediation.maxInFlight', 'healthCheck.remediation.maxInFlight'],
  ['namingStrategy', 'naming'],
  OVERRIDES,
];

const WORKER_CLASS = eachItem([
  ...GROUP_SETTINGS,
  ['template.metadata', 'metadata'],
  ['template.bootstrap.ref', 'bootstrap.templateRef', TEMPLATE_REFERENCE],
  ['template.infrastructure.ref', 'infrastructure.templateRef', TEMPLATE_REFERENCE],
]);

/** By kind, with paths under `spec`. */
const MOVES = new Map<string, Move[]>(
  Object.entries({
    KubeadmControlPlane: CONTROL_PLANE,
    KubeadmControlPlaneTemplate: under('template.spec', CONTROL_PLANE),
    KubeadmConfig: KUBEADM,
    KubeadmConfigTemplate: under('template.spec', KUBEADM),
    MachinePool: WORKER_MACHINES,
    MachineDeployment: [
      ...WORKER_MACHINES,
      ...WORKER_STRATEGY,
      ['strategy.remediation', 'remediation'],
      ['rolloutAfter', 'rollout.after'],
      ['machineNamingStrategy', 'machineNaming'],
      dropped('revisionHistoryLimit'),
      dropped('progressDeadlineSeconds'),
    ],
    Cluster: [
      inPlace('controlPlaneRef', REFERENCE),
      inPlace('infrastructureRef', REFERENCE),
      ...under('topology', [
        ['class', 'classRef.name'],
        ['classNamespace', 'classRef.namespace'],
        dropped('rolloutAfter'),
        inPlace('variables', VARIABLES),
        ...under('controlPlane', GROUP_SETTINGS),
        inPlace('workers.machineDeployments', eachItem(GROUP_SETTINGS)),
        inPlace('workers.machinePools', eachItem([...TIMEOUTS, OVERRIDES])),
      ]),
    ],
    ClusterClass: [
      ...['infrastructure', 'controlPlane', 'controlPlane.machineInfrastructure'].map(
        (slot): Move => [`${slot}.ref`, `${slot}.templateRef`, TEMPLATE_REFERENCE],
      ),
      ['infrastructureNamingStrategy', 'infrastructure.naming'],
      ...under('controlPlane', GROUP_SETTINGS),
      inPlace('workers.machineDeployments', WORKER_CLASS),
      inPlace('workers.machinePools', WORKER_CLASS),
      inPlace('variables', eachItem([['metadata', 'deprecatedV1Beta1Metadata']])),
      inPlace(
        'patches',
        eachItem([
          ['external.generateExtension', 'external.generatePatchesExtension'],
          ['external.validateExtension', 'external.validateTopologyExtension'],
        ]),
      ),
    ],
  }),
);

/** Returns a copy without that field, and without any parent that is left empty. */
function without(object: JsonObject, path: string): JsonObject {
  const [key = '', ...rest] = path.split('.');
  const { [key]: member, ...others } = object;
  if (rest.length === 0) return others;
  const remains = isObject(member) ? without(member, rest.join('.')) : {};
  return Object.keys(remains).length === 0 ? others : { ...object, [key]: remains };
}

function moved(object: JsonObject, moves: Move[], to: ClusterApiVersion): JsonObject {
  // A field that v1beta1 lacks stays where it is, for the API server to refuse.
  const found = moves.flatMap(([old, next, form]) => {
    if (!old) return [];
    const [from, target] = to === 'v1beta2' ? [old, next] : [next, old];
    const value = from && valueAt(object, from);
    return from && value !== undefined ? [{ from, target, value: form ? form[to](value) : value }] : [];
  });
  const emptied = found.reduce((rest, { from }) => without(rest, from), object);
  return found.reduce(
    (result, { target, value }) => (target ? applyMergePatch(result, nested(target, value)) : result),
    emptied,
  );
}

/** Returns a mapping's schema with the member at that path set or removed. A mapping that is left empty goes too. */
function withMember(schema: Json | undefined, path: string, member?: JsonObject): JsonObject | undefined {
  const [name = '', ...rest] = path.split('.');
  const { [name]: old, ...properties } = objectAt(schema, 'properties') ?? {};
  const next = rest.length === 0 ? member : withMember(old, rest.join('.'), member);
  if (next) properties[name] = next;
  return Object.keys(properties).length > 0 ? { type: 'object', properties } : undefined;
}

function schemaMoved(schema: JsonObject, moves: Move[]): JsonObject {
  const found = moves.flatMap(([old, next, form]) => {
    const member = next ? objectAt(schema, `properties.${next.replaceAll('.', '.properties.')}`) : {};
    return member ? [{ old, next, member: form?.schema?.(member) ?? member }] : [];
  });
  const emptied = found.reduce((rest, { next }) => (next ? (withMember(rest, next) ?? {}) : rest), schema);
  return found.reduce(
    (result, { old, member }) => (old && withMember(result, old, member)) || result,
    emptied,
  );
}

/** Derives the schema of a kind's v1beta1 spec from that of its v1beta2 spec. */
export function schemaInV1beta1(kind: string, v1beta2: JsonObject): JsonObject {
  return schemaMoved(v1beta2, MOVES.get(kind) ?? []);
}

/** Fields that hold any JSON: a variable's or a patch's value, or a schema's samples. */
const RAW_JSON = /\.(value|default|example|enum)(\.|\[|$)/;

/** An empty value counts in these maps. So does an empty list of taints, which overrides kubeadm's default. */
export const KEPT_WHEN_BLANK =
  /([lL]abels|annotations|xtraArgs|featureGates)\.|(nodeRegistration\.taints|\.dataSecretName)$/;

/** v1beta1's booleans that are not pointers, so false is unset. See `Convert_bool_To_Pointer_bool` in Cluster API's `api/`. */
const PLAIN_FLAGS = new Set([
  ...['paused', 'append', 'readOnly', 'strict', 'useExperimentalRetryJoin'],
  ...['unsafeSkipCAVerification', 'insecureSkipTLSVerify', 'provideClusterInfo'],
  ...['controlPlane', 'infrastructureCluster', 'uniqueItems', 'exclusiveMaximum', 'exclusiveMinimum'],
  ...['x-kubernetes-preserve-unknown-fields', 'x-kubernetes-int-or-string'],
]);

/** These sections are required, or mean something, even when they are empty. */
const KEPT_SECTION = /\.selector$|\.openAPIV3Schema\b/;

/** Tells the v1beta1 values that count as unset. If the server stores v1beta2, empty sections do too. */
export function unsetInV1beta1(stored: ClusterApiVersion): IsUnset {
  return (value, path) => {
    if (RAW_JSON.test(path) || KEPT_WHEN_BLANK.test(path)) return false;
    if (value === false) return PLAIN_FLAGS.has(path.slice(path.lastIndexOf('.') + 1));
    if (!isObject(value)) return value === '' || (Array.isArray(value) && value.length === 0);
    return stored === 'v1beta2' && !KEPT_SECTION.test(path) && sameJson(value, {});
  };
}

/** The generation of one of Cluster API's own kinds. A provider's kinds have versions of their own. */
export function generationOf({ apiVersion, kind }: KubeObject): ClusterApiVersion | undefined {
  const { group, version } = splitApiVersion(apiVersion);
  if (!/^((bootstrap|controlplane)\.)?cluster\.x-k8s\.io$/.test(group) || !MOVES.has(kind)) return undefined;
  return version === 'v1beta1' || version === 'v1beta2' ? version : undefined;
}

/** The fields of a v1beta1 kind that v1beta2 has dropped. */
export function droppedFields(kind: string): string[] {
  return (MOVES.get(kind) ?? []).flatMap(([old, next]) => (next ? [] : `spec.${old}`));
}

/** Moves an object's fields to their paths in that generation. Other kinds are returned unchanged. */
export function withFieldsMoved(object: KubeObject, to: ClusterApiVersion | undefined): KubeObject {
  const from = generationOf(object);
  if (!from || !to || from === to) return object;
  const apiVersion = `${splitApiVersion(object.apiVersion).group}/${to}`;
  if (!isObject(object.spec)) return { ...object, apiVersion };
  return { ...object, apiVersion, spec: moved(object.spec, MOVES.get(object.kind) ?? [], to) };
}

/** Like `withFieldsMoved`, but also drops the unset values, as the API server does when it converts. */
export function inGeneration(object: KubeObject, to: ClusterApiVersion | undefined): KubeObject {
  const converted = withFieldsMoved(object, to);
  if (converted === object || to !== 'v1beta2' || !isObject(converted.spec)) return converted;
  const spec = withoutMembers(converted.spec, unsetInV1beta1(to), 'spec');
  // v1beta2 takes a template with no spec, but not one with an empty spec.
  return { ...converted, spec: sameJson(spec, {}) ? undefined : spec };
}
