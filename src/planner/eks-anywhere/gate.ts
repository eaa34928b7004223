import { Kind } from '../../kube/kinds.js';
import type { Labels } from '../../kube/label-selector.js';
import { describeSelector, selects } from '../../model/selector.js';
import type { PlannedRound } from '../../plan/cluster.js';
import { groupBy } from '../../support/collections.js';
import { minorOf } from '../../support/version.js';
import type { Round } from '../change.js';
import type { GroupInput, Prediction } from './predict.js';
import { affinityOf, type NodeGroup, selectorOf } from './specs.js';

// The controller counts spares before it applies anything, and stalls if it finds too few. Its sums are often
// wrong, but they are the ones to get past, so this file makes the same mistakes on purpose.

type Demands = PlannedRound['gate'];

function surgeOf({ spec }: NodeGroup): number {
  return spec.upgradeRolloutStrategy?.rollingUpdate?.maxSurge ?? 1;
}

/** Of groups that share a selector, the last overwrites the others. Each term counts alone, by its labels only. */
function tally(needs: [NodeGroup, number][]): Demands {
  const bySelector = new Map<string, Demands[number]>();
  for (const [group, needed] of needs) {
    for (const { labelSelector } of affinityOf(group.machine.spec)?.required ?? []) {
      const selector = [{ matchLabels: labelSelector.matchLabels }];
      if (labelSelector.matchLabels) bySelector.set(describeSelector(selector), { selector, needed });
    }
  }
  return [...bySelector.values()];
}

/** Only a change of minor asks for spares, and a pin carries over to the unpinned groups after it. */
function upgradeDemands(groups: Standing[], clusterMinor: string): Demands {
  let minor = clusterMinor;
  const needs: [NodeGroup, number][] = [];
  for (const { group, version } of groups) {
    minor = group.pin ?? minor;
    if (group.strategy.type !== 'InPlace' && minorOf(version ?? '') !== minor)
      needs.push([group, surgeOf(group)]);
  }
  return tally(needs);
}

/** Growth and new templates are checked apart, against the same spares. An autoscaled group's count is believed. */
function otherDemands(groups: Standing[]): Demands {
  const growing = groups.filter(({ group, replicas }) => group.spec.count > replicas);
  const rotating = groups.filter(({ rotates }) => rotates);
  return [
    ...tally(growing.map(({ group, replicas }) => [group, group.spec.count - replicas])),
    ...tally(rotating.map(({ group }) => [group, surgeOf(group)])),
  ];
}

/** A group that the controller has yet to write. */
export interface Standing {
  group: NodeGroup;
  version?: string;
  replicas: number;
  upgrades: boolean;
  rotates: boolean;
}

export function standingOf({ group, state }: GroupInput, { change, state: next }: Prediction): Standing {
  const version = state?.version;
  const isKnownExactly = next.version !== group.minor && version !== group.minor;
  const upgrades = minorOf(version ?? '') !== group.minor || (isKnownExactly && version !== next.version);
  return {
    group,
    version,
    replicas: state?.replicas ?? 0,
    upgrades: state !== undefined && upgrades,
    rotates:
      state !== undefined &&
      change.templates.some(({ templateKind }) => templateKind === Kind.machineTemplate.kind),
  };
}

function pass(groups: Standing[], clusterMinor: string): Demands {
  return groups.some(({ upgrades }) => upgrades)
    ? upgradeDemands(groups, clusterMinor)
    : otherDemands(groups);
}

/** The larger of the controller's two counts: before it writes the control plane, and before it writes the workers. */
export function gateOf(groups: Standing[]): Round['gate'] {
  const [controlPlane, ...workers] = groups;
  if (!controlPlane) return undefined;
  const { minor, spec } = controlPlane.group;
  const growth = Math.max(0, spec.count - controlPlane.replicas);

  return (spares: readonly { labels: Labels }[]) => {
    const claimed = spares
      .filter(({ labels }) => selects(selectorOf(controlPlane.group), labels))
      .slice(0, growth);
    const second = pass(workers, minor).map(({ selector, needed }) => ({
      selector,
      needed: needed && needed + claimed.filter(({ labels }) => selects(selector, labels)).length,
    }));
    const demands = [...pass(groups, minor), ...second].filter(({ needed }) => needed > 0);
    return [...groupBy(demands, ({ selector }) => describeSelector(selector)).values()].map((alike) =>
      alike.reduce((most, demand) => (demand.needed > most.needed ? demand : most)),
    );
  };
}
