import { EKSA_NAMESPACE, Kind } from '../../kube/kinds.js';
import { objectName } from '../../kube/objects.js';
import { templateOf } from '../../model/machine.js';
import type { Objects } from '../../model/objects.js';
import { describeSelector, selectorOfTemplate } from '../../model/selector.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { count } from '../../support/words.js';
import type { GroupChange } from '../change.js';
import { type GroupInput, imageOfTemplate } from './predict.js';
import { describeGroup, placeOf, type Specs } from './specs.js';

interface Scene extends GroupInput {
  change: GroupChange;
  specs: Specs;
  objects: Objects;
  /** Some worker group's version changes in this round. */
  workersUpgrade: boolean;
}

/** Ways in which the controller would accept a write and then not do what it says. */
export function hazardsOf(scene: Scene): Finding[] {
  return [
    staleTemplate,
    staleBootstrapTemplate,
    overlookedRemoval,
    inPlaceLimits,
    unusedImage,
    confusingName,
    revert,
  ].flatMap((check) => check(scene) ?? []);
}

function rotationOf({ change }: Scene, { kind } = Kind.machineTemplate) {
  return change.templates.find(({ templateKind }) => templateKind === kind);
}

function machineTemplate({ objects }: Scene, name = '') {
  return objects.get({ ...Kind.machineTemplate, namespace: EKSA_NAMESPACE, name });
}

/** A removed group's templates are never deleted, and a machine template cannot be edited. */
function staleTemplate(scene: Scene): Finding | undefined {
  const { group, change } = scene;
  const rotation = rotationOf(scene);
  const stale = machineTemplate(scene, rotation?.to);
  if (!stale || !rotation?.to) return undefined;
  const isAsWanted =
    !group.template &&
    imageOfTemplate(stale) === group.imageUrl &&
    describeSelector(selectorOfTemplate(stale)) === describeSelector(change.selector ?? []);
  if (isAsWanted) return undefined;
  const message =
    `The next template of ${describeGroup(group)} is ${rotation.to}, and an old one of that name is still there, so ` +
    `hosts would be built from it. Delete it: kubectl delete tinkerbellmachinetemplate -n ${EKSA_NAMESPACE} ${rotation.to}`;
  return blocker('template-name-taken', message, {
    object: objectName({ kind: stale.kind, name: rotation.to }),
  });
}

/** The controller writes over it, but fields that another manager set survive, and refit cannot tell which. */
function staleBootstrapTemplate(scene: Scene): Finding | undefined {
  const name = rotationOf(scene, Kind.bootstrapTemplate)?.to;
  if (!name || !scene.objects.get({ ...Kind.bootstrapTemplate, namespace: EKSA_NAMESPACE, name }))
    return undefined;
  const message =
    `The next bootstrap template of ${describeGroup(scene.group)} is ${name}, and an old one of that name is still there, so ` +
    `its settings could reach the new nodes. Delete it: kubectl delete kubeadmconfigtemplate -n ${EKSA_NAMESPACE} ${name}`;
  return blocker('template-name-taken', message, { object: objectName({ ...Kind.bootstrapTemplate, name }) });
}

function overlookedRemoval(scene: Scene): Finding | undefined {
  const { group, causes } = scene;
  const hides = (part: string, kind: typeof Kind.machineTemplate) =>
    causes.some(({ overlooked }) => overlooked === part) && rotationOf(scene, kind)?.certainty !== 'certain';
  if (hides('machine', Kind.machineTemplate)) {
    const message =
      `The hardware affinity of ${describeGroup(group)} only loses something. EKS Anywhere takes that for no change, ` +
      'and then fails on every pass to edit a template that cannot be edited. Make this edit along with a new OS image.';
    return blocker('removal-overlooked', message, placeOf(group.machine, 'spec', 'hardwareAffinity'));
  }
  if (!hides('config', Kind.bootstrapTemplate) || scene.change.roll?.certainty === 'certain')
    return undefined;
  const message =
    `The hostOSConfiguration of ${describeGroup(group)} only loses something. EKS Anywhere replaces no node for that, ` +
    'so running nodes keep the old setting until they are next replaced.';
  return warning('removal-overlooked', message, placeOf(group.machine, 'spec', 'hostOSConfiguration'));
}

function inPlaceLimits({ group, causes, specs }: Scene): Finding | undefined {
  const isLost = causes.some(
    ({ machine, config, isVersion }) => !isVersion && [machine, config].includes('certain'),
  );
  if (group.strategy.type !== 'InPlace' || !isLost) return undefined;
  const message = `InPlace changes only the Kubernetes binaries of ${describeGroup(group)}. No host is reimaged, so a new image or setting reaches only nodes built later.`;
  return warning(
    'in-place-no-reimage',
    message,
    placeOf(specs.cluster, ...group.path, 'upgradeRolloutStrategy'),
  );
}

function unusedImage(scene: Scene): Finding | undefined {
  const { old, group } = scene;
  if (
    !old ||
    !group.template ||
    old.imageUrl === group.imageUrl ||
    rotationOf(scene)?.certainty === 'certain'
  ) {
    return undefined;
  }
  const message = `The new osImageURL does not reach ${describeGroup(group)}, whose workflow alone names the image. Change it there too.`;
  return warning('no-effect', message, placeOf(group.template, 'spec', 'template'));
}

/** To find a group from its MachineDeployment, the controller deletes the cluster's name wherever it occurs. */
function confusingName(scene: Scene): Finding | undefined {
  const { group, specs, state, workersUpgrade } = scene;
  const rotation = rotationOf(scene);
  const cluster = specs.cluster.object.metadata.name;
  if (!state || !rotation || workersUpgrade || !group.name?.includes(`${cluster}-`)) return undefined;
  const message =
    `EKS Anywhere's controller crashes on a new machine template for group ${group.name}, because that name contains ` +
    `the cluster's. Make this edit along with a Kubernetes upgrade, or replace the group with one of another name.`;
  const report = rotation.certainty === 'certain' ? blocker : warning;
  return report('group-name-clash', message, placeOf(specs.cluster, ...group.path, 'name'));
}

/** Going back to an old image gives a template with a new name, to which no running machine belongs. */
function revert(scene: Scene): Finding | undefined {
  const { group, live, change, isFirstRound, specs } = scene;
  if (!isFirstRound || !change.target.image || !change.roll) return undefined;
  const untouched = (live?.machines ?? []).filter(
    (machine) => imageOfTemplate(machineTemplate(scene, templateOf(machine))) === change.target.image,
  );
  if (untouched.length === 0) return undefined;
  const message =
    `EKS Anywhere gives a reverted template a new name, so all of ${describeGroup(group)} is replaced, ` +
    `including ${count(untouched.length, 'node')} still on this image.`;
  return note('revert-replaces-all', message, placeOf(specs.cluster, ...group.path));
}
