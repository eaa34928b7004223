// The format of a scenario. docs/conformance.md has an example.
import type { ClusterApiVersion } from '../../src/api/versions.js';
import type { Outcome } from '../../src/plan/record.js';
import type { MachineEvent } from '../../src/simulator/log.js';
import type { Edit, Files } from './files.js';
import type { Stage } from './stage.js';

export interface Scenario {
  name: string;
  start: Start;
  /** Each begins where the last one ended, since building a cluster is the dearest part. */
  acts: Act[];
}

export interface Start extends Files {
  /** The API version that the controllers must store. Unless it is given, either will do. */
  clusterApi?: ClusterApiVersion;
  /** Flux applies these files, and every later edit that refit paces. */
  flux?: boolean;
}

export interface Act {
  name?: string;
  edit?: Edit;
  /** Hosts or labels, as `--replace` takes them. A group stands for the host of its newest Machine. */
  replace?: string[];
  /** As `--prune-hardware`. */
  pruneHardware?: boolean;
  /** The edit is planned, and then written without refit. That holds the plan to what the controllers do alone. */
  byHand?: boolean;
  /** Applies the last act's plan again instead of making one, or that of the act with this number. */
  resume?: true | number;
  /** Under Flux, nobody merges while refit waits for this long, in milliseconds. */
  mergeTimeout?: number;
  /** In the order in which they strike. Each must strike. */
  faults?: Fault[];
  expect: Expectation;
}

export interface Fault {
  /** Before the plan is made, unless it is given. */
  at?: Moment;
  do: Action;
}

/** A group goes by its name in the plan, or `control-plane`. */
export type Moment =
  /** Just after refit's first write of that sort. */
  | 'braked'
  | 'held'
  | 'spec written'
  | 'released'
  | 'brake lifted'
  /** When the first Machine of the group gets that far. */
  | { group: string; event: MachineEvent['type'] };

export type Action =
  /** As SIGKILL: none of the run's later requests is sent. The controllers go on alone, and then it is run again. */
  | 'kill'
  /** As Ctrl-C. */
  | 'park'
  /** As SIGTERM. */
  | 'leave'
  | 'repair'
  | { breakImage: string }
  /** A host, or a group: then its newest Machine among those from before the act that are not being deleted. */
  | { failNode: string }
  | { silenceNode: string }
  | { killBmc: string }
  | ((stage: Stage) => unknown);

/** The reason that a controller gives, or else what shows: a Machine with no Node, or a spec that is never reconciled. */
export type Stall = 'ReconcileFailed' | 'ClusterInvalid' | 'HardwareInvalid' | 'no Node' | 'silent';

export interface Expectation {
  /** The code of an error that blocks the plan. The edit is then undone, unless it is written by hand. */
  blocked?: string;
  /**
   * The server refuses the files, and so does `plan` or `verify`. The edit is then undone. `upstream` is for a schema
   * or a webhook's rule that the simulator lacks, so only the real server is asked. Without `blocked`, such an act is
   * left out on the simulator.
   */
  refused?: true | 'upstream';
  /** How the run ends. `done` unless given. */
  outcome?: Outcome;
  /** Why the controllers cannot finish. Unless it is given, they must finish a run that is done or a write by hand. */
  stall?: Stall;
  /** Matches the message with which the run ends. */
  message?: RegExp;
  /** Every group whose template has another name afterwards, as `web/infrastructure` or `web/bootstrap`. */
  rotated?: string[];
  /** Every Machine that goes, in order, by its host or its group. Those in an inner list go in any order. */
  gone?: (string | string[])[];
  /** Where new Machines race with refit's halt: at most so many hosts are wiped, and only new Machines may go. */
  wipesAtMost?: number;
  /** Every group that has another size afterwards. */
  sizes?: Record<string, number>;
  /** Every group whose rollout the plan calls only possible. */
  possible?: string[];
  /** The most Machines that a group has at once, and the fewest Nodes that may serve. */
  bounds?: Record<string, { peak: number; floor: number }>;
  /** Codes of findings that the plan has, among others. */
  findings?: string[];
  /** Anything else. */
  also?: (stage: Stage) => unknown;
}

export const times = (count: number, group: string): string[] => Array(count).fill(group);

export const killedAt = (...moments: Moment[]): Fault[] => moments.map((at) => ({ at, do: 'kill' }));

/** The moments of one replacement in a group that surges. */
export const through = (group: string): Moment[] =>
  (['created', 'ready', 'marked', 'drained'] as const).map((event) => ({ group, event }));

/** So many Machines of `web` go, within these bounds. */
export const rolls = (count: number, peak: number, floor: number) => ({
  gone: times(count, 'web'),
  bounds: { web: { peak, floor } },
});
