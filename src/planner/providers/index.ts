import type { KubeObject } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { CERT_MANAGER, providerLabel, readInventory } from '../../model/provider.js';
import { providerDeployments, readCertManager } from '../../model/provider-components.js';
import { type ProviderInputs, type Release, releaseKey } from '../../model/provider-inputs.js';
import { settingsOf } from '../../model/provider-settings.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { isBlocked } from '../../plan/plan.js';
import type { Precondition } from '../../plan/precondition.js';
import type { Step } from '../../plan/step.js';
import { type Artifact, blankStep } from '../../plan/steps/base.js';
import type { PinnedRelease } from '../../plan/steps/providers.js';
import { sortedBy, unique } from '../../support/collections.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { count, listOf } from '../../support/words.js';
import type { Contribution, PlanContext } from '../context.js';
import { certManagerReason, certManagerTarget } from './cert-manager.js';
import { placeOf } from './management.js';
import { quietClusters } from './quiet.js';
import { chooseRoute, type Move, type Route } from './route.js';
import { type Replacement, secretFindings, settingEffects, settingFindings } from './settings.js';
import { migrateFor, storageOf } from './storage.js';
import { isInterrupted } from './targets.js';
import { MAX_MINORS } from './versions.js';

const CERT_MANAGER_TIMEOUT = 10 * MINUTE;

/** A step, and the releases that it replaces. */
type Stage = { step: Step; replacements: Replacement[] };

function releaseOf({ releases }: ProviderInputs, label: string, version: string): Release {
  const release = releases.get(releaseKey(label, version));
  if (!release)
    throw new Error(`The provider inputs lack ${label} ${version}: they are for another snapshot.`);
  return release;
}

function settingsByName(deployments: KubeObject[]): Replacement['before'] {
  const sorted = sortedBy(deployments, ({ metadata }) => metadata.name);
  return Object.fromEntries(sorted.map((deployment) => [deployment.metadata.name, settingsOf(deployment)]));
}

function pinned({ file, variables, deployments, crds }: Release): PinnedRelease {
  const storage = Object.fromEntries(crds.map((crd) => [crd.name, crd.storage]));
  return { digest: file.digest, variables, deployments, storage };
}

function replacing(replacements: Replacement[]) {
  const releases = replacements.map(({ release }) => release);
  const artifacts = [
    ...releases.map(({ file }): Artifact => ({ type: 'file', ...file })),
    ...unique(releases.flatMap(({ images }) => images)).map(
      (reference): Artifact => ({ type: 'image', reference }),
    ),
  ];
  return {
    ...blankStep(),
    effects: replacements.flatMap(settingEffects),
    irreversible:
      'The old controllers are deleted and their CRDs replaced. There is no way back to an older release.',
    artifacts,
  };
}

function certManagerStages(objects: Objects, route: Route, inputs: ProviderInputs): Stage[] {
  const installed = readCertManager(objects);
  const to = certManagerTarget(objects, route, inputs);
  if (!installed || !to) return [];
  const release = releaseOf(inputs, CERT_MANAGER, to);
  const reason = certManagerReason(installed, to, release);
  if (!reason) return [];
  const before = settingsByName(installed.deployments);
  const replacements = [{ title: `${CERT_MANAGER} ${to}`, place: {}, before, release, isLive: true }];
  const step: Step = {
    ...replacing(replacements),
    id: `cert-manager/${to}`,
    kind: 'cert-manager.upgrade',
    summary:
      installed.version === to
        ? `Reinstall cert-manager ${to}`
        : `Upgrade cert-manager from ${installed.version} to ${to}`,
    reasons: [{ message: reason }],
    from: installed.version,
    to,
    release: pinned(release),
    timeoutSeconds: (inputs.certManager.timeout ?? CERT_MANAGER_TIMEOUT) / SECOND,
  };
  return [{ step, replacements }];
}

function replacementOf({ provider, from, to }: Move, objects: Objects, inputs: ProviderInputs): Replacement {
  const label = providerLabel(provider);
  const isLive = from === provider.version;
  return {
    title: `${label} ${to}`,
    place: placeOf(provider),
    before: isLive
      ? settingsByName(providerDeployments(objects, provider))
      : releaseOf(inputs, label, from).deployments,
    release: releaseOf(inputs, label, to),
    isLive,
  };
}

