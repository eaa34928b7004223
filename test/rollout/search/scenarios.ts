import type { Task } from '../../../src/rollout/state.js';
import type { FaultName } from './faults.js';
import {
  BLANK_GROUP,
  BLANK_MACHINE,
  changed,
  changedGroup,
  type Group,
  type Machine,
  newRun,
  type World,
} from './world.js';

/** A group, and what the plan does to it. */
export interface GroupPlan {
  name: string;
  role: 'control-plane' | 'worker';
  cluster: number;
  /** Its step, if it has one. */
  kind?: Exclude<Task['kind'], 'discard'>;
  from: number;
  to: number;
  maxSurge: number;
  maxUnavailable: number;
  /** It gets a new template. */
  rolls: boolean;
  /** How many of its Machines are rebuilt by name. No spec is written, and its template is the planned one already. */
  replaces?: number;
  /** A letter for each Machine's rack. With any, the policy has a `rackLabel`. */
  racks?: string;
  autoscaled?: boolean;
  /** A control plane that takes a member out of etcd as it deletes the Machine. */
  unbrakable?: 'talos' | 'k0s';
  /** It builds Machines on spares. */
  claims: boolean;
  /** An earlier plan has halted on a bad image, and left one Machine whose Node is like this. */
  discards?: 'none' | 'starting';
}

export interface Scenario {
  name: string;
  groups: GroupPlan[];
  /** All groups share one pool. */
  spares: number;
  maxHostsDown?: number;
  /** The policy has a `groupOrder`. */
  isOrdered?: boolean;
  /** A GitOps tool writes the specs. */
  isMerged?: boolean;
  hasAfterHost?: boolean;
  /** Machines of the planned template never join. */
  image?: 'bad';
  /** For how many readings a condition must hold. */
  readings: number;
  faults: FaultName[];
  mostFaults: number;
}

type Sketch = Omit<GroupPlan, 'name' | 'role' | 'cluster'>;

const still = (size: number): Sketch => ({
  from: size,
  to: size,
  maxSurge: 1,
  maxUnavailable: 0,
  rolls: false,
  claims: false,
});
const rolling = (size: number, maxSurge = 1, maxUnavailable = maxSurge === 0 ? 1 : 0): Sketch => ({
  ...still(size),
  kind: 'RollingUpdate',
  maxSurge,
  maxUnavailable,
  rolls: true,
  claims: true,
});
const onDelete = (size: number): Sketch => ({ ...rolling(size, 0), kind: 'OnDelete' });
const inPlace = (size: number): Sketch => ({ ...rolling(size, 0), kind: 'InPlace', claims: false });
const talos = (size: number, maxSurge = 1): Sketch => ({
  ...rolling(size, maxSurge),
  kind: 'Stepwise',
  unbrakable: 'talos',
});
const unbraked = (unbrakable: Sketch['unbrakable'], size: number, maxSurge = 1): Sketch => ({
  ...rolling(size, maxSurge),
  kind: 'Unbraked',
  unbrakable,
});
const scaling = (from: number, to: number): Sketch => ({
  ...still(from),
  to,
  kind: to > from ? 'grow' : to > 0 ? 'shrink' : 'remove',
  claims: to > from,
});
const replacing = (size: number, replaces: number): Sketch => ({
  ...still(size),
  kind: 'replace',
  maxSurge: 0,
  replaces,
  claims: true,
});
const inRacks = (racks: string, sketch: Sketch): Sketch => ({ ...sketch, racks });
const reverting = (size: number, discards: Sketch['discards']): Sketch => ({ ...rolling(size), discards });

const NAMES = [
  ['cp', 'web', 'db'],
  ['plane', 'api', 'batch'],
];

const MISHAPS: FaultName[] = ['crash', 'ctrlC', 'sigterm', 'window'];
const TROUBLES: FaultName[] = [
  'failedNode',
  'silentNode',
  'deadBmc',
  'refusingGate',
  'outsideDeletion',
  'handEdit',
  'foreignPause',
  'newSpare',
];

const AFTER_HOST: Partial<Scenario> = {
  hasAfterHost: true,
  faults: [...MISHAPS, 'refusingAfterHost', 'failedNode'],
};

