import { EMBEDDED, machineTemplateView } from '../../../api/tinkerbell.js';
import type { KubeObject } from '../../../kube/objects.js';
import type { Artifact } from '../../../plan/steps/base.js';
import { renderedAt } from '../../../planner/manifests/unknowns.js';
import type { Move, Scheduled } from '../../../planner/schedule/work.js';
import type { Json } from '../../../support/json.js';
import { perObject } from '../../../support/memoized.js';
import { type Reading, readWorkflow, readWorkflowText } from './read.js';

/** The settings by which Tinkerbell's stock actions are told what to download. */
const DOWNLOADS = ['IMG_URL', 'IMAGE_URL', 'ARCHIVE_URL'];

function artifactsIn(reading: Reading): Artifact[] {
  const tasks = ('workflow' in reading && reading.workflow.tasks) || [];
  const actions = tasks.flatMap((task) => task.actions ?? []);
  const files = [...tasks, ...actions].flatMap(({ environment = {} }) =>
    DOWNLOADS.flatMap((name) => environment[name] ?? []),
  );
  const images = actions.map(({ image }) => image).filter((image) => !image.startsWith(EMBEDDED));
  return [
    ...files.map((reference): Artifact => ({ type: 'file', reference })),
    ...images.map((reference): Artifact => ({ type: 'image', reference })),
  ];
}

/** Hundreds of groups can share one workflow, so a plan reads each once. */
const workflowsRead = perObject((_: Scheduled) => new Map<Json, Artifact[]>());

function downloadsOf(scheduled: Scheduled, holder: KubeObject | undefined, path?: string): Artifact[] {
  const workflow =
    (holder && renderedAt(holder, path ?? machineTemplateView.pathOf(holder, 'workflow'))) ?? '';
  const known = workflowsRead(scheduled);
  const found =
    known.get(workflow) ??
    artifactsIn(typeof workflow === 'string' ? readWorkflowText(workflow) : readWorkflow(workflow));
  known.set(workflow, found);
  return found;
}

/** What a move's workflow downloads: the OS image, and the images of its actions. */
export function workflowArtifacts({ step, work, group }: Move, scheduled: Scheduled): Artifact[] {
  const holder = scheduled.hardware.foreseen.templateOf(group);
  const rendered = work.rounds.slice(0, step.round).flatMap(({ groups }) => groups);
  const image = rendered.findLast((target) => target.group === step.group && target.image)?.image;
  if (holder && (group.machineTemplate || !image)) return downloadsOf(scheduled, holder, group.workflowPath);

  // Its manager has yet to render the template. That will be like today's, but each release has its own action images.
  const today = downloadsOf(scheduled, scheduled.fleet.objects.get(group.live?.infrastructureTemplate));
  const kept = today.filter(({ type }) => (type === 'file' ? !image : !work.change.changesRelease));
  return image ? [{ type: 'file', reference: image }, ...kept] : kept;
}
