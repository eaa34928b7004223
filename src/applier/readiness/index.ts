import pLimit from 'p-limit';
import { failedWith } from '../../kube/api.js';
import { clusterKey } from '../../model/cluster.js';
import { CLUSTERS_AT_ONCE } from '../../observe/workload.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { clusterOf } from '../../plan/step.js';
import { isDrainingStep } from '../../plan/step-traits.js';
import { groupBy } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import type { PacedRun } from '../run.js';
import { checkRemovedApis } from './apis.js';
import {
  checkBudgets,
  checkEtcd,
  checkKubeconfig,
  checkMachineCertificates,
  checkMachines,
  checkNodes,
} from './health.js';
import { type Subject, subjectOf } from './subject.js';

/** By what each one looks at. These ask the workload cluster, which may not answer. */
const OF_WORKLOAD = {
  Nodes: checkNodes,
  'disruption budgets': checkBudgets,
  'calls to removed APIs': checkRemovedApis,
  'kubeconfig certificate': checkKubeconfig,
};

/**
 * What would stop a window although the plan still holds, in the clusters whose nodes it has yet to move. An error
 * would stop it. It only reads.
 */
export async function checkReadiness(run: PacedRun): Promise<Finding[]> {
  const byCluster = groupBy(run.unfinished.filter(isDrainingStep), (step) => clusterKey(clusterOf(step)));
  const subjects = [...byCluster].flatMap(([key, steps]) => {
    const cluster = run.fleet.clusters.get(key);
    return cluster ? subjectOf(cluster, steps, run) : [];
  });
  return (await pLimit(CLUSTERS_AT_ONCE).map(subjects, checkCluster)).flat();
}

async function checkCluster(subject: Subject): Promise<Finding[]> {
  const { name } = subject.cluster;
  const findings = [checkMachines, checkEtcd, checkMachineCertificates].flatMap((check) => check(subject));
  const outcomes = await Promise.all(
    Object.entries(OF_WORKLOAD).map(async ([what, check]) => {
      try {
        return { what, found: await check(subject) };
      } catch (error) {
        if (!(error instanceof RefitError)) throw error;
        return { what, found: [], failure: error.message, isSilent: failedWith(error, 'unavailable') };
      }
    }),
  );
  findings.push(...outcomes.flatMap(({ found }) => found));
  for (const [failure, alike] of groupBy(outcomes, ({ failure }) => failure)) {
    const message = `Not checked in ${name}: ${listOf(alike.map(({ what }) => what))}. ${failure}`;
    // Every drain waits for a cluster that does not answer. A refusal may be only of the role that verifies.
    const finding = alike[0]?.isSilent && subject.drains.length > 0 ? blocker : warning;
    if (failure !== undefined) findings.push(finding('readiness-unchecked', message));
  }
  return findings.map((finding) => ({ ...finding, cluster: name }));
}