/** Each cluster is a control plane, then its worker groups. Unless told otherwise, any one fault can happen. */
function scenario(
  name: string,
  clusters: Sketch[][],
  spares: number,
  options: Partial<Scenario> = {},
): Scenario {
  const groups = clusters.flatMap((sketches, cluster) =>
    sketches.map(
      (sketch, index): GroupPlan => ({
        ...sketch,
        name: NAMES[cluster][index],
        role: index === 0 ? 'control-plane' : 'worker',
        cluster,
      }),
    ),
  );
  return { name, groups, spares, readings: 1, faults: [...MISHAPS, ...TROUBLES], mostFaults: 1, ...options };
}

export const SCENARIOS: Scenario[] = [
  scenario('whole cluster', [[rolling(1), rolling(1), rolling(1)]], 1, { faults: [...MISHAPS, 'newSpare'] }),
  scenario('control plane, surge 1', [[rolling(3), still(1), still(1)]], 1, { faults: MISHAPS }),
  scenario('control plane, surge 0', [[rolling(3, 0)]], 0),
  scenario('control plane, two faults', [[rolling(3)]], 1, {
    faults: ['failedNode', 'outsideDeletion', 'crash'],
    mostFaults: 2,
  }),
  scenario('Talos, surge 1', [[talos(3)]], 1),
  scenario('Talos, surge 0', [[talos(3, 0)]], 0),
  scenario('Talos, one member', [[talos(1), rolling(1)]], 1, { faults: MISHAPS }),
  scenario('Talos, two clusters', [[talos(1)], [talos(1)]], 2, { maxHostsDown: 1, faults: ['crash'] }),
  scenario('Talos, stale reads', [[talos(3)]], 1, { readings: 2, faults: ['staleRead'] }),
  scenario('Talos, GitOps', [[unbraked('talos', 3)]], 1, { isMerged: true, faults: MISHAPS }),
  scenario('k0s, surge 1', [[unbraked('k0s', 3)]], 1, { faults: [...MISHAPS, 'refusingGate'] }),
  scenario('k0s, surge 0', [[unbraked('k0s', 3, 0)]], 0, { faults: [...MISHAPS, 'failedNode'] }),
  scenario('surge 1', [[still(1), rolling(2), still(1)]], 1),
  scenario('surge 0', [[still(1), rolling(2, 0), still(1)]], 0),
  scenario('surge 2', [[still(1), rolling(2, 2)]], 2, { faults: MISHAPS }),
  scenario('surge 1, unavailable 1', [[still(1), rolling(2, 1, 1)]], 1, { faults: MISHAPS }),
  scenario('unavailable 2', [[still(1), rolling(3, 0, 2)]], 0, { faults: MISHAPS }),
  scenario('OnDelete', [[still(1), onDelete(2)]], 0),
  scenario('InPlace', [[inPlace(1), inPlace(2), inPlace(1)]], 0, { maxHostsDown: 1 }),
  scenario('scale-down', [[still(1), scaling(3, 1), scaling(1, 0)]], 0),
  scenario('growth beside a rollout', [[still(1), scaling(1, 2), rolling(1)]], 2, {
    faults: ['sigterm', 'newSpare'],
  }),
  scenario('maxHostsDown and groupOrder', [[still(1), rolling(1, 0), rolling(1)]], 1, {
    maxHostsDown: 1,
    isOrdered: true,
    faults: MISHAPS,
  }),
  scenario('racks', [[still(1), inRacks('aab', rolling(3, 0, 2)), inRacks('b', rolling(1, 0))]], 0, {
    faults: ['crash'],
  }),
  scenario('racks, InPlace', [[still(1), inRacks('a', rolling(1, 0)), inRacks('b', inPlace(1))]], 0, {
    faults: MISHAPS,
  }),
  scenario('replace workers', [[still(1), replacing(3, 2)]], 0),
  scenario('replace in a control plane', [[replacing(3, 2)]], 1),
  scenario('replace in two groups', [[still(1), replacing(2, 1), replacing(1, 1)]], 1, {
    maxHostsDown: 1,
    faults: MISHAPS,
  }),
  scenario('after-host, surge 1', [[still(1), rolling(2)]], 2, AFTER_HOST),
  scenario('after-host, surge 0', [[still(1), rolling(2, 0)]], 0, AFTER_HOST),
  scenario('after-host, unavailable 2', [[still(1), rolling(3, 0, 2)]], 0, {
    ...AFTER_HOST,
    faults: ['crash', 'refusingAfterHost'],
  }),
  scenario('after-host, control plane', [[rolling(3)]], 1, AFTER_HOST),
  scenario('after-host, replace', [[still(1), replacing(2, 2)]], 0, AFTER_HOST),
  scenario('after-host, InPlace and scale-down', [[still(1), inPlace(1), scaling(3, 1)]], 0, {
    ...AFTER_HOST,
    faults: ['crash', 'refusingAfterHost'],
  }),
  scenario('bad image', [[still(1), rolling(3, 0, 2), rolling(1)]], 1, { image: 'bad', faults: MISHAPS }),
  scenario('discard of a worker, no Node', [[still(1), reverting(1, 'none')]], 0),
  scenario('discard of a worker, unready', [[still(1), reverting(1, 'starting')]], 0),
  scenario('discard in a control plane, no Node', [[reverting(3, 'none')]], 0),
  scenario('discard in a control plane, unready', [[reverting(3, 'starting')]], 0),
  scenario('autoscaled', [[still(1), { ...rolling(2), autoscaled: true }]], 1, {
    faults: ['autoscaler', 'outsideDeletion', 'failedNode'],
  }),
  scenario('hand edits', [[still(1), rolling(2)]], 1, {
    faults: ['hiddenEdit', 'strategyEdit', 'sigterm'],
    mostFaults: 2,
  }),
  scenario('GitOps', [[rolling(1), rolling(1), still(1)]], 1, { isMerged: true, faults: MISHAPS }),
  scenario('two clusters', [[rolling(1)], [rolling(1)]], 1),
  scenario('stale reads', [[rolling(1), rolling(2, 0), still(1)]], 1, {
    readings: 2,
    faults: ['staleRead', 'ctrlC'],
    mostFaults: 2,
  }),
  scenario('any two faults', [[still(1), rolling(1)]], 1, { mostFaults: 2 }),
];

