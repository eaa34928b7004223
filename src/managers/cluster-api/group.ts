import { referenceAt } from '../../api/view.js';
import { rulesFor } from '../../control-planes/planners.js';
import { groupViewOf, profileOf } from '../../control-planes/registry.js';
import { type KubeObject, type ObjectRef, objectName } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { type Group, hasObservedGeneration, type Role } from '../../model/group.js';
import { type Machine, templateOf } from '../../model/machine.js';
import { Objects } from '../../model/objects.js';
import { readControlPlane, readWorkerGroup } from '../../model/read-group.js';
import { referencePaths } from '../../model/references.js';
import type { Finding } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import type { GroupChange } from '../../planner/change.js';
import { changesOf, type Edit, editOf, writeOf } from '../../planner/manifests/edits.js';
import { planNamedObjects } from '../../planner/manifests/named-objects.js';
import {
  describeSuccession,
  type ResolvedTemplate,
  resolveTemplate,
} from '../../planner/manifests/templates.js';
import { causeOf, POOL_PROVIDER_DECIDES, rollOf } from '../../planner/manifests/triggers.js';
import type { Cause } from '../../planner/rollout-rules.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { isDefined } from '../../support/collections.js';
import { isWithin } from '../../support/fields.js';
import { sameJson, withValue } from '../../support/json.js';
import { sizeOf } from './replicas.js';

/** A control plane, MachineDeployment or MachinePool that the files describe, and what they do to it. */
export interface GroupPlan {
  role: Role;
  live?: Group;
  /** Its `next` names the templates as they will be called. */
  edit: Edit;
  after: Group;
  templates: TemplatePlan[];
  /** In-place writes to objects that it refers to: a template's labels, or a MachinePool's own objects. */
  sideWrites: ObjectWrite[];
  /** Writes that any round of the group depends on: to its template in use, and to what its templates name. */
  groundwork: ObjectWrite[];
  poolParts: Edit[];
  /** Of its templates and its size. */
  findings: Finding[];
  roll?: GroupChange['roll'];
  /** The live group compared with the new spec, if that makes outdated machines up to date again. */
  reverted?: Group;
}

export interface TemplatePlan extends ResolvedTemplate {
  /** Of the reference. */
  path: string;
  current?: ObjectRef;
  /** How it differs from the current one. */
  difference?: string;
}

/** The group as it would be with this object for its own. */
export function groupWith(
  scope: Scope,
  plan: Pick<GroupPlan, 'role' | 'live' | 'templates'>,
  object: KubeObject,
): Group {
  const { machines = [], machineSets = [] } = plan.live ?? {};
  const templates = plan.templates.flatMap(({ current, object }) => [
    scope.fleet.objects.get(current),
    object,
  ]);
  const objects = new Objects(templates.filter(isDefined));
  if (plan.role === 'control-plane') return readControlPlane(object, machines, objects);
  return readWorkerGroup(plan.live?.name ?? object.metadata.name, object, { machines, machineSets }, objects);
}

export function planGroup(scope: Scope, role: Role, document: Document, live?: Group): GroupPlan {
  const merged = editOf(scope, document);
  const references = referencePaths(merged.next, role).flatMap((path, index) => {
    const wanted = referenceAt(merged.file, path) ?? referenceAt(merged.next, path);
    const place = placeIn(document, referencePaths(document.object, role)[index]);
    return wanted ? [{ path, wanted, place, current: live && referenceAt(live.object, path) }] : [];
  });
  const templates = references
    .filter(({ wanted }) => wanted.kind.endsWith('Template'))
    .map(({ path, wanted, place, current }): TemplatePlan => {
      const builtFrom = live && namesBuiltFrom(live, path);
      const template = resolveTemplate(scope, wanted, { current, builtFrom, place });
      const difference = describeSuccession(template, scope.fleet.objects.get(current));
      return { ...template, path, current, difference };
    });
  const poolParts = references
    .filter(({ wanted }) => !wanted.kind.endsWith('Template'))
    .flatMap(({ wanted }) => scope.documentFor(wanted) ?? [])
    .map((part) => editOf(scope, part));
  const poolWrites = poolParts.flatMap((part) => writeOf(part) ?? []);

  const renamed = templates.reduce(
    (object, { path, name }) => withValue(object, `${path}.name`, name),
    merged.next,
  );
  const size = sizeOf(merged, groupWith(scope, { role, live, templates }, renamed), live);
  const next = withValue(renamed, 'spec.replicas', size.replicas);
  const edit = { ...merged, next };
  const after = groupWith(scope, { role, live, templates }, next);
  const causes = live ? [...specCauses(edit, templates, live), ...poolWrites.flatMap(poolCause)] : [];
  const named = [
    ...templates.flatMap(({ object, current, wanted }) =>
      object
        ? planNamedObjects(scope, object, scope.fleet.objects.get(current), {
            ...placeIn(scope.documentFor(wanted), 'spec'),
            object: objectName(wanted),
          })
        : [],
    ),
    ...(role === 'control-plane'
      ? [planNamedObjects(scope, next, edit.live, placeIn(document, profileOf(next)?.settingsPath ?? 'spec'))]
      : []),
  ];
  return {
    role,
    live,
    edit,
    after,
    templates,
    sideWrites: [...templates.flatMap(({ relabel }) => relabel ?? []), ...poolWrites],
    groundwork: [
      ...named.flatMap(({ writes }) => writes),
      ...templates.flatMap(({ inPlace }) => inPlace ?? []),
    ],
    poolParts,
    findings: [...[...templates, ...named].flatMap(({ findings }) => findings), ...size.findings],
    ...(live && predictRoll(live, after, causes)),
  };
}

