// Mirrors `host_state_machine.go` in the `internal/controller/metal3.io/` of `baremetal-operator`. Ironic is only time.
import { Kind, Metal3Kind } from '../../../kube/kinds.js';
import { Metal3Name } from '../../../kube/names.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { objectAt, textAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { controllerOf } from '../common.js';

export const stateOf = (host: KubeObject) => textAt(host, 'status.provisioning.state');
export const cleans = (host: KubeObject) => textAt(host, 'spec.automatedCleaningMode') !== 'disabled';

export function statusFor(state: string, errorType?: string) {
  return {
    provisioning: { ID: '', state },
    operationalStatus: errorType ? 'error' : 'OK',
    errorType: errorType ?? null,
    errorMessage: errorType ? 'connection timed out' : '',
    errorCount: errorType ? 1 : 0,
    poweredOn: state === 'provisioned',
  };
}

function nextState(host: KubeObject, state: string, pass: Pass): string {
  const { timing, faults } = pass;
  const { name } = host.metadata;
  const hasImage = (objectAt(host, 'spec.image') ?? objectAt(host, 'spec.customDeploy')) !== undefined;
  const after = (duration: number, next: string) => (pass.waited(state, duration) ? next : state);
  switch (state) {
    case 'registering':
      return after(timing.bmcContact, 'inspecting');
    case 'inspecting':
      return after(timing.powerOff, 'available');
    case 'available':
    case 'ready':
      return hasImage ? 'provisioning' : state;
    case 'provisioning':
      if (!hasImage) return 'deprovisioning';
      if (faults.deadHosts.has(name)) return state;
      return after(timing.provision * (faults.slowHosts.get(name) ?? 1), 'provisioned');
    case 'provisioned':
      return hasImage ? state : 'deprovisioning';
    case 'deprovisioning':
      return after(timing.powerOff, 'available');
    default:
      return state;
  }
}

/** What the operator has written by the time that it has inspected a host. See also its `pkg/secretutils/`. */
async function markInspected(host: KubeObject, pass: Pass): Promise<void> {
  const login = textAt(host, 'spec.bmc.credentialsName') ?? '';
  const secret = pass.get(refOf(Kind.secret, host.metadata.namespace, login));
  if (secret) await pass.patch(secret, { metadata: { labels: { [Metal3Name.watched]: 'baremetal' } } });
  await pass.patch(host, { spec: { architecture: textAt(host, 'spec.architecture') ?? 'x86_64' } });
}

export const bareMetalHostController = controllerOf(Metal3Kind.host, async (host, pass) => {
  if ([Metal3Name.paused, Metal3Name.detached].some((name) => annotationOf(host, name) !== undefined)) return;
  const state = stateOf(host) || (textAt(host, 'spec.bmc.address') ? 'registering' : 'unmanaged');
  if (pass.faults.deadBmcs.has(host.metadata.name)) {
    const errorType = state === 'registering' ? 'registration error' : 'power management error';
    await pass.patch(
      host,
      { status: statusFor(state, textAt(host, 'status.errorType') ?? errorType) },
      'status',
    );
    return;
  }
  // Other errors are the snapshot's, and nothing here mends them.
  if (/inspection|preparation|provisioning|servicing/.test(textAt(host, 'status.errorType') ?? '')) return;
  const next = nextState(host, state, pass);
  if (next !== state) pass.notes.delete(state);
  if (state === 'inspecting' && next !== state) await markInspected(host, pass);
  if (next !== stateOf(host) || textAt(host, 'status.errorMessage'))
    await pass.patch(host, { status: statusFor(next) }, 'status');
});
