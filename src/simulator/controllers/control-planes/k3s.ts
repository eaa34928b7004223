// Mirrors `controlplane/controllers/` in k3s-io/cluster-api-k3s. It sets no `UpToDate` condition on its Machines. Its
// hook is left out: another controller runs that, which no hold stops.
import { K3sKind } from '../../../kube/control-plane-kinds.js';
import { objectAt } from '../../../support/json.js';
import { move } from '../cluster-api/control-plane-members.js';
import { olderStatus, standIn } from './stand-in.js';

export const k3sController = standIn({
  kind: K3sKind.controlPlane,
  settingsOf(object) {
    const { version: _version, ...compared } = objectAt(object, 'spec.kthreesConfigSpec') ?? {};
    return compared;
  },

  async reconcile(controlPlane, pass) {
    const { object, machines, outdated } = controlPlane;
    const { version, ...counts } = olderStatus(controlPlane);
    const status = { ...counts, updatedReplicas: machines.length - outdated.length };
    await pass.patch(
      object,
      { status: object.apiVersion.endsWith('/v1beta1') ? status : { ...status, version } },
      'status',
    );
    await move(controlPlane, pass);
  },
});