function reasonFor({ provider, from, to }: Move, isLast: boolean, { request }: ProviderInputs): string {
  const label = providerLabel(provider);
  if (from === to) return `an earlier upgrade of ${label} to ${to} was not finished`;
  if (!isLast)
    return `${label} goes from ${from} by way of ${to}, as it may skip ahead ${MAX_MINORS} minors at most`;
  const why = 'contract' in request ? `the newest release for contract ${request.contract}` : 'as asked';
  return `${label} goes from ${from} to ${to}, ${why}`;
}

function providerStages(objects: Objects, { hops }: Route, inputs: ProviderInputs): Stage[] {
  return hops.map((moves, index) => {
    const replacements = moves.map((move) => replacementOf(move, objects, inputs));
    const isLast = index === hops.length - 1;
    const targets = moves.map(({ provider, to }) => `${providerLabel(provider)} to ${to}`);
    const step: Step = {
      ...replacing(replacements),
      id: isLast ? 'providers/upgrade' : `providers/hop-${index + 1}`,
      kind: 'provider.upgrade',
      summary: `Upgrade ${listOf(targets)}`,
      reasons: moves.map((move) => ({ message: reasonFor(move, isLast, inputs) })),
      providers: moves.map(({ provider, from, to }) => {
        const { name, type, namespace } = provider;
        return {
          name,
          type,
          namespace,
          from,
          to,
          release: pinned(releaseOf(inputs, providerLabel(provider), to)),
        };
      }),
    };
    return { step, replacements };
  });
}

function missingVariables({ title, place, release: { missingVariables: names } }: Replacement): Finding[] {
  const message = `${title} needs ${count(names.length, 'variable')}: ${listOf(names, names.length)}. Set each in the environment or in clusterctl.yaml.`;
  return names.length > 0 ? [blocker('provider-variables-missing', message, place)] : [];
}

/** What the request leaves out and the user may have counted on. */
function omissions(objects: Objects, { hops }: Route): Finding[] {
  const moving = new Set(hops.flat().map(({ provider }) => providerLabel(provider)));
  const findings = readInventory(objects)
    .filter((provider) => isInterrupted(provider) && !moving.has(providerLabel(provider)))
    .map((provider) => {
      const message = `An upgrade of ${providerLabel(provider)} was not finished, and its controllers may be stopped. Name it in this plan too.`;
      return warning('provider-upgrade-unfinished', message, placeOf(provider));
    });
  if (hops.length === 0 || readCertManager(objects)) return findings;
  const message =
    'clusterctl did not install cert-manager here, so refit leaves it alone. See that it suits the new providers.';
  return [...findings, note('cert-manager-managed-elsewhere', message)];
}

/** Checking ahead must not stop a run whose controllers are down for the sake of a later step. */
function inSequence(steps: Step[], preconditions: Precondition[]): Step[] {
  return steps.map((step, index) => {
    const previous = steps[index - 1];
    if (!previous) return { ...step, preconditions };
    const needs = [previous.id];
    return {
      ...step,
      needs,
      preconditions: preconditions.map((condition) => ({ ...condition, awaits: needs })),
    };
  });
}

/** cert-manager, then each hop, every one after the storage migrations that it needs. They run one by one. */
export function planProviders({ fleet, snapshot }: PlanContext, inputs?: ProviderInputs): Contribution {
  if (!inputs) return { steps: [], findings: [] };
  const { objects } = fleet;
  const route = chooseRoute({ objects, unreadable: snapshot.unreadable }, inputs.request, inputs.catalogs);
  if (isBlocked(route)) return { steps: [], findings: route.findings };

  const stages = [...certManagerStages(objects, route, inputs), ...providerStages(objects, route, inputs)];
  const replacements = stages.flatMap((stage) => stage.replacements);
  const missing = replacements.flatMap(missingVariables);
  if (missing.length > 0) return { steps: [], findings: missing };

  const storage = storageOf(objects);
  const parts = stages.flatMap((stage) => [
    ...stage.replacements.map((replacement) => migrateFor(replacement, storage)),
    { steps: [stage.step], findings: [] },
  ]);
  const steps = parts.flatMap((part) => part.steps);
  const quiet = quietClusters(fleet);
  return {
    steps: inSequence(steps, quiet.preconditions),
    findings: [
      ...route.findings,
      ...(steps.length > 0 ? quiet.findings : []),
      ...parts.flatMap((part) => part.findings),
      ...replacements.flatMap((replacement) => [
        ...settingFindings(replacement),
        ...secretFindings(replacement),
      ]),
      ...omissions(objects, route),
    ],
  };
}
