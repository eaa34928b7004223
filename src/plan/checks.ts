import { pauseView } from '../api/cluster-api.js';
import { INVENTORIES } from '../hosts/registry.js';
import { Annotation } from '../kube/names.js';
import { type KubeObject, objectName } from '../kube/objects.js';
import { SOURCE_APIS } from '../managers/registry.js';
import { clusterKey, findGroup, groupsOf, isUnrendered, pausableIn } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { groupLabel } from '../model/group.js';
import { annotationOf, isHeldByRefit } from '../model/marks.js';
import { describeSelector } from '../model/selector.js';
import { claimableHosts, freeHosts, hostsOnLoan } from '../model/spares.js';
import { isDefined } from '../support/collections.js';
import { count, listOf } from '../support/words.js';
import { Bindings } from './bindings.js';
import { describeDifferences, differencesFrom } from './comparison.js';
import type { Precondition } from './precondition.js';
import type { Step } from './step.js';
import { hostsAtRisk } from './step-traits.js';

/** How far the plan has come at the moment of checking. */
interface PlanProgress {
  isDone(step: string): boolean;
  /** The step has run before, so it may have used up the spares that it asked for. */
  resumed?: boolean;
  /** No step of the plan has begun. */
  atStart?: boolean;
  /** The plan's steps, for the conditions that refer to their `mayWipe`. */
  steps?: readonly Step[];
  /** For recognising the plan's hidden text in live objects. */
  bindings?: Bindings;
}

type Check<Name> = (
  condition: Extract<Precondition, { check: Name }>,
  fleet: Fleet,
  progress: PlanProgress,
) => string | undefined;

const CHECKS: { [Name in Precondition['check']]: Check<Name> } = {
  content({ object, expected, exact }, fleet, { bindings = new Bindings() }) {
    const live = fleet.objects.get(object);
    if (expected === null) return live && `${objectName(object)}: expected none, found one`;
    if (!live) return `${objectName(object)}: expected it to exist, found none`;
    const changes = differencesFrom(live, expected, bindings, exact);
    return changes.length > 0 ? `${objectName(object)} ${describeDifferences(changes)}` : undefined;
  },

  'not-paused'({ cluster: id }, fleet) {
    const cluster = fleet.clusters.get(clusterKey(id));
    if (!cluster) return undefined;
    const paused = pausableIn(cluster).filter(isPausedByOthers);
    if (paused.length === 0) return undefined;
    return `${id.name}: expected no pause but refit's own, found one on ${listOf(paused.map(objectName))}`;
  },

  'no-rollout'({ cluster: id }, fleet) {
    const cluster = fleet.clusters.get(clusterKey(id));
    const machines = (cluster ? groupsOf(cluster) : []).flatMap((group) => group.machines);
    const moving = machines.filter(
      ({ upToDate, deleting, hasJoined }) => !upToDate || deleting || !hasJoined,
    );
    if (moving.length === 0) return undefined;
    return `${id.name}: expected no rollout under way, found ${listOf(moving.map(({ name }) => name))} outdated or moving`;
  },

  rendered({ cluster: id }, fleet) {
    const cluster = fleet.clusters.get(clusterKey(id));
    if (!cluster?.source || !isUnrendered(cluster) || isPausedByOthers(cluster.source.object))
      return undefined;
    return `${id.name}: expected no unfinished edit, found one that the new controller would take up`;
  },

  members({ cluster, within, mayWipeOf = [], ...id }, fleet, progress) {
    const group = findGroup(fleet.clusters.get(clusterKey(cluster)), id);
    const known = new Set([...within, ...mayWipeIn(mayWipeOf, progress)]);
    const hosts = (group?.machines ?? []).map(({ host }) => host).filter(isDefined);
    const unlisted = hosts.filter((host) => !known.has(host));
    if (unlisted.length === 0) return undefined;
    return `${cluster.name} ${groupLabel(id)}: expected it on hosts that the plan names, found it also on ${listOf(unlisted)}`;
  },

  spares({ selector, mayWipeOf, changedBy = {}, ...counts }, fleet, progress) {
    const pool = describeSelector(selector);
    const allowed = new Set(mayWipeIn(mayWipeOf, progress));
    const changing = new Set(
      Object.entries(changedBy).flatMap(([step, hosts]) => (progress.isDone(step) ? [] : hosts)),
    );
    const free = freeHosts(fleet, selector).filter((host) => !changing.has(host));
    const unlisted = claimableHosts(fleet, selector).filter(
      (host) => !changing.has(host) && !allowed.has(host),
    );
    if (unlisted.length > 0) {
      return `${pool}: expected no spares but those that the plan may wipe, found ${listOf(unlisted)} free as well`;
    }
    const needed = (progress.atStart && counts.neededAtStart) || counts.needed;
    const expected = free.length + [...changing].filter((host) => allowed.has(host)).length;
    if (progress.resumed || expected >= needed || expected + hostsOnLoan(fleet, allowed) >= needed)
      return undefined;
    return `${pool}: expected ${count(needed, 'free spare')}, found ${expected}`;
  },

  addresses({ object, needed }, fleet, { atStart = true }) {
    const pool = fleet.objects.get(object);
    const [free = 0] = INVENTORIES.flatMap(({ freeAddresses }) => (pool && freeAddresses?.(pool)) ?? []);
    if (!atStart || free >= needed) return undefined;
    return `${objectName(object)}: expected ${count(needed, 'free address', 'free addresses')}, found ${free}`;
  },

  bmcs({ hosts }, fleet) {
    const bmcs = hosts
      ? hosts.map((host) => fleet.hosts.get(host)?.bmc).filter(isDefined)
      : fleet.bmcs.filter(({ object }) => object.metadata.namespace === fleet.hardwareNamespace);
    const dead = bmcs.filter(({ contact }) => contact === 'unreachable');
    if (dead.length === 0) return undefined;
    const names = dead.map(({ object, address }) => `${object.metadata.name} (${address})`);
    return `expected every BMC to answer, found ${listOf(names)} unreachable`;
  },
};

function mayWipeIn(ids: readonly string[], { steps = [] }: PlanProgress): string[] {
  return steps.filter(({ id }) => ids.includes(id)).flatMap(hostsAtRisk);
}

export function isPausedByOthers(object: KubeObject): boolean {
  if (pauseView.read(object).isPaused) return true;
  const annotated =
    annotationOf(object, Annotation.paused) !== undefined ||
    SOURCE_APIS.some(({ pauseAnnotation }) => annotationOf(object, pauseAnnotation) === 'true');
  return annotated && !isHeldByRefit(object);
}

/** Says what was expected and what was found, if the condition does not hold. Plan, verify and apply all use this. */
export function unmet(condition: Precondition, fleet: Fleet, progress: PlanProgress): string | undefined {
  if (!(condition.awaits ?? []).every((step) => progress.isDone(step))) return undefined;
  const check = CHECKS[condition.check] as Check<Precondition['check']>;
  return check(condition, fleet, progress);
}
