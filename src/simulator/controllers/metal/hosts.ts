// The upstream paths here are those of the `tinkerbell/tinkerbell` repository.

import { Kind, Metal3Kind, TinkerbellKind } from '../../../kube/kinds.js';
import { conditionOf, type KubeObject, refTo } from '../../../kube/objects.js';
import { sameJson, textAt } from '../../../support/json.js';
import { Index, type Named, type Reader } from '../../engine/cache.js';
import type { Controller, Pass } from '../../engine/pass.js';
import { isProvisioned, provisionedStatus } from '../../upstream.js';
import { controllerOf, ownerOf } from '../common.js';

function provisions(host: string, pass: Pass): boolean {
  const factor = pass.faults.slowHosts.get(host) ?? 1;
  return pass.waited('provision', pass.timing.provision * factor);
}

export function hostBehind(bmc: Named, reader: Reader): string {
  const [hardware] = reader.find(Index.behindBmc(bmc));
  return hardware?.metadata.name ?? bmc.name.replace(/^bmc-/, '');
}

const accessOf = (bmc: KubeObject | undefined) => ({
  spec: bmc?.spec,
  annotations: bmc?.metadata.annotations,
});

function isOutOfReach(host: string, pass: Pass): boolean {
  const refused = pass.faults.refusedLogins.get(host);
  const isRefused = refused !== undefined && sameJson(accessOf(refused), accessOf(pass.get(refTo(refused))));
  return isRefused || pass.faults.deadBmcs.has(host);
}

const isDead = (bmc: Named, pass: Pass) => isOutOfReach(hostBehind(bmc, pass), pass);

function stateOf(workflow: KubeObject, pass: Pass): string {
  const host = textAt(workflow, 'spec.hardwareRef') ?? '';
  const providerId = textAt(ownerOf(workflow, TinkerbellKind.machine, pass), 'spec.providerID');
  const contested = providerId !== undefined && pass.find(Index.claimantsOf(providerId)).length > 1;
  if (isOutOfReach(host, pass) && !pass.notes.has('provision')) return 'PREPARING';
  if (pass.faults.deadHosts.has(host) || contested) return 'PENDING';
  return provisions(host, pass) ? 'SUCCESS' : 'RUNNING';
}

/** Stands in for a host that netboots and writes its image, and for `tink/controller/internal/workflow/reconciler.go`. */
export const workflowController = controllerOf(TinkerbellKind.workflow, async (workflow, pass) => {
  if (/(SUCCESS|FAILED|TIMEOUT)$/.test(textAt(workflow, 'status.state') ?? '')) return;
  // The older Tinkerbell stack ships with the older Cluster API.
  const prefix = pass.settings.clusterApi === 'v1beta1' ? 'STATE_' : '';
  await pass.patch(workflow, { status: { state: prefix + stateOf(workflow, pass) } }, 'status');
});

/** See `rufio/internal/controller/machine.go`. */
export const bmcController = controllerOf(TinkerbellKind.bmc, async (bmc, pass) => {
  const known = conditionOf(bmc, 'Contactable')?.status;
  if (!known && !pass.waited('contact', pass.timing.bmcContact)) return;
  const contact = isDead(bmc.metadata, pass)
    ? { status: 'False', message: 'connection timed out' }
    : { status: 'True' };
  if (contact.status === known) return;
  await pass.patch(bmc, { status: { conditions: [{ type: 'Contactable', ...contact }] } }, 'status');
});

function powerFailure(bmc: Named, pass: Pass): string | undefined {
  // A snapshot that holds no BMC at all has only left them out.
  const isMissing =
    !pass.get({ ...TinkerbellKind.bmc, ...bmc }) && pass.find(Index.all(TinkerbellKind.bmc)).length > 0;
  if (isMissing) return `Machine ${bmc.name} not found`;
  return isDead(bmc, pass) ? 'connection timed out' : undefined;
}

/** See `rufio/internal/controller/job.go`. */
export const bmcJobController = controllerOf(TinkerbellKind.bmcJob, async (job, pass) => {
  const finished = conditionOf(job, 'Completed') ?? conditionOf(job, 'Failed');
  if (finished || !pass.waited('power', pass.timing.powerOff)) return;
  const bmc = {
    namespace: textAt(job, 'spec.machineRef.namespace'),
    name: textAt(job, 'spec.machineRef.name') ?? '',
  };
  const message = powerFailure(bmc, pass);
  const outcome = message ? { type: 'Failed', message } : { type: 'Completed' };
  await pass.patch(job, { status: { conditions: [{ ...outcome, status: 'True' }] } }, 'status');
});

const GENERIC_FINALIZER = 'infrastructure.cluster.x-k8s.io/machine';

/** Any other provider's machines, such as Docker's. These never run out of hosts. */
export const genericMachineController: Controller = {
  manages: ({ group, kind }) =>
    group === TinkerbellKind.machine.group &&
    kind.endsWith('Machine') &&
    ![TinkerbellKind.machine.kind, Metal3Kind.machine.kind].includes(kind),

  async reconcile(infrastructure, pass) {
    const { deletionTimestamp, finalizers = [], name } = infrastructure.metadata;
    if (deletionTimestamp) {
      const [finalizer] = finalizers;
      if (finalizer && pass.waited('release', pass.timing.powerOff)) {
        await pass.removeFinalizer(infrastructure, finalizer);
      }
      return;
    }
    await pass.addFinalizer(infrastructure, GENERIC_FINALIZER);
    if (isProvisioned(infrastructure)) return;
    const machine = ownerOf(infrastructure, Kind.machine, pass);
    if (!machine || !textAt(machine, 'spec.bootstrap.dataSecretName')) return;
    if (pass.faults.deadHosts.has(machine.metadata.name) || !provisions(machine.metadata.name, pass)) return;
    const providerID = textAt(infrastructure, 'spec.providerID') ?? `simulated:///${name}`;
    await pass.patch(infrastructure, { spec: { providerID } });
    await pass.patch(infrastructure, { status: provisionedStatus(infrastructure) }, 'status');
  },
};
