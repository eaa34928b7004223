import { onTestFinished, test } from 'vitest';
import { EKSA_NAMESPACE, Kind, KubeadmKind, TinkerbellKind } from '../../../src/kube/kinds.js';
import { EksaAnnotation } from '../../../src/kube/names.js';
import { type KubeObject, refTo } from '../../../src/kube/objects.js';
import { isReconciled, realEksAnywhere, SPEC_KINDS } from '../eks-anywhere/real/backend.js';
import { startEksAnywhere } from '../eks-anywhere/real/managers.js';
import { belongsTo } from '../eks-anywhere/real/tenant.js';
import { clusterNameOf } from '../eks-anywhere/starts.js';
import { type Mirror, watch } from '../real/watch.js';
import { type Generator, WAKE } from './bench.js';
import { HEALTH_CHECK } from './freeze.js';
import { eksAnywhereStarts } from './starts.js';
import { compare } from './trials.js';

const generator: Generator = {
  pause: EksaAnnotation.paused,
  // It does not watch a TinkerbellTemplateConfig.
  nudge: WAKE,
  // Its webhook takes this field only from EKS Anywhere's CLI, and refit writes it as the CLI does.
  asWritten: (object) =>
    object.kind === 'TinkerbellDatacenterConfig' && object.spec?.skipLoadBalancerDeployment
      ? {
          ...object,
          metadata: { ...object.metadata, annotations: { [EksaAnnotation.managedByCli]: 'true' } },
        }
      : object,
  hasFinished: isReconciled,
  failureOf: ({ status }) => status.failureMessage,
  waitsFor: () => true,
};

const GENERATED = [
  ...[Kind.cluster, KubeadmKind.controlPlane, Kind.machineDeployment, Kind.machineSet, HEALTH_CHECK],
  ...[KubeadmKind.bootstrapTemplate, TinkerbellKind.machineTemplate, TinkerbellKind.cluster],
];

test('random edits: eks-anywhere', async () => {
  const server = await startEksAnywhere();
  onTestFinished(server.stop);
  const backend = realEksAnywhere(() => server);
  let system: Promise<Mirror>;
  await compare('eks-anywhere', server, eksAnywhereStarts(), async (start, signal) => {
    const cluster = clusterNameOf(start);
    const mirror = await watch(server, cluster, SPEC_KINDS, signal);
    system ??= watch(server, EKSA_NAMESPACE, [...GENERATED, Kind.machine], signal);
    (await system).on('change', (before: KubeObject, after: KubeObject) => {
      const object = after ?? before;
      if (belongsTo(cluster, object)) mirror.see(refTo(object), object, !after);
    });
    const objects = () => [...SPEC_KINDS, ...GENERATED].flatMap((type) => mirror.all(type));
    return { site: await backend.open(start), mirror, objects, generator };
  });
});
