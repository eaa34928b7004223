import { EksaKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { hasOldMetadataPort } from '../../managers/eks-anywhere/drift.js';
import { templateRefOf } from '../../managers/eks-anywhere/objects.js';
import { eksaClusterView, statusView } from '../../managers/eks-anywhere/views.js';
import { type Cluster, clusterKey, groupsOf, isUnrendered, pausableIn } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import { isPausedByOthers } from '../../plan/checks.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import type { Step } from '../../plan/step.js';
import { specsWrittenBy } from '../../plan/step-traits.js';
import { groupBy, isDefined } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';

// The controller renders a cluster only when the generation of its specs has changed: see `Reconcile` in
// controllers/cluster_controller.go. So a new controller leaves a settled cluster alone until its next edit.

const OUTLOOKS = {
  now: (names: string, release: string) =>
    blocker(
      'release-rolls-now',
      `The controller has not finished with an edit to ${names}. That of ${release} would take it up as it starts, and could wipe hosts that no plan names. ` +
        `Finish the edit with a plan of its own, take it back, or pause the Cluster with the annotation ${EksaAnnotation.paused}.`,
    ),
  planned: (names: string, release: string) =>
    note('release-rolls-in-plan', `${release} renders ${names} in this plan, whose steps show what rolls.`),
  paused: (names: string, release: string) =>
    warning(
      'release-rolls-later',
      `The pause on ${names} is not refit's, and stays. Whether ${release} replaces nodes there once it is lifted cannot be known.`,
    ),
  certain: (names: string, release: string) =>
    warning(
      'release-rolls-later',
      `${release} leaves ${names} alone now, and replaces nodes at the next edit of any kind, since the default workflow changes.`,
    ),
  unknown: (names: string, release: string) =>
    note(
      'release-rolls-later',
      `${release} leaves ${names} alone now. The next edit of any kind may replace every node, since refit cannot know what that release renders.`,
    ),
  never: (names: string, release: string) =>
    note(
      'release-rolls-never',
      `${release} does not roll ${names}, which it has rendered already or does not manage.`,
    ),
};

/** Spec files have none, and so cannot show an unfinished edit. */
const hasStatus = (source: KubeObject) => statusView.read(source).reconciledGeneration !== undefined;

/** An edit may be made between plan and apply, so apply looks again for what `release-rolls-now` blocks. */
export function renderedClusters({ clusters }: Fleet): Precondition[] {
  return [...clusters.values()].flatMap(({ namespace, name, source }) =>
    source && hasStatus(source.object)
      ? { check: 'rendered', cluster: { namespace, name }, source: refTo(source.object) }
      : [],
  );
}

/** No release changes a workflow that is the user's own. */
function hasDefaultWorkflow({ source }: Cluster, { objects }: Fleet): boolean {
  const configs = source?.configs.filter(({ kind }) => kind === EksaKind.machineConfig.kind) ?? [];
  return configs.some((config) => source && !templateRefOf(source.object, objects.get(config)));
}

/** Says of every cluster when the new controller will roll it. `context` has the release installed. */
export function outlooksOf(context: PlanContext, steps: readonly Step[]): Finding[] {
  const { release, fleet } = context;
  if (!release || !steps.some(({ kind }) => kind === 'release.install')) return [];
  const written = new Set(steps.map(specsWrittenBy).filter(isDefined).map(clusterKey));

  function outlookOf(cluster: Cluster, { from, to }: { from: string; to: string }): keyof typeof OUTLOOKS {
    const source = cluster.source?.object;
    if (!source) return 'never';
    if (isPausedByOthers(source)) return 'paused';
    if (hasStatus(source) && isUnrendered(cluster)) return 'now';
    if (written.has(clusterKey(cluster))) return 'planned';
    if (pausableIn(cluster).some(isPausedByOthers)) return 'paused';
    const hasOldPort = groupsOf(cluster).some((group) => hasOldMetadataPort(context, to, group));
    if (hasOldPort && hasDefaultWorkflow(cluster, fleet)) return 'certain';
    return from === to && eksaClusterView.read(source).release === to ? 'never' : 'unknown';
  }

  return [...groupBy(fleet.clusters.values(), (cluster) => outlookOf(cluster, release))].map(
    ([outlook, clusters]) => {
      const names = clusters.map(({ name }) => name).sort();
      const finding = OUTLOOKS[outlook](listOf(names, names.length), `EKS Anywhere ${release.to}`);
      return names.length === 1 ? { ...finding, cluster: names[0] } : finding;
    },
  );
}
