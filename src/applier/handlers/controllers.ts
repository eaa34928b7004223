import { failedWith } from '../../kube/api.js';
import type { Fleet } from '../../model/fleet.js';
import type { Group } from '../../model/group.js';
import { isBraked } from '../../model/machine.js';
import type { Step } from '../../plan/step.js';
import { traitsOf } from '../../plan/step-traits.js';
import type { Handler, StepState } from '../handler.js';
import { hasBystanderMarks, paceBystanders } from '../rollout/bystanders.js';
import { longSilence } from '../rollout/comparison.js';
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
    // A rollout that is under way already is not the new controllers' doing.
    const isWatched = (group: Group) =>
      hasBrakes(group) || group.machines.every(({ upToDate, deleting }) => upToDate && !deleting);
    await paceBystanders(await readClusters(run, isWatched), 'before', run);
    Object.assign(memory(run), { areDue: false, areSet: true });
  }

  return {
    ...handler,
    async inspect(step, run) {
      const state = await handler.inspect(step, run);
      if (state.state !== 'done' || !isLast(step, run)) return state;
      return memory(run).areDue || hasBystanderMarks(await readClusters(run, hasBrakes), run)
        ? VERIFYING
        : state;
    },

    async advance(step, run) {
      const { state } = await handler.inspect(step, run);
      if (state === 'done') {
        if (memory(run).areDue) await brake(run);
        if (!isLast(step, run)) return;
        memory(run).isVerifying = true;
        return paceBystanders(await readClusters(run, hasBrakes), 'after', run);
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

/** Every cluster there is now, whether or not the plan knows it, with only the groups that `isWatched` picks. */
async function readClusters(run: PacedRun, isWatched: (group: Group) => boolean): Promise<Fleet> {
  const fleet = await readChosenClusters(run.api, []);
  const clusters = [...fleet.clusters].map(([key, { controlPlane, workers, ...cluster }]) => {
    const watched = {
      controlPlane: controlPlane && isWatched(controlPlane) ? controlPlane : undefined,
      workers: workers.filter(isWatched),
    };
    return [key, { ...cluster, ...watched }] as const;
  });
  return { ...fleet, clusters: new Map(clusters) };
}
