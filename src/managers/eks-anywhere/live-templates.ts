import { parseDocument } from 'yaml';
import { machineTemplateView } from '../../api/tinkerbell.js';
import { parseFields } from '../../api/view.js';
import { CONFIG_SPEC, configSpecOf } from '../../control-planes/kubeadm/views.js';
import { EksaKind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import type { Certainty } from '../../plan/steps/base.js';
import type { PlanContext } from '../../planner/context.js';
import { revealed } from '../../planner/secrets.js';
import { REDACTED } from '../../secrets/placeholders.js';
import { mapTexts, uncovered } from '../../support/fields.js';
import { type Json, sameJson } from '../../support/json.js';
import { readUnquoted } from '../../support/yaml-scalars.js';
import type { Cause } from './causes.js';
import { onlyRemoves } from './effects.js';
import { affinityOf, hasWorkers, isBottlerocket, type NodeGroup, type Specs } from './specs.js';
import { bootView, readIf, templateConfigView } from './views.js';

// The controller compares its rendering with the templates in use. This file does so too, as far as they can be read.

/** One group of some specs, beside what runs. */
export interface Comparison {
  specs: Specs;
  group: NodeGroup;
  live: Group;
  context: PlanContext;
}

/** A group's machine template, and its kubeadm settings. */
export type Parts = Record<'machine' | 'config', boolean>;

/** The first action of the default workflow, in pkg/api/v1alpha1/tinkerbelltemplateconfig_defaults.go. */
const FIRST_DEFAULT_ACTION = 'stream image to disk';

/** The OS image that a machine template's workflow installs. */
export function imageOfTemplate(template: KubeObject | undefined): string | undefined {
  const { workflow = '' } = readIf(machineTemplateView, template);
  return /\bIMG_URL"?: *["']?([^\s"']+)/.exec(workflow)?.[1];
}

export function hasOtherBootMode(template: KubeObject, { datacenter }: Specs): boolean {
  return (bootView.read(template).mode === 'iso') !== Boolean(datacenter.spec.isoBoot);
}

/** The ways in which the group's machine template is not what these specs render. */
export function machineDifferences(comparison: Comparison): Cause[] {
  const { specs, group, live, context } = comparison;
  const template = context.fleet.objects.get(live.infrastructureTemplate);
  if (!template) return [];
  const { workflow, affinity: liveAffinity } = machineTemplateView.read(template);
  const image = imageOfTemplate(template);
  const hasOtherImage = !group.template && group.imageUrl && image && image !== group.imageUrl;
  const affinity = mapTexts(affinityOf(group.machine.spec) ?? {}, readUnquoted);
  const differences: [differs: unknown, certainty: Certainty, what: string][] = [
    [hasOtherImage, 'certain', 'names another image'],
    [workflow && isOtherWorkflow(workflow, comparison), 'possible', 'has another workflow'],
    [!onlyRemoves(liveAffinity, affinity), 'possible', 'selects other hosts'],
    [hasOtherBootMode(template, specs), 'possible', 'has another boot mode'],
  ];
  return differences
    .filter(([differs]) => differs)
    .map(([, machine, what]) => ({ machine, reason: { message: `its template ${what} than its spec` } }));
}

function isOtherWorkflow(text: string, comparison: Comparison): boolean {
  const { specs, group, context } = comparison;
  if (group.template) return !isRenderedFrom(text, group.template.spec.template, comparison);

  // The default workflow is named after its cluster. So is a copy of it, which is recognised by its template config.
  const { name, namespace } = specs.cluster.object.metadata;
  const title = /^name: *["']?([^\s"']*)/m.exec(text)?.[1];
  if (title === undefined) return false;
  const isCopy = (config: KubeObject) =>
    config.metadata.namespace === namespace &&
    templateConfigView.read(config).name === name &&
    isRenderedFrom(text, templateConfigView.read(config).workflow ?? {}, comparison);
  return (
    title !== name ||
    !text.includes(FIRST_DEFAULT_ACTION) ||
    context.fleet.objects.ofType(EksaKind.templateConfig).some(isCopy)
  );
}

function isRenderedFrom(text: string, workflow: Json, comparison: Comparison): boolean {
  const document = parseDocument(revealed(comparison.context, text));
  if (document.errors.length > 0) return true;
  const [rendered, wanted]: Json[] = [document.toJS(), revealed(comparison.context, workflow)];
  return [...uncovered(rendered, wanted), ...uncovered(wanted, rendered)].every(({ before, after }) =>
    [before, after].some((value) => typeof value === 'string' && isUnreadable(value, comparison)),
  );
}

/** A saved snapshot cannot reveal hidden text, and a mirror rewrites the public registry. */
function isUnreadable(text: string, { specs }: Comparison): boolean {
  const isMirrored = specs.cluster.spec.registryMirrorConfiguration !== undefined;
  return text.includes(REDACTED) || (isMirrored && text.includes('public.ecr.aws'));
}

/** For each template, whether an edit to the cluster's configs could change it and not show in a comparison. */
export function blindSpots(comparison: Comparison): Parts {
  const { specs, group, live, context } = comparison;
  const { objects } = context.fleet;
  const template = objects.get(live.infrastructureTemplate);
  const workflows = group.template ? revealed(context, [group.template.spec, template?.spec ?? {}]) : [];
  const isControlPlane = group.role === 'control-plane';
  const settings = configSpecOf(isControlPlane ? live.object : objects.get(live.bootstrapTemplate));
  const servers = group.machine.spec.hostOSConfiguration?.ntpConfiguration?.servers ?? [];
  const hasOwnInputs =
    isControlPlane && (specs.cluster.spec.identityProviderRefs !== undefined || !hasWorkers(specs));
  return {
    machine:
      !template || !(group.template ?? group.imageUrl) || isUnreadable(JSON.stringify(workflows), comparison),
    config:
      !settings ||
      hasOwnInputs ||
      isBottlerocket(group) ||
      !sameJson(parseFields(CONFIG_SPEC, settings).ntpServers, servers),
  };
}
