import { expect } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import type { ApplyOptions } from '../../src/applier/options.js';
import type { KubeApi, KubeWrite } from '../../src/kube/api.js';
import { Kind } from '../../src/kube/kinds.js';
import type { Plan } from '../../src/plan/plan.js';
import type { Simulation } from '../../src/simulator/simulation.js';
import { intercepting, marksIn, POLL_INTERVAL } from './operator.js';

export interface Scene {
  world: Simulation;
  plan: Plan;
  /** For each run. `api` is the one that dies, for anything else that writes, such as helm. */
  options?: Partial<ApplyOptions> | ((api: KubeApi) => Partial<ApplyOptions>);
}

/** `npm run sweep` dies at every write, which takes a quarter of an hour. `npm test` tries a few, evenly spread. */
export const isWholeSweep = Boolean(process.env.REFIT_WHOLE_SWEEP);
const WRITES_IN_A_SAMPLE = 8;

type Moment = 'before' | 'after';

class Death extends Error {}

/** Renewals are all alike, and each lies next to a write that is swept. */
const isRenewal = (write: KubeWrite) => write.verb === 'replace' && write.object.kind === Kind.lease.kind;
const isSwept = (write?: KubeWrite) => write !== undefined && !write.dryRun && !isRenewal(write);

function describe(write: KubeWrite): string {
  const { kind, name } =
    'object' in write ? { kind: write.object.kind, ...write.object.metadata } : write.ref;
  return `${write.verb} ${kind}/${name} ${'patch' in write ? JSON.stringify(write.patch) : ''}`;
}

function run({ world, plan, options }: Scene, api: KubeApi) {
  const extra = typeof options === 'function' ? options(api) : options;
  return applyPlan(plan, { clock: world.clock, pollInterval: POLL_INTERVAL, ...extra, api });
}

/** Runs until the process "dies" at that write. From then on it can neither read nor write. */
async function runAndDie(scene: Scene, index: number, moment: Moment): Promise<void> {
  let [seen, isDead] = [0, false];
  const api = intercepting(scene.world.api, async (call, write) => {
    if (isDead) throw new Death();
    if (!isSwept(write) || seen++ !== index) return call();
    isDead = true;
    if (moment === 'after') await call();
    throw new Death();
  });
  await run(scene, api).catch((error) => {
    if (!(error instanceof Death)) throw error;
  });
  expect(isDead, `write ${index} was reached`).toBe(true);
}

/** The writes of a clean run, each with the time at which it was made. */
async function runCleanly(scene: Scene): Promise<{ what: string; at: number }[]> {
  const { api, clock } = scene.world;
  const writes = [];
  const recording = intercepting(api, (call, write) => {
    if (isSwept(write)) writes.push({ what: describe(write), at: clock.now() });
    return call();
  });
  expect(await run(scene, recording)).toMatchObject({ outcome: 'done' });
  return writes;
}

/**
 * For each write of a clean run: dies just before it, and just after it, then runs again. Each must end in the
 * state that `stateOf` finds after the clean run, with no more wipes than that, none that the plan does not
 * announce, and no mark of refit's left. Gives the number of writes. `only` picks writes, as `patch Cluster/a`.
 */
export async function sweep<Made extends Scene>(
  setUp: () => Promise<Made>,
  stateOf: (scene: Made) => unknown,
  only = /^/,
): Promise<number> {
  const clean = await setUp();
  const writes = await runCleanly(clean);
  const expected = await stateOf(clean);

  const chosen = [...writes.entries()].filter(([, { what }]) => only.test(what));
  const stride = isWholeSweep ? 1 : Math.ceil(chosen.length / WRITES_IN_A_SAMPLE);
  for (const [index, { what, at }] of chosen.filter((_, place) => place % stride === stride >> 1)) {
    // With no time between two writes, dying before the second leaves just what dying after the first does.
    const moments: Moment[] = at === writes[index - 1]?.at ? ['after'] : ['before', 'after'];
    for (const moment of moments) {
      const where = `dying ${moment} write ${index}: ${what}`;
      const scene = await setUp();
      const { world, plan } = scene;
      const announced = plan.steps.flatMap((step) => step.mayWipe ?? []);
      await runAndDie(scene, index, moment);
      // The controllers get as far as they can with nobody watching.
      await world.clock.sleep(20 * 60_000);
      const { outcome, message } = await run(scene, world.api);
      expect(outcome, `${where}\n${message}`).toBe('done');
      expect(await stateOf(scene), where).toEqual(expected);
      expect(world.log.wiped.length, where).toBeLessThanOrEqual(clean.world.log.wiped.length);
      expect(announced, where).toEqual(expect.arrayContaining(world.log.wiped));
      expect(marksIn(world.api.objects()), where).toEqual([]);
    }
  }
  return writes.length;
}
