// Mirrors `baremetal/metal3machine_manager.go` in `cluster-api-provider-metal3` 1.13.
import { createHash } from 'node:crypto';
import { Kind, KubeadmKind, Metal3Kind } from '../../../kube/kinds.js';
import { Annotation, Label, Metal3Name } from '../../../kube/names.js';
import { isType, type KubeObject, refOf, refTo } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { sortedBy } from '../../../support/collections.js';
import { type JsonObject, objectAt, objectsAt, textAt, textsAt, valueAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import { type Pass, ReconcileError } from '../../engine/pass.js';
import { controlPlaneOf, isProvisioned, machineTemplateOf, provisionedStatus } from '../../upstream.js';
import { clusterOf, hasNode, isControlPlaneMachine, isDeleting, isPaused } from '../cluster-api/machines.js';
import { controllerOf, ownerOf } from '../common.js';
import { genericMachineController } from '../metal/hosts.js';
import { releaseAddresses, takeAddresses } from './addresses.js';
import { cleans, stateOf } from './host.js';

const FINALIZER = 'metal3machine.infrastructure.cluster.x-k8s.io';
const PASSED_OVER = [Metal3Name.paused, Metal3Name.unhealthy, Metal3Name.newerUnhealthy];

const isAvailable = (host: KubeObject) => /^(available|ready)$/.test(stateOf(host) ?? '');

function meets(expression: JsonObject, { metadata: { labels = {} } }: KubeObject): boolean {
  const [value, values] = [labels[textAt(expression, 'key') ?? ''], textsAt(expression, 'values')];
  const operator = textAt(expression, 'operator')?.toLowerCase() ?? '';
  const isListed = value !== undefined && values.includes(value);
  if (['in', '=', '=='].includes(operator)) return isListed;
  if (['notin', '!='].includes(operator)) return !isListed;
  if (['exists', '!'].includes(operator)) return (value !== undefined) === (operator === 'exists');
  if (operator === 'gt') return Number(value) > Number(values[0]);
  if (operator === 'lt') return Number(value) < Number(values[0]);
  throw new ReconcileError(`operator ${operator} is not supported`);
}

function reservationOf(machine: KubeObject): string {
  const { labels = {}, ownerReferences = [] } = machine.metadata;
  return isControlPlaneMachine(machine) ? `cp-${ownerReferences[0]?.name}` : `md-${labels[Label.deployment]}`;
}

/** The group's reserved hosts come first, and are waited for. Among the others the pick is random. See `chooseHost`. */
function chooseHost(claimant: KubeObject, machine: KubeObject, pass: Pass): KubeObject | undefined {
  const selector = objectAt(claimant, 'spec.hostSelector');
  const reservedFor = (host: KubeObject) => host.metadata.labels?.[Metal3Name.reuse];
  const free = pass.unwatched
    .find(Index.all(Metal3Kind.host))
    .filter(
      (host) =>
        host.metadata.namespace === claimant.metadata.namespace &&
        !objectAt(host, 'spec.consumerRef') &&
        !isDeleting(host) &&
        !textAt(host, 'status.errorMessage') &&
        PASSED_OVER.every((name) => annotationOf(host, name) === undefined) &&
        Object.entries(objectAt(selector, 'matchLabels') ?? {}).every(
          ([key, value]) => host.metadata.labels?.[key] === value,
        ) &&
        objectsAt(selector, 'matchExpressions').every((expression) => meets(expression, host)),
    );
  const reserved = free.filter((host) => reservedFor(host) === reservationOf(machine));
  if (reserved.length > 0) return reserved.findLast(isAvailable);
  const lotOf = ({ metadata }: KubeObject) =>
    createHash('sha256')
      .update(`${pass.settings.seed} ${claimant.metadata.name} ${metadata.name}`)
      .digest('hex');
  return sortedBy(
    free.filter((host) => reservedFor(host) === undefined && isAvailable(host)),
    lotOf,
  )[0];
}

async function claim(claimant: KubeObject, machine: KubeObject, pass: Pass): Promise<KubeObject> {
  const chosen = chooseHost(claimant, machine, pass);
  if (!chosen) throw new ReconcileError('no available host found');
  const { apiVersion, kind, metadata } = claimant;
  const host = await pass.patch(chosen, {
    metadata: { labels: { [Label.cluster]: metadata.labels?.[Label.cluster], [Metal3Name.reuse]: null } },
    spec: { consumerRef: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name } },
  });
  await pass.annotate(claimant, { [Metal3Name.host]: `${metadata.namespace}/${host.metadata.name}` });
  return host;
}

