import { onTestFinished, test } from 'vitest';
import { Kind } from '../../../src/kube/kinds.js';
import { Annotation } from '../../../src/kube/names.js';
import { refTo, typeKey } from '../../../src/kube/objects.js';
import { uniqueBy } from '../../../src/support/collections.js';
import { realClusterApi } from '../real/backend.js';
import { clusterApiManagers, startManagers } from '../real/managers.js';
import { CLUSTER_API_KINDS } from '../real/rest.js';
import { watch } from '../real/watch.js';
import { conditionOf, type Generator } from './bench.js';
import { HEALTH_CHECK } from './freeze.js';
import { classStarts, plainStarts } from './starts.js';
import { compare } from './trials.js';

function reconciliationOf(cluster) {
  const condition = conditionOf(cluster, 'TopologyReconciled');
  return condition?.observedGeneration === cluster.metadata.generation ? condition : undefined;
}

const topology: Generator = {
  pause: Annotation.paused,
  nudge: { spec: { paused: false } },
  hasFinished(cluster, mirror) {
    const { status, reason } = reconciliationOf(cluster) ?? {};
    const isUpgraded = ({ spec }) => spec.template.spec.version === cluster.spec.topology.version;
    return (
      status === 'True' || (/Upgrading/.test(reason) && mirror.all(Kind.machineDeployment).every(isUpgraded))
    );
  },
  failureOf: (cluster) =>
    /Failed/.test(reconciliationOf(cluster)?.reason) ? reconciliationOf(cluster).message : undefined,
  waitsFor: ({ spec, status }) => spec.version !== status.version,
};

test.each([
  { kind: 'plain', starts: plainStarts() },
  { kind: 'class', starts: classStarts(), generator: topology },
])('random edits: $kind', async ({ kind, starts, generator }) => {
  const server = await startManagers(clusterApiManagers('ClusterTopology=true,MachineTaintPropagation=true'));
  onTestFinished(server.stop);
  const backend = realClusterApi(() => server);
  await compare(kind, server, starts, async (start, signal) => {
    const site = await backend.open(start);
    const types = uniqueBy([...CLUSTER_API_KINDS, HEALTH_CHECK, ...start.objects.map(refTo)], typeKey);
    const mirror = await watch(server, site.files.objects[0].metadata.namespace, types, signal);
    await site.settle();
    const objects = () => types.flatMap((type) => (type === Kind.machine ? [] : mirror.all(type)));
    return { site, mirror, objects, generator };
  });
});
