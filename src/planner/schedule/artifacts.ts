import { rulesFor } from '../../control-planes/planners.js';
import { INVENTORY_PLANNERS } from '../../hosts/planners.js';
import { buildsHosts } from '../../plan/step-traits.js';
import type { Artifact } from '../../plan/steps/base.js';
import { withoutUrlSecrets } from '../../secrets/text.js';
import { uniqueBy } from '../../support/collections.js';
import { parseImage } from '../../support/image.js';
import type { Move, Scheduled } from './work.js';

/** Gives each step that builds machines what they are known to download: to be provisioned, and to run a control plane. */
export function addArtifacts(scheduled: Scheduled): void {
  for (const move of scheduled.moves.filter(({ step }) => buildsHosts(step))) {
    const { inventory } = move.group;
    const provisioning = inventory ? INVENTORY_PLANNERS[inventory.name].artifactsOf(move, scheduled) : [];
    const artifacts = [...provisioning, ...controlPlaneImages(move)]
      .filter(isKnown)
      .map(({ type, reference }) => ({
        type,
        reference: type === 'file' ? withoutUrlSecrets(reference) : reference,
      }));
    if (artifacts.length > 0) move.step.artifacts = uniqueBy(artifacts, ({ reference }) => reference);
  }
}

/** It is not, if a template makes part of it on the host. */
function isKnown({ type, reference }: Artifact): boolean {
  return type === 'file' ? /^\w+:\/\/[^{\0]+$/.test(reference) : parseImage(reference) !== undefined;
}

function controlPlaneImages({ work: { change }, group }: Move): Artifact[] {
  const { role, version } = group.target;
  const round = change.rounds.find(({ groups }) => groups.includes(group));
  const controlPlane = round ? round.controlPlane : group.live?.object;
  if (role !== 'control-plane' || !controlPlane || !version) return [];
  const images =
    rulesFor(controlPlane).imagesOf?.(controlPlane, version, change.unforeseen === undefined) ?? [];
  return images.map((reference) => ({ type: 'image', reference }));
}
