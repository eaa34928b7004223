/** What `decide` is given and what it answers. It is all plain JSON. Times are in milliseconds. */

import type { TaskKind } from '../plan/step-traits.js';

export interface RolloutState {
  now: number;
  /** When the window closes. */
  deadline?: number;
  request: Request;
  maxHostsDown?: number;
  /** By `Machine.name`. If given, hosts that are down at one time share a rack, and one that has none goes alone. */
  racks?: Record<string, string>;
  /** The operator has given a command to run after each host. */
  hasAfterHost?: boolean;
  /** For how many readings in a row a condition must hold before it is believed. */
  readings: number;
  /** At most one for each cluster. */
  rounds: Round[];
  /** By id. */
  pools: Record<string, Pool>;
  /** The answers to this reading's `ask` actions, by their `key`. None is kept for the next reading. */
  answers: Record<string, Answer>;
  memory: Memory;
}

/** What is asked of the run. `run`, `park` and `stop` pace a rollout over many turns. The others only set or lift marks. */
export type Request =
  | 'run'
  /** `refit park`: start nothing, and finish the swaps that have begun. A closed window means the same. */
  | 'park'
  /** Ctrl-C: as `park`, but start no further drain of a worker. */
  | 'stop'
  /** Hold and brake everything, ahead of work that could start a rollout. */
  | 'secure'
  /** Only brake, ahead of a change of controllers. */
  | 'brake'
  /** The run has parked: hold the workers. At a second reading, lift the brakes that nothing needs any more. */
  | 'rest'
  /** The run has halted, or must end at once: hold the workers, and keep every brake. */
  | 'leave'
  | 'abandon';

/** One round of one cluster. */
export interface Round {
  id: string;
  cluster: string;
  /**
   * `ahead`: other steps come before its write. `due`: the write is next, and none of it has landed. `writing`: part of
   * it has, or a merge is awaited. `over`: every step has done its work, and only the marks are left.
   */
  stage: 'ahead' | 'due' | 'writing' | 'written' | 'over';
  /** The step that writes its specs. Rounds share one where it edits their class. */
  writer?: string;
  /** A GitOps tool makes the write, so it can land at any time. */
  isMerged?: boolean;
  /** Some object of the cluster bears a mark of this round. */
  isMarked: boolean;
  /** The cluster's manager bears a pause of refit's that this round must lift. */
  isPaused?: boolean;
  /** Its manager would go on to the next hop once the control plane has rolled, and has yet to be paused for that. */
  wouldChain?: boolean;
  /** Its manager says that it has yet to render the specs. What to tell the operator of that. */
  unrendered?: string;
  /** What its manager reports. `isFinal` if only another edit can clear it. */
  failure?: { message: string; isFinal: boolean };
  /** Says so if two Machines have claimed one host. */
  doubleClaim?: string;
  /** For how long nothing may roll before its marks go. */
  quietFor?: number;
  /** The spares that its manager wants to see free until it has rendered the specs. */
  reserves: { pool: string; hosts: number }[];
  groups: Group[];
}

export interface Group {
  id: string;
  /** `gpu`, or `control plane`. */
  label: string;
  role: 'control-plane' | 'worker';
  presence: 'absent' | 'present' | 'deleting';
  replicas: number;
  maxUnavailable: number;
  autoscaled?: boolean;
  /** A control plane that takes a member out of etcd without waiting for hooks. Its Machines get no brake. */
  isUnbrakable?: boolean;
  /** The size that refit has set, under a strategy that replaces nothing. `replicas` is still its owner's. */
  steeredSize?: number;
  /** `inherited`: refit's, from another plan or round. `foreign`: somebody else's pause. */
  hold: 'none' | 'own' | 'inherited' | 'foreign';
  /** It has been edited under its hold, or is held for an edit to its class. */
  mayBeEdited?: boolean;
  /** Its controller has yet to read its spec. */
  isUnobserved?: boolean;
  /** How its object compares with the plan. It counts only once the round is written. */
  verdict: Verdict;
  /**
   * This round's record of the group's machine template. `begun`: it has been released with that template. `broken`:
   * the template has changed since.
   */
  seal: 'none' | 'verified' | 'begun' | 'broken';
  /** The round's unfinished steps on this group, in order. */
  tasks: Task[];
  /** A control plane's are listed oldest first. */
  machines: Machine[];
  /** A control plane has none. */
  sets: MachineSet[];
  /** The Nodes of a MachinePool that has no Machines. */
  bareNodes?: string[];
  debts?: Debt[];
}

