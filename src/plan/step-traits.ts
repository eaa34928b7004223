import type { ClusterId } from '../model/cluster.js';
import type { ProviderId } from '../model/provider.js';
import { clusterOf, isClusterStep, type Step, type StepKind, type StepOf } from './step.js';

/** What general code needs to know about a step. An absent trait does not apply. */
interface Traits {
  /** What it works on. `stack` and `providers` are the management cluster's own components. */
  area: 'cluster' | 'nodes' | 'class' | 'hardware' | 'stack' | 'providers';
  /** The clusters that it leaves marks on, if it belongs to none. */
  reaches?: ClusterId[];
  /** It writes its round's specs, unless a GitOps tool does. */
  writesSpecs?: boolean;
  /** It comes before its round's specs, so it is done once they are written. */
  precedesSpecs?: boolean;
  /** refit writes nothing, and waits for a controller to. */
  onlyChecks?: boolean;
  /** It changes objects that its `writes` do not show. */
  hasOtherWrites?: boolean;
  /** It is done even if some of its writes are never made. */
  hasOptionalWrites?: boolean;
  /** It reads hidden text from the user's files that its `writes` do not show. */
  readsFiles?: boolean;
  installs?: 'charts' | 'providers';
  /** The providers that it upgrades. */
  upgrades?: (ProviderId & { to: string })[];
  /** The release of the clusters' manager that it installs, and the one before. */
  release?: { from: string; to: string };
  /** It replaces controllers or what they depend on, so every cluster is braked meanwhile. */
  changesControllers?: boolean;
  /** The forecast's allowance for a step that moves no host. */
  seconds?: number;
  /** What becomes of its `hosts` in the inventory. */
  listsHosts?: 'added' | 'updated' | 'removed';
  drains?: string[];
  /** The hosts that it drains become spares, which any claim wipes. */
  givesUpDisks?: boolean;
  /** It provisions new machines. */
  buildsHosts?: boolean;
  mayWipe?: string[];
  resizes?: { from: number; to: number };
  /** How many machines it may take away before their replacements are ready. */
  mostDown?: number;
  /** Its nodes are not drained through Machines, so refit cannot hold them back one by one. */
  hasNoBrakes?: boolean;
  /** An extension may update its nodes without draining them. Those that it does not still have brakes. */
  mayBeInPlace?: boolean;
}

const TRAITS = {
  'spec.update': () => ({ area: 'cluster', writesSpecs: true }),
  'template.regenerate': ({ writes }) => ({ area: 'cluster', onlyChecks: writes.length === 0 }),
  'template.remove': () => ({ area: 'cluster', hasOptionalWrites: true }),
  'kubeadm.sync': ({ repairs: { length } }) => ({
    area: 'cluster',
    onlyChecks: length === 0,
    hasOtherWrites: length > 0,
  }),
  'pods.await': () => ({ area: 'cluster', onlyChecks: true, seconds: 120 }),
  'class.apply': ({ reaches }) => ({ area: 'class', reaches }),
  'nodes.rollout': ({ hosts, mayWipe, strategy, maxUnavailable, retires, mayBeInPlace }) => {
    const hasNoBrakes = strategy === 'InPlace' || strategy === 'Provider' || strategy === 'Unbraked';
    const replaces = strategy !== 'InPlace';
    return {
      area: 'nodes',
      drains: hosts,
      givesUpDisks: replaces,
      buildsHosts: replaces,
      mostDown: replaces ? Math.max(maxUnavailable, retires ? 1 : 0) : 0,
      mayWipe,
      hasNoBrakes,
      mayBeInPlace,
    };
  },
  'nodes.replace': ({ hosts, mayWipe }) => ({
    area: 'nodes',
    drains: hosts,
    givesUpDisks: true,
    buildsHosts: true,
    mostDown: 1,
    mayWipe,
  }),
  'nodes.scale': ({ hosts, mayWipe, from, to }) => ({
    area: 'nodes',
    drains: hosts,
    givesUpDisks: to < from,
    buildsHosts: to > from,
    mayWipe,
    resizes: { from, to },
  }),
  'nodes.discard': ({ hosts }) => ({
    area: 'cluster',
    precedesSpecs: true,
    drains: hosts,
    givesUpDisks: true,
  }),
  'hardware.add': ({ mayWipe }) => ({ area: 'hardware', listsHosts: 'added', mayWipe }),
  'hardware.update': ({ mayWipe }) => ({ area: 'hardware', listsHosts: 'updated', mayWipe }),
  'hardware.remove': () => ({ area: 'hardware', listsHosts: 'removed' }),
  'chart.upgrade': () => ({
    area: 'stack',
    installs: 'charts',
    changesControllers: true,
    readsFiles: true,
    seconds: 180,
  }),
  'chart.uninstall': () => ({ area: 'stack', installs: 'charts', changesControllers: true }),
  'crd.adopt': () => ({ area: 'stack' }),
  'crd.migrate': () => ({ area: 'stack' }),
  'crd.delete': () => ({ area: 'stack' }),
  'cert-manager.upgrade': () => ({ area: 'providers', changesControllers: true, seconds: 180 }),
  'provider.upgrade': ({ providers }) => ({
    area: 'providers',
    installs: 'providers',
    upgrades: providers,
    changesControllers: true,
    seconds: 300,
  }),
  'release.install': ({ from, to }) => ({
    area: 'providers',
    installs: 'providers',
    release: { from, to },
    changesControllers: true,
    seconds: 120,
  }),
} satisfies { [Kind in StepKind]: (step: StepOf<Kind>) => Traits };

