import { EKSA_NAMESPACE, KubeadmKind, TinkerbellKind } from '../../../kube/kinds.js';
import { type KubeObject, type ObjectRef, refTo } from '../../../kube/objects.js';
import {
  isObject,
  type Json,
  type JsonObject,
  objectAt,
  sameJson,
  textAt,
  valueAt,
} from '../../../support/json.js';
import { type Pass, ReconcileError } from '../../engine/pass.js';
import { bootstrapTemplateOf, machineTemplateOf } from '../../upstream.js';
import { contentOf, patchBetween } from '../common.js';
import { type Renderer, type Rendering, render } from './rendering.js';
import { liveGroup, type Part } from './spec.js';

/** One part as the controller is about to write it. */
export interface Draft {
  part: Part;
  live?: KubeObject;
  rendering: Rendering;
  machineTemplate: KubeObject;
  bootstrapTemplate?: KubeObject;
  rotatesMachineTemplate: boolean;
}

/** Upstream's comparison is one-sided: it overlooks fields that the rendering lacks, and items cut off a list's end. */
function covers(live: Json | undefined, rendered: Json | undefined): boolean {
  if (rendered === undefined || rendered === '') return true;
  if (Array.isArray(rendered)) {
    return rendered.every(
      (item, index) => Array.isArray(live) && index < live.length && covers(live[index], item),
    );
  }
  if (!isObject(rendered)) return live === rendered;
  return Object.entries(rendered).every(([key, value]) =>
    covers(isObject(live) ? live[key] : undefined, value),
  );
}

const COMPARED_EXACTLY = ['files', 'joinConfiguration.nodeRegistration'];

/** See `EnsureNewNameIfChanged` in `pkg/clusterapi/name.go`. */
function nameFor(inUse: ObjectRef | undefined, rendered: JsonObject, pass: Pass) {
  const template = pass.unwatched.get(inUse);
  if (!template) return inUse?.name;
  const content = contentOf(template, pass);
  const equal =
    covers(content, rendered) &&
    COMPARED_EXACTLY.every((path) => sameJson(valueAt(content, path), valueAt(rendered, path)));
  if (equal) return template.metadata.name;
  const [, stem = template.metadata.name, serial = 0] = /^(.*)-(\d+)$/.exec(template.metadata.name) ?? [];
  return `${stem}-${Number(serial) + 1}`;
}

/** A new group's templates end in `-1`, even if a removed group left a template of that name behind. */
export function draft(part: Part, rendering: Rendering, pass: Pass): Draft {
  const live = liveGroup(part, pass.unwatched);
  const first = part.group === undefined ? `${part.name}-control-plane-1` : `${part.name}-1`;
  const template = (apiVersion: string, kind: string, inUse: ObjectRef | undefined, spec: JsonObject) => ({
    apiVersion,
    kind,
    metadata: { name: nameFor(inUse, spec, pass) ?? first, namespace: EKSA_NAMESPACE },
    spec: { template: { spec } },
  });
  const [machine, bootstrap] = [TinkerbellKind.machineTemplate, KubeadmKind.bootstrapTemplate];
  const inUse = live && machineTemplateOf(live);
  const machineTemplate = template(`${machine.group}/v1beta1`, machine.kind, inUse, rendering.machine);
  const bootstrapVersion = `${bootstrap.group}/${pass.settings.clusterApi}`;
  return {
    part,
    live,
    rendering,
    machineTemplate,
    bootstrapTemplate:
      part.group === undefined
        ? undefined
        : template(bootstrapVersion, bootstrap.kind, live && bootstrapTemplateOf(live), rendering.kubeadm),
    rotatesMachineTemplate: inUse !== undefined && inUse.name !== machineTemplate.metadata.name,
  };
}

export async function writeTemplate(template: KubeObject, pass: Pass): Promise<void> {
  const existing = pass.unwatched.get(refTo(template));
  if (!existing) {
    await pass.create(template);
    return;
  }
  const [before, after] = [contentOf(existing, pass), objectAt(template, 'spec.template.spec') ?? {}];
  if (sameJson(before, after)) return;
  if (template.kind === TinkerbellKind.machineTemplate.kind)
    throw new ReconcileError(`${template.metadata.name}: spec is immutable`);
  const spec = patchBetween(objectAt(existing, 'spec.template.spec') ?? {}, before, after);
  await pass.patch(existing, { spec: { template: { spec } } });
  pass.baselines.set(existing.metadata.uid, after);
}

/** For a cluster from a snapshot: assumes that the templates in use are the rendering of its spec. */
export function adopt(renderer: Renderer, { unwatched, baselines }: Pass): void {
  for (const part of [renderer.spec.controlPlane, ...renderer.spec.workers]) {
    const live = liveGroup(part, unwatched);
    if (!live) continue;
    const { machine, kubeadm } = render(renderer, part);
    const machineTemplate = unwatched.get(machineTemplateOf(live));
    const kubeadmHolder = part.group === undefined ? live : unwatched.get(bootstrapTemplateOf(live));
    if (machineTemplate) baselines.set(machineTemplate.metadata.uid, asFoundIn(machineTemplate, machine));
    if (kubeadmHolder) baselines.set(kubeadmHolder.metadata.uid, kubeadm);
  }
}

const imageIn = (workflow: string) => /\bIMG_URL: *["']?([^\s"']+)/.exec(workflow)?.[1];
const titleOf = (workflow: string) => /^name: *(\S+)/m.exec(workflow)?.[1];

/** Keeps the template's own selector, image and workflow, so the next pass sees a stalled or ignored edit. */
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
