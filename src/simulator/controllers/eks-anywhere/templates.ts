import { EKSA_NAMESPACE, KubeadmKind, TinkerbellKind } from '../../../kube/kinds.js';
import { type KubeObject, type ObjectRef, refTo } from '../../../kube/objects.js';
import { isObject, type Json, type JsonObject, objectAt, sameJson, valueAt } from '../../../support/json.js';
import { type Pass, Stall } from '../../engine/pass.js';
import { bootstrapTemplateOf, machineTemplateOf } from '../cluster-api/machines.js';
import { type Baselines, contentOf, patchBetween } from '../generated.js';
import type { Rendering } from './rendering.js';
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

/** Upstream's equality is one-sided: it overlooks whatever the rendering has left out or cut off the end of a list. */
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

function nameFor(inUse: ObjectRef | undefined, rendered: JsonObject, baselines: Baselines, pass: Pass) {
  const template = pass.unwatched.get(inUse);
  if (!template) return inUse?.name;
  const content = contentOf(template, baselines);
  const equal =
    covers(content, rendered) &&
    COMPARED_EXACTLY.every((path) => sameJson(valueAt(content, path), valueAt(rendered, path)));
  if (equal) return template.metadata.name;
  const [, stem = template.metadata.name, serial = 0] = /^(.*)-(\d+)$/.exec(template.metadata.name) ?? [];
  return `${stem}-${Number(serial) + 1}`;
}

/** A new group starts at `-1` without looking whether a removed group left a template of that name behind. */
export function draft(part: Part, rendering: Rendering, baselines: Baselines, pass: Pass): Draft {
  const live = liveGroup(part, pass.unwatched);
  const first = part.group === undefined ? `${part.name}-control-plane-1` : `${part.name}-1`;
  const template = (apiVersion: string, kind: string, inUse: ObjectRef | undefined, spec: JsonObject) => ({
    apiVersion,
    kind,
    metadata: { name: nameFor(inUse, spec, baselines, pass) ?? first, namespace: EKSA_NAMESPACE },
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

export async function writeTemplate(template: KubeObject, baselines: Baselines, pass: Pass): Promise<void> {
  const existing = pass.unwatched.get(refTo(template));
  if (!existing) {
    await pass.create(template);
    return;
  }
  const [before, after] = [contentOf(existing, baselines), objectAt(template, 'spec.template.spec') ?? {}];
  if (sameJson(before, after)) return;
  if (template.kind === TinkerbellKind.machineTemplate.kind)
    throw new Stall(`${template.metadata.name}: spec is immutable`);
  const spec = patchBetween(objectAt(existing, 'spec.template.spec') ?? {}, before, after);
  await pass.patch(existing, { spec: { template: { spec } } });
  baselines.set(existing.metadata.uid, after);
}
