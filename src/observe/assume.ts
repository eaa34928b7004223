import { EKSA_NAMESPACE, EksaKind, Kind } from '../kube/kinds.js';
import { type KubeObject, refOf } from '../kube/objects.js';
import { renderTopology } from '../managers/cluster-class/assume.js';
import { renderEksAnywhere } from '../managers/eks-anywhere/assume.js';
import { groupsOf } from '../model/cluster.js';
import { readFleet } from '../model/fleet.js';
import { Objects } from '../model/objects.js';
import { objectAt, textAt } from '../support/json.js';
import { populate } from './assumed-machines.js';

/**
 * What the controllers would have made of the clusters for which `known` has only a spec, if all went well.
 * An object that comes back under a key of `known` replaces it.
 */
export function assumeHealthy(known: readonly KubeObject[]): KubeObject[] {
  const objects = new Objects(known);
  // A cluster of another provider has no selector, and would seem to claim any host.
  const eksAnywhere = objects
    .ofType(EksaKind.cluster)
    .filter((cluster) => textAt(cluster, 'spec.datacenterRef.kind') === EksaKind.datacenterConfig.kind)
    .filter(({ metadata }) => !objects.get(refOf(Kind.cluster, EKSA_NAMESPACE, metadata.name)));
  const topologies = objects
    .ofType(Kind.cluster)
    .filter((cluster) => objectAt(cluster, 'spec.topology') && !objectAt(cluster, 'spec.controlPlaneRef'));
  const rendered = [
    ...eksAnywhere.flatMap((cluster) => renderEksAnywhere(cluster, objects)),
    ...topologies.flatMap((cluster) => renderTopology(cluster, objects)),
  ];

  const fleet = readFleet([...known, ...rendered]);
  const spares = new Set([...fleet.hosts.values()].filter((host) => !host.owner));
  const machines = [...fleet.clusters.values()]
    .filter((cluster) => groupsOf(cluster).every((group) => group.machines.length === 0))
    .flatMap((cluster) =>
      groupsOf(cluster).flatMap((group) => populate(cluster, group, fleet.objects, spares)),
    );
  return [...rendered, ...machines];
}
