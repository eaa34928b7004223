import { EKSA_NAMESPACE } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { HelmRelease } from '../../model/snapshot.js';
import { HelmAnnotation, releaseOf, STACK_CRDS, StackRelease } from '../../model/stack.js';
import type { StepOf } from '../../plan/step.js';
import { type Artifact, blankStep } from '../../plan/steps/base.js';
import { isDefined, unique } from '../../support/collections.js';
import { textsOf } from '../../support/fields.js';
import { type JsonObject, sameJson } from '../../support/json.js';
import type { ChartEntry } from './bundles.js';
import { desiredValues, imagesIn, ownValues, type ValueSources } from './values.js';

const subjectOf = (release: string) => `HelmRelease/${release}`;

function whyUpgrade({ chart }: ChartEntry, values: JsonObject, installed?: HelmRelease): string[] {
  if (!installed) return ['it is not installed'];
  const reasons: string[] = [];
  if (installed.version !== chart.version) reasons.push(`the Bundles name version ${chart.version}`);
  if (!sameJson(installed.values, values)) reasons.push('its values differ');
  if (installed.status !== 'deployed') reasons.push(`its status is ${installed.status}`);
  return reasons;
}

function summaryOf({ release, chart }: ChartEntry, installed?: HelmRelease): string {
  if (!installed) return `Install release ${release} at ${chart.version}`;
  if (installed.version === chart.version) return `Reconfigure release ${release} at ${chart.version}`;
  return `Upgrade release ${release} to ${chart.version}`;
}

/** It has no reasons when the release is as it should be. */
export function upgradeStep(
  entry: ChartEntry,
  installed: HelmRelease | undefined,
  values = installed?.values ?? {},
): StepOf<'chart.upgrade'> {
  const { release: name, chart } = entry;
  const from = installed && { version: installed.version, values: installed.values };
  return {
    ...blankStep(),
    id: `chart/${name}/upgrade`,
    kind: 'chart.upgrade',
    summary: summaryOf(entry, installed),
    release: { namespace: installed?.namespace ?? EKSA_NAMESPACE, name },
    chart,
    values,
    from,
    reasons: whyUpgrade(entry, values, installed).map((message) => ({ message })),
    effects: [{ subject: subjectOf(name), before: from ?? null, after: { version: chart.version, values } }],
    recovery: 'If its helm was killed, the pending revision that it left is deleted first.',
    artifacts: [{ type: 'chart', reference: `${chart.repository}:${chart.version}` }],
  };
}

/** The upgrade of the stack itself. `sources.installed` may be the release that it succeeds. */
export function stackStep(sources: ValueSources, own: HelmRelease | undefined): StepOf<'chart.upgrade'> {
  const values = desiredValues(sources);
  const step = upgradeStep(sources.target, own, values);
  const texts = [...textsOf(values).values()];
  const renews = (sources.installed?.outdatedSecrets ?? []).filter((text) => texts.includes(text));
  const images = imagesIn(values, sources.rules).map((reference): Artifact => ({ type: 'image', reference }));
  return {
    ...step,
    skipCrds: true,
    renews: renews.length > 0 ? renews : undefined,
    reasons: [...step.reasons, ...renews.map((text) => ({ message: whyRenew(text) }))],
    artifacts: [...(step.artifacts ?? []), ...images],
  };
}

function whyRenew(text: string): string {
  const source = text.startsWith('registry_') ? 'Secret/registry-credentials' : "the cluster's spec";
  return `${text} takes the value that ${source} now has`;
}

export function protectStep(entry: ChartEntry, legacy: HelmRelease): StepOf<'chart.upgrade'> {
  return {
    ...upgradeStep({ ...entry, release: legacy.name }, legacy),
    summary: `Upgrade release ${legacy.name} to ${entry.chart.version}, so that its CRDs outlive it`,
    reasons: [{ message: 'uninstalling it without the keep policy would delete every Hardware object' }],
    protects: STACK_CRDS,
  };
}

export function uninstallStep(
  release: HelmRelease,
  successor: string,
  upgradedTo?: string,
): StepOf<'chart.uninstall'> {
  const { namespace, name, version } = release;
  const values = ownValues(release);
  const before = { version: upgradedTo ?? version, ...(Object.keys(values).length > 0 && { values }) };
  return {
    ...blankStep(),
    id: `chart/${name}/uninstall`,
    kind: 'chart.uninstall',
    summary: `Uninstall release ${name}`,
    release: { namespace, name },
    versions: unique([version, upgradedTo].filter(isDefined)),
    reasons: [{ message: `release ${successor} takes its place` }],
    effects: [{ subject: subjectOf(name), before, after: null }],
    irreversible: `The history of release ${name} is deleted, and no host can be provisioned until ${successor} is installed.`,
  };
}

export function adoptStep(crds: KubeObject[], successor: string): StepOf<'crd.adopt'> {
  const owned = (release: string | undefined) => ({
    metadata: { annotations: { [HelmAnnotation.release]: release } },
  });
  return {
    ...blankStep(),
    id: `chart/${successor}/adopt`,
    kind: 'crd.adopt',
    summary: `Hand Tinkerbell's CRDs to release ${successor}`,
    crds: STACK_CRDS,
    from: StackRelease.legacy,
    release: { namespace: EKSA_NAMESPACE, name: successor },
    reasons: [{ message: 'helm will not install over CRDs that belong to another release' }],
    effects: crds
      .filter((crd) => releaseOf(crd) !== successor)
      .map((crd) => ({
        subject: `${crd.kind}/${crd.metadata.name}`,
        before: owned(releaseOf(crd)),
        after: owned(successor),
      })),
  };
}
