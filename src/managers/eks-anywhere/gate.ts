import { EksaKind, TinkerbellKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { annotationOf } from '../../model/marks.js';
import { describeSelector, selects } from '../../model/selector.js';
import type { PlannedRound } from '../../plan/cluster.js';
import type { Round } from '../../planner/change.js';
import { groupBy } from '../../support/collections.js';
import { minorOf } from '../../support/version.js';
import type { HardwareGate } from '../manager.js';
import { type Prediction, rotationOf } from './predict.js';
import { predates, SINCE } from './releases.js';
import { affinityOf, type NodeGroup, selectorOf } from './specs.js';

// The controller counts spares before it applies anything, and stalls if it finds too few. Its count is often wrong,
// but a plan has to satisfy it, so this file repeats its mistakes. See pkg/providers/tinkerbell/reconciler/reconciler.go.

type Demand = PlannedRound['gate'][number];

function surgeOf({ spec }: NodeGroup): number {
  return spec.upgradeRolloutStrategy?.rollingUpdate?.maxSurge ?? 1;
}

/** Of groups that share a selector, the last overwrites the others. Each term counts alone, by its labels only. */
function tally(needs: [NodeGroup, number][]): Demand[] {
  const bySelector = new Map<string, Demand>();
  for (const [group, needed] of needs) {
    for (const { labelSelector } of affinityOf(group.machine.spec)?.required ?? []) {
      const selector = [{ matchLabels: labelSelector.matchLabels }];
      if (labelSelector.matchLabels) bySelector.set(describeSelector(selector), { selector, needed });
    }
  }
  return [...bySelector.values()];
}

/** Only a change of minor asks for spares, and a pin carries over to the unpinned groups after it. */
function upgradeDemands(groups: Prediction[], clusterMinor: string): Demand[] {
  let minor = clusterMinor;
  const needs: [NodeGroup, number][] = [];
  for (const { group, state } of groups) {
    minor = group.pin ?? minor;
    const changesMinor = minorOf(state?.version ?? '') !== minor;
    if (changesMinor && group.strategy.type !== 'InPlace') needs.push([group, surgeOf(group)]);
  }
  return tally(needs);
}

/** The controller uses `count` even for an autoscaled group. */
function growthOf({ group, state }: Prediction): number {
  return Math.max(0, group.spec.count - (state?.replicas ?? 0));
}

/** Growth and new templates are checked apart, against the same spares. */
function otherDemands(groups: Prediction[]): Demand[] {
  const growing = groups.filter((each) => growthOf(each) > 0);
  const rotating = groups.filter((each) => each.state && rotationOf(each, TinkerbellKind.machineTemplate));
  return [
    ...tally(growing.map((each) => [each.group, growthOf(each)])),
    ...tally(rotating.map(({ group }) => [group, surgeOf(group)])),
  ];
}

/** Whether the controller is sure to find the group at another version than it renders. */
export function isUpgraded({ group, state, next }: Prediction): boolean {
  if (!state) return false;
  const arePatchesKnown = state.version !== group.minor && next.version !== group.minor;
  return minorOf(state.version ?? '') !== group.minor || (arePatchesKnown && state.version !== next.version);
}

/** One count by the controller, of the groups that it has yet to write. */
function demandsOf(groups: Prediction[], clusterMinor: string): Demand[] {
  return groups.some(isUpgraded) ? upgradeDemands(groups, clusterMinor) : otherDemands(groups);
}

/** The larger of the controller's two counts: before it writes the control plane, and before it writes the workers. */
export function gateOf(groups: Prediction[]): Round['gate'] {
  const [controlPlane, ...workers] = groups;
  if (!controlPlane) return undefined;
  const { minor } = controlPlane.group;
  const ownPool = selectorOf(controlPlane.group);

  return (spares) => {
    // By the second count, a control plane that grows has taken its hosts.
    const taken = spares.filter((host) => selects(ownPool, host)).slice(0, growthOf(controlPlane));
    const isAsked = ({ needed }: Demand) => needed > 0;
    const first = demandsOf(groups, minor).filter(isAsked);
    const second = demandsOf(workers, minor)
      .filter(isAsked)
      .map(({ selector, needed }) => ({
        selector,
        needed: needed + taken.filter((host) => selects(selector, host)).length,
      }));
    const byPool = groupBy([...first, ...second], ({ selector }) => describeSelector(selector));
    return [...byPool.values()].map((alike) =>
      alike.reduce((most, demand) => (demand.needed > most.needed ? demand : most)),
    );
  };
}

export const HARDWARE_GATE: HardwareGate = {
  // It treats each term's `matchLabels` as a separate selector, and ignores expressions.
  selectorsAsRead: (selectors) =>
    selectors
      .flat()
      .flatMap(({ matchLabels = {} }) => (Object.keys(matchLabels).length > 0 ? [[{ matchLabels }]] : [])),

  whyNoExemption(objects) {
    const controller = objects
      .ofType(EksaKind.cluster)
      .map((cluster) => annotationOf(cluster, EksaAnnotation.componentsVersion))
      .find((version) => predates(version, 'skipContactCheck'));
    return (
      controller &&
      `EKS Anywhere ${controller} changes no cluster until it is gone: the label that skips it works from ${SINCE.skipContactCheck}`
    );
  },
};
