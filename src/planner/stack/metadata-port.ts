import semver from 'semver';
import { MetadataPort, StackRelease } from '../../model/stack.js';
import type { Step } from '../../plan/step.js';
import { traitsOf } from '../../plan/step-traits.js';
import { numberAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { CHARTS } from './charts.js';
import { readInstalled, upgradesIn } from './releases.js';
import { findManagement } from './site.js';

const BIND_PORT = 'deployment.envs.tootles.bindPort';

/** The port on which the stack serves hosts their user data once these steps are done, if that is known. */
export function metadataPortAfter(context: PlanContext, steps: readonly Step[]): number | undefined {
  const management = findManagement(context);
  if (!management) return undefined;
  const stack = upgradesIn(steps).find(({ name }) => CHARTS.has(name)) ?? readInstalled(context).stack;
  if (stack?.name === StackRelease.stack) return MetadataPort.stack;
  if (stack) return numberAt(stack.values, BIND_PORT) ?? MetadataPort.tinkerbell;
  // The stack may be ahead of the release that the files name, and never behind it.
  const installs = steps.some((step) => traitsOf(step).release);
  const release = (installs ? undefined : context.release?.from) ?? management.release;
  return semver.satisfies(release ?? '', '>=0.25.0') ? MetadataPort.tinkerbell : undefined;
}
