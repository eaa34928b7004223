import type { StepOf } from '../../plan/step.js';
import { clusterOf } from '../../plan/step.js';
import type { Handler } from '../handler.js';
import { inspectWrites, makeWrites } from '../writes.js';

export const kubeadmHandler: Handler<StepOf<'kubeadm.sync'>> = {
  inspect: async (step, run) => inspectWrites(step.writes, run, await run.api.workload(clusterOf(step))),
  advance: async (step, run) => makeWrites(step.writes, run, await run.api.workload(clusterOf(step))),
};
