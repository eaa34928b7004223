import type { KubeApi } from '../kube/api.js';
import type { Bindings } from '../plan/bindings.js';
import type { SecretSource } from '../secrets/redact.js';
import type { Clock } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import type { ApplyEvent } from './events.js';
import type { ProviderOptions } from './handlers/providers/options.js';
import type { StackOptions } from './handlers/stack/options.js';

export interface GateRequest {
  cluster: string;
  /** `control-plane` for the control plane. */
  group: string;
  host: string;
  node?: string;
}

/** The operator's own check before a host is let go. It is asked again until it passes. */
export type Gate = (
  request: GateRequest,
  signal: AbortSignal,
) => Promise<{
  passed: boolean;
  detail?: string;
  /** The check itself cannot be made, so the run halts instead of asking again. */
  isBroken?: boolean;
}>;

/** `host` and `node` are those that the gate was asked about. The new ones are absent where nothing replaces the host. */
export interface AfterHostRequest extends GateRequest {
  newHost?: string;
  newNode?: string;
}

/** The operator's own work once a host has gone and its replacement is ready. It is asked again until it passes. */
export type AfterHost = (request: AfterHostRequest, signal: AbortSignal) => ReturnType<Gate>;

/** How long a gate may take to end once its signal is aborted. */
export const GATE_GRACE = SECOND;

/** Durations are in milliseconds. */
export interface ApplyOptions extends StackOptions, ProviderOptions {
  api: KubeApi;
  clock?: Clock;
  secrets?: SecretSource;
  /** Given in a rehearsal, since the simulated cluster does not hold the plan's key. */
  bindings?: Bindings;
  onEvent?: (event: ApplyEvent) => void;
  /** Who to name in the lock and the journal. */
  operator?: string;
  simulated?: boolean;
  /** When the window closes, as a time on `clock`. */
  deadline?: number;
  gate?: Gate | false;
  gateName?: string;
  afterHost?: AfterHost | false;
  afterHostName?: string;
  gateTimeout?: number;
  hostTimeout?: number;
  lockTimeout?: number;
  /** How long it stays safe to merge, under GitOps. */
  mergeTimeout?: number;
  pollInterval?: number;
  /** As `refit park`: start nothing, and finish the swaps that have begun. */
  onlyParks?: boolean;
  /** Park as soon as possible, and drain no further worker. */
  park?: AbortSignal;
  /** Leave at once, with the workers held and the brakes on. If its reason is a `RefitError`, the run halts with that. */
  leave?: AbortSignal;
}

export const operatorOf = ({ operator = 'unknown' }: ApplyOptions) => operator;