function namesBuiltFrom(group: Group, path: string): string[] {
  if (group.role === 'control-plane') return group.machines.map(templateOf).filter(isDefined);
  return group.machineSets.map((set) => referenceAt(set.object, path)?.name).filter(isDefined);
}

function specCauses(edit: Edit, templates: TemplatePlan[], live: Group): Cause[] {
  const { next } = edit;
  return changesOf(edit).flatMap((change) => {
    const cause = causeOf(next.kind, change, live);
    if (!cause) return [];
    const template = templates.find(({ path }) => isWithin(change.path, path));
    const message = template?.difference ?? cause.message;
    return [{ ...cause, message, object: objectName(next) }];
  });
}

function poolCause({ object, before, after }: ObjectWrite): Cause[] {
  if (sameJson(before?.spec, after?.spec)) return [];
  const message = `${objectName(object)} changes, ${POOL_PROVIDER_DECIDES}`;
  return [{ certainty: 'possible', message, object: objectName(object) }];
}

function predictRoll(live: Group, after: Group, causes: Cause[]): Pick<GroupPlan, 'roll' | 'reverted'> {
  const roll = rollOf(rulesFor(live.object).refineCauses?.(causes, live) ?? causes);
  if (!roll || (live.replicas === 0 && live.machines.length === 0)) return {};
  const reverted = afterRevert(live, after, causes);
  if (!reverted) return { roll };
  if (live.role === 'control-plane' && !reportsSettings(reverted)) {
    const message = `its ${profileOf(live.object)?.title} settings may have changed too, and its Machines do not say`;
    return { roll: { certainty: 'possible', reasons: [...roll.reasons, { message }] } };
  }
  const isSettled = reverted.machines.every(({ upToDate }) => upToDate);
  return { roll: isSettled ? undefined : { ...roll, pending: true }, reverted };
}

/** Detects an edit that goes back to what some machines were built from. Only the other machines are then replaced. */
function afterRevert(live: Group, after: Group, causes: Cause[]): Group | undefined {
  const recorded = [
    'spec.version',
    'spec.template.spec',
    groupViewOf(after.object).pathOf(after.object, 'template'),
  ];
  const showsOnMachines = ({ certainty, field = '' }: Cause) =>
    certainty === 'certain' && recorded.some((path) => isWithin(field, path));
  if (!causes.every(showsOnMachines)) return undefined;
  // A control-plane Machine's UpToDate condition refers to the spec that is being reverted, so its fields are compared.
  const fits = (machine: Machine) =>
    after.role === 'worker'
      ? machine.upToDate
      : machine.version === after.version &&
        templateOf(machine) === after.infrastructureTemplate?.name &&
        !rulesFor(after.object).hasOutdatedSettings?.(machine, after.object);
  const machines = after.machines.map((machine) => ({ ...machine, upToDate: fits(machine) }));
  const isKept = ({ upToDate }: Machine, index: number) => upToDate && !live.machines[index]?.upToDate;
  return machines.some(isKept) ? { ...live, machines } : undefined;
}

/** Whether the controller has said, of each machine that would be kept, whether its settings match today's spec. */
function reportsSettings(controlPlane: Group): boolean {
  const kept = controlPlane.machines.filter(({ upToDate }) => upToDate);
  const { hasOutdatedSettings } = rulesFor(controlPlane.object);
  return (
    hasObservedGeneration(controlPlane) &&
    kept.every((machine) => hasOutdatedSettings?.(machine, controlPlane.object) !== undefined)
  );
}
