import { Annotation } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { sortedBy } from '../../../support/collections.js';
import type { Pass } from '../../engine/pass.js';
import { infrastructureOf, machineTemplateOf, versionOf } from '../../upstream.js';

/**
 * EKS Anywhere's upgrade in place, one node at a time. The group bears the annotation `marker` meanwhile. Gives the
 * Machine just finished, if any. See its `controllers/kubeadmcontrolplane_controller.go` and
 * `controllers/machinedeployment_controller.go`.
 */
export async function upgradeInPlace(group: KubeObject, marker: string, outdated: KubeObject[], pass: Pass) {
  const [version, template] = [versionOf(group), machineTemplateOf(group)?.name];
  const [machine] = sortedBy(outdated, ({ metadata }) => metadata.name);
  await pass.annotate(group, { [marker]: machine ? 'true' : null });
  if (!machine || !pass.waited('in place', pass.timingOf(machine).inPlace)) return undefined;
  pass.notes.delete('in place');
  // The next Machine's turn starts now, even if this one's upgrade turns out to write nothing.
  pass.reached(pass.now + 1);
  const infrastructure = pass.get(infrastructureOf(machine));
  if (infrastructure) await pass.annotate(infrastructure, { [Annotation.clonedFrom]: template ?? null });
  return pass.patch(machine, { spec: { version } });
}
