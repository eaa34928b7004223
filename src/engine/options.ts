// The library's options for a run. They are public, so each field is written out. Durations are in milliseconds.
import type { ApplyEvent } from '../applier/events.js';
import type { AfterHost, Gate } from '../applier/options.js';
import type { Drill } from '../simulator/drills.js';
import type { ClusterOptions } from './snapshot.js';
import type { VariableOptions } from './variables.js';

export interface SecretOptions extends VariableOptions {
  /** Where the plan's secrets are, when they are no longer where the plan was made from. */
  files?: readonly string[];
  hardwareCsv?: string;
}

export interface CurrentOptions {
  /** A snapshot, kubectl output or old spec files to stand in for the cluster. */
  current?: readonly string[];
}

/** Sends an event somewhere slow, such as a chat. It should end when its signal is aborted. */
export type Notifier = (event: ApplyEvent, signal: AbortSignal) => unknown;

/** How a run is watched and stopped. */
export interface RunOptions {
  onEvent?: (event: ApplyEvent) => void;
  /** Gets each event in order, once it is done with the one before. The run neither waits for it nor fails with it. */
  notify?: Notifier;
  /** Who to name in the lock and the journal. */
  operator?: string;
  /** Work that was begun with a gate carries on only with a gate, or with `false`. */
  gate?: Gate | false;
  /** What `status` calls the gate. It is stored in the cluster, so it must hold no secret. */
  gateName?: string;
  /** Remembered as the gate is, and retried for as long. */
  afterHost?: AfterHost | false;
  afterHostName?: string;
  gateTimeout?: number;
  hostTimeout?: number;
  lockTimeout?: number;
  /** Park as soon as possible. */
  park?: AbortSignal;
  /** Leave at once, with the workers held and the brakes on. */
  leave?: AbortSignal;
}

export interface TimeOptions {
  /** How long the run may take, or the moment by which it must have parked. */
  window?: number | Date;
  /** How long it stays safe to merge, under GitOps. */
  mergeTimeout?: number;
  /** How long to wait for each provider's controllers. */
  providerTimeout?: number;
}

/** For the steps that change the Tinkerbell stack, or install a release. */
export interface ChartOptions {
  /** The folder of a release's downloads, if it is no longer where the plan was made from. */
  releaseDirectory?: string;
  /** Helm 3 or 4. Unless given, `helm` on the PATH. */
  helmProgram?: string;
  /** How long helm waits for a release. */
  helmTimeout?: number;
  /** Holds charts as `helm pull` names them. With it no registry is contacted. */
  chartDirectory?: string;
  /** Where objects are saved before a release or a CRD is deleted. */
  backupDirectory?: string;
  /** For the registry mirror. Unless given, `REGISTRY_USERNAME` and `REGISTRY_PASSWORD`. */
  registryLogin?: { username: string; password: string };
}

export interface ApplyOptions extends ClusterOptions, SecretOptions, RunOptions, TimeOptions, ChartOptions {}

export interface RehearseOptions
  extends CurrentOptions,
    Pick<RunOptions, 'onEvent' | 'notify' | 'hostTimeout' | 'park' | 'leave'>,
    Pick<ClusterOptions, 'onWarning'>,
    TimeOptions {
  /** What goes wrong once the run has started. */
  faults?: readonly Drill[];
}

export interface VerifyOptions
  extends ClusterOptions,
    CurrentOptions,
    SecretOptions,
    Pick<ChartOptions, 'registryLogin'> {
  /** Ask for each artifact of the unfinished steps. Without this, only clusters are contacted. */
  checkArtifacts?: boolean;
}
