// Stands in for a MachinePool's provider. Like Docker's, it is stopped by a pause on its own object, not on the
// MachinePool. It follows only the version and the size, with one extra machine at a time.
import { Kind } from '../../../src/kube/kinds.js';
import { Label } from '../../../src/kube/names.js';
import { type KubeObject, refTo } from '../../../src/kube/objects.js';
import {
  hasDeleteAnnotation,
  hasNode,
  isAvailable,
  isPaused,
} from '../../../src/simulator/controllers/cluster-api/machines.js';
import { sameJson } from '../../../src/support/json.js';
import { docker } from './hosts.js';
import type { StandIn } from './stand-in.js';

const [POOL, MACHINE] = [docker('DockerMachinePool'), docker('DockerMachine')];
export const POOL_KINDS = [POOL];
/** A pool's Machine takes its version from its Node, so the provider has to say which to run. */
export const VERSION_TO_RUN = 'example.com/version';

export const pools: StandIn = ({ api, mirror }) => {
  let built = 0;
  /** The last machine that was asked for. Nothing more is decided until the mirror shows it. */
  let awaited: string | undefined;

  async function build({ metadata: { namespace, name }, spec }: KubeObject, { apiVersion }: KubeObject) {
    awaited = `${name}-${++built}`;
    const labels = { [Label.cluster]: spec.clusterName, [Label.machinePool]: name };
    const metadata = {
      namespace,
      name: awaited,
      labels,
      annotations: { [VERSION_TO_RUN]: spec.template.spec.version },
    };
    await api.write({ verb: 'create', object: { apiVersion, kind: MACHINE.kind, metadata, spec: {} } });
  }

  async function report(provider: KubeObject, machines: KubeObject[]): Promise<void> {
    const providerIDList = machines.filter(hasNode).map(({ spec }) => spec.providerID);
    if (provider.status && sameJson(provider.spec?.providerIDList, providerIDList)) return;
    const status = { ready: true, replicas: providerIDList.length, infrastructureMachineKind: MACHINE.kind };
    await api.write({ verb: 'patch', ref: refTo(provider), patch: { status }, subresource: 'status' });
    await api.write({ verb: 'patch', ref: refTo(provider), patch: { spec: { providerIDList } } });
  }

  return async () => {
    if (mirror.get(Kind.machine, awaited)) awaited = undefined;
    for (const pool of mirror.all(Kind.machinePool)) {
      const { clusterName, replicas, template } = pool.spec;
      const provider = mirror.get(POOL, template.spec.infrastructureRef.name);
      if (!provider || isPaused(provider, mirror.get(Kind.cluster, clusterName))) continue;
      const machines = mirror
        .all(Kind.machine)
        .filter(({ metadata }) => metadata.labels?.[Label.machinePool] === pool.metadata.name);
      await report(provider, machines);
      if (awaited || !template.spec.bootstrap.dataSecretName || !machines.every(isAvailable)) continue;
      const outdated = machines.filter(
        ({ metadata }) =>
          mirror.get(MACHINE, metadata.name)?.metadata.annotations[VERSION_TO_RUN] !== template.spec.version,
      );
      if (machines.length > replicas)
        await api.write({
          verb: 'delete',
          ref: refTo(machines.find(hasDeleteAnnotation) ?? outdated[0] ?? machines[0]),
        });
      else if (machines.length < replicas || outdated.length > 0) await build(pool, provider);
    }
  };
};
