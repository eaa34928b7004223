import { machineTemplateView } from '../../../api/tinkerbell.js';
import { TinkerbellKind } from '../../../kube/kinds.js';
import { isType, type KubeObject, objectKey, objectName, refOf, refTo } from '../../../kube/objects.js';
import { sourceApiOf } from '../../../managers/registry.js';
import { groupLabel } from '../../../model/group.js';
import { annotationOf, Mark } from '../../../model/marks.js';
import { MetadataPort } from '../../../model/stack.js';
import type { GroupTarget } from '../../../plan/cluster.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../../plan/finding.js';
import { approvedServers } from '../../../plan/servers.js';
import { buildsHosts, type NodeStep } from '../../../plan/step-traits.js';
import { asObject } from '../../../plan/write.js';
import { isUncertain, renderedAt } from '../../../planner/manifests/unknowns.js';
import type { Scheduled } from '../../../planner/schedule/work.js';
import { documentFor } from '../../../planner/scope.js';
import { revealed } from '../../../planner/secrets.js';
import { metadataPortAfter } from '../../../planner/stack/metadata-port.js';
import { placeholdersIn } from '../../../secrets/placeholders.js';
import { groupBy, unique, uniqueBy } from '../../../support/collections.js';
import type { Json } from '../../../support/json.js';
import { listOf } from '../../../support/words.js';
import type { Server } from '../../inventory.js';
import { checkMetadataPort, warnOfMovedPort } from './metadata.js';
import { type Reading, readWorkflow, readWorkflowText } from './read.js';
import { devicesOf, faultsOf, strayDevice } from './rules.js';

/** A step that provisions hosts, and the object whose workflow it runs on them. */
interface Use {
  step: NodeStep;
  holder: KubeObject;
  path: string;
  /** A manager rendered it, from its default or from a config that no edit touches. */
  isGenerated: boolean;
}

/** Tinkerbell reads a workflow only once a host is claimed, and by then the host that it replaces may be drained. */
export function checkWorkflows(context: Scheduled): Finding[] {
  const { steps, moves } = context;
  const uses = usesOf(context);
  const servers = uses.length > 0 ? approvedServers(context.fleet, steps) : {};
  const port = metadataPortAfter(context, steps);
  const readings = new Map<Json, Reading>();
  const findings = uses.flatMap(({ step, holder, path, isGenerated }): Finding[] => {
    const ref = { ...refTo(holder), name: annotationOf(holder, Mark.templateOf) ?? holder.metadata.name };
    const location = documentFor(context, ref)?.locate(path.split('.'));
    const place = { cluster: step.cluster, object: objectName(ref), location };
    const workflow = renderedAt(holder, path) ?? '';
    if (workflow === '') return [];
    if (isUncertain(workflow)) return [unchecked(place, 'a patch of the class makes it', note)];
    const reading = readings.get(workflow) ?? read(revealed(context, workflow));
    readings.set(workflow, reading);
    const refusal = isGenerated ? undefined : refusalOf(reading, place);
    const closed = checkMetadataPort(revealed(context, workflow), port, place, isGenerated);
    if (refusal || !('workflow' in reading)) return [...(refusal ? [refusal] : []), ...closed];
    return [...wrongDisks(devicesOf(reading.workflow), servers, step, place), ...closed];
  });
  const isPortMoving = port === MetadataPort.tinkerbell && port !== metadataPortAfter(context, []);
  if (isPortMoving) findings.push(...warnOfMovedPort(context, port, moves));
  return uniqueBy(findings, ({ message }) => message);
}

function usesOf({ fleet, steps, moves }: Scheduled): Use[] {
  const created = new Map(
    steps.flatMap(({ writes }) => writes).map((write) => [objectKey(write.object), write]),
  );
  const named = ({ infrastructureTemplate: names }: GroupTarget, namespace: string) => {
    const [name, other] = names && 'oneOf' in names ? names.oneOf : [];
    const ref = name && !other ? refOf(TinkerbellKind.machineTemplate, namespace, name) : undefined;
    const write = ref && created.get(objectKey(ref));
    return fleet.objects.get(ref) ?? (write?.after ? asObject(write.object, write.after) : undefined);
  };
  return moves.flatMap(({ step, work, group: { target, machineTemplate, workflowPath } }) => {
    const holder = machineTemplate ?? named(target, step.namespace);
    if (!buildsHosts(step) || !holder || !(workflowPath || isType(holder, TinkerbellKind.machineTemplate)))
      return [];
    const isGenerated = !workflowPath && sourceApiOf(work.change.object) !== undefined;
    return {
      step,
      holder,
      path: workflowPath ?? machineTemplateView.pathOf(holder, 'workflow'),
      isGenerated,
    };
  });
}

function read(workflow: Json): Reading {
  const reading = typeof workflow === 'string' ? readWorkflowText(workflow) : readWorkflow(workflow);
  // A saved snapshot's hidden text could be anything, even a list or a whole workflow.
  return 'fault' in reading && placeholdersIn(workflow).size > 0 ? { ...reading, isSure: false } : reading;
}

function refusalOf(reading: Reading, place: FindingPlace): Finding | undefined {
  if ('fault' in reading && !reading.isSure)
    return unchecked(place, `as it is written, ${reading.fault}`, warning);
  const faults = 'fault' in reading ? [reading.fault] : [...faultsOf(reading.workflow, reading.branches)];
  if (faults.length === 0) return undefined;
  const message = `Tinkerbell would refuse the workflow of ${place.object}, so no new host would join: ${listOf(faults, 3)}. Correct it.`;
  return blocker('workflow-invalid', message, place);
}

function unchecked(place: FindingPlace, why: string, severity: typeof note): Finding {
  const message = `The workflow of ${place.object} could not be checked: ${why}. If Tinkerbell refuses it, no new host joins.`;
  return severity('workflow-unchecked', message, place);
}

function wrongDisks(devices: string[], servers: Record<string, Server>, step: NodeStep, place: FindingPlace) {
  const disksOf = (host = '') => servers[host]?.disks ?? [];
  const byDisks = groupBy(step.mayWipe, (host) => disksOf(host).join(' and '));
  byDisks.delete('');
  return [...byDisks].flatMap(([own, hosts]) => {
    const strays = unique(devices.flatMap((device) => strayDevice(device, disksOf(hosts[0])) ?? []));
    if (strays.length === 0) return [];
    const message =
      `${groupLabel(step)} may claim ${listOf(hosts)}, with the disk ${own}, and the workflow of ` +
      `${place.object} writes to ${listOf(strays)}. That is missing there, or a disk that nobody offered. Correct the ` +
      'inventory, or have the workflow take the disk from .Hardware.Disks.';
    return [blocker('workflow-wrong-disk', message, place)];
  });
}
