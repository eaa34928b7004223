import type { Fleet } from '../../model/fleet.js';
import { claimableBy } from '../../model/spares.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import type { Step } from '../../plan/step.js';
import { traitsOf } from '../../plan/step-traits.js';
import { unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';

/** Only a provider judges whether a Machine is up to date, so no other component can begin a rollout. */
const changesProviders = (steps: readonly Step[]) =>
  steps.some((step) => traitsOf(step).installs === 'providers');

/** The spares that a rollout could wipe if new providers began one. A brake stops a drain, but not a claim. */
export function exposedSpares(
  { fleet, steps }: { fleet: Fleet; steps: readonly Step[] },
  clusters = [...fleet.clusters.values()],
): string[] {
  return changesProviders(steps) ? claimableBy(fleet, clusters) : [];
}

/** Says how the clusters are guarded while their controllers change, and what that leaves open. */
export function controllersChange(fleet: Fleet, steps: readonly Step[]): Finding[] {
  const clusters = [...fleet.clusters.values()];
  if (clusters.length === 0 || !steps.some((step) => traitsOf(step).changesControllers)) return [];
  const names = listOf(unique(clusters.map(({ name }) => name)));
  const unbraked = clusters.filter(({ controlPlane }) => controlPlane?.isUnbrakable).map(({ name }) => name);
  const exception = unbraked.length > 0 ? ` No brake can stop the control plane of ${listOf(unbraked)}.` : '';
  const guard = `Apply brakes every machine of ${names} while the controllers change, and halts if a rollout begins.${exception}`;
  if (!changesProviders(steps)) return [note('controllers-change', guard)];
  const spares = exposedSpares({ fleet, steps });
  const message =
    'refit cannot know whether the new controllers will find machines outdated, as they do when a field gains a default. ' +
    `${guard} No braked node is then drained, but a spare may already have been claimed and wiped${spares.length > 0 ? `: any of ${listOf(spares)}` : ''}.`;
  return [warning('controllers-change', message)];
}
