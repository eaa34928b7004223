import { setTimeout as sleep } from 'node:timers/promises';
import { failedWith, type KubeApi } from '../../../src/kube/api.js';
import type { ActiveFaults } from '../../../src/simulator/faults.js';
import type { Log } from '../../../src/simulator/log.js';
import type { Certificate } from './managers.js';
import type { Mirror } from './watch.js';

/** What the stand-ins of one namespace share. */
export interface Room {
  api: KubeApi;
  mirror: Mirror;
  faults: ActiveFaults;
  log: Log;
  certificate: Certificate;
  /** Aborted when the scenario is over. */
  signal: AbortSignal;
}

/** Gives a function that makes one pass over the namespace, and writes only what is still to do. */
export type StandIn = (room: Room) => () => Promise<void>;

const TURN = 250;

/** Rejects if a stand-in fails for another reason than a stale read or a busy server. */
export async function runStandIns(standIns: StandIn[], room: Room): Promise<void> {
  const passes = standIns.map((standIn) => standIn(room));
  while (!room.signal.aborted) {
    for (const pass of passes) {
      await pass().catch((error) => {
        if (!failedWith(error, 'conflict', 'not-found', 'unavailable')) throw error;
      });
    }
    await sleep(TURN);
  }
}