/** A host that refit has let go, and for which the after-host command has yet to pass. */
export interface Debt {
  /** Its Machine's id, which may be gone. */
  machine: string;
  name: string;
  /** Otherwise the command is due as soon as the host has gone, as in a scale-down. */
  isReplaced: boolean;
}

/**
 * `isRendered`: its controller has written it, and will not do so again. With `after`, it is as planned only once nothing
 * has changed for that long, which `generation` would show.
 */
export type Verdict =
  | { is: 'as-planned'; isRendered?: boolean; after?: number; generation?: number; message?: string }
  | { is: 'awaited' | 'deviates'; message: string };

export interface MachineSet {
  id: string;
  replicas: number;
  /** It matches the group's machine template. */
  isCurrent: boolean;
  /** The fields in which it does not. */
  difference?: string;
}

export interface Machine {
  id: string;
  /** What the plan calls it: its host, if it has one. */
  name: string;
  set?: string;
  /** It has claimed a host. */
  hasHost: boolean;
  hasNode: boolean;
  upToDate: boolean;
  deleting: boolean;
  /** It has a healthy Node, and is not being deleted. */
  healthy: boolean;
  /** Its Node is unhealthy in any way. `unreachable` and `needsRemediation` imply it. */
  failed?: boolean;
  /** Its Node takes work although it has failed, as under disk pressure. */
  isReady?: boolean;
  unreachable?: boolean;
  needsRemediation?: boolean;
  /** Its control plane's controller has yet to remove its etcd member, which a held one never does. */
  awaitsCleanup?: boolean;
  /** Somebody else has annotated it to be deleted first. */
  isChosen?: boolean;
  /** It has been joining, or deleting, for longer than the host timeout. */
  isOverdue?: boolean;
  /** What its controller says is out of date. */
  difference?: string;
  /**
   * Why the round's steps list its host. A later Machine on that host is listed too, but is not `original`.
   * Only `replaced` names the Machine itself.
   */
  listedAs?: 'outdated' | 'retired' | 'replaced' | 'scale-down' | 'discarded';
  marks: MachineMark[];
  /** The after-host command has passed for it, as the replacement of the Machine with this id. */
  replaces?: string;
  /** Its brake is from another plan or round. */
  isInherited?: boolean;
}

/** `original`: it was there before the round released its group. */
export type MachineMark = 'brake' | 'shield' | 'leaving' | 'original';

/** A step that moves a group's hosts. */
export interface Task {
  step: string;
  kind: TaskKind;
  /** An extension may update a Machine that is then never deleted, and so never reaches its brake. */
  mayBeInPlace?: boolean;
  /** The steps that it needs are done. */
  isDue: boolean;
  /** Its group has been released for it, by this run or an earlier one. */
  isBegun: boolean;
  /** This one reading shows its work done. */
  isComplete: boolean;
  /** It must look complete for this long, since its controller may only have yet to start. */
  completeAfter?: number;
  /** Its group's place in the policy's `groupOrder`. */
  rank?: number;
  /** Its step's place in the plan, which decides among groups of one rank. */
  order?: number;
  hostsLeft: number;
  /** The size that a scale-down leaves. Until the write, its group's `replicas` is the old one. */
  shrinksTo?: number;
  /** Estimates of one host's whole turn, and of its drain alone. */
  hostTime: number;
  drainTime: number;
  /** Where it claims hosts, and how many must be free for it to start. For `grow`, the size that it grows to. */
  claims?: { pool: string; hosts: number };
  /** Spares that it could claim, and that the plan does not list. */
  unlistedSpares: string[];
  /** Says so if its group is on a host that the plan does not list. */
  unlistedMember?: string;
}

export interface Pool {
  /** How many spares it has. */
  free: number;
  /** The ids of the pools that share hosts with it, and its own. */
  overlaps: string[];
}

/** The checks that need more than the reading. */
export type Question = 'server' | 'data' | 'budgets' | 'gate' | 'afterHost';

export type Answer = 'pass' | Wait;

/** Why a step cannot go on just now. */
export interface Wait {
  /** `turn`: for spares or a cap that other steps are using. `window`: for a later run. */
  for: 'cluster' | 'gate' | 'turn' | 'window';
  message: string;
  /** A check has yet to answer, and none has refused. */
  undecided?: boolean;
}

