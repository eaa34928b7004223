import { type ClusterId, clusterKey } from '../../model/cluster.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { uniqueBy } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange, ClusterContribution } from '../change.js';
import type { Contribution } from '../context.js';
import { withInPlaceUpdates } from '../in-place-updates.js';
import { type PlannedKinds, withKnownKinds } from '../known-kinds.js';
import type { Scope } from '../scope.js';

/** The result of planning one cluster. There is no change when it could not be planned. */
export interface Outcome {
  change?: ClusterChange;
  kinds?: PlannedKinds;
  findings: Finding[];
}

export function inCluster(cluster: string, findings: Iterable<Finding>): Finding[] {
  return Array.from(findings, (finding) => ({ ...finding, cluster }));
}

export function clusterNotFound({ fleet }: Scope, id: ClusterId, place: FindingPlace): Outcome {
  const known = [...fleet.clusters.keys()];
  const there = known.length > 0 ? `It has ${listOf(known, 5)}.` : 'It has no clusters.';
  const message = `The management cluster has no cluster ${clusterKey(id)}. ${there} Correct the name or the namespace, or pass --allow-create with the Cluster's manifests to create it.`;
  return { findings: [blocker('cluster-not-found', message, place)] };
}

/** Hosts cannot be counted after any of these, so such a plan has findings and no rounds. */
const UNCOUNTABLE = ['replicas-invalid', 'strategy-invalid', 'group-name-shared'];

/** Puts the clusters' outcomes together with what belongs to no one cluster. */
export function contributionOf(scope: Scope, outcomes: Outcome[], shared: Contribution): ClusterContribution {
  const known = outcomes.flatMap(({ change, kinds }) => (change ? [withKnownKinds(change, kinds)] : []));
  const updated = known.map(({ change }) => withInPlaceUpdates(scope, change));
  const all = [shared, ...known, ...updated, ...outcomes].flatMap(({ findings }) => findings);
  // Groups that share a template or a version each report its faults.
  const findings = uniqueBy(all, (finding) => JSON.stringify(finding));
  const changes = updated.map(({ change }) => change);
  const isCountable = !findings.some(({ code }) => UNCOUNTABLE.includes(code));
  const clusters = isCountable ? changes : changes.map((change) => ({ ...change, rounds: [] }));
  return { steps: shared.steps, clusters, findings };
}
