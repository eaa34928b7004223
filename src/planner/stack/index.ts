import { EksaKind } from '../../kube/kinds.js';
import { StackRelease } from '../../model/stack.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { chained, type Step } from '../../plan/step.js';
import { isNodeStep } from '../../plan/step-traits.js';
import type { Contribution, PlanContext } from '../context.js';
import { chartOf, controllersBundles, tinkerbellOf } from './bundles.js';
import { CHARTS } from './charts.js';
import { isNewerRelease, planReleases, readInstalled } from './releases.js';
import { planRufio } from './rufio.js';
import { findManagement } from './site.js';

/** The kinds of document that ask for a release of the stack, and describe no object to be written. */
export const STACK_REQUESTS = [EksaKind.bundles];

/** Tinkerbell's charts and then Rufio's migration, strictly one step after the other. */
export function planStack(context: PlanContext): Contribution {
  const releases = planReleases(context);
  const installsCrds = upgradesIn(releases.steps).some(({ release }) => release.name === StackRelease.crds);
  const rufio = planRufio(context, installsCrds);
  const steps = chained([...releases.steps, ...rufio.steps]);
  return { steps, findings: [...releases.findings, ...rufio.findings] };
}

/** Given all of a plan's steps. No host may be provisioned by a stack that the controllers predate. */
export function checkStackSkew(context: PlanContext, steps: readonly Step[]): Finding[] {
  const management = findManagement(context);
  if (!management || !steps.some(isNodeStep)) return [];
  const installed = readInstalled(context).stack;
  const upgrade = upgradesIn(steps).find(({ release }) => CHARTS.has(release.name));
  const stack = upgrade ? { name: upgrade.release.name, version: upgrade.chart.version } : installed;
  if (!stack) return [];

  const supported = chartOf(
    tinkerbellOf(controllersBundles(management.live, context.fleet.objects)),
    'stack',
  );
  // Where the controllers' Bundles name no such chart, only the one that already runs is known to suit them.
  const isAhead = supported ? isNewerRelease(stack, supported) : stack.version !== installed?.version;
  if (!isAhead) return [];
  const message = `The Tinkerbell stack at ${stack.name} ${stack.version} would be newer than EKS Anywhere's controllers, so no node may change. Run "eksctl anywhere upgrade management-components" from the stack's release first, or plan the stack without the node changes.`;
  return [blocker('stack-ahead-of-controllers', message, { cluster: management.live.metadata.name })];
}

function upgradesIn(steps: readonly Step[]) {
  return steps.filter((step) => step.kind === 'chart.upgrade');
}
