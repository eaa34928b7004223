import { providerLabel, readInventory } from '../../model/provider.js';
import { readCertManager } from '../../model/provider-components.js';
import type { ProviderInputs } from '../../model/provider-inputs.js';
import type { ProviderRequest } from '../../model/provider-request.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { isBlocked } from '../../plan/plan.js';
import type { Precondition } from '../../plan/precondition.js';
import type { Step } from '../../plan/step.js';
import { count, listOf } from '../../support/words.js';
import type { Contribution, PlanContext } from '../context.js';
import { type Observed, observedIn, placeOf } from './management.js';
import { quietClusters } from './quiet.js';
import { chooseRoute, type Route, unseenTargets } from './route.js';
import { type Replacement, secretFindings, settingFindings } from './settings.js';
import { certManagerStages, providerStages } from './stages.js';
import { migrateFor, storageOf } from './storage.js';
import { isInterrupted } from './targets.js';

function missingVariables({ title, place, release: { missingVariables: names } }: Replacement): Finding[] {
  const message = `${title} needs ${count(names.length, 'variable')}: ${listOf(names, names.length)}. Set each in the environment or in clusterctl.yaml.`;
  return names.length > 0 ? [blocker('provider-variables-missing', message, place)] : [];
}

/** What the request leaves out and the user may have counted on. */
function omissions({ objects, isSketch }: Observed, { hops }: Route): Finding[] {
  const moving = new Set(hops.flat().map(({ provider }) => providerLabel(provider)));
  const findings = readInventory(objects)
    .filter((provider) => isInterrupted(provider) && !moving.has(providerLabel(provider)))
    .map((provider) => {
      const message = `An upgrade of ${providerLabel(provider)} was not finished, and its controllers may be stopped. Name it in this plan too.`;
      return warning('provider-upgrade-unfinished', message, placeOf(provider));
    });
  if (hops.length === 0 || isSketch || readCertManager(objects)) return findings;
  const message =
    'clusterctl did not install cert-manager here, so refit leaves it alone. See that it suits the new providers.';
  return [...findings, note('cert-manager-managed-elsewhere', message)];
}

function limitsOfSketch(observed: Observed, { hops }: Route, request: ProviderRequest): Finding[] {
  const unseen = unseenTargets(observed, request).map(providerLabel);
  const messages = [
    unseen.length > 0 && `The current files give no version of ${listOf(unseen)}, so no upgrade is shown.`,
    observed.isSketch &&
      hops.length > 0 &&
      'The current files give only versions, so other providers, cert-manager, stored versions and settings were not checked.',
  ];
  return messages.flatMap((message) =>
    message ? note('providers-not-seen', `${message} A plan against the cluster will know.`) : [],
  );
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
  const observed = observedIn(snapshot, objects);
  const route = chooseRoute(observed, inputs.request, inputs.catalogs);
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
      ...(observed.isSketch ? [] : parts.flatMap((part) => part.findings)),
      ...replacements.flatMap((replacement) => [
        ...settingFindings(replacement),
        ...secretFindings(replacement),
      ]),
      ...omissions(observed, route),
      ...limitsOfSketch(observed, route, inputs.request),
    ],
  };
}
