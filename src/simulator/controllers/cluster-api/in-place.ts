import { Annotation } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { sortedBy } from '../../../support/collections.js';
import type { Pass } from '../../engine/pass.js';
import { referenceAt } from '../../upstream.js';

export interface InPlaceUpgrade {
  group: KubeObject;
  /** The annotation that the group bears for the duration. */
  marker: string;
  outdated: KubeObject[];
  version?: string;
  template?: string;
}

/** EKS Anywhere's way to upgrade nodes where they stand, one at a time. Gives the Machine just finished, if any. */
export async function upgradeInPlace(upgrade: InPlaceUpgrade, pass: Pass): Promise<KubeObject | undefined> {
  const { group, marker, outdated, version, template } = upgrade;
  const [machine] = sortedBy(outdated, ({ metadata }) => metadata.name);
  await pass.annotate(group, { [marker]: machine ? 'true' : null });
  if (!machine || !pass.waited('in place', pass.settings.timing.inPlace)) return undefined;
  pass.notes.delete('in place');
  // The next Machine's turn starts now, even if this one's upgrade turns out to write nothing.
  pass.reached(pass.now + 1);
  const infrastructure = pass.get(referenceAt(machine, 'spec.infrastructureRef'));
  if (infrastructure) await pass.annotate(infrastructure, { [Annotation.clonedFrom]: template ?? null });
  return pass.patch(machine, { spec: { version } });
}
