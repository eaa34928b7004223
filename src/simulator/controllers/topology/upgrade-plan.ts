// Mirrors `exp/topology/desiredstate/upgrade_plan.go` in Cluster API.
import { textAt, textsAt } from '../../../support/json.js';
import { parseVersion } from '../../../support/version.js';
import { versionOf } from '../../upstream.js';
import type { Scope } from './scope.js';

const minor = (version: string | undefined) => parseVersion(version)?.minor ?? Number.POSITIVE_INFINITY;

/** The first steps of the upgrade plan, which is worked out afresh on every pass. */
export function nextVersions({ cluster, clusterClass, controlPlane, workers }: Scope) {
  const wanted = textAt(cluster, 'spec.topology.version') ?? '';
  const current = versionOf(controlPlane.live);
  const listed = textsAt(clusterClass, 'spec.kubernetesVersions');
  const stepAt = (step: number) => {
    if (step >= minor(wanted)) return wanted;
    return (step === minor(current) ? current : listed.findLast((each) => minor(each) === step)) ?? wanted;
  };
  const oldestWorker = Math.min(...workers.map(({ live }) => minor(versionOf(live))));
  return { controlPlane: stepAt(minor(current) + 1), workers: stepAt(oldestWorker + 3) };
}
