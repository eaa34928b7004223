import type { KubeObject } from '../../kube/objects.js';
import { type FieldChange, isWithin, rebase } from '../../support/fields.js';
import { numberAt, valueAt } from '../../support/json.js';
import { withField } from '../cluster-api/edits.js';
import { isUncertain } from './patches.js';
import { compare, type GroupSource, generated, settingsOf } from './rendering.js';

const KUBEADM_SETTINGS = 'kubeadmConfigSpec.clusterConfiguration';

/** The live control plane with what the class and topology change in it. Nothing if a patch hides kubeadm's settings. */
export function foreseenControlPlane(
  live: KubeObject | undefined,
  start: GroupSource,
  end: GroupSource,
): KubeObject | undefined {
  if (!live) return undefined;
  const [old, next] = [generated(start, 'controlPlane'), generated(end, 'controlPlane')];
  const settings = [old, next].map((side) => valueAt(side?.spec, KUBEADM_SETTINGS));
  const { changes, causes } = compare(start, end, 'controlPlane', []);
  const overlaps = ({ path }: FieldChange) =>
    isWithin(path, `spec.${KUBEADM_SETTINGS}`) || isWithin(`spec.${KUBEADM_SETTINGS}`, path);
  const isHidden = changes.some(
    (change) => overlaps(change) && (isUncertain(change.before) || isUncertain(change.after)),
  );
  if (isHidden || old?.external !== next?.external || (!next && causes.length > 0)) return undefined;
  const fields = {
    'spec.version': end.version,
    'spec.replicas': numberAt(settingsOf(end), 'replicas') ?? numberAt(live, 'spec.replicas'),
    [`spec.${KUBEADM_SETTINGS}`]: rebase(valueAt(live, `spec.${KUBEADM_SETTINGS}`), settings[0], settings[1]),
  };
  return Object.entries(fields).reduce((object, [path, value]) => withField(object, path, value), live);
}