function initialGroup(plan: GroupPlan, isHalted: boolean): Group {
  const { name, role, from, to, discards, rolls, replaces = 0, racks } = plan;
  const template = replaces > 0 ? 'planned' : 'old';
  const hooked = role === 'control-plane';
  const marks = isHalted && { brake: true, isInherited: true };
  const machines = Array.from({ length: from }, (_, index): Machine => {
    const isNamed = index >= to || index < replaces;
    // The plan lists the hosts that it frees.
    const host = ((rolls || replaces > 0) && plan.claims) || isNamed ? 'listed' : 'unlisted';
    return changed(BLANK_MACHINE, {
      id: `${name}-${index + 1}`,
      template,
      host,
      rack: racks?.[index],
      node: 'healthy',
      hooked,
      isNamed,
      wasBraked: !plan.unbrakable,
      ...marks,
    });
  });
  const blank = { plan, ...BLANK_GROUP, replicas: from };
  const present = { template, newest: template, isRendered: replaces > 0 } as const;
  if (!discards)
    return changedGroup(blank, { ...present, sets: hooked ? {} : { [template]: from }, machines });
  const stuck = {
    id: `${name}-${from + 1}`,
    template: 'bad',
    host: 'listed',
    node: discards,
    shield: true,
  } as const;
  return changedGroup(blank, {
    template: 'bad',
    newest: 'bad',
    sets: hooked ? {} : { old: from, bad: 1 },
    hold: hooked ? 'none' : 'inherited',
    machines: [...machines, changed(BLANK_MACHINE, { ...stuck, hooked, wasBraked: true, ...marks })],
  });
}

/** The plan has just been approved, and apply has started. */
export function initialWorld(of: Scenario): World {
  const isHalted = of.groups.some(({ discards }) => discards);
  return {
    scenario: of,
    groups: of.groups.map((plan) => initialGroup(plan, isHalted)),
    specs: of.groups
      .filter(({ role }) => role === 'control-plane')
      .map(() => (of.groups.some(({ replaces }) => replaces) ? 'written' : 'unwritten')),
    listedSpares: of.spares,
    unlistedSpares: 0,
    hasNewSpare: false,
    window: 'open',
    run: newRun('run'),
    outcome: undefined,
    faultsLeft: of.mostFaults,
    isTroubled: false,
  };
}
