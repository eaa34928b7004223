import { CONTROL_PLANE, externalView } from '../../api/cluster-api.js';
import { lacking, reference, text, view } from '../../api/view.js';
import { K0sKind } from '../../kube/control-plane-kinds.js';
import { Annotation } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { unique } from '../../support/collections.js';
import { objectAt, textAt, textsAt, valueAt, withValue } from '../../support/json.js';
import { hasObservedByConditions } from '../contract.js';
import type { ControlPlaneProfile } from '../profile.js';

const SETTINGS = 'spec.k0sConfigSpec';

export const k0sView = view({
  ...CONTROL_PLANE,
  template: reference('spec.machineTemplate.infrastructureRef'),
  strategy: text('spec.updateStrategy'),
  rolloutAfter: lacking('spec.rolloutAfter'),
});

const withSuffix = (version: string) => (version.includes('k0s.') ? version : `${version}+k0s.0`);

/** See `reconcileConfig`. The endpoint is the external address, unless each node has a load balancer of its own. */
function addressesIn(object: KubeObject, endpoint: string) {
  const config = `${SETTINGS}.k0s`;
  if (!objectAt(object, config)) return {};
  const [address, sans] = [`${config}.spec.api.externalAddress`, `${config}.spec.api.sans`];
  const isBalanced = valueAt(object, `${config}.spec.network.nodeLocalLoadBalancing.enabled`) === true;
  const tunnel = textAt(object, `${SETTINGS}.tunneling.serverAddress`);
  const added = [...(isBalanced ? [endpoint] : []), ...(tunnel ? [tunnel] : [])];
  return {
    ...(!isBalanced && { [address]: endpoint }),
    ...(added.length > 0 && { [sans]: unique([...textsAt(object, sans), ...added]).sort() }),
  };
}

/** See internal/controller/controlplane/ in k0smotron. */
export const k0s: ControlPlaneProfile = {
  name: 'k0s',
  title: 'k0s',
  kind: K0sKind.controlPlane,
  bootstrapKind: K0sKind.bootstrapTemplate,
  view: k0sView,
  views: [[K0sKind.controlPlane, externalView]],
  settingsPath: SETTINGS,
  // Its controller writes addresses into `k0s`, which it pushes to the running cluster.
  settingsOf: (object) => ({ ...objectAt(object, SETTINGS), k0s: undefined }),
  isUnbrakable: true,
  cleanupHook: Annotation.controlPlaneCleanup,
  /** How it replaces machines. Whether it upgrades them in place instead depends on the edit. */
  strategyOf(written, replicas) {
    const maxSurge = written === 'RecreateDeleteFirst' && replicas >= 3 ? 0 : 1;
    return { type: 'Unbraked', maxSurge, maxUnavailable: 1 - maxSurge };
  },
  // See `versionMatches`: a Machine without a suffix is taken to have the control plane's.
  fits({ version = '' }, controlPlane) {
    const wanted = withSuffix(k0sView.readField(controlPlane, 'version') ?? version);
    return wanted === version || wanted.startsWith(`${version}+`);
  },
  // It says so in its status. Its arguments would too, but they are hidden text.
  lacksNodes: (object, machines) =>
    externalView.read(object).isExternal || machines.every(({ node }) => !node),
  rewrites: addressesIn,
  needsRelease: true,
  hasObserved: hasObservedByConditions,
  asStored(file) {
    const version = k0sView.readField(file, 'version');
    return version ? withValue(file, 'spec.version', withSuffix(version)) : file;
  },
};
