import { type KubeObject, type ObjectRef, objectKey, refOf } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import { objectAfter } from '../../plan/servers.js';
import { groupBy, isDefined } from '../../support/collections.js';
import type { ClusterChange, GroupChange } from '../change.js';
import type { HostChange } from './host-change.js';

/** Objects as they will be once the plan has made its writes, before any old template is deleted. */
export interface Foreseen {
  object(ref: ObjectRef | undefined): KubeObject | undefined;
  host(id: string | undefined): KubeObject | undefined;
  /** What the group's new machines are built from. */
  templateOf(group: GroupChange): KubeObject | undefined;
}

export function foresee(fleet: Fleet, changes: ClusterChange[], hosts: HostChange[]): Foreseen {
  const rounds = changes.flatMap((change) => change.rounds);
  const created = rounds.flatMap(({ groups }) => groups.flatMap(({ templates }) => templates));
  const writes = groupBy(
    [...created.map(({ create }) => create).filter(isDefined), ...rounds.flatMap((round) => round.writes)],
    (write) => objectKey(write.object),
  );
  const hostsById = new Map(hosts.map(({ id, object }) => [id, object]));
  const object = (ref: ObjectRef | undefined) =>
    ref && (writes.get(objectKey(ref)) ?? []).reduce(objectAfter, fleet.objects.get(ref));
  return {
    object,
    host: (id = '') => hostsById.get(id) ?? fleet.hosts.get(id)?.object,
    templateOf({ machineTemplate, target: { infrastructureTemplate: named }, selector, inventory, live }) {
      const name = named && 'oneOf' in named ? named.oneOf[0] : undefined;
      const namespace = selector?.[0]?.namespace ?? live?.object.metadata.namespace;
      return (
        machineTemplate ??
        object(
          inventory && name ? refOf(inventory.templateKind, namespace, name) : live?.infrastructureTemplate,
        )
      );
    },
  };
}
