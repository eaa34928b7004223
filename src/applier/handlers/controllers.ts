import { failedWith } from '../../kube/api.js';
import { groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import type { Group } from '../../model/group.js';
import { isBraked } from '../../model/machine.js';
import type { Step } from '../../plan/step.js';
import { traitsOf } from '../../plan/step-traits.js';
import { listOf } from '../../support/words.js';
import type { Handler, StepState } from '../handler.js';
import { hasBystanderMarks, paceBystanders } from '../rollout/bystanders.js';
import { longSilence } from '../rollout/comparison.js';
import { labelOf } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';
import { readChosenClusters } from '../scope.js';
import { areProvidersDown } from './providers/index.js';

const VERIFYING = { state: 'running', message: 'verifying that nothing rolls' } satisfies StepState;

/**
 * Wraps the handler of a step that replaces controllers, which may then find Machines outdated. Every cluster is braked
 * before the plan's first such step. After its last, the brakes are lifted once nothing has begun to roll.
 */
export function withClustersBraked(handler: Handler<Step, PacedRun>): Handler<Step, PacedRun> {
  const isLast = (step: Step, { plan }: PacedRun) =>
    plan.steps.findLast((each) => traitsOf(each).changesControllers) === step;
  const memory = (run: PacedRun) =>
    run.once('brakes for controllers', () => ({ areDue: false, areSet: false, isVerifying: false }));

  async function brake(run: PacedRun): Promise<void> {
    const fleet = await readChosenClusters(run.api, []);
    await paceBystanders(narrowed(fleet, isWatchable), 'before', run);
    const unwatched = [...fleet.clusters.values()].flatMap((cluster) =>
      groupsOf(cluster)
        .filter((group) => !isWatchable(group))
        .map((group) => `${labelOf(group)} of ${cluster.name}`),
    );
    if (unwatched.length > 0)
      run.notice(
        'warning',
        `Paused or already rolling, and so not braked until that is over: ${listOf(unwatched)}.`,
      );
    Object.assign(memory(run), { areDue: false, areSet: unwatched.length === 0 });
  }

  return {
    ...handler,
    async inspect(step, run) {
      const state = await handler.inspect(step, run);
      if (state.state !== 'done' || !isLast(step, run)) return state;
      return memory(run).areDue || hasBystanderMarks(await readBraked(run), run) ? VERIFYING : state;
    },

    async advance(step, run) {
      const { state } = await handler.inspect(step, run);
      if (state === 'done') {
        if (memory(run).areDue) await brake(run);
        if (!isLast(step, run)) return;
        memory(run).isVerifying = true;
        return paceBystanders(await readBraked(run), 'after', run);
      }
      if (!memory(run).areSet) {
        await brake(run).catch(async (error) => {
          // Machines cannot be written while their webhooks are down, which only this step can mend.
          const isDown = state === 'running' || (await areProvidersDown(run));
          if (!isDown || !failedWith(error, 'unavailable')) throw error;
          memory(run).areDue = true;
        });
      }
      return handler.advance?.(step, run);
    },

    patience: (step, run) =>
      memory(run).isVerifying
        ? run.hostTimeout + longSilence(run)
        : (handler.patience?.(step, run) ?? run.hostTimeout),
  };
}

const hasBrakes = ({ machines }: Group) => machines.some(isBraked);

/** A rollout that is under way already is not the new controllers' doing, and a paused group cannot begin one. */
const isWatchable = (group: Group) =>
  hasBrakes(group) ||
  (!group.held && group.machines.every(({ upToDate, deleting }) => upToDate && !deleting));

/** Reads every cluster there is now, whether or not the plan knows it. */
const readBraked = async ({ api }: PacedRun) => narrowed(await readChosenClusters(api, []), hasBrakes);

function narrowed(fleet: Fleet, isWatched: (group: Group) => boolean): Fleet {
  const clusters = [...fleet.clusters].map(([key, { controlPlane, workers, ...cluster }]) => {
    const watched = {
      controlPlane: controlPlane && isWatched(controlPlane) ? controlPlane : undefined,
      workers: workers.filter(isWatched),
    };
    return [key, { ...cluster, ...watched }] as const;
  });
  return { ...fleet, clusters: new Map(clusters) };
}
