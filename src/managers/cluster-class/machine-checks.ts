import { settingFaultsIn } from '../../control-planes/planners.js';
import { keyOf, type ObjectRef, objectName, refTo, typeKey } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { objectsNamedIn } from '../../model/references.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import { changesOf, editOf } from '../../planner/manifests/edits.js';
import { buildingGroups, checkImageVersion } from '../../planner/manifests/machine-checks.js';
import { isToken } from '../../planner/manifests/unknowns.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { revealed } from '../../planner/secrets.js';
import { isPlaceholder } from '../../secrets/placeholders.js';
import { mapTexts } from '../../support/fields.js';
import { allGenerated, type Use } from './rendering.js';
import type { TopologyPlan } from './rounds.js';

const isUnknown = (text: string) => isToken(text) || isPlaceholder(text);

/** The template with hidden and unknown values blanked, so that no check reads them as text. */
const known = ({ template }: Use) => mapTexts(template, (text) => (isUnknown(text) ? '' : text));

/** Checks that new machines could join. A group that builds none is skipped, since its faults do no harm yet. */
export function* checkMachineInputs(
  { name, wanted }: TopologyPlan,
  rounds: Round[],
  place: FindingPlace,
): Generator<Finding> {
  const building = buildingGroups(rounds);
  if (building.length === 0) return;
  for (const use of allGenerated(wanted)) {
    const { entry, part, subject } = use;
    const group = building.findLast(({ target }) => target.group === entry?.name);
    if (!group || part === 'infrastructureCluster') continue;
    const template = known(use);
    // `checkRendering` reports those that the API server refuses.
    const faults = settingFaultsIn(template, group.target.version).filter(({ isRefused }) => !isRefused);
    const holder = `the ${template.kind} for ${subject} of ${name}`;
    yield* faults.map(({ code, problem }) => blocker(code, `In ${holder}, ${problem}.`, place));

    const { version } = group.target;
    const isImageOrVersionNew =
      version !== group.live?.version ||
      group.templates.some(({ templateKind }) => templateKind === template.kind);
    if (part === 'infrastructure' && version && isImageOrVersionNew)
      yield* checkImageVersion(template, version, place);
  }
}

/** The documents that a reference may mean. One whose name is unknown may mean any of its kind. */
function documentsNamedBy({ desired, documentFor }: Scope, ref: ObjectRef): Document[] {
  if (!isUnknown(ref.name)) return [documentFor(ref) ?? []].flat();
  return desired.documents.filter(
    ({ object }) => typeKey(refTo(object)) === typeKey(ref) && object.metadata.namespace === ref.namespace,
  );
}

/** A patch can point a group at a machine template outside the class, which refit cannot rename along with its users. */
export function* checkOutsideTemplates({ scope, wanted }: TopologyPlan): Generator<Finding> {
  const { name, namespace } = wanted.cluster.metadata;
  const inSlots = new Set(
    [...(wanted.blueprint?.templates.values() ?? [])].flatMap((each) => (each ? keyOf(each) : [])),
  );
  for (const { template, subject } of allGenerated(wanted)) {
    const documents = objectsNamedIn({
      ...revealed(scope, template),
      metadata: { ...template.metadata, namespace },
    })
      .filter(({ kind }) => kind.endsWith('MachineTemplate'))
      .flatMap((ref) => documentsNamedBy(scope, ref));
    for (const document of documents) {
      if (inSlots.has(keyOf(document.object)) || changesOf(editOf(scope, document)).length === 0) continue;
      const message = `${objectName(document.object)} is edited, and the class points ${subject} of ${name} at it by name. refit does not write it, and an edit under the same name would replace no machine. Create it under a new name with kubectl, and change the variable or patch that names it.`;
      yield blocker('template-outside-class', message, placeIn(document, 'spec'));
    }
  }
}
