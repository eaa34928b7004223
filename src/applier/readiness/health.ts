import { machineView } from '../../api/cluster-api.js';
import { Kind } from '../../kube/kinds.js';
import { conditionOf, type KubeObject } from '../../kube/objects.js';
import { blockedEvictions } from '../../model/drain.js';
import { groupLabel } from '../../model/group.js';
import { hasFailed, type Machine, nameInPlan } from '../../model/machine.js';
import { observeDrains } from '../../observe/drains.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { withoutQuotations } from '../../secrets/text.js';
import { groupBy } from '../../support/collections.js';
import { HOUR } from '../../support/duration.js';
import { listOf } from '../../support/words.js';
import type { Subject } from './subject.js';

/** A plan can take several windows. */
const SOON = 7 * 24 * HOUR;

const isUnready = (machine: Machine) => machine.node === undefined || hasFailed(machine);

function unready(members: Subject['members'], { cluster, dependsOn }: Subject): Finding[] {
  return [...groupBy(members, ({ group }) => group)].map(([group, ofGroup]) => {
    const hosts = listOf(ofGroup.map(({ machine }) => nameInPlan(machine)).sort());
    const fact = `Not ready in ${cluster.name} ${groupLabel({ role: group.role, group: group.name })}: ${hosts}.`;
    return dependsOn(group)
      ? blocker('node-not-ready', `${fact} Repair that first, or rebuild it with "refit plan --replace".`)
      : warning(
          'node-not-ready',
          `${fact} The plan leaves that group alone, but drained pods have less room.`,
        );
  });
}

/** As Cluster API reports them, which needs no access to the workload cluster. */
export function checkMachines(subject: Subject): Finding[] {
  return unready(
    subject.members.filter(({ machine }) => isUnready(machine)),
    subject,
  );
}

/** Those that Cluster API has yet to report. */
export async function checkNodes(subject: Subject): Promise<Finding[]> {
  const nodes = await (await subject.workload()).list(Kind.node);
  const down = new Set<string | undefined>(
    nodes.filter((node) => isNotTrue(node, 'Ready')).map(({ metadata }) => metadata.name),
  );
  return unready(
    subject.members.filter(({ machine }) => !isUnready(machine) && down.has(machine.node)),
    subject,
  );
}

/** A condition that nobody has reported says nothing. */
function isNotTrue(object: KubeObject, type: string): boolean {
  return (conditionOf(object, type)?.status ?? 'True') !== 'True';
}

/**
 * A control plane's controller moves no Machine while a member's health is false or unknown. See `preflightChecks` in
 * `controlplane/kubeadm/internal/controllers/scale.go`.
 */
export function checkEtcd({ cluster: { name, controlPlane }, members }: Subject): Finding[] {
  if (!controlPlane) return [];
  const report = (subject: string, object: KubeObject, type: string) => {
    const { reason, message = reason } = conditionOf(object, type) ?? {};
    const detail = message ? `: ${withoutQuotations(message).replace(/\s+/g, ' ')}` : '';
    return blocker('etcd-unhealthy', `${subject} is not known to be healthy${detail}. Repair it first.`);
  };
  const ailing = controlPlane.machines.filter(({ object }) => isNotTrue(object, 'EtcdMemberHealthy'));
  // The whole is reported as unhealthy whenever a member is, even one that is on its way out.
  if (ailing.length === 0 && isNotTrue(controlPlane.object, 'EtcdClusterHealthy'))
    return [report(`The etcd of ${name}`, controlPlane.object, 'EtcdClusterHealthy')];
  const joined = ailing.filter(({ node, deleting }) => node !== undefined && !deleting);
  // A member that the plan takes away may be unhealthy, as long as the rest have a quorum.
  const hasQuorum = joined.length < controlPlane.replicas / 2;
  return joined
    .filter((machine) => !hasQuorum || members.some((member) => member.machine === machine))
    .map((machine) =>
      report(`The etcd member of ${name} on ${nameInPlan(machine)}`, machine.object, 'EtcdMemberHealthy'),
    );
}

function checkExpiry(what: string, expiry: number, now: number, advice: string): Finding[] {
  if (!(expiry < now + SOON)) return [];
  const when = new Date(expiry).toISOString().replace(/:\d\d\.\d+Z$/, 'Z');
  return expiry <= now
    ? [blocker('certificate-expired', `${what} expired at ${when}. ${advice}.`)]
    : [warning('certificate-expiring', `${what} will expire at ${when}. Finish the plan before then.`)];
}

const expiryOf = ({ object }: Machine) =>
  Date.parse(machineView.readField(object, 'certificatesExpiry') ?? '');

/** Cluster API reads the date once. See `reconcileCertificateExpiries` in `controlplane/kubeadm/internal/controllers`. */
const RENEW =
  "Renew them on the host first, then remove the annotation machine.cluster.x-k8s.io/certificates-expiry from its Machine's bootstrap config";

export function checkMachineCertificates({
  cluster: { name, controlPlane },
  members,
  now,
}: Subject): Finding[] {
  const machines = controlPlane?.machines.filter(({ deleting }) => !deleting) ?? [];
  const expired = machines.filter((machine) => expiryOf(machine) <= now);
  // Those of a node that the plan takes away may have expired, as long as the rest have a quorum.
  const isExcused = (machine: Machine) =>
    expired.includes(machine) &&
    expired.length < machines.length / 2 &&
    !members.some((member) => member.machine === machine);
  return machines
    .filter((machine) => !isExcused(machine))
    .flatMap((machine) =>
      checkExpiry(`The certificates of ${nameInPlan(machine)} in ${name}`, expiryOf(machine), now, RENEW),
    );
}

export async function checkKubeconfig({ cluster, workload, now }: Subject): Promise<Finding[]> {
  const expiry = (await (await workload()).credentialsExpiry?.()) ?? Number.NaN;
  const what = `The credentials in Secret ${cluster.name}-kubeconfig`;
  return checkExpiry(
    what,
    expiry,
    now,
    'Neither refit nor Cluster API can drain a node until they are renewed',
  );
}

export async function checkBudgets({ drains, workload }: Subject): Promise<Finding[]> {
  if (drains.length === 0) return [];
  return blockedEvictions(drains, await observeDrains(await workload())).map(({ budget, message }) =>
    blocker('drain-blocked', message, { object: `PodDisruptionBudget/${budget}` }),
  );
}
