import { gatesInUse, keysEnabling } from '../../model/feature-gates.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { listOf } from '../../support/words.js';
import type { Replacement } from './settings.js';

/**
 * clusterctl does not record the variables of an installation, so one that is not set again turns its gate off. A
 * bundled release has been given that variable already.
 */
export function gatesTurnedOff({ title, place, before, release }: Replacement, objects: Objects): Finding[] {
  const isTurnedOff = (gate: string) =>
    Object.entries(release.deployments).some(([name, settings]) =>
      keysEnabling(gate, before[name]).some((key) => settings[key] === 'false'),
    );
  return gatesInUse(objects).flatMap(({ gate, variable, users }) => {
    if (!isTurnedOff(gate)) return [];
    const remedy = release.bundled
      ? 'That build has no variable for it. Move those objects away, or turn the gate off yourself first.'
      : `Set ${variable}=true in the environment or in clusterctl.yaml.`;
    const message = `${title} would turn off the feature gate ${gate}, which is needed for ${listOf(users)}. ${remedy}`;
    return blocker('provider-gate-in-use', message, place);
  });
}
