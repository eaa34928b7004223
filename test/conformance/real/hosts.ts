// Stands in for an infrastructure provider: Tinkerbell's, which claims Hardware, and Docker's, which needs none.
import { Kind, TinkerbellKind } from '../../../src/kube/kinds.js';
import { matchesLabels } from '../../../src/kube/label-selector.js';
import { TinkerbellLabel } from '../../../src/kube/names.js';
import { conditionOf, type KubeObject, refTo } from '../../../src/kube/objects.js';
import { isDeleting } from '../../../src/simulator/controllers/cluster-api/machines.js';
import { sortedBy } from '../../../src/support/collections.js';
import type { JsonObject } from '../../../src/support/json.js';
import type { StandIn } from './stand-in.js';

export const docker = (kind: string) => ({ group: TinkerbellKind.machine.group, kind });
const CLUSTERS = [TinkerbellKind.cluster, docker('DockerCluster')];
const MACHINES = [TinkerbellKind.machine, docker('DockerMachine')];
export const HOST_KINDS = [...CLUSTERS, ...MACHINES, TinkerbellKind.hardware, TinkerbellKind.bmc];

const FINALIZER = 'tinkerbellmachine.infrastructure.cluster.x-k8s.io';
const PROVISIONED = { ready: true, initialization: { provisioned: true } };
const PROVISIONING_TIME = 2000;

export const hosts: StandIn = ({ api, mirror, faults, log }) => {
  /** By uid, when each machine got its host. */
  const claimedAt = new Map<string, number>();

  /** Guarded, so that nothing is decided twice from a mirror that lags. */
  function patch(object: KubeObject, { metadata, ...content }: JsonObject) {
    const guarded = {
      ...content,
      metadata: { ...metadata, resourceVersion: object.metadata.resourceVersion },
    };
    return api.write({
      verb: 'patch',
      ref: refTo(object),
      patch: guarded,
      subresource: content.status && 'status',
    });
  }

  const ownerOf = (host: KubeObject) => host.metadata.labels?.[TinkerbellLabel.owner];
  const setOwner = (host: KubeObject, owner?: KubeObject) =>
    patch(host, {
      metadata: {
        labels: {
          [TinkerbellLabel.owner]: owner?.metadata.name ?? null,
          [TinkerbellLabel.ownerNamespace]: owner?.metadata.namespace ?? null,
        },
      },
    });

  /** The first spare by name that fits. Nothing, while there is none. */
  async function claim(claimant: KubeObject, machine: KubeObject): Promise<JsonObject | undefined> {
    const { namespace, name } = claimant.metadata;
    if (claimant.kind !== TinkerbellKind.machine.kind) return { providerID: `docker:////${name}` };
    const terms = claimant.spec.hardwareAffinity?.required ?? [{ labelSelector: {} }];
    const fits = (host) =>
      terms.some(({ labelSelector }) => matchesLabels(labelSelector, host.metadata.labels));
    const all = sortedBy(mirror.all(TinkerbellKind.hardware), ({ metadata }) => metadata.name);
    const host =
      all.find((each) => ownerOf(each) === name) ?? all.find((each) => !ownerOf(each) && fits(each));
    if (!host) return undefined;
    if (!ownerOf(host)) {
      await setOwner(host, claimant);
      log.record(Date.now(), 'wiped', machine, host.metadata.name);
    }
    return {
      hardwareName: host.metadata.name,
      providerID: `tinkerbell://${namespace}/${host.metadata.name}`,
    };
  }

  async function release(claimant: KubeObject): Promise<void> {
    const host = mirror.all(TinkerbellKind.hardware).find((each) => ownerOf(each) === claimant.metadata.name);
    if (host && faults.deadBmcs.has(host.metadata.name)) return;
    if (host) await setOwner(host);
    await patch(claimant, { metadata: { finalizers: null } });
  }

  async function provision(claimant: KubeObject): Promise<void> {
    const { uid, ownerReferences } = claimant.metadata;
    const machine = mirror.get(Kind.machine, ownerReferences?.find(({ kind }) => kind === 'Machine')?.name);
    if (claimant.status?.ready || machine?.spec.bootstrap.dataSecretName === undefined) return;
    if (!claimant.spec?.providerID) {
      const spec = await claim(claimant, machine);
      claimedAt.set(uid, Date.now());
      if (spec) await patch(claimant, { metadata: { finalizers: [FINALIZER] }, spec });
    } else if (
      Date.now() > claimedAt.get(uid) + PROVISIONING_TIME &&
      !faults.deadBmcs.has(claimant.spec.hardwareName)
    )
      await patch(claimant, { status: PROVISIONED });
  }

  return async () => {
    for (const host of mirror.all(TinkerbellKind.hardware)) {
      const bmc = mirror.get(TinkerbellKind.bmc, host.spec.bmcRef?.name);
      const status = faults.deadBmcs.has(host.metadata.name) ? 'False' : 'True';
      if (bmc && conditionOf(bmc, 'Contactable')?.status !== status)
        await patch(bmc, { status: { conditions: [{ type: 'Contactable', status }] } });
    }
    for (const cluster of CLUSTERS.flatMap((type) => mirror.all(type)))
      if (!cluster.status?.ready) await patch(cluster, { status: PROVISIONED });
    for (const claimant of MACHINES.flatMap((type) => mirror.all(type)))
      await (isDeleting(claimant) ? release(claimant) : provision(claimant));
  };
};
