import semver from 'semver';
import type { Fleet } from '../../model/fleet.js';
import { type InstalledProvider, providerLabel } from '../../model/provider.js';
import { readCertManager } from '../../model/provider-components.js';
import type { ProviderInputs } from '../../model/provider-inputs.js';
import type { ProviderRequest } from '../../model/provider-request.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { isBlocked } from '../../plan/plan.js';
import { chained, type Step } from '../../plan/step.js';
import { count, listOf } from '../../support/words.js';
import type { Contribution, PlanContext } from '../context.js';
import { gatesTurnedOff } from './feature-gates.js';
import { type Observed, observedIn, placeOf } from './management.js';
import { quietClusters } from './quiet.js';
import { chooseRoute, type Route, unseenTargets } from './route.js';
import { type Replacement, secretFindings, settingFindings } from './settings.js';
import { certManagerStages, providerStages } from './stages.js';
import { crdEffects, migrateFor, storageOf } from './storage.js';
import { unfinishedVersion } from './targets.js';

function missingVariables({ title, place, release: { missingVariables: names } }: Replacement): Finding[] {
  const message = `${title} needs ${count(names.length, 'variable')}: ${listOf(names, names.length)}. Set each in the environment or in clusterctl.yaml.`;
  return names.length > 0 ? [blocker('provider-variables-missing', message, place)] : [];
}

/** Warns of an interrupted upgrade that this plan does not finish. */
function unfinishedUpgrade(provider: InstalledProvider, { hops }: Route): Finding[] {
  const begun = unfinishedVersion(provider);
  const planned = hops.flat().findLast((move) => move.provider === provider)?.to;
  if (begun === undefined || (planned !== undefined && semver.gte(planned, begun))) return [];
  const consequence = planned
    ? `this plan puts the older ${planned} over the CRDs that it may have written. Ask for ${begun} to finish it instead`
    : 'its controllers may be stopped. Name it in this plan too';
  const message = `An upgrade of ${providerLabel(provider)} to ${begun} was not finished, and ${consequence}.`;
  return [warning('provider-upgrade-unfinished', message, placeOf(provider))];
}

function certManagerElsewhere({ objects, isVersionsOnly }: Observed, { hops }: Route): Finding[] {
  if (hops.length === 0 || isVersionsOnly || readCertManager(objects)) return [];
  const message =
    'clusterctl did not install cert-manager here, so refit leaves it alone. See that it suits the new providers.';
  return [note('cert-manager-managed-elsewhere', message)];
}

function uncheckedFromFiles(observed: Observed, { hops }: Route, request: ProviderRequest): Finding[] {
  const gaps: string[] = [];
  const unseen = unseenTargets(observed, request).map(providerLabel);
  if (unseen.length > 0) gaps.push(`no version of ${listOf(unseen)}, so no upgrade is shown`);
  if (observed.isVersionsOnly && hops.length > 0) {
    gaps.push(
      'only versions, so other providers, cert-manager, stored versions and settings were not checked',
    );
  }
  return gaps.map((gap) =>
    note('providers-not-seen', `The current files give ${gap}. A plan against the cluster will know.`),
  );
}

/** A step's preconditions wait for the step before, so that a later one cannot stop a run whose controllers are down. */
export function oneByOne(steps: Step[]): Step[] {
  return chained(steps).map((step) => {
    const awaits = step.needs.length > 0 ? step.needs : undefined;
    return { ...step, preconditions: step.preconditions.map((condition) => ({ ...condition, awaits })) };
  });
}

export function planProviders(context: PlanContext, inputs?: ProviderInputs): Contribution {
  if (!inputs) return { steps: [], findings: [] };
  const observed = observedIn(context.snapshot, context.fleet.objects);
  const route = chooseRoute(observed, inputs.request, inputs.catalogs);
  return isBlocked(route)
    ? { steps: [], findings: route.findings }
    : planRoute(context.fleet, observed, route, inputs);
}

/** cert-manager, then each hop, every one after the storage migrations that it needs. They run one by one. */
export function planRoute(
  fleet: Fleet,
  observed: Observed,
  route: Route,
  inputs: ProviderInputs,
): Contribution {
  const { objects } = fleet;
  const stages = [...certManagerStages(objects, route, inputs), ...providerStages(objects, route, inputs)];
  const replacements = stages.flatMap((stage) => stage.replacements);
  const missing = replacements.flatMap(missingVariables);
  if (missing.length > 0) return { steps: [], findings: missing };

  const storage = storageOf(objects);
  const parts = stages.flatMap(({ step, replacements }) => {
    const crds = replacements.flatMap(({ release }) => release.crds);
    const effects = [
      ...step.effects,
      ...(observed.isVersionsOnly ? [] : crdEffects(crds, [...storage.values()])),
    ];
    const migrations = replacements.map((replacement) => migrateFor(replacement, storage));
    return [...migrations, { steps: [{ ...step, effects }], findings: [] }];
  });
  const steps = parts.flatMap((part) => part.steps);
  const quiet = quietClusters(
    fleet,
    route.hops.flat().map(({ provider }) => provider),
  );
  return {
    steps: oneByOne(steps.map((step) => ({ ...step, preconditions: quiet.preconditions }))),
    findings: [
      ...route.findings,
      ...(steps.length > 0 ? quiet.findings : []),
      ...(observed.isVersionsOnly ? [] : parts.flatMap((part) => part.findings)),
      ...replacements.flatMap((each) => [
        ...gatesTurnedOff(each, objects),
        ...settingFindings(each),
        ...secretFindings(each),
      ]),
      ...observed.inventory.flatMap((provider) => unfinishedUpgrade(provider, route)),
      ...certManagerElsewhere(observed, route),
      ...uncheckedFromFiles(observed, route, inputs.request),
    ],
  };
}
