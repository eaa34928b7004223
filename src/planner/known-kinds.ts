import { clusterView } from '../api/cluster-api.js';
import { PROFILES } from '../control-planes/registry.js';
import { instanceKind, objectName, type ResourceType, refTo } from '../kube/objects.js';
import { blocker, type Finding } from '../plan/finding.js';
import { listOf } from '../support/words.js';
import type { ClusterChange, GroupChange } from './change.js';
import { movesHosts } from './rounds.js';

/** The kinds that the files name, as objects or as their templates. Those of the live cluster need not be given. */
export interface PlannedKinds {
  controlPlane?: ResourceType;
  /** By the group's name. */
  bootstraps?: ReadonlyMap<string | undefined, ResourceType | undefined>;
}

const kindsOf = (types: ResourceType[]) =>
  listOf(
    types.map(({ kind }) => kind),
    types.length,
  );

/** Its API group is named too, where only that is wrong. */
function unknownAmong(types: (ResourceType | undefined)[], known: ResourceType[]): string | undefined {
  const namesakes = (type: ResourceType) => known.filter((each) => instanceKind(each) === instanceKind(type));
  const unknown = types.find((type) => type && !namesakes(type).some(({ group }) => group === type.group));
  return unknown && namesakes(unknown).length > 0 ? `${unknown.kind} of ${unknown.group}` : unknown?.kind;
}

/**
 * Blocks a change that touches a control plane or bootstrap kind without a profile, and drops its rounds. refit does
 * not know what replaces such machines, nor whether holds and brakes stop that.
 */
export function withKnownKinds(
  change: ClusterChange,
  planned: PlannedKinds = {},
): { change: ClusterChange; findings: Finding[] } {
  const { name: cluster, live, rounds } = change;
  const groups = rounds.flatMap((round) => round.groups);
  const refused = (findings: Finding[]) => ({ change: { ...change, rounds: [] }, findings });

  const reference = live && clusterView.read(live.object).controlPlane;
  const supported = PROFILES.map(({ kind }) => kind);
  const controlPlane = unknownAmong([planned.controlPlane, reference], supported);
  if (controlPlane) {
    // Its Machines were judged outdated by the general rules, which may not apply to this kind.
    const isDue = (group: GroupChange) =>
      movesHosts(group) && !(group.target.role === 'control-plane' && group.roll?.pending);
    if (!groups.some(isDue) && rounds.every(({ writes }) => writes.length === 0)) return refused([]);
    const message = `The control plane of ${cluster} is of the kind ${instanceKind({ kind: controlPlane })}, and refit supports only ${kindsOf(supported)}. It cannot tell which machines this change replaces, nor pace that. Make the change to ${cluster} without refit, or take it out of the files.`;
    const object = objectName(reference ?? change.object);
    return refused([blocker('kind-unsupported', message, { cluster, object })]);
  }

  const bootstraps = PROFILES.flatMap(({ bootstrapKind }) => bootstrapKind ?? []);
  const findings = groups.flatMap((group) => {
    const { target, live } = group;
    const bootstrap = unknownAmong(
      [planned.bootstraps?.get(target.group), live?.bootstrapTemplate],
      bootstraps,
    );
    if (!bootstrap || (target.edited === 'no' && !movesHosts(group))) return [];
    const message = `The bootstrap of ${target.group} in ${cluster} is of the kind ${bootstrap}, and refit supports only ${kindsOf(bootstraps)}. It cannot tell whether the group's new machines would join. Make the change to ${target.group} without refit, or take it out of the files.`;
    const object = objectName(live ? refTo(live.object) : change.object);
    return [blocker('kind-unsupported', message, { cluster, object })];
  });
  return findings.length > 0 ? refused(findings) : { change, findings };
}
