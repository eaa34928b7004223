import { STRATEGY } from '../api/cluster-api.js';
import { parseFields } from '../api/view.js';
import type { Json } from '../support/json.js';

export interface Strategy {
  /** One of the plan's `ROLLOUT_STRATEGIES`, `Hosted` for a control plane of pods, or one that refit does not know. */
  type: string;
  maxSurge: number;
  maxUnavailable: number;
}

/** A MachinePool rolls as its provider sees fit. */
export const POOL_STRATEGY: Strategy = { type: 'Provider', maxSurge: 0, maxUnavailable: 0 };

/** How refit takes single Machines away: each is deleted before its replacement is built. */
export const ONE_AT_A_TIME: Strategy = { type: 'OnDelete', maxSurge: 0, maxUnavailable: 1 };

/** With fewer members than this, etcd cannot lose one. */
export const FEWEST_TO_LOSE_ONE = 3;

function resolve(value: Json | undefined, replicas: number, round: (share: number) => number) {
  if (typeof value === 'number') return value;
  const percent = typeof value === 'string' ? /^(\d+)%$/.exec(value)?.[1] : undefined;
  return percent === undefined ? undefined : round((Number(percent) * replicas) / 100);
}

/** A MachineDeployment's strategy in whole machines, rounded as its controller rounds. */
export function workerStrategy(strategy: Json | undefined, replicas: number): Strategy {
  const { type = 'RollingUpdate', ...written } = parseFields(STRATEGY, strategy);
  if (type !== 'RollingUpdate') return { type, maxSurge: 0, maxUnavailable: 1 };
  const maxSurge = resolve(written.maxSurge, replicas, Math.ceil) ?? 1;
  const unavailable = resolve(written.maxUnavailable, replicas, Math.floor) ?? 0;
  return { type, maxSurge, maxUnavailable: maxSurge === 0 && unavailable === 0 ? 1 : unavailable };
}

/** A control plane moves one machine at a time. Its controller reads a percentage as 0. */
export function controlPlaneStrategy(strategy: Json | undefined): Strategy {
  const { type = 'RollingUpdate', maxSurge: written } = parseFields(STRATEGY, strategy);
  const maxSurge = type === 'RollingUpdate' && Number(written ?? 1) === 1 ? 1 : 0;
  return { type, maxSurge, maxUnavailable: 1 - maxSurge };
}
