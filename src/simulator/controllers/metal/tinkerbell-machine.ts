// Mirrors `controller/machine/scope.go` and its neighbours in `cluster-api-provider-tinkerbell`.
import { Kind, TinkerbellKind } from '../../../kube/kinds.js';
import { matchesLabels } from '../../../kube/label-selector.js';
import { TinkerbellLabel } from '../../../kube/names.js';
import { hasCondition, type KubeObject, keyOf, refTo } from '../../../kube/objects.js';
import { labelSelectorSchema } from '../../../model/selector.js';
import { compareText } from '../../../support/collections.js';
import { applyMergePatch, type Json, numberAt, objectsAt, textAt, valueAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import { type Controller, type Pass, ReconcileError } from '../../engine/pass.js';
import { clusterOf, hasNode, isDeleting, isPaused } from '../cluster-api/machines.js';
import { controlledBy, controllerOf, ownerOf } from '../common.js';
import { genericMachineController } from './hosts.js';

const FINALIZER = 'tinkerbellmachine.infrastructure.cluster.x-k8s.io';
const PROVISIONED = 'v1alpha1.tinkerbell.org/provisioned';

function matcherOf(selector: Json | undefined): (hardware: KubeObject) => boolean {
  const parsed = labelSelectorSchema.safeParse(selector).data ?? {};
  return ({ metadata }) => matchesLabels(parsed, metadata.labels ?? {});
}

/**
 * The match with the highest preferred weight, then the first by namespace and name. Its BMC and its cluster do not
 * count. See `hardwareForMachine` and `byHardwareAffinity` in `hardware.go`.
 */
function chooseHost(claimant: KubeObject, spares: KubeObject[]): KubeObject | undefined {
  const terms = (sort: string) => objectsAt(claimant, `spec.hardwareAffinity.${sort}`);
  const required = terms('required').map((term) => matcherOf(term.labelSelector));
  const preferred = terms('preferred').map((term) => ({
    weight: numberAt(term, 'weight') ?? 0,
    matches: matcherOf(valueAt(term, 'hardwareAffinityTerm.labelSelector')),
  }));
  const weightOf = (host: KubeObject) => preferred.findLast(({ matches }) => matches(host))?.weight ?? 0;
  return spares
    .filter((host) => required.length === 0 || required.some((matches) => matches(host)))
    .sort(
      (a, b) =>
        weightOf(b) - weightOf(a) ||
        compareText(a.metadata.namespace ?? '', b.metadata.namespace ?? '') ||
        compareText(a.metadata.name, b.metadata.name),
    )[0];
}

const providerIdOf = ({ metadata }: KubeObject) => `tinkerbell://${metadata.namespace}/${metadata.name}`;

const workflowOf = ({ metadata }: KubeObject, pass: Pass) =>
  pass.get({ ...TinkerbellKind.workflow, namespace: metadata.namespace, name: metadata.name });

/** A Workflow turns netboot on for its run and off after it. It stays off when the host is released. */
async function allowNetboot(host: KubeObject, allowPXE: boolean, pass: Pass): Promise<void> {
  const interfaces = objectsAt(pass.latest(host), 'spec.interfaces').map((each) =>
    applyMergePatch(each, { netboot: { allowPXE } }),
  );
  if (interfaces.length > 0) await pass.patch(host, { spec: { interfaces } });
}

async function provision(claimant: KubeObject, host: KubeObject, pass: Pass): Promise<void> {
  const { name, namespace } = claimant.metadata;
  const workflow = workflowOf(claimant, pass);
  if (!workflow) {
    await allowNetboot(host, true, pass);
    await pass.create({
      apiVersion: `${TinkerbellKind.workflow.group}/v1alpha1`,
      kind: TinkerbellKind.workflow.kind,
      metadata: { name, namespace, ownerReferences: controlledBy(claimant) },
      spec: { templateRef: name, hardwareRef: host.metadata.name },
    });
  } else if (textAt(workflow, 'status.state')?.endsWith('SUCCESS')) {
    await allowNetboot(host, false, pass);
    await pass.annotate(host, { [PROVISIONED]: 'true' });
    await pass.patch(claimant, { status: { ready: true } }, 'status');
  }
}

/**
 * Says whether the host is off. A failed Job is never run again, so it blocks until somebody deletes it. See `bmc.go`.
 */
async function powerOff(claimant: KubeObject, host: KubeObject, pass: Pass): Promise<boolean> {
  const bmc = textAt(host, 'spec.bmcRef.name');
  if (!bmc) return pass.waited('release', pass.timing.powerOff);
  const metadata = { namespace: claimant.metadata.namespace, name: `${claimant.metadata.name}-poweroff` };
  const job =
    pass.get({ ...TinkerbellKind.bmcJob, ...metadata }) ??
    (await pass.create({
      apiVersion: `${TinkerbellKind.bmcJob.group}/v1alpha1`,
      kind: TinkerbellKind.bmcJob.kind,
      metadata: { ...metadata, ownerReferences: controlledBy(claimant) },
      spec: {
        machineRef: { namespace: host.metadata.namespace, name: bmc },
        tasks: [{ powerAction: 'off' }],
      },
    }));
  return hasCondition(job, 'Completed', 'True');
}

async function release(claimant: KubeObject, host: KubeObject | undefined, pass: Pass): Promise<void> {
  const workflow = workflowOf(claimant, pass);
  if (workflow) await pass.delete(workflow);
  if (host) {
    if (!(await powerOff(claimant, host, pass))) return;
    await pass.patch(host, {
      metadata: {
        labels: { [TinkerbellLabel.owner]: null, [TinkerbellLabel.ownerNamespace]: null },
        annotations: { [PROVISIONED]: null },
        finalizers: host.metadata.finalizers?.filter((name) => !/tinkerbellmachine/.test(name)),
      },
    });
  }
  // The garbage collector's work, which a bare API server does not have.
  for (const job of pass.find(Index.ownedBy(TinkerbellKind.bmcJob, refTo(claimant)))) await pass.delete(job);
  await pass.removeFinalizer(claimant, FINALIZER);
}

export function tinkerbellMachineController(): Controller {
  /** The claims made at this instant. With `raceClaims`, the reconciles of other groups do not see them yet. */
  let recent: { at: number; host: KubeObject; owner?: string }[] = [];

  async function claim(claimant: KubeObject, machine: KubeObject, pass: Pass): Promise<KubeObject> {
    const owner = machine.metadata.ownerReferences?.[0]?.name;
    recent = recent.filter(({ at }) => at === pass.now && pass.latentFaults.doubleClaims);
    const own = new Set(recent.filter((entry) => entry.owner === owner).map(({ host }) => keyOf(host)));
    const unseen = recent.map(({ host }) => host).filter((host) => !own.has(keyOf(host)));
    // The provider does not watch Hardware, so a host that turns up is found only at the next retry.
    const host = chooseHost(claimant, [...pass.unwatched.find(Index.spares), ...unseen]);
    if (!host) throw new ReconcileError('no hardware available');

    const { name, namespace } = claimant.metadata;
    const labels = { [TinkerbellLabel.owner]: name, [TinkerbellLabel.ownerNamespace]: namespace };
    const finalizers = [...new Set([...(host.metadata.finalizers ?? []), FINALIZER])];
    recent.push({ at: pass.now, host, owner });
    return pass.patch(host, { metadata: { labels, finalizers }, spec: { userData: '#cloud-config\n' } });
  }

  return controllerOf(TinkerbellKind.machine, async (claimant, pass) => {
    if (pass.settings.endlessHosts) return genericMachineController.reconcile(claimant, pass);
    await pass.addFinalizer(claimant, FINALIZER);
    if (isPaused(claimant, clusterOf(claimant, pass))) return;
    const [claimed] = pass.find(Index.claimedBy(refTo(claimant)));
    if (isDeleting(claimant)) return release(claimant, claimed, pass);
    if (valueAt(claimant, 'status.ready') === true) return;

    const machine = ownerOf(claimant, Kind.machine, pass);
    if (!machine || !textAt(machine, 'spec.bootstrap.dataSecretName')) return;
    if (hasNode(machine)) {
      await pass.patch(claimant, { status: { ready: true } }, 'status');
      return;
    }
    const named = textAt(claimant, 'spec.hardwareName') !== undefined;
    if (named && !claimed) throw new ReconcileError('its hardware is owned by another machine');
    const host = claimed ?? (await claim(claimant, machine, pass));
    await pass.patch(claimant, {
      spec: { hardwareName: host.metadata.name, providerID: providerIdOf(host) },
    });
    if (!named) pass.log.record(pass.now, 'wiped', machine, host.metadata.name);
    await provision(claimant, host, pass);
  });
}
