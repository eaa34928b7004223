// Mirrors `controlplane/internal/controllers/` in rancher/cluster-api-provider-rke2.
import { Rke2Kind } from '../../../kube/control-plane-kinds.js';
import { type JsonObject, objectAt } from '../../../support/json.js';
import { generationOf, strategyAt } from '../../upstream.js';
import { move, reconcileEtcdHooks } from '../cluster-api/control-plane-members.js';
import { PRE_TERMINATE_HOOK } from '../cluster-api/machines.js';
import { replicaCounts, report, reportUpToDate } from '../cluster-api/status.js';
import { olderStatus, standIn } from './stand-in.js';

/** The embedded RKE2ConfigSpec, and the server's settings. */
const COMPARED = /^(files|(pre|post)RKE2Commands|(agent|server|privateRegistries)Config|gzipUserData)$/;

export const rke2Controller = standIn({
  kind: Rke2Kind.controlPlane,
  hook: `${PRE_TERMINATE_HOOK}/rke2-cleanup`,
  settingsOf: (object): JsonObject =>
    Object.fromEntries(Object.entries(objectAt(object, 'spec') ?? {}).filter(([key]) => COMPARED.test(key))),

  async reconcile(controlPlane, pass) {
    const { object, machines, outdated, misconfigured } = controlPlane;
    const status = olderStatus(controlPlane);
    const updatedReplicas = machines.length - outdated.length;
    await report(object, pass, replicaCounts(object, machines, updatedReplicas), {
      fields: { version: status.version },
      v1beta1: { fields: { ...status, updatedReplicas } },
      v1beta2: { initialization: { controlPlaneInitialized: status.initialized } },
    });
    // The releases that serve only v1beta1 are taken to set no such condition.
    for (const machine of generationOf(object) === 'v1beta2' ? machines : []) {
      const reasons = misconfigured.includes(machine) ? ['RKE2Config is not up-to-date'] : [];
      await reportUpToDate([machine], !outdated.includes(machine), pass, reasons);
    }
    await reconcileEtcdHooks(controlPlane, pass);
    // With any other type, `upgradeControlPlane` only logs.
    if (outdated.length === 0 || (strategyAt(object, 'type') ?? 'RollingUpdate') === 'RollingUpdate')
      await move(controlPlane, pass);
  },
});
