// How a cluster stands to the management cluster whose controller reconciles it.
import semver from 'semver';
import { EKSA_NAMESPACE, EksaKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { type KubeObject, refOf, refTo } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { PlanContext } from '../../planner/context.js';
import { listedWaveOf } from '../../planner/schedule/waves.js';
import { documentFor } from '../../planner/scope.js';
import { listOf } from '../../support/words.js';
import { configRef } from './objects.js';
import { isNewer } from './releases.js';
import { isSelfManaged, placeOf, type Specs, type Subject } from './specs.js';
import { minorsBetween } from './versions.js';
import { datacenterView, eksaClusterView, readIf } from './views.js';

/** The Cluster that runs the controller for this one, which may be itself. */
function managementClusterOf({ cluster }: Specs, objects: Objects): KubeObject | undefined {
  const name = cluster.spec.managementCluster?.name ?? '';
  return (
    objects.get(refOf(EksaKind.cluster, cluster.object.metadata.namespace, name)) ??
    objects.ofType(EksaKind.cluster).find(({ metadata }) => metadata.name === name)
  );
}

/** The release of the controller that reconciles these specs. */
export function controllerVersion(specs: Specs, objects: Objects): string | undefined {
  const manager = managementClusterOf(specs, objects);
  const candidates = [
    annotationOf(manager, EksaAnnotation.componentsVersion),
    readIf(eksaClusterView, manager).release,
    specs.cluster.spec.eksaVersion,
  ];
  return candidates.find((version) => semver.valid(version));
}

/** The controller compares a managed cluster with its manager only after the write has been accepted. */
export function* checkAgainstManager({ context, desired }: Subject): Generator<Finding> {
  if (isSelfManaged(desired)) return;
  const { objects } = context.fleet;
  const { cluster, datacenter } = desired;
  const manager = managementClusterOf(desired, objects);
  if (!manager) return yield missingManager(desired, context.snapshot.assumed);
  const { name } = manager.metadata;
  const { release: stored, datacenterRef } = eksaClusterView.read(manager);
  const raised = readIf(eksaClusterView, documentFor(context, refTo(manager))?.object).release;
  const ceiling =
    isNewer(raised, stored) && goesFirst(context, name, cluster.object.metadata.name) ? raised : stored;
  if (isNewer(cluster.spec.eksaVersion, ceiling)) {
    const message = `eksaVersion ${cluster.spec.eksaVersion} is ahead of the manager ${name}, which is at ${ceiling}. Raise the manager's too, and have no wave of the policy put it later.`;
    yield blocker('version-skew', message, placeOf(cluster, 'spec', 'eksaVersion'));
  }
  const managerDatacenter = objects.get(configRef(manager, datacenterRef, EksaKind.datacenterConfig));
  const { address } = readIf(datacenterView, managerDatacenter);
  if (address && address !== datacenter.spec.tinkerbellIP) {
    const message = `tinkerbellIP must be ${address}, the same as that of the manager ${name}.`;
    yield blocker('spec-invalid', message, placeOf(datacenter, 'spec', 'tinkerbellIP'));
  }
}

/** A manager that changes its release goes before every wave, unless the policy has put it in one. */
function goesFirst(context: PlanContext, manager: string, managed: string): boolean {
  const [own, other] = [manager, managed].map((name) =>
    listedWaveOf({ namespace: EKSA_NAMESPACE, name }, context),
  );
  return own === -1 || other === -1 || Number(own) < Number(other);
}

/** Only upstream's documentation asks for this, in clustermgmt/cluster-upgrades/version-skew.md. */
export function* checkManagedClusters({ context, current, desired }: Subject): Generator<Finding> {
  const { cluster } = desired;
  const release = cluster.spec.eksaVersion;
  if (!isSelfManaged(desired) || !isNewer(release, current.cluster.spec.eksaVersion)) return;
  const behind = context.fleet.objects
    .ofType(EksaKind.cluster)
    .filter((other) => other !== current.cluster.object)
    .map((other) => {
      const { object, release } = eksaClusterView.read(other);
      return {
        object,
        release: readIf(eksaClusterView, documentFor(context, refTo(other))?.object).release ?? release,
      };
    })
    .filter((other) => minorsBetween(other.release, release) > 1)
    .map((other) => `${other.object.metadata.name} (${other.release})`);
  if (behind.length === 0) return;
  const message = `eksaVersion ${release} is more than one minor above ${listOf(behind)}, which EKS Anywhere does not support. Raise theirs first.`;
  yield warning('version-skew', message, placeOf(cluster, 'spec', 'eksaVersion'));
}

function missingManager({ cluster }: Specs, isFromFiles: boolean): Finding {
  const name = cluster.spec.managementCluster?.name;
  const place = placeOf(cluster, 'spec', 'managementCluster');
  if (isFromFiles) {
    const message = `The manager ${name} is not among the current files, so its release and tinkerbellIP were not compared.`;
    return note('manager-unchecked', message, place);
  }
  const message = `The manager ${name} was not found, and without it the controller applies nothing. Check that this is its cluster.`;
  return warning('manager-not-found', message, place);
}
