import type { HostInventory } from '../../hosts/inventory.js';
import { INVENTORY_PLANNERS } from '../../hosts/planners.js';
import {
  areHostsUnreadable,
  INVENTORIES,
  inventoryOfRows,
  inventoryOfSelector,
  selectorOfTemplate,
} from '../../hosts/registry.js';
import { OPERATORS, type Requirement, requirementsOf } from '../../kube/label-selector.js';
import { keyOf, objectKey } from '../../kube/objects.js';
import { clusterKey, groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import type { Group } from '../../model/group.js';
import { hostObjectName, isSpare } from '../../model/host.js';
import type { Machine } from '../../model/machine.js';
import { Objects } from '../../model/objects.js';
import type { HostSelector } from '../../model/selector.js';
import { type Finding, warning } from '../../plan/finding.js';
import { chained } from '../../plan/step.js';
import type { HardwareStep } from '../../plan/step-traits.js';
import type { ObjectWrite } from '../../plan/write.js';
import { groupBy, isDefined, sortedBy } from '../../support/collections.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import { documentsOf } from '../scope.js';
import { checkAddresses } from './addresses.js';
import { compareDocuments } from './documents.js';
import { type Foreseen, foresee } from './foreseen.js';
import type { HostChange } from './host-change.js';
import {
  checkGitOps,
  checkOwnerLabels,
  checkUnwritten,
  deferredEdits,
  missingCredentials,
  sharedCredentials,
  uncomparedCredentials,
} from './host-checks.js';
import { checkUnlisted, type HostListing, hardwareContext } from './listing.js';
import { type Pool, Pools } from './pools.js';
import { planRemovals, removalsOf } from './removals.js';
import { checkFence, checkLeftovers, fencedBmc } from './retire.js';
import { addStep, fenceStep, removeStep, updateStep } from './steps.js';
import { reservationsOf, stockAfter } from './stock.js';

export interface HardwarePlan {
  /** They come before every cluster's steps. */
  steps: HardwareStep[];
  findings: Finding[];
  /** Whether an inventory's hosts are known at all. */
  isCounted(inventory: HostInventory | undefined): boolean;
  foreseen: Foreseen;
  /** Absent when the files list no hosts. */
  listing?: HostListing;
  /** The inventory once those steps are done. */
  pools: Pools;
  /** Nothing when hosts are not counted. */
  poolOf(selector: HostSelector | undefined): Pool | undefined;
  /** Hosts that must not be claimed again. */
  retiring: ReadonlySet<string>;
  /** The steps that correct, exempt or delete a BMC, and the hosts of those BMCs. */
  bmcRepairs: string[];
  repairedHosts: ReadonlySet<string>;
  /** Once the steps are done. A host that is fenced for its dead BMC counts as having one. */
  hasBmc(host: string): boolean;
  /** `Hardware/n7`, for a finding. */
  objectOf(host: string | undefined): string | undefined;
  leavingOrder(group: Group): Machine[];
  /** The hosts that have to leave a group in a round of their own. */
  strandedIn(group: Group): string[] | undefined;
  /** By step, the spares that it puts into a pool or takes out of it. */
  sparesChangedBy(pool: Pool): [step: string, hosts: string[]][];
  /** Deletes the hosts that a cluster has let go. Its id and needs are the scheduler's to give. */
  removalAfter(change: ClusterChange): HardwareStep | undefined;
}

const notCompared = ({ hostKind }: HostInventory) =>
  'The hosts in the files were not compared with anything, so this plan changes no hardware. ' +
  `Give the old ones with --current, or let refit list the cluster's ${hostKind.kind} objects.`;

/** Brings the inventory in line with the CSV and the Hardware documents, after the steps in `needs`. */
export function planHardware(
  planContext: PlanContext,
  changes: ClusterChange[],
  needs: string[],
): HardwarePlan {
  const context = hardwareContext(planContext, changes);
  const { fleet, desired, snapshot, consumers, listing } = context;
  const isCounted = (inventory?: HostInventory) =>
    inventory !== undefined && !areHostsUnreadable(snapshot, inventory);
  const selectors = selectorsInUse(fleet, changes);

  const readKeys = labelKeys(selectors, OPERATORS);
  const ofRows = inventoryOfRows(fleet.objects, new Objects(desired.documents.map(({ object }) => object)));
  const rows = (isCounted(ofRows) ? (desired.hosts ?? []) : []).map((row) => {
    const { name } = fleet.hosts.get(row.hostname)?.inventory ?? ofRows;
    return INVENTORY_PLANNERS[name].compareRow(context, row, readKeys);
  });
  const documented = INVENTORIES.filter(isCounted).flatMap((inventory) =>
    compareDocuments(context, inventory, INVENTORY_PLANNERS[inventory.name].documentRules, readKeys),
  );
  const described = combine(rows, documented);
  const uncompared = INVENTORIES.find(
    (inventory) =>
      !isCounted(inventory) &&
      ((desired.hosts && inventory === ofRows) || documentsOf(context, inventory.hostKind).length > 0),
  );
  const written = described.filter(({ writes }) => writes.length > 0);

  const removals = planRemovals(context);
  const retiring = new Set(removals.pruned.map(({ id }) => id));
  const admittingKeys = labelKeys(selectors, ['In', 'Exists']);
  const fences = [...removals.pruned, ...removals.dead].map((host) =>
    INVENTORY_PLANNERS[host.inventory.name].fence(fleet, host, admittingKeys),
  );
  const deletions = removalsOf(fleet, removals.pruned);
  // A host in use is deleted after the cluster that runs on it has let it go, and a spare at once.
  const removalsAfter = groupBy(deletions, ({ host }) => {
    const consumer = host.owner && consumers.get(host.id);
    return consumer && clusterKey(consumer.cluster);
  });

  const wanted = [
    addStep(written.filter(({ live }) => !live)),
    updateStep(written.filter(({ live }) => live)),
    fenceStep(fences.filter(({ writes }) => writes.length > 0)),
    removeStep(removalsAfter.get(undefined) ?? []),
  ];
  const steps = chained(wanted.filter(isDefined), needs);
  const repairedHosts = new Set([
    ...described.filter(({ live, touchesBmc }) => live && touchesBmc).map(({ id }) => id),
    ...fences.filter(({ host, bypassesBmc }) => bypassesBmc || !host.owner).map(({ host }) => host.id),
  ]);
  const writtenById = new Map(written.map((change) => [change.id, change]));
  const repairs = steps.filter(({ hosts }) => hosts.some((host) => repairedHosts.has(host)));
  const writes = [...written, ...fences].flatMap((each) => each.writes);
  const foreseen = foresee(fleet, changes, written);
  const pools = new Pools(
    stockAfter(fleet, { written, fences, reserved: reservationsOf(changes, foreseen) }),
  );
  return {
    steps,
    findings: [
      ...(uncompared ? [warning('hardware-unknown', notCompared(uncompared))] : []),
      ...checkAddresses(context, written),
      ...written.flatMap((change) => [
        ...checkOwnerLabels(change),
        ...deferredEdits(change, consumers.get(change.id)),
      ]),
      ...sharedCredentials(fleet, rows),
      ...checkGitOps(fleet, writes),
      ...checkUnwritten(described),
      ...missingCredentials(described),
      ...uncomparedCredentials(described),
      ...checkUnlisted(context, retiring),
      ...removals.findings,
      ...checkLeftovers(context, removals.pruned),
      ...fences.flatMap((each) => checkFence(each, selectors)),
    ],
    isCounted,
    foreseen,
    pools,
    poolOf: (selector) =>
      selector && isCounted(inventoryOfSelector(selector)) ? pools.of(selector) : undefined,
    listing,
    retiring,
    hasBmc: (host) => {
      const live = fleet.hosts.get(host);
      return (
        writtenById.get(host)?.hasBmc ??
        (!live || live.inventory.bmcRefOf(live.object) !== undefined || fencedBmc(live) !== undefined)
      );
    },
    objectOf(id = '') {
      const host = writtenById.get(id) ?? fleet.hosts.get(id);
      return host && hostObjectName(host);
    },
    bmcRepairs: repairs.map(({ id }) => id),
    repairedHosts,
    leavingOrder: removals.leavingOrder,
    strandedIn: (group) => removals.stranded.get(keyOf(group.object)),
    sparesChangedBy: spareChanges(fleet, steps),
    removalAfter: ({ live }) => live && removeStep(removalsAfter.get(clusterKey(live)) ?? []),
  };
}

/** A CSV row takes precedence over documents for the same host, which are usually generated from it. New hosts come first. */
function combine(rows: HostChange[], documented: HostChange[]): HostChange[] {
  const inRows = new Set(rows.map(({ id }) => id));
  const message =
    'the YAML documents are not written, because a CSV row describes the same host. Keep one of the two';
  const fromDocuments = documented.flatMap((change): HostChange[] => {
    if (!inRows.has(change.id)) return [change];
    const unwritten = [{ severity: 'warning' as const, message }];
    return change.writes.length > 0 ? [{ ...change, writes: [], touchesBmc: false, unwritten }] : [];
  });
  // BMCs can share a Secret, which is written with the first of them.
  const seen = new Set<string>();
  const isFirst = ({ object }: ObjectWrite) => !seen.has(objectKey(object)) && seen.add(objectKey(object));
  return sortedBy([...rows, ...fromDocuments], ({ id, live }) => `${live ? 1 : 0}${id}`).map((change) => ({
    ...change,
    writes: change.writes.filter(isFirst),
  }));
}

/** Every selector that can claim a host while the plan runs. An old MachineSet replaces its Machines from its old template. */
function selectorsInUse(fleet: Fleet, changes: ClusterChange[]): HostSelector[] {
  const groups = [...fleet.clusters.values()].flatMap(groupsOf);
  const ofOldSets = groups
    .flatMap((group) => (group.selector ? group.machineSets : []))
    .filter(({ replicas }) => replicas !== 0)
    .map(({ template }) => selectorOfTemplate(fleet.objects.get(template)));
  const planned = changes.flatMap(({ rounds }) => rounds).flatMap((round) => round.groups);
  return [...[...groups, ...planned].map(({ selector }) => selector), ...ofOldSets].filter(isDefined);
}

/** The label keys that these selectors test with these operators, except the provider's owner labels. */
function labelKeys(selectors: HostSelector[], operators: readonly Requirement['operator'][]): Set<string> {
  const requirements = selectors.flat().flatMap(requirementsOf);
  const keys = requirements.filter(({ operator }) => operators.includes(operator)).map(({ key }) => key);
  return new Set(keys.filter((key) => !INVENTORIES.some(({ ownerLabels }) => ownerLabels.includes(key))));
}

function spareChanges(fleet: Fleet, steps: HardwareStep[]): HardwarePlan['sparesChangedBy'] {
  const stepOf = new Map(steps.flatMap(({ id, hosts }) => hosts.map((host) => [host, id])));
  const touched = [...stepOf.keys()].flatMap((id) => fleet.hosts.get(id) ?? []);
  const today = new Pools(touched.map((host) => ({ ...host, spare: isSpare(host) })));
  return (pool) => {
    const before = today.of(pool.selector);
    const entering = pool.spares.filter((host) => stepOf.has(host) && !before.hosts.has(host));
    const leaving = before.spares.filter((host) => !pool.hosts.has(host));
    return [...groupBy([...entering, ...leaving], (host) => stepOf.get(host) ?? '')];
  };
}
