import type { KubeObject } from '../../../kube/objects.js';
import { type JsonObject, objectAt, textAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { bootstrapTemplateOf, machineTemplateOf } from '../cluster-api/machines.js';
import type { Baselines } from '../generated.js';
import { type Renderer, render } from './rendering.js';
import { liveGroup } from './spec.js';

const imageIn = (workflow: string) => /\bIMG_URL: *["']?([^\s"']+)/.exec(workflow)?.[1];
const titleOf = (workflow: string) => /^name: *(\S+)/m.exec(workflow)?.[1];

/** Takes what is in use for the rendering of the spec as it stands. */
export function adopt(renderer: Renderer, baselines: Baselines, pass: Pass): void {
  for (const part of [renderer.spec.controlPlane, ...renderer.spec.workers]) {
    const live = liveGroup(part, pass.unwatched);
    if (!live) continue;
    const { machine, kubeadm } = render(renderer, part);
    const machineTemplate = pass.unwatched.get(machineTemplateOf(live));
    const kubeadmHolder = part.group === undefined ? live : pass.unwatched.get(bootstrapTemplateOf(live));
    if (machineTemplate) baselines.set(machineTemplate.metadata.uid, asFoundIn(machineTemplate, machine));
    if (kubeadmHolder) baselines.set(kubeadmHolder.metadata.uid, kubeadm);
  }
}

/** Where a template plainly predates its spec, the edit has stalled or was ignored, and the next pass must see it. */
function asFoundIn(template: KubeObject, rendered: JsonObject): JsonObject {
  const found = objectAt(template, 'spec.template.spec');
  const [theirs = '', ours = ''] = [found, rendered].map((spec) => textAt(spec, 'templateOverride'));
  const [oldImage, image] = [imageIn(theirs), imageIn(ours)];
  const isOtherWorkflow = (titleOf(theirs) ?? titleOf(ours)) !== titleOf(ours);
  const withOldImage = oldImage && image ? ours.replace(image, () => oldImage) : ours;
  return {
    ...rendered,
    hardwareAffinity: found?.hardwareAffinity ?? rendered.hardwareAffinity,
    templateOverride: isOtherWorkflow ? theirs : withOldImage,
  };
}
