import type { ClusterApiVersion } from '../../../src/api/versions.js';
import type { Scenario } from '../scenario.js';
import { writtenIn } from './starts.js';

/** These scenarios, which are written in v1beta2, with files in this version for controllers that store it. */
export function inVersion(clusterApi: ClusterApiVersion, scenarios: Scenario[]): Scenario[] {
  return scenarios.map(({ name, start, acts }) => ({
    name: `${name}, in ${clusterApi}`,
    start: { ...start, ...writtenIn(clusterApi)(start), clusterApi },
    acts: acts.map((act) => ({
      ...act,
      edit: [writtenIn('v1beta2'), act.edit ?? [], writtenIn(clusterApi)],
    })),
  }));
}

export const inBothVersions = (scenarios: Scenario[]) => [
  ...inVersion('v1beta2', scenarios),
  ...inVersion('v1beta1', scenarios),
];
