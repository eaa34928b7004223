// Stands in for Kamaji's or k0smotron's provider, and for the operator behind it, whose source was not read.
import { HostedKind } from '../../../kube/control-plane-kinds.js';
import { textAt } from '../../../support/json.js';
import { generationOf, versionOf } from '../../upstream.js';
import { clusterOf, isPaused, replicasOf } from '../cluster-api/machines.js';
import { controllerOf } from '../common.js';

export const hostedControllers = Object.values(HostedKind).map((kind) =>
  controllerOf(kind, async (object, pass) => {
    const cluster = clusterOf(object, pass);
    if (!cluster || isPaused(object, cluster)) return;
    const [version, running] = [versionOf(object), textAt(object, 'status.version')];
    if (running && running !== version && !pass.waited('pods', pass.timing.join)) return;
    pass.notes.delete('pods');
    const replicas = replicasOf(object);
    const status = {
      version,
      replicas,
      readyReplicas: replicas,
      [generationOf(object) === 'v1beta1' ? 'updatedReplicas' : 'upToDateReplicas']: replicas,
      externalManagedControlPlane: true,
      ready: kind === HostedKind.kamaji || undefined,
    };
    await pass.patch(object, { status }, 'status');
  }),
);
