import type { Outcome } from '../plan/record.js';

/** A new machine goes `provisioning`, `joining`, `ready`. An old one goes `braked`, `draining`, `released`. */
export type HostPhase = 'provisioning' | 'joining' | 'ready' | 'braked' | 'draining' | 'released';

export type EventBody =
  | { type: 'run-started'; digest: string; simulated: boolean; deadline?: string }
  | { type: 'step-started'; step: string }
  /** Sent when the sentence or the count changes. */
  | { type: 'step-progress'; step: string; message: string; done?: number; total?: number }
  /** `already`: it was done before this run began. */
  | { type: 'step-done'; step: string; already: boolean }
  | { type: 'host'; step: string; cluster: string; group?: string; host: string; phase: HostPhase }
  /** The work left, by the host times measured so far. */
  | { type: 'estimate'; minutesLeft: number }
  | { type: 'notice'; severity: 'info' | 'warning'; message: string; step?: string }
  /** The message may run over several lines. */
  | { type: 'run-ended'; outcome: Outcome; message: string };

/** The applier's only output. `--json` prints one event a line. */
export type ApplyEvent = { at: string } & EventBody;
