import type { KubeObject } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { CERT_MANAGER, providerLabel } from '../../model/provider.js';
import { providerDeployments, readCertManager } from '../../model/provider-components.js';
import { type ProviderInputs, type Release, releaseKey } from '../../model/provider-inputs.js';
import { settingsOf } from '../../model/provider-settings.js';
import type { Step } from '../../plan/step.js';
import { type Artifact, blankStep } from '../../plan/steps/base.js';
import type { PinnedRelease } from '../../plan/steps/providers.js';
import { sortedBy, unique } from '../../support/collections.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { listOf } from '../../support/words.js';
import { certManagerReason, certManagerTarget } from './cert-manager.js';
import { placeOf } from './management.js';
import type { Move, Route } from './route.js';
import { type Replacement, settingEffects } from './settings.js';
import { MAX_MINORS } from './versions.js';

const CERT_MANAGER_TIMEOUT = 10 * MINUTE;

/** A step, and the releases that it replaces. */
type Stage = { step: Step; replacements: Replacement[] };

function releaseOf({ releases }: ProviderInputs, label: string, version: string): Release {
  const release = releases.get(releaseKey(label, version));
  if (release) return release;
  throw new Error(`The provider inputs lack ${label} ${version}: they are for another snapshot.`);
}

function settingsByName(deployments: KubeObject[]): Replacement['before'] {
  const sorted = sortedBy(deployments, ({ metadata }) => metadata.name);
  return Object.fromEntries(sorted.map((deployment) => [deployment.metadata.name, settingsOf(deployment)]));
}

export function pinned({ file, variables, assignments, deployments, crds, bundled }: Release): PinnedRelease {
  const storage = Object.fromEntries(crds.map((crd) => [crd.name, crd.storage]));
  return { digest: file.digest, variables, assignments, deployments, storage, bundled };
}

function replacing(replacements: Replacement[]) {
  const releases = replacements.map(({ release }) => release);
  const files = releases.map(({ file }): Artifact => ({ type: 'file', ...file }));
  const images = unique(releases.flatMap((release) => release.images));
  return {
    ...blankStep(),
    effects: replacements.flatMap(settingEffects),
    irreversible:
      'The old controllers are deleted and their CRDs replaced. There is no way back to an older release.',
    artifacts: [...files, ...images.map((reference): Artifact => ({ type: 'image', reference }))],
  };
}

export function certManagerStages(objects: Objects, route: Route, inputs: ProviderInputs): Stage[] {
  const installed = readCertManager(objects);
  const to = certManagerTarget(objects, route, inputs);
  if (!installed || !to) return [];
  const release = releaseOf(inputs, CERT_MANAGER, to);
  const reason = certManagerReason(installed, to, release);
  if (!reason) return [];
  const before = settingsByName(installed.deployments);
  const shipped = inputs.shipped.get(releaseKey(CERT_MANAGER, installed.version));
  const replacements = [
    { title: `${CERT_MANAGER} ${to}`, place: {}, before, shipped, release, isLive: true },
  ];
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
    shipped: inputs.shipped.get(releaseKey(label, from)),
    release: releaseOf(inputs, label, to),
    isLive,
  };
}

function reasonFor(
  { provider, from, to }: Move,
  isLast: boolean,
  { request, bundledIn }: ProviderInputs,
): string {
  const label = providerLabel(provider);
  if (from === to) return `an earlier upgrade of ${label} was not finished`;
  if (!isLast)
    return `${label} goes from ${from} by way of ${to}, as it may skip ahead ${MAX_MINORS} minors at most`;
  if (bundledIn) return `${label} goes from ${from} to ${to}, the build in ${bundledIn}`;
  const why = 'contract' in request ? `the newest release for contract ${request.contract}` : 'as asked';
  return `${label} goes from ${from} to ${to}, ${why}`;
}

export function providerStages(objects: Objects, { hops }: Route, inputs: ProviderInputs): Stage[] {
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
      providers: moves.map(({ provider: { name, type, namespace }, from, to }) => {
        const release = pinned(releaseOf(inputs, providerLabel({ name, type }), to));
        return { name, type, namespace, from, to, release };
      }),
    };
    return { step, replacements };
  });
}