/** They are carried out in order, up to the first that fails. */
export type Action =
  /** If a decision has any of these, it has nothing else: answer them and decide again, with the same memory. */
  | {
      do: 'ask';
      key: string;
      question: Question;
      group: string;
      machine: string;
      step?: string;
      replacement?: string;
    }
  /** Check the step's preconditions, and record that it has started. */
  | { do: 'begin'; step: string }
  /** Write the specs, or wait for their merge. The step gets no `report` in the same turn. */
  | { do: 'write'; step: string }
  | { do: 'mark' | 'unmark'; machine: string; marks: MachineMark[] }
  /** `hold-for-edit` also notes the group's generation. `adopt` makes an inherited hold this round's. */
  | { do: 'hold' | 'hold-for-edit' | 'adopt'; group: string }
  /** Record the group's machine template, and with `step`, that the step has begun. */
  | { do: 'seal'; group: string; step?: string }
  /** Lift refit's hold. */
  | { do: 'release'; group: string }
  /** Lift the brake of a Machine that is marked for deletion, which starts its drain. */
  | { do: 'let-go'; machine: string; step?: string }
  | { do: 'delete'; machine: string; step: string }
  /** Record a debt, mark the Machine that it was paid with, and remove the record. */
  | { do: 'owe'; group: string; machine: string; isReplaced: boolean }
  | { do: 'pair'; machine: string; replaces: string }
  | { do: 'settle'; round: string; machine: string }
  /** Take the control plane's own hook off a deleted Machine that never had a Node. */
  | { do: 'skip-cleanup'; machine: string }
  /** Set a control plane's size and the strategy under which it replaces nothing, and lift refit's hold. */
  | { do: 'steer'; group: string; size: number }
  /** Give it back its own size and strategy. `hold-for-edit` and `clear` do that too. */
  | { do: 'unsteer'; group: string }
  | { do: 'scale'; set: string; replicas: number }
  /** Remove every mark of refit's: from the manager, then these groups, then their Machines, and the seals last. */
  | { do: 'clear'; round: string; groups: string[] }
  | { do: 'pause' | 'unpause' | 'wake'; round: string }
  /** The step is under way, or with `isPending` has yet to start. Without `wait`, nothing is in its way. */
  | { do: 'report'; step: string; wait?: Wait; isPending?: boolean; motion?: string }
  /** The step has done its work. */
  | { do: 'finish'; step: string }
  | { do: 'notice'; severity: 'info' | 'warning'; message: string; step?: string }
  /** End the run, and then decide once more, with the request `leave`. `isStale`: only a new plan can go on. */
  | { do: 'halt'; message: string; isStale?: boolean };

export interface Decision {
  actions: Action[];
  memory: Memory;
  /** When a timer runs out or a window stops fitting. Until then, the same reading gives the same actions. */
  wakeAt?: number;
}

/** By the id of a group or a round. A run starts with none. Losing it may delay an action, but never permits one. */
export type Memory = Record<string, Notes>;

export interface Notes {
  timers?: { [Name in TimerName]?: Timer };
  /** Why the round is still open. */
  awaited?: string;
  /** The group is what the plan predicted. */
  isVerified?: boolean;
  /** This run has seen it unedited, so an edit is news, and not a reason why the plan was stale all along. */
  wasSound?: boolean;
  /** This run found time for the round's write, so its control plane goes ahead. */
  isCommitted?: boolean;
  /** A move did not fit the window, so the group parks for the rest of the run. */
  isOutOfTime?: boolean;
  /** Machines that have passed the gate ahead of the group's release. */
  cleared?: string[];
  /** The rack of the hosts that this run has let go, and that have yet to be replaced. */
  rack?: string;
  /** New Machines that have never been seen with a Node, each with its `difference`. */
  newcomers?: Record<string, string>;
  /** MachineSets that do not match the group, each with its `difference`, or '' if it was there at the first reading. */
  sets?: Record<string, string>;
}

export type TimerName =
  'verdict' | 'deviation' | 'failure' | 'canary' | 'claims' | 'steady' | 'complete' | 'rest' | 'quiet';

/** A condition has held since then, for that many readings. It starts again when `subject` changes. */
interface Timer {
  since: number;
  readings: number;
  subject?: string | number;
}