const ownTemplateOf = (claimant: KubeObject, pass: Pass) =>
  pass.get(
    refOf(
      Metal3Kind.machineTemplate,
      claimant.metadata.namespace,
      annotationOf(claimant, Annotation.clonedFrom) ?? '',
    ),
  );

/** See `getMetal3MachineTemplate`. The provider's role may read no control plane but kubeadm's. */
function reusesHosts(claimant: KubeObject, machine: KubeObject, pass: Pass): boolean {
  const cluster = clusterOf(machine, pass);
  const controlPlane = cluster && pass.get(controlPlaneOf(cluster));
  const isReadable = controlPlane && isType(controlPlane, KubeadmKind.controlPlane);
  const template = isControlPlaneMachine(machine)
    ? pass.get(isReadable ? machineTemplateOf(controlPlane) : undefined)
    : ownTemplateOf(claimant, pass);
  return valueAt(template, 'spec.nodeReuse') === true;
}

/** See `Delete`. Says whether the host is free. */
async function release(claimant: KubeObject, machine: KubeObject | undefined, host: KubeObject, pass: Pass) {
  if (objectAt(host, 'spec.image') ?? objectAt(host, 'spec.customDeploy')) {
    await pass.patch(host, { spec: { image: null, customDeploy: null, online: false } });
    if (machine && cleans(host)) pass.log.record(pass.now, 'wiped', machine, host.metadata.name);
    return false;
  }
  if (!isAvailable(host)) return false;
  const reservation = machine && reusesHosts(claimant, machine, pass) ? reservationOf(machine) : null;
  await pass.patch(host, {
    metadata: { labels: { [Label.cluster]: null, [Metal3Name.reuse]: reservation } },
    spec: { consumerRef: null },
  });
  return true;
}

async function install(
  claimant: KubeObject,
  machine: KubeObject,
  host: KubeObject,
  pass: Pass,
): Promise<void> {
  const { name, namespace } = host.metadata;
  if (stateOf(host) === 'provisioned') {
    await pass.patch(claimant, {
      spec: { providerID: `metal3://${namespace}/${name}/${claimant.metadata.name}` },
    });
    await pass.patch(claimant, { status: provisionedStatus(claimant) }, 'status');
    return;
  }
  if (objectAt(host, 'spec.image') || !(await takeAddresses(claimant, name, pass))) return;
  await pass.patch(host, {
    spec: { online: true, image: { url: textAt(claimant, 'spec.image.url') ?? 'custom' } },
  });
  pass.log.record(pass.now, 'wiped', machine, name);
}

/** See `UpdateAutomatedCleaningMode` in `metal3machinetemplate_manager.go`, and `setHostSpec`. */
async function passOnCleaningMode(
  claimant: KubeObject,
  host: KubeObject | undefined,
  pass: Pass,
): Promise<void> {
  const automatedCleaningMode =
    textAt(ownTemplateOf(claimant, pass), 'spec.template.spec.automatedCleaningMode') ??
    textAt(claimant, 'spec.automatedCleaningMode');
  if (!automatedCleaningMode) return;
  for (const object of host ? [claimant, host] : [claimant])
    await pass.patch(object, { spec: { automatedCleaningMode } });
}

export const metal3MachineController = controllerOf(Metal3Kind.machine, async (claimant, pass) => {
  if (pass.settings.endlessHosts) return genericMachineController.reconcile(claimant, pass);
  await pass.addFinalizer(claimant, FINALIZER);
  if (isPaused(claimant, clusterOf(claimant, pass))) return;
  const machine = ownerOf(claimant, Kind.machine, pass);
  const [namespace, name] = annotationOf(claimant, Metal3Name.host)?.split('/') ?? [];
  const named = name === undefined ? undefined : pass.get(refOf(Metal3Kind.host, namespace, name));
  if (isDeleting(claimant)) {
    const isHolder = named && textAt(named, 'spec.consumerRef.name') === claimant.metadata.name;
    if (isHolder && !(await release(claimant, machine, named, pass))) return;
    await releaseAddresses(claimant, pass);
    return pass.removeFinalizer(claimant, FINALIZER);
  }
  await passOnCleaningMode(claimant, named, pass);
  if (isProvisioned(claimant) || !machine || !textAt(machine, 'spec.bootstrap.dataSecretName')) return;
  if (hasNode(machine)) {
    await pass.patch(claimant, { status: provisionedStatus(claimant) }, 'status');
    return;
  }
  if (name !== undefined && !named) throw new ReconcileError('its host is gone');
  const host = named ?? (await claim(claimant, machine, pass));
  await passOnCleaningMode(claimant, host, pass);
  await install(claimant, machine, pass.get(refTo(host)) ?? host, pass);
});
