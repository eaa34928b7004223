import { Kind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { isType, type KubeObject, objectName, refTo } from '../../kube/objects.js';
import { type ClusterApiVersion, clusterApiVersionOf, pathsOf } from '../../model/api-versions.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import { annotationOf, isHeldByRefit } from '../../model/marks.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import { unique } from '../../support/collections.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import { type Json, objectAt, textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { ClusterContribution, GroupChange, Round } from '../change.js';
import { type Edit, placeIn, type Scope } from './edits.js';
import type { GroupPlan } from './group.js';
import { isBlank } from './merge.js';
import { leavesOf } from './triggers.js';

/** The most that Kubernetes supports in one cluster. */
const MOST_NODES = 5000;
const SURGE_FIELDS = ['maxSurge', 'maxUnavailable'];

/** A worker group's strategy, wherever it is written. `placeOf` takes a path under the strategy. */
export function checkStrategy(
  strategy: Json | undefined,
  generation: ClusterApiVersion,
  placeOf: (path: string) => FindingPlace,
): Finding[] {
  const type = textAt(strategy, 'type') ?? 'RollingUpdate';
  if (type === 'OnDelete') return [];
  if (type !== 'RollingUpdate') {
    const message = `refit cannot pace the strategy ${type}. Use RollingUpdate or OnDelete.`;
    return [blocker('strategy-unsupported', message, placeOf('type'))];
  }
  const [maxSurge = 1, maxUnavailable = 0] = SURGE_FIELDS.map((field) =>
    valueAt(strategy, `rollingUpdate.${field}`),
  );
  // Under v1beta1 the webhook lets that through, and the controller takes maxUnavailable for 1.
  if (maxSurge === 0 && maxUnavailable === 0 && generation === 'v1beta2') {
    const message =
      'maxSurge and maxUnavailable cannot both be 0. To roll without a spare, set maxUnavailable to 1.';
    return [blocker('strategy-invalid', message, placeOf('rollingUpdate.maxSurge'))];
  }
  const isValid = (value: Json) => (typeof value === 'string' ? /^\d+%$/.test(value) : isCount(value));
  return SURGE_FIELDS.filter((_, index) => !isValid(index === 0 ? maxSurge : maxUnavailable)).map((field) =>
    blocker(
      'strategy-invalid',
      `${field} must be a whole number without quotes, or a percentage such as 25%.`,
      placeOf(`rollingUpdate.${field}`),
    ),
  );
}

function isCount(value: Json): boolean {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= MOST_NODES;
}

export function checkReplicas(replicas: Json | undefined, place: FindingPlace): Finding[] {
  if (replicas === undefined || isCount(replicas)) return [];
  return [
    blocker(
      'replicas-invalid',
      `replicas must be a whole number from 0 to ${MOST_NODES}, without quotes.`,
      place,
    ),
  ];
}

/** Hosts cannot be counted from sizes that are not counts, so such a plan has findings and no rounds. */
export function ifCountable(contribution: ClusterContribution): ClusterContribution {
  const { clusters, findings } = contribution;
  if (!findings.some(({ code }) => code === 'replicas-invalid' || code === 'strategy-invalid'))
    return contribution;
  return { ...contribution, clusters: clusters.map((cluster) => ({ ...cluster, rounds: [] })) };
}

/** What the KubeadmControlPlane's webhook demands of its size and surge. */
export function checkControlPlaneSize(
  object: KubeObject,
  placeOf: (field: 'replicas' | 'strategy') => FindingPlace,
): Finding[] {
  if (!isType(object, Kind.controlPlane)) return [];
  const replicas = Number(valueAt(object, 'spec.replicas') ?? 1);
  const strategy = valueAt(object, pathsOf(object).controlPlaneStrategy);
  const maxSurge = valueAt(strategy, 'rollingUpdate.maxSurge') ?? 1;
  const isStacked = !objectAt(object, 'spec.kubeadmConfigSpec.clusterConfiguration.etcd.external');
  const rules = [
    [replicas < 1, 'replicas', 'A control plane needs at least one replica.'],
    [
      replicas > 0 && isStacked && replicas % 2 === 0,
      'replicas',
      'A control plane that runs etcd needs an odd number of replicas.',
    ],
    [
      (textAt(strategy, 'type') ?? 'RollingUpdate') !== 'RollingUpdate',
      'strategy',
      'The only strategy for a control plane is RollingUpdate.',
    ],
    [
      !/^[01]$/.test(String(maxSurge)),
      'strategy',
      "A control plane's maxSurge must be 0 or 1. Its controller would take a percentage for 0.",
    ],
    [
      String(maxSurge) === '0' && replicas < 3,
      'strategy',
      'A control plane needs three replicas to roll with maxSurge 0. Set it to 1.',
    ],
  ] as const;
  return rules
    .filter(([fails]) => fails)
    .map(([, field, message]) => blocker(`${field}-invalid`, message, placeOf(field)));
}

const KUBEADM_CLUSTER = 'spec.kubeadmConfigSpec.clusterConfiguration';
const FIXED_AT_CREATION = [
  'controlPlaneEndpoint',
  'certificatesDir',
  'caCertificateValidityPeriodDays',
  'networking',
  'clusterName',
  'kubernetesVersion',
];

const IMMUTABLE: Record<string, string[]> = {
  KubeadmControlPlane: FIXED_AT_CREATION.map((field) => `${KUBEADM_CLUSTER}.${field}`),
  MachineDeployment: ['spec.clusterName'],
  MachinePool: ['spec.clusterName'],
  Cluster: ['controlPlaneRef', 'infrastructureRef'].flatMap((ref) => [
    `spec.${ref}.kind`,
    `spec.${ref}.name`,
  ]),
};

/** The fields among those changed that the object keeps for life. */
export function immutableFields(kind: string, changes: FieldChange[]): string[] {
  const leaves = changes.flatMap(leavesOf).filter(({ before, after }) => !isBlank(before ?? after));
  const fixed = leaves
    .map(({ path }) => path)
    .filter((path) => IMMUTABLE[kind]?.some((field) => isWithin(path, field)));
  const endpoints = `${KUBEADM_CLUSTER}.etcd.external.endpoints`;
  const movesEtcd = leaves.some(({ path, before, after }) => path === endpoints && !(before && after));
  return movesEtcd ? [...fixed, `${KUBEADM_CLUSTER}.etcd.external`] : fixed;
}

export function checkImmutable({ document, live, next }: Edit, cluster: string): Finding[] {
  if (!live) return [];
  return immutableFields(next.kind, diffFields(live.spec, next.spec, 'spec')).map((path) => {
    const message = `${path} of ${objectName(refTo(next))} cannot change once the cluster exists. Put it back as it was.`;
    return blocker('immutable-field', message, placeIn(document, path, cluster));
  });
}

/** A cluster's own settings reach a machine only when it is built. */
export function checkClusterWide({ document, live, next }: Edit, cluster: string): Finding[] {
  const isElsewhere = (path: string) => /^spec\.(topology|paused|availabilityGates|\w+Ref)\b/.test(path);
  const paths = live
    ? diffFields(live.spec, next.spec, 'spec')
        .map(({ path }) => path)
        .filter((path) => !isElsewhere(path))
    : [];
  if (paths.length === 0) return [];
  const message = `Changing ${listOf(paths, 3)} of ${objectName(refTo(next))} replaces no machine, so only those built afterwards will follow it.`;
  return [warning('new-machines-only', message, placeIn(document, paths[0], cluster))];
}

export function checkGroup({ role, edit, after, roll }: GroupPlan, cluster: string): Finding[] {
  const { document, next } = edit;
  const paths = pathsOf(document.object);
  const at = (path: string) => placeIn(document, path, cluster);
  const common = [
    ...checkImmutable(edit, cluster),
    ...checkReplicas(valueAt(next, 'spec.replicas'), at('spec.replicas')),
  ];
  if (role === 'control-plane') {
    const placeOf = (field: string) =>
      at(field === 'replicas' ? 'spec.replicas' : paths.controlPlaneStrategy);
    return [...common, ...checkControlPlaneSize(next, placeOf)];
  }
  const strategy = valueAt(next, pathsOf(next).workerStrategy);
  const onDelete = `${after.name} rolls only as its Machines are deleted, so refit will delete them one at a time.`;
  return [
    ...common,
    ...checkStrategy(strategy, clusterApiVersionOf(next), (path) => at(`${paths.workerStrategy}.${path}`)),
    ...(roll && after.strategy.type === 'OnDelete'
      ? [note('strategy-on-delete', onDelete, at(paths.workerStrategy))]
      : []),
  ];
}

/** Groups that the files do not describe can have a strategy that refit does not know, too. */
export function checkPaceable(changes: GroupChange[], cluster: string): Finding[] {
  const known = ['RollingUpdate', 'OnDelete', 'Provider'];
  const groups = changes.filter(({ roll, strategy }) => roll && !known.includes(strategy.type));
  return groups.map(({ target, strategy }) =>
    blocker(
      'strategy-unsupported',
      `refit cannot pace the strategy ${strategy.type} of ${groupLabel(target)}. Use RollingUpdate or OnDelete.`,
      { cluster },
    ),
  );
}

function isPaused(object: KubeObject): boolean {
  const isAnnotated = annotationOf(object, Annotation.paused) !== undefined && !isHeldByRefit(object);
  return isAnnotated || valueAt(object, 'spec.paused') === true;
}

/** refit lifts no pause but its own, and under anybody else's a rollout would wait for ever. */
export function checkPaused(
  live: Cluster | undefined,
  next: KubeObject[],
  rounds: Round[],
  place: FindingPlace,
): Finding[] {
  const objects = [...(live ? [live.object, ...groupsOf(live).map(({ object }) => object)] : []), ...next];
  const paused = unique(objects.filter(isPaused).map((object) => objectName(refTo(object))));
  if (paused.length === 0 || rounds.length === 0) return [];
  const message = `Nothing can be rolled out while ${listOf(paused)} ${paused.length === 1 ? 'is' : 'are'} paused. Lift the pause, in the cluster and in the files, and plan again.`;
  return [blocker('cluster-paused', message, place)];
}

export function clusterNotFound(
  { fleet }: Scope,
  { namespace, name }: { namespace?: string; name: string },
  place: FindingPlace,
): Finding {
  const known = [...fleet.clusters.keys()];
  const there = known.length > 0 ? `It has ${listOf(known, 5)}.` : 'It has no clusters.';
  const message = `The management cluster has no cluster ${namespace}/${name}. ${there} Correct the name or the namespace, or pass --allow-create with the Cluster's manifests to create it.`;
  return blocker('cluster-not-found', message, place);
}
