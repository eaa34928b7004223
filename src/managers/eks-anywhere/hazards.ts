import { tinkerbell } from '../../hosts/tinkerbell/inventory.js';
import { EKSA_NAMESPACE, KubeadmKind, TinkerbellKind } from '../../kube/kinds.js';
import { type KubeObject, objectName, type ResourceType, refOf } from '../../kube/objects.js';
import { templateOf } from '../../model/machine.js';
import type { Objects } from '../../model/objects.js';
import { describeSelector } from '../../model/selector.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { count } from '../../support/words.js';
import { isUpgraded } from './gate.js';
import { hasOtherBootMode, imageOfTemplate } from './live-templates.js';
import { type Prediction, rotationOf } from './predict.js';
import { describeGroup, type NodeGroup, placeOf, type Specs, selectorOf } from './specs.js';

interface PredictedRound {
  specs: Specs;
  groups: Prediction[];
  objects: Objects;
}

type Hazard = (prediction: Prediction, round: PredictedRound) => Finding | undefined;

function isSureToRotate(prediction: Prediction, kind: ResourceType): boolean {
  return rotationOf(prediction, kind)?.certainty === 'certain';
}

function findTemplate({ objects }: PredictedRound, kind: ResourceType, name = ''): KubeObject | undefined {
  return objects.get(refOf(kind, EKSA_NAMESPACE, name));
}

/**
 * The next template's name is taken, since a removed group's templates are never deleted. A machine template cannot be
 * edited. A bootstrap template is overwritten, but keeps the fields that another field manager set.
 */
const nameTaken =
  (type: ResourceType): Hazard =>
  (prediction, round) => {
    const { group } = prediction;
    const old = findTemplate(round, type, rotationOf(prediction, type)?.to);
    const isForMachines = type === TinkerbellKind.machineTemplate;
    if (!old || (isForMachines && isAsWanted(old, group, round.specs))) return undefined;
    const { name } = old.metadata;
    const harm = isForMachines ? 'hosts would be built from it' : 'its settings could reach the new nodes';
    const message =
      `The next ${type.kind} of ${describeGroup(group)} is ${name}, and an old one of that name is still there, so ` +
      `${harm}. Delete it: kubectl delete ${type.kind.toLowerCase()} -n ${EKSA_NAMESPACE} ${name}`;
    return blocker('template-name-taken', message, { object: objectName(old) });
  };

function isAsWanted(template: KubeObject, group: NodeGroup, specs: Specs): boolean {
  return (
    !group.template &&
    imageOfTemplate(template) === group.imageUrl &&
    !hasOtherBootMode(template, specs) &&
    describeSelector(tinkerbell.selectorOf(template)) === describeSelector(selectorOf(group))
  );
}

const overlookedAffinity: Hazard = (prediction) => {
  const { group, causes } = prediction;
  const isOverlooked = causes.some(({ overlooked }) => overlooked === 'machine');
  if (!isOverlooked || isSureToRotate(prediction, TinkerbellKind.machineTemplate)) return undefined;
  const message =
    `The hardware affinity of ${describeGroup(group)} only loses something. EKS Anywhere treats that as no change, ` +
    'and then fails on every pass to edit a template that cannot be edited. Make this edit along with a new OS image.';
  return blocker('removal-overlooked', message, placeOf(group.machine, 'spec', 'hardwareAffinity'));
};

const overlookedHostSetting: Hazard = ({ group, causes, change }) => {
  const isOverlooked = causes.some(({ overlooked }) => overlooked === 'config');
  if (!isOverlooked || change.roll?.certainty === 'certain') return undefined;
  const message =
    `The hostOSConfiguration of ${describeGroup(group)} only loses something. EKS Anywhere replaces no node for that, ` +
    'so running nodes keep the old setting until they are next replaced.';
  return warning('removal-overlooked', message, placeOf(group.machine, 'spec', 'hostOSConfiguration'));
};

const IMAGE_FIELD = /\.(osImageURL|IMG_URL)$/;

const lostInPlace: Hazard = ({ old, group, causes }, { specs }) => {
  const lost = causes.filter(
    ({ machine, config, isVersion }) => !isVersion && [machine, config].includes('certain'),
  );
  if (group.strategy.type !== 'InPlace' || lost.length === 0) return undefined;
  // An upgrade has to name an image for its new version, so that alone is no mistake.
  const isUpgrade =
    old?.minor !== group.minor && lost.every(({ reason }) => IMAGE_FIELD.test(reason.field ?? ''));
  const message = `InPlace runs the upgrader on each node of ${describeGroup(group)}, and reimages no host. So a new image, or a setting that kubeadm's upgrade does not apply, reaches only nodes built later.`;
  const place = placeOf(specs.cluster, ...group.path, 'upgradeRolloutStrategy');
  return (isUpgrade ? note : warning)('in-place-no-reimage', message, place);
};

const unusedImage: Hazard = (prediction) => {
  const { old, group } = prediction;
  const hasNewImage = old !== undefined && old.imageUrl !== group.imageUrl;
  if (!hasNewImage || !group.template || isSureToRotate(prediction, TinkerbellKind.machineTemplate))
    return undefined;
  const message = `The new osImageURL does not reach ${describeGroup(group)}, whose workflow alone names the image. Change it there too.`;
  return warning('no-effect', message, placeOf(group.template, 'spec', 'template'));
};

/** To find a group from its MachineDeployment, the controller deletes the cluster's name wherever it occurs. */
const clashingName: Hazard = (prediction, { specs, groups }) => {
  const { group, state } = prediction;
  const rotation = rotationOf(prediction, TinkerbellKind.machineTemplate);
  if (!state || !rotation || !group.name?.includes(specs.cluster.object.metadata.name)) return undefined;
  // It looks only when no worker group changes its version.
  if (groups.some((other) => other.group.role === 'worker' && isUpgraded(other))) return undefined;
  const message =
    `EKS Anywhere's controller crashes on a new machine template for group ${group.name}, because that name contains ` +
    `the cluster's. Make this edit along with a Kubernetes upgrade, or replace the group with one of another name.`;
  const report = rotation.certainty === 'certain' ? blocker : warning;
  return report('group-name-clash', message, placeOf(specs.cluster, ...group.path, 'name'));
};

/** Going back to an old image gives a template with a new name, to which no running machine belongs. */
const revertedImage: Hazard = ({ group, live, change, isFirstRound }, round) => {
  const { image } = change.target;
  if (!isFirstRound || !live || !image || !change.roll) return undefined;
  const untouched = live.machines.filter(
    (machine) =>
      imageOfTemplate(findTemplate(round, TinkerbellKind.machineTemplate, templateOf(machine))) === image,
  );
  if (untouched.length === 0) return undefined;
  const message =
    `EKS Anywhere gives a reverted template a new name, so all of ${describeGroup(group)} is replaced, ` +
    `including ${count(untouched.length, 'node')} still on this image.`;
  return note('revert-replaces-all', message, placeOf(round.specs.cluster, ...group.path));
};

const HAZARDS = [
  nameTaken(TinkerbellKind.machineTemplate),
  nameTaken(KubeadmKind.bootstrapTemplate),
  overlookedAffinity,
  overlookedHostSetting,
  lostInPlace,
  unusedImage,
  clashingName,
  revertedImage,
];

/** Ways in which the controller would accept a round's write and then not do what it says. */
export function checkHazards(round: PredictedRound): Finding[] {
  return round.groups.flatMap((prediction) => HAZARDS.flatMap((hazard) => hazard(prediction, round) ?? []));
}
