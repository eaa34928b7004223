import { objectName, refTo } from '../../kube/objects.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { type FieldChange, isWithin } from '../../support/fields.js';
import { listOf } from '../../support/words.js';
import { changesOf, type Edit } from './edits.js';
import { placeIn } from './scope.js';
import { ETCD } from './size-checks.js';
import { isBlankChange, leavesOf } from './triggers.js';

const IMMUTABLE: Record<string, string[]> = {
  KubeadmControlPlane: [
    'controlPlaneEndpoint',
    'certificatesDir',
    'caCertificateValidityPeriodDays',
    'networking',
    'clusterName',
    'kubernetesVersion',
  ].map((field) => `spec.kubeadmConfigSpec.clusterConfiguration.${field}`),
  MachineDeployment: ['spec.clusterName'],
  MachinePool: ['spec.clusterName'],
  Cluster: ['controlPlaneRef', 'infrastructureRef'].flatMap((ref) => [
    `spec.${ref}.kind`,
    `spec.${ref}.name`,
  ]),
};

/** The fields among those changed that the object keeps for life. */
export function immutableFields(kind: string, changes: FieldChange[]): string[] {
  const leaves = changes.flatMap(leavesOf).filter((leaf) => !isBlankChange(leaf));
  const fixed = leaves
    .map(({ path }) => path)
    .filter((path) => IMMUTABLE[kind]?.some((field) => isWithin(path, field)));
  const movesEtcd = leaves.some(
    ({ path, before, after }) => path === `${ETCD}.external.endpoints` && !(before && after),
  );
  return movesEtcd ? [...fixed, `${ETCD}.external`] : fixed;
}

export function checkImmutable(edit: Edit, cluster: string): Finding[] {
  return immutableFields(edit.next.kind, changesOf(edit)).map((path) => {
    const message = `${path} of ${objectName(refTo(edit.next))} cannot change once the cluster exists. Put it back as it was.`;
    return blocker('immutable-field', message, placeIn(edit.document, path, cluster));
  });
}

/** Fields of a Cluster or its infrastructure that no machine is built from. */
const NOT_FOR_MACHINES = /^spec\.(topology|paused|availabilityGates|\w+Ref)\b/;

/** A cluster's own settings reach a machine only when it is built. */
export function checkClusterWide(edit: Edit, cluster: string): Finding[] {
  const paths = changesOf(edit)
    .map(({ path }) => path)
    .filter((path) => !NOT_FOR_MACHINES.test(path));
  return warnNewMachinesOnly(paths, objectName(refTo(edit.next)), placeIn(edit.document, paths[0], cluster));
}

export function warnNewMachinesOnly(paths: string[], subject: string, place: FindingPlace): Finding[] {
  if (paths.length === 0) return [];
  const message = `Changing ${listOf(paths, 3)} of ${subject} replaces no machine, so only those built afterwards will follow it.`;
  return [warning('new-machines-only', message, place)];
}
