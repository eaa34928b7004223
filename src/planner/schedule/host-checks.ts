import semver from 'semver';
import { Kind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { hasCondition, type KubeObject, keyOf } from '../../kube/objects.js';
import { type Cluster, clusterKey, groupsOf } from '../../model/cluster.js';
import { contactOf, type Host } from '../../model/host.js';
import { annotationOf } from '../../model/marks.js';
import type { HostSelector } from '../../model/selector.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isNodeStep } from '../../plan/step.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { Pool } from '../hardware/pools.js';
import type { ClusterWork } from './work.js';

const HONOURS_SKIP_LABEL_SINCE = 'v0.24.1';

/** What is wrong with the hosts that the plan will meet. */
export function checkHosts(context: PlanContext, works: ClusterWork[], hardware: HardwarePlan): Finding[] {
  const wiped = new Set<string>();
  for (const { step } of works.flatMap((work) => work.moves)) {
    if (isNodeStep(step)) for (const host of step.mayWipe) wiped.add(host);
  }
  return [
    ...unreachableBmcs(context, works, hardware, wiped),
    ...ambiguousHosts(context, works, hardware),
    ...unlistedSpares(context, works, wiped),
  ];
}

function unreachableBmcs(
  { fleet }: PlanContext,
  works: ClusterWork[],
  hardware: HardwarePlan,
  wiped: ReadonlySet<string>,
): Finding[] {
  const dead = fleet.objects.ofType(Kind.bmc).filter((bmc) => hasCondition(bmc, 'Contactable', 'False'));
  if (dead.length === 0) return [];
  const hostsOf = groupBy(fleet.hosts.values(), ({ bmc }) => bmc && keyOf(bmc));
  const released = new Set(
    works.flatMap((work) => work.moves).flatMap(({ leaving }) => leaving.map(({ host }) => host)),
  );
  const writesEksAnywhere = works.some(
    ({ change, steps }) =>
      change.manager === 'eks-anywhere' && steps.some(({ kind }) => kind === 'spec.update'),
  );
  const consequence = (host: Host | undefined, bmc: KubeObject) => {
    if (host && released.has(host.id)) return 'The host cannot be released until it is powered off';
    if (host && wiped.has(host.id)) return 'The host could be claimed, and would never boot';
    const isGated =
      writesEksAnywhere && bmc.metadata.namespace === fleet.hardwareNamespace && contactOf(bmc) !== 'exempt';
    return isGated ? "EKS Anywhere's controller changes no cluster while any BMC is unreachable" : undefined;
  };
  const oldController = fleet.objects
    .ofType(Kind.eksaCluster)
    .map((cluster) => annotationOf(cluster, Annotation.eksaComponentsVersion))
    .find(
      (version) => version && semver.valid(version) && semver.lt(version, `${HONOURS_SKIP_LABEL_SINCE}-0`),
    );
  const countsOnSkipLabel = (host: Host | undefined, bmc: KubeObject) =>
    host && hardware.repairedHosts.has(host.id)
      ? host.owner && !hardware.pools.stock.has(host.id)
      : contactOf(bmc) === 'exempt';
  return dead.flatMap((bmc) => {
    const { name } = bmc.metadata;
    const [host] = hostsOf.get(keyOf(bmc)) ?? [];
    const subject = `The BMC ${name} (${textAt(bmc, 'spec.connection.host')}) is unreachable`;
    const place = { object: host ? `Hardware/${host.id}` : `Machine/${name}` };
    if (writesEksAnywhere && oldController && countsOnSkipLabel(host, bmc)) {
      const message =
        `${subject}. EKS Anywhere ${oldController} changes no cluster until it is gone: the label that skips it works from ` +
        `${HONOURS_SKIP_LABEL_SINCE}. Repair it, or first remove its host with --prune-hardware in a plan that changes no spec.`;
      return [blocker('bmc-unreachable', message, place)];
    }
    const harm = consequence(host, bmc);
    if (!harm || (host && hardware.repairedHosts.has(host.id))) return [];
    const fix = host
      ? `Repair it, correct its address or password in the CSV, or delete the row of ${host.id} and plan with --prune-hardware`
      : 'No host uses it, so delete it';
    const message = `${subject}. ${harm}. ${fix}.`;
    // The skip label gets a plan past the checks, but it does not make the host answer.
    const report = contactOf(bmc) === 'exempt' ? warning : blocker;
    return [report('bmc-unreachable', message, place)];
  });
}

/** EKS Anywhere's controller refuses a cluster while a spare matches two of its selectors, even one that it has no use for. */
function ambiguousHosts(
  { fleet, desired }: PlanContext,
  works: ClusterWork[],
  hardware: HardwarePlan,
): Finding[] {
  const written = new Set(hardware.steps.flatMap((step) => step.hosts));
  const busy = new Set(works.map(({ change }) => clusterKey(change)));
  const idle =
    written.size > 0 ? [...fleet.clusters.values()].filter((each) => !busy.has(clusterKey(each))) : [];
  const locationOf = (host?: string) => desired.hosts?.find((row) => row.hostname === host)?.location;
  const isSpare = (host: string) => hardware.pools.stock.get(host)?.spare === true;

  const check = (
    cluster: Cluster | ClusterChange,
    selectors: HostSelector[],
    hostsIn: (pool: Pool) => string[],
  ) => {
    const isRefused = cluster.manager === 'eks-anywhere';
    const pools = unique(
      (isRefused ? asTheControllerSees(selectors) : selectors).map((each) => hardware.pools.of(each)),
    );
    const matches = groupBy(
      pools.flatMap((pool) => hostsIn(pool).map((host) => ({ host, pool: pool.name }))),
      ({ host }) => host,
    );
    const ambiguous = [...matches].filter(([, all]) => all.length > 1);
    const byOverlap = groupBy(ambiguous, ([, all]) => listOf(all.map(({ pool }) => pool).sort()));
    return [...byOverlap].map(([names, entries]) => {
      const hosts = entries.map(([host]) => host);
      const harm = isRefused
        ? "EKS Anywhere's controller refuses that of any spare"
        : 'Either group can claim such a host';
      const subject = `${listOf(hosts)} ${hosts.length === 1 ? 'matches' : 'match'} more than one selector of ${cluster.name}`;
      const once = hosts.every(isSpare) ? '' : ', once released';
      return (isRefused ? blocker : warning)(
        'host-matches-two-selectors',
        `${subject}${once}: ${names}. ${harm}. Change the labels or the selectors so that one matches.`,
        { cluster: cluster.name, object: `Hardware/${hosts[0]}`, location: locationOf(hosts[0]) },
      );
    });
  };

  const selectorsOf = (groups: { selector?: HostSelector }[]) =>
    groups.map(({ selector }) => selector).filter(isDefined);
  return [
    ...works.flatMap(({ change, moves, rounds }) => {
      // The controller looks again after the control plane has rolled, and in every later round.
      const early = moves.filter(({ step }) => step.role === 'control-plane' || step.round < rounds.length);
      const released = unique(early.flatMap(({ leaving }) => leaving.flatMap(({ host }) => host ?? [])));
      const inUse = released.filter((host) => !isSpare(host));
      const groups = change.rounds.at(-1)?.groups.filter(({ target }) => target.edited !== 'removed') ?? [];
      return check(change, selectorsOf(groups), (pool) => [
        ...pool.spares,
        ...inUse.filter((host) => pool.hosts.has(host)),
      ]);
    }),
    ...idle.flatMap((cluster) =>
      check(cluster, selectorsOf(groupsOf(cluster)), (pool) =>
        pool.spares.filter((host) => written.has(host)),
      ),
    ),
  ];
}

/** It takes each term's `matchLabels` for a selector of its own, and reads no expression. */
function asTheControllerSees(selectors: HostSelector[]): HostSelector[] {
  return selectors
    .flat()
    .flatMap(({ matchLabels = {} }) => (Object.keys(matchLabels).length > 0 ? [[{ matchLabels }]] : []));
}

/** A server that was dropped from the CSV may since have been put to another use. */
function unlistedSpares(
  { desired, fleet }: PlanContext,
  works: ClusterWork[],
  wiped: ReadonlySet<string>,
): Finding[] {
  if (!desired.hosts) return [];
  const listed = new Set(desired.hosts.map((row) => row.hostname));
  const scaledAway = new Set(
    works.flatMap((work) => work.steps).flatMap((step) => (step.kind === 'nodes.scale' ? step.hosts : [])),
  );
  const hosts = [...wiped].filter(
    (host) => !listed.has(host) && (scaledAway.has(host) || !fleet.hosts.get(host)?.owner),
  );
  if (hosts.length === 0) return [];
  const message =
    `This plan could wipe ${listOf(hosts.sort())}, which the hardware CSV does not list. ` +
    'A spare stays claimable until its Hardware is deleted. Add the rows back, or plan with --prune-hardware.';
  return [warning('spare-not-listed', message)];
}
