import { EksaAnnotation } from '../../kube/names.js';
import { type KubeObject, objectName, refTo } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import type { Release } from '../../model/provider-inputs.js';
import { type Settings, settingsOf } from '../../model/provider-settings.js';
import { CONTROLLER, type FetchedRelease, lackingOf, UPGRADERS, upgradersOf } from '../../model/release.js';
import { note } from '../../plan/finding.js';
import type { StepOf } from '../../plan/step.js';
import { type Artifact, blankStep, type Effect } from '../../plan/steps/base.js';
import { installedBy } from '../../plan/steps/release.js';
import { creation, update } from '../../plan/write.js';
import { isDefined } from '../../support/collections.js';
import { textAt } from '../../support/json.js';
import type { Contribution, PlanContext } from '../context.js';
import { type Replacement, settingEffects, settingFindings } from '../providers/settings.js';
import { pinned } from '../providers/stages.js';
import { crdEffects, migrateFor } from '../providers/storage.js';

export interface Installing extends FetchedRelease {
  from: string;
  to: string;
  manager: KubeObject;
}

/** The controller and the release objects, after any storage migration that the new CRDs need. */
export function planInstall({ fleet: { objects } }: PlanContext, installing: Installing): Contribution {
  const replacement = replacementOf(installing, objects);
  const step = installStep(installing, replacement, objects);
  const reasons = lackingOf(installedBy(step), objects).map((message) => ({ message }));
  if (reasons.length === 0) return { steps: [], findings: [] };

  const { crds } = installing;
  const migrations = crds
    ? migrateFor(replacement, new Map(crds.map((crd) => [crd.name, crd])))
    : {
        steps: [],
        findings: [
          note(
            'crd-changes-unknown',
            "How the controller's CRDs change shows only in a plan against the cluster.",
          ),
        ],
      };
  const { from, to } = installing;
  return {
    steps: [
      ...migrations.steps,
      { ...step, reasons: from === to ? reasons : [{ message: `${to} was asked for` }] },
    ],
    findings: [...migrations.findings, ...settingFindings(replacement)],
  };
}

/** The Deployment is applied over the live one, so variables and resources that the release does not set are kept. */
function replacementOf({ to, controller, shipped }: Installing, objects: Objects): Replacement {
  const live = objects.get(CONTROLLER);
  const before: Settings = live ? settingsOf(live) : {};
  const kept = Object.entries(before).filter(([key]) => /^\S+ (env |requests\.|limits\.)/.test(key));
  const after = { ...Object.fromEntries(kept), ...controller.deployments[CONTROLLER.name] };
  const differing = controller.hiddenChanges[CONTROLLER.name] ?? [];
  const release: Release = {
    ...controller,
    deployments: { [CONTROLLER.name]: after },
    hiddenChanges: {
      [CONTROLLER.name]: differing.filter((key) => controller.deployments[CONTROLLER.name]?.[key]),
    },
  };
  const place = { object: objectName(CONTROLLER) };
  return {
    title: `EKS Anywhere ${to}`,
    place,
    before: live ? { [CONTROLLER.name]: before } : {},
    shipped,
    release,
    isLive: true,
  };
}

function installStep(
  installing: Installing,
  replacement: Replacement,
  objects: Objects,
): StepOf<'release.install'> {
  const { from, to, manager, controller, bundles, bundlesFile, definitions, crds } = installing;
  const distributions = installing.distributions.map(({ object: _, ...distribution }) => distribution);
  const files = [bundlesFile, controller.file, ...definitions, ...distributions.map(({ file }) => file)];
  return {
    ...blankStep(),
    id: 'release/install',
    kind: 'release.install',
    summary:
      from === to
        ? `Finish installing EKS Anywhere ${to}`
        : `Upgrade EKS Anywhere's controller and release objects from ${from} to ${to}`,
    from,
    to,
    manager: refTo(manager),
    controller: pinned(controller),
    bundles: { name: bundles.metadata.name, file: bundlesFile },
    definitions,
    distributions,
    writes: recordingWrites(installing, objects),
    effects: [
      ...settingEffects(replacement),
      ...(crds ? crdEffects(controller.crds, crds) : []),
      ...objectEffects(installing, objects),
    ],
    irreversible: `The controller's CRDs are replaced. There is no way back from ${to} to an older release.`,
    artifacts: [
      ...files.map((file): Artifact => ({ type: 'file', ...file })),
      ...controller.images.map((reference): Artifact => ({ type: 'image', reference })),
    ],
  };
}

/** The annotation comes last, since upstream's CLI fails on one that names an EKSARelease which is not there. */
function recordingWrites({ to, manager, record }: Installing, objects: Objects) {
  const recorded = (version: string | undefined) => ({
    metadata: { annotations: { [EksaAnnotation.componentsVersion]: version } },
  });
  const live = objects.get(refTo(record));
  const pointer = (each: KubeObject) => ({
    spec: { bundlesRef: { name: textAt(each, 'spec.bundlesRef.name') } },
  });
  return [
    live ? update(live, { before: pointer(live), after: pointer(record) }) : creation(record),
    update(manager, {
      before: recorded(annotationOf(manager, EksaAnnotation.componentsVersion)),
      after: recorded(to),
    }),
  ].filter(isDefined);
}

/** These are too large to be shown, and are bound by their files' digests. */
function objectEffects({ bundles, distributions }: Installing, objects: Objects): Effect[] {
  const kubernetes = distributions.map(({ version }) => version);
  const added = distributions.filter(({ object }) => !objects.get(refTo(object)));
  const upgraders = upgradersOf(distributions);
  return [
    { subject: objectName(bundles), before: objects.get(refTo(bundles)) ? {} : null, after: { kubernetes } },
    ...added.map(({ object, version }) => ({
      subject: objectName(object),
      before: null,
      after: { version },
    })),
    ...(upgraders.length > 0
      ? [
          {
            subject: objectName(UPGRADERS),
            before: { data: {} },
            after: { data: Object.fromEntries(upgraders) },
          },
        ]
      : []),
  ];
}
