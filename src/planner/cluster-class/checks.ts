import { Kind } from '../../kube/kinds.js';
import { objectKey, objectName } from '../../kube/objects.js';
import { pathsOf } from '../../model/api-versions.js';
import { classOf } from '../../model/cluster-class.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { isDefined } from '../../support/collections.js';
import type { Round } from '../change.js';
import {
  checkClusterWide,
  checkControlPlaneSize,
  checkImmutable,
  checkPaused,
  immutableFields,
} from '../cluster-api/checks.js';
import { placeIn, type Scope } from '../cluster-api/edits.js';
import { checkOneMerge } from '../cluster-api/gitops.js';
import { secretsUnknown } from '../cluster-api/templates.js';
import { checkVersions } from '../cluster-api/versions.js';
import { checkCompatible } from './class-checks.js';
import {
  checkClassReady,
  checkGeneratedKinds,
  checkTopology,
  checkVariables,
  checkVersionChange,
} from './cluster-checks.js';
import { liveGroup } from './groups.js';
import { isUncertain } from './patches.js';
import { compare, settingsOf } from './rendering.js';
import type { TopologyPlan } from './rounds.js';
import { autoscalerBounds, entriesOf, twinIn } from './topology.js';

/** Everything that can be held against one cluster's plan. */
export function checkCluster(scope: Scope, plan: TopologyPlan, rounds: Round[]): Finding[] {
  const { live, edit, next, blueprints, classPlan } = plan;
  const { name } = next.metadata;
  const at = (path: string) =>
    edit ? placeIn(edit.document, path, name) : placeIn(classPlan?.edit.document, '', name);
  const clusterClass = blueprints.next?.object;
  const versionPlace = at('spec.topology.version');
  const refused = checkVersionChange(plan, versionPlace);
  const versions = (rounds.at(-1)?.groups ?? []).map(({ target, live }) => ({
    ...target,
    live,
    builds: false,
    place: versionPlace,
  }));
  return [
    ...(edit
      ? [
          ...checkTopology(edit.document, next, clusterClass),
          ...checkImmutable(edit, name),
          ...checkClusterWide(edit, name),
          ...secretsUnknown(edit, name),
        ]
      : []),
    ...checkClassOf(scope, plan, rounds, at(pathsOf(edit?.document.object ?? next).className)),
    ...(clusterClass
      ? [
          ...checkVariables(plan, clusterClass, at('')),
          ...checkGeneratedKinds(plan, clusterClass, next, at('spec.topology.workers')),
        ]
      : []),
    ...(refused.length > 0 ? refused : checkVersions(versions)),
    ...checkDroppedReplicas(plan, at),
    ...checkControlPlane(plan, rounds, at),
    ...checkPaused(live, [next], rounds, at('')),
    ...(scope.gitOps ? checkOneMerge(rounds, at('')) : []),
  ];
}

function checkClassOf(scope: Scope, plan: TopologyPlan, rounds: Round[], place: FindingPlace): Finding[] {
  const { live, next, blueprints, classPlan } = plan;
  const [was, is] = [blueprints.edited?.object, blueprints.next?.object];
  const [old, wanted] = [live && classOf(live.object), classOf(next)];
  if (!wanted)
    return [blocker('topology-invalid', `The topology of ${next.metadata.name} must name a class.`, place)];
  const isRebase = old !== undefined && objectKey(old) !== objectKey(wanted);
  const absent = [isRebase && !was ? old : undefined, is ? undefined : wanted].filter(isDefined);
  if (absent.length > 0) {
    // Old spec files need not include a class that the cluster has had all along.
    const isUnseen = scope.snapshot.assumed;
    return absent.map((ref) =>
      isUnseen
        ? warning(
            'class-not-seen',
            `${objectName(ref)} is in neither set of files, so ${next.metadata.name} was not checked against it.`,
            place,
          )
        : blocker(
            'class-missing',
            `${objectName(ref)} is neither in the files nor in namespace ${ref.namespace}. Add it to the files, or pass --class-from PROVIDER:VERSION.`,
            place,
          ),
    );
  }
  if (!is || rounds.length === 0) return [];
  const describe = ({ id }: { id: string }) => ({
    subject: `Rebasing onto ${objectName(wanted)}, the template for ${id}`,
    place,
  });
  return [
    ...(isRebase && was ? checkCompatible(was, is, describe) : []),
    ...(classPlan?.writes.length ? [] : checkClassReady(is, place)),
  ];
}

/** Once the topology stops giving a size, the group's webhook sets it to 1, unless it has an autoscaler's bounds. */
function checkDroppedReplicas(
  { live, next, blueprints }: TopologyPlan,
  at: (path: string) => FindingPlace,
): Finding[] {
  if (!live) return [];
  return [undefined, ...entriesOf(next)].flatMap((entry) => {
    const group = liveGroup(live, entry);
    const before = settingsOf({
      cluster: live.object,
      entry: entry && (twinIn(live.object, entry) ?? entry),
    });
    const isDropped =
      before.replicas !== undefined && settingsOf({ cluster: next, entry }).replicas === undefined;
    const isAutoscaled = entry && autoscalerBounds(entry, blueprints.next?.object);
    if (!group || group.replicas === 1 || !isDropped || isAutoscaled) return [];
    const message = `Without replicas, Cluster API would take ${entry?.name ?? 'the control plane'} from ${group.replicas} machines to 1. Write the size that you want${entry ? ', or give the group both autoscaler annotations' : ''}.`;
    return blocker('replicas-dropped', message, at(entry?.path ?? 'spec.topology.controlPlane'));
  });
}

/** The topology controller's own write to the control plane would be refused, and retried for ever. */
function checkControlPlane(
  { live, next, blueprints }: TopologyPlan,
  rounds: Round[],
  at: (path: string) => FindingPlace,
): Finding[] {
  const foreseen = rounds.at(-1)?.controlPlane;
  const sizes = foreseen
    ? checkControlPlaneSize(foreseen, () => at('spec.topology.controlPlane.replicas'))
    : [];
  if (!live) return sizes;
  const { changes } = compare(
    { cluster: live.object, blueprint: blueprints.live },
    { cluster: next, blueprint: blueprints.next },
    'controlPlane',
    [],
  );
  const known = changes.filter(({ before, after }) => !isUncertain(before) && !isUncertain(after));
  const fixed = immutableFields(Kind.controlPlane.kind, known).map((path) =>
    blocker(
      'immutable-field',
      `The class would change ${path} of ${live.name}'s control plane, which cannot change once the cluster exists. Put it back as it was.`,
      at(''),
    ),
  );
  return [...sizes, ...fixed];
}
