import semver from 'semver';
import { EksaAnnotation } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { bundlesOf } from '../../managers/eks-anywhere/objects.js';
import { eksaClusterView } from '../../managers/eks-anywhere/views.js';
import { annotationOf } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import { isReleaseVersion } from '../../model/provider.js';
import { runningRelease } from '../../model/release.js';
import type { Snapshot } from '../../model/snapshot.js';
import { managerIn } from '../../model/stack-objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { isDefined } from '../../support/collections.js';
import { inventoryFaults, observedIn, unreadableKinds } from '../providers/management.js';
import { releaseIn } from '../stack/bundles.js';
import { skewOf } from '../stack/releases.js';

/** The release that the cluster's own spec names. */
function ownRelease(manager: KubeObject, objects: Objects): string | undefined {
  const bundled = releaseIn(bundlesOf(manager.spec, objects));
  return eksaClusterView.read(manager).release ?? (bundled && `v${bundled}`);
}

/** The release of the last installation that was finished. */
export function recordedRelease(objects: Objects): string | undefined {
  const manager = managerIn(objects);
  const version =
    manager && (annotationOf(manager, EksaAnnotation.componentsVersion) ?? ownRelease(manager, objects));
  return version && isReleaseVersion(version) ? version : undefined;
}

export function installedBundles(objects: Objects): KubeObject | undefined {
  return bundlesOf({ eksaVersion: recordedRelease(objects) }, objects);
}

/** What rules a release out, whatever its files hold. */
export function releaseObstacles(version: string, snapshot: Snapshot, objects: Objects): Finding[] {
  const [manager, recorded] = [managerIn(objects), recordedRelease(objects)];
  if (!manager || !recorded) {
    const message = manager
      ? `The release of ${manager.metadata.name} is not known, so nothing can be installed over it. Give its Cluster an eksaVersion.`
      : "No bare-metal EKS Anywhere cluster that manages itself was found. Use the management cluster's kubeconfig, or its files.";
    return [blocker('release-no-manager', message)];
  }
  const { name } = manager.metadata;
  // An installation that was cut short may have started the newer controller already.
  const [newest = recorded] = semver.rsort([recorded, runningRelease(objects)].filter(isDefined));
  if (semver.lt(version, newest)) {
    const message = `The management components are at ${newest}, and cannot go back to ${version}: their CRDs have been replaced. Ask for ${newest} or later.`;
    return [blocker('release-downgrade', message, { cluster: name })];
  }
  const skew = skewOf(version, { name, release: ownRelease(manager, objects) ?? recorded });
  if (skew) return [skew];
  const observed = observedIn(snapshot, objects);
  if (observed.isVersionsOnly) return [];
  const unreadable = unreadableKinds(observed);
  return unreadable.length > 0 ? unreadable : inventoryFaults(observed);
}
