import { machineTemplateView } from '../../../api/tinkerbell.js';
import { EksaKind } from '../../../kube/kinds.js';
import { type KubeObject, objectName, refTo } from '../../../kube/objects.js';
import { groupsOf } from '../../../model/cluster.js';
import { closedPortIn } from '../../../model/stack.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../../plan/finding.js';
import { isRollout } from '../../../plan/step-traits.js';
import type { PlanContext } from '../../../planner/context.js';
import type { Move } from '../../../planner/schedule/work.js';
import { documentFor } from '../../../planner/scope.js';
import { revealed } from '../../../planner/secrets.js';
import { isDefined, unique } from '../../../support/collections.js';
import type { Json } from '../../../support/json.js';
import { listOf } from '../../../support/words.js';
import { readWorkflowText } from './read.js';

// A host asks the stack for its user data after its disk is written. At a closed port it gets none, and never joins.

/** A text is read as a workflow, so that one setting with both ports does not vouch for another. */
function closedPortOf(workflow: Json, served: number): number | undefined {
  const reading = typeof workflow === 'string' ? readWorkflowText(workflow) : undefined;
  const tasks = reading && 'workflow' in reading ? reading.workflow.tasks : undefined;
  const settings = tasks?.flatMap((task) => [task, ...(task.actions ?? [])]);
  return closedPortIn(settings?.map(({ environment = {} }) => environment) ?? workflow, served);
}

const RENDER_ANEW =
  "EKS Anywhere made that template: correct its TinkerbellTemplateConfig if it has one, or else raise the cluster's eksaVersion, which renders it anew.";

/** For a workflow that a step of the plan runs. */
export function checkMetadataPort(
  workflow: Json,
  served: number | undefined,
  place: FindingPlace,
  isGenerated: boolean,
): Finding[] {
  const closed = served && closedPortOf(workflow, served);
  if (!closed) return [];
  const remedy = `Put ${served} in its metadata_urls or HEGEL_URLS, alone or beside the other.`;
  const message =
    `The workflow of ${place.object} asks for user data on port ${closed}, and the Tinkerbell stack serves it on ${served}. ` +
    `A host would be wiped and never join. ${isGenerated ? RENDER_ANEW : remedy}`;
  return [blocker('workflow-metadata-port', message, place)];
}

/** For a plan that moves the port: the workflows that it leaves as they are, and that a controller may run by itself. */
export function warnOfMovedPort(context: PlanContext, served: number, moves: readonly Move[]): Finding[] {
  const { clusters, objects } = context.fleet;
  const isClosed = (workflow: Json = '') => closedPortOf(revealed(context, workflow), served) !== undefined;
  const rolled = new Set(moves.filter(({ step }) => isRollout(step)).map(({ group }) => group.live));
  const templates = [...clusters.values()]
    .flatMap(groupsOf)
    .filter((group) => !rolled.has(group))
    .map((group) => objects.get(group.infrastructureTemplate))
    .filter(isDefined)
    .filter((template) => isClosed(machineTemplateView.read(template).workflow));
  const asWanted = (config: KubeObject) => documentFor(context, refTo(config))?.object ?? config;
  const configs = objects.ofType(EksaKind.templateConfig).filter((config) => isClosed(asWanted(config).spec));
  const names = unique([...configs, ...templates].map(objectName));
  if (names.length === 0) return [];
  const message =
    `The stack's metadata port moves to ${served}, and the old one is still named by ${listOf(names, names.length)}. ` +
    'A host that a health check or the autoscaler builds from one of these is wiped and never joins. Correct each ' +
    "template config, and raise each cluster's eksaVersion, which renders its templates anew and replaces its nodes.";
  return [warning('metadata-port-moved', message)];
}