/** A view can draw a step of a kind that it does not know. */
export function traitsOf(step: Step): Traits {
  const row = TRAITS[step.kind] as ((step: Step) => Traits) | undefined;
  return row?.(step) ?? { area: 'cluster' };
}

type Rows = typeof TRAITS;
type StepWith<Some> = StepOf<
  { [Kind in keyof Rows]: ReturnType<Rows[Kind]> extends Some ? Kind : never }[keyof Rows]
>;

/** A controller moves the machines, and refit paces it. */
export type NodeStep = StepWith<{ area: 'nodes' }>;
/** It renews nodes, and keeps its group's size. */
export type RolloutStep = StepOf<'nodes.rollout' | 'nodes.replace'>;
export type DrainingStep = StepWith<{ drains: string[] }>;
export type HardwareStep = StepWith<{ area: 'hardware' }>;

export const isNodeStep = (step: Step): step is NodeStep => traitsOf(step).area === 'nodes';
export const isRollout = (step: Step) => step.kind === 'nodes.rollout' || step.kind === 'nodes.replace';
export const isDrainingStep = (step: Step): step is DrainingStep => traitsOf(step).drains !== undefined;
export const isHardwareStep = (step: Step): step is HardwareStep => traitsOf(step).area === 'hardware';
export const givesUpDisks = (step: Step): step is DrainingStep => traitsOf(step).givesUpDisks === true;
export const buildsHosts = (step: Step): step is NodeStep => traitsOf(step).buildsHosts === true;
export const hasNoBrakes = (step: Step) => traitsOf(step).hasNoBrakes === true;
export const onlyChecks = (step: Step) => traitsOf(step).onlyChecks === true;
export const drainedBy = (step: Step) => traitsOf(step).drains ?? [];
export const hostsAtRisk = (step: Step) => traitsOf(step).mayWipe ?? [];

/** By how many machines it changes its group's size. */
export function growthOf(step: Step): number {
  const { from = 0, to = 0 } = traitsOf(step).resizes ?? {};
  return to - from;
}

/** It changes the management cluster's own components. A run does not park between two of these. */
export const isComponentStep = (step: Step) => ['stack', 'providers'].includes(traitsOf(step).area);

/** The clusters that a step can leave marks on. */
export function clustersOf(step: Step): ClusterId[] {
  return isClusterStep(step) ? [clusterOf(step)] : (traitsOf(step).reaches ?? []);
}

/** The cluster whose specs it writes, if it does. */
export function specsWrittenBy(step: Step): ClusterId | undefined {
  return traitsOf(step).writesSpecs ? clustersOf(step)[0] : undefined;
}

type Strategy = Extract<Step, { kind: 'nodes.rollout' }>['strategy'];
/** `replace` rolls only named Machines. `remove` shrinks a group to nothing. */
export type TaskKind = Strategy | 'replace' | 'grow' | 'shrink' | 'remove' | 'discard';

/** How the step moves its machines. The forecast and apply both pace by this. */
export function taskKindOf(step: DrainingStep): TaskKind {
  if (step.kind === 'nodes.discard') return 'discard';
  if (step.kind === 'nodes.replace') return 'replace';
  if (step.kind === 'nodes.rollout') return step.strategy;
  if (step.to === 0) return 'remove';
  return step.to < step.from ? 'shrink' : 'grow';
}
