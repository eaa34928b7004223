import { EksaKind } from '../../kube/kinds.js';
import { StackRelease } from '../../model/stack.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { chained, type Step } from '../../plan/step.js';
import { isNodeStep } from '../../plan/step-traits.js';
import type { Contribution, PlanContext } from '../context.js';
import { chartOf, controllersBundles, tinkerbellOf } from './bundles.js';
import { CHARTS } from './charts.js';
import { mayBeNewer, planReleases, readInstalled, upgradesIn } from './releases.js';
import { planRufio } from './rufio.js';
import { findManagement } from './site.js';

/** The kinds of document that ask for a release of the stack, and describe no object to be written. */
export const STACK_REQUESTS = [EksaKind.bundles];

/** Tinkerbell's charts and then Rufio's migration, strictly one step after the other. */
export function planStack(context: PlanContext): Contribution {
  const releases = planReleases(context);
  const installsCrds = upgradesIn(releases.steps).some(({ name }) => name === StackRelease.crds);
  const rufio = planRufio(context, installsCrds);
  const steps = chained([...releases.steps, ...rufio.steps]);
  return { steps, findings: [...releases.findings, ...rufio.findings] };
}

/** Blocks a plan that changes nodes while the stack is newer than EKS Anywhere's controllers. */
export function checkStackSkew(context: PlanContext, steps: readonly Step[]): Finding[] {
  const management = findManagement(context);
  if (!management || !steps.some(isNodeStep)) return [];
  const installed = readInstalled(context).stack;
  const stack = upgradesIn(steps).find(({ name }) => CHARTS.has(name)) ?? installed;
  if (!stack) return [];

  const supported = chartOf(tinkerbellOf(controllersBundles(context, management)), 'stack');
  // Where the controllers' Bundles name no such chart, only the one that already runs is known to suit them.
  const isAhead = supported ? mayBeNewer(stack, supported, context) : stack.version !== installed?.version;
  if (!isAhead) return [];
  const message = `The Tinkerbell stack at ${stack.name} ${stack.version} could be newer than EKS Anywhere's controllers, so no node may change. Install the stack's release with --release, or plan the stack without the node changes.`;
  return [blocker('stack-ahead-of-controllers', message, { cluster: management.live.object.metadata.name })];
}
