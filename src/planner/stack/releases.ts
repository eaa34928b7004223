import semver from 'semver';
import type { KubeObject } from '../../kube/objects.js';
import type { HelmRelease } from '../../model/snapshot.js';
import { crdRef, HELM_RELEASES, isPending, releaseOf, STACK_CRDS, StackRelease } from '../../model/stack.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import type { Step } from '../../plan/step.js';
import { isDefined } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Contribution, PlanContext } from '../context.js';
import {
  type ChartEntry,
  chartOf,
  controllersBundles,
  mayBeNewerChart,
  newestBundles,
  releaseIn,
  tinkerbellOf,
} from './bundles.js';
import { CHARTS, rulesFor } from './charts.js';
import { findManagement, type Management } from './site.js';
import { adoptStep, protectStep, stackStep, uninstallStep, upgradeStep } from './steps.js';
import { ownValues } from './values.js';

/** What there is of Tinkerbell in the cluster. A migration that was cut short may have left only CRDs. */
interface Installed {
  releases: HelmRelease[];
  crds: KubeObject[];
  legacy?: HelmRelease;
  /** The newest generation that is there. */
  stack?: HelmRelease;
  named(name: string): HelmRelease | undefined;
}

const GENERATIONS = [...CHARTS.keys()];

const noSteps = (...findings: Finding[]): Contribution => ({ steps: [], findings });

export function readInstalled({ snapshot, fleet }: PlanContext): Installed {
  const releases = snapshot.helmReleases ?? [];
  const named = (name: string) => releases.find((release) => release.name === name);
  return {
    releases,
    named,
    crds: STACK_CRDS.map((name) => fleet.objects.get(crdRef(name))).filter(isDefined),
    legacy: named(StackRelease.legacy),
    stack: GENERATIONS.map(named).findLast(isDefined),
  };
}

/** The releases that these steps install or upgrade, at their new versions. */
export function upgradesIn(steps: readonly Step[]) {
  return steps.flatMap((step) =>
    step.kind === 'chart.upgrade'
      ? { ...step.release, version: step.chart.version, values: step.values }
      : [],
  );
}

export function mayBeNewer(
  release: { name: string; version: string },
  than: ChartEntry,
  context: PlanContext,
): boolean {
  if (release.name === than.release) return mayBeNewerChart(release.version, than.chart.version, context);
  return GENERATIONS.indexOf(release.name) > GENERATIONS.indexOf(than.release);
}

function hasStack({ releases, crds }: Installed): boolean {
  const owners = crds.map(releaseOf);
  return releases.length > 0 || owners.includes(StackRelease.legacy) || owners.includes(StackRelease.crds);
}

export function planReleases(context: PlanContext): Contribution {
  const management = findManagement(context);
  if (!management?.described) return noSteps();
  if (!context.snapshot.helmReleases) return noSteps(...unread(context, management));

  const installed = readInstalled(context);
  if (!hasStack(installed)) return noSteps();
  const stuck = installed.releases.filter(({ status }) => isPending(status));
  if (stuck.length > 0) return noSteps(...stuck.map(stuckRelease));

  const { steps, findings } = planCharts(context, management, installed);
  return { steps: guarded(steps, installed, context), findings };
}

function planCharts(context: PlanContext, management: Management, installed: Installed): Contribution {
  const bundles = newestBundles(context, management);
  const tinkerbell = tinkerbellOf(bundles) ?? {};
  const { legacy, stack, releases, named } = installed;
  const { live } = management;
  const { mirror } = management.desired;
  const target = chartOf(tinkerbell, 'stack', mirror);
  const crds = chartOf(tinkerbell, 'tinkerbellCrds', mirror);
  const lastLegacy = chartOf(tinkerbell, 'tinkerbellChart', mirror);
  const rules = rulesFor(target?.release ?? '', releaseIn(bundles));
  if (!target || !crds || !rules) {
    const message =
      'The Tinkerbell stack is left as it is, since no Bundles with a chart that refit knows was found. Give one from EKS Anywhere v0.20 or later with -f.';
    return noSteps(warning('stack-bundles-missing', message));
  }
  // An upgrade that stopped halfway leaves the CRDs ahead of the stack, and older ones would prune stored fields.
  const downgrade = downgradeOf(stack, target, context) ?? downgradeOf(named(crds.release), crds, context);
  if (downgrade) return noSteps(downgrade);
  const skew =
    bundles === controllersBundles(context, management)
      ? undefined
      : skewOf(releaseIn(bundles), { name: live.object.metadata.name, release: live.release });
  if (skew) return noSteps(skew);

  const steps: Step[] = [];
  if (legacy) {
    if (!lastLegacy) {
      const message = `Release ${legacy.name} cannot be removed safely, since the Bundles lack the version of its chart that keeps the CRDs. Go through a release of EKS Anywhere whose Bundles have a tinkerbellChart.`;
      return noSteps(blocker('stack-legacy-chart-missing', message));
    }
    // Helm upgrades no release that it has begun to uninstall.
    if (legacy.status !== 'uninstalling') steps.push(protectStep(lastLegacy, legacy));
    steps.push(uninstallStep(legacy, target.release, lastLegacy.chart.version));
  }
  if (legacy || installed.crds.some((crd) => releaseOf(crd) === StackRelease.legacy)) {
    steps.push(adoptStep(installed.crds, crds.release));
  }
  const superseded = releases.filter(({ name }) => CHARTS.has(name) && name !== target.release);
  steps.push(
    ...superseded.map((release) => uninstallStep(release, target.release)),
    upgradeStep(crds, named(crds.release)),
    stackStep({ ...management, tinkerbell, target, rules, installed: stack }, named(target.release)),
  );
  const findings = superseded.flatMap((release) => droppedValues(release, target.release));
  return { steps: steps.filter((step) => step.reasons.length > 0), findings };
}

/** See `ValidateManagementComponentsVersionSkew` in pkg/validations/cluster.go. */
export function skewOf(
  release: string | undefined,
  live: { name: string; release?: string },
): Finding | undefined {
  const [from, to] = [live.release, release].map((version) => semver.coerce(version));
  if (!from || !to || from.version === '0.0.0' || (to.major === from.major && to.minor <= from.minor + 1))
    return undefined;
  const { name } = live;
  const next = `v${from.major}.${from.minor + 1}`;
  const message =
    `The components of EKS Anywhere v${to.version} may be one minor above the management cluster at most, and ${name} has eksaVersion ${live.release}. ` +
    `First install a release of ${next} and raise that eksaVersion to it.`;
  return blocker('release-skipped', message, { cluster: name });
}

/** The two charts share no value, so what was set by hand in one cannot be carried over to the other. */
function droppedValues(release: HelmRelease, successor: string): Finding[] {
  const paths = Object.keys(ownValues(release));
  if (paths.length === 0) return [];
  const message =
    `Release ${release.name} has values that EKS Anywhere did not set, and they go with it: ${listOf(paths, 20)}. ` +
    `Set what they stood for in release ${successor} afterwards, with helm upgrade --reuse-values. Later plans keep that.`;
  return [warning('stack-values-dropped', message, { object: `HelmRelease/${release.name}` })];
}

function downgradeOf(
  release: HelmRelease | undefined,
  entry: ChartEntry,
  context: PlanContext,
): Finding | undefined {
  if (!release || !mayBeNewer(release, entry, context)) return undefined;
  const message = `Release ${release.name} ${release.version} is newer than the Bundles' ${entry.release} ${entry.chart.version}, or comes from Bundles that refit has not seen, so the Tinkerbell stack is left as it is. To plan changes to it, give that release's Bundles with -f.`;
  return warning('stack-not-downgraded', message);
}

/**
 * Steps that disturb a working stack require that no cluster is rolling. Those that restore a broken or uninstalled
 * stack do not, since a rollout could not end without it.
 */
function guarded(steps: Step[], { legacy, stack }: Installed, { fleet }: PlanContext): Step[] {
  if ((stack ?? legacy)?.status !== 'deployed') return steps;
  const preconditions = [...fleet.clusters.values()].map(
    ({ namespace, name }): Precondition => ({ check: 'no-rollout', cluster: { namespace, name } }),
  );
  const takenDown = steps.findIndex((step) => step.kind === 'chart.uninstall');
  return steps.map((step, index) =>
    takenDown < 0 || index <= takenDown ? { ...step, preconditions } : step,
  );
}

function stuckRelease({ namespace, name, status }: HelmRelease): Finding {
  // Uninstalling would clear a first installation too, but could take CRDs with it.
  const remedy =
    status === 'pending-install'
      ? `kubectl delete secret -n ${namespace} -l owner=helm,name=${name},status=${status}`
      : `helm rollback ${name} -n ${namespace}`;
  const message = `Release ${name} is ${status}, so helm will not change it. If no helm is still at work on it, run this and plan again: ${remedy}`;
  return blocker('stack-release-pending', message, { object: `HelmRelease/${name}` });
}

function unread({ snapshot }: PlanContext, { live, current, desired }: Management): Finding[] {
  const place = { cluster: live.object.metadata.name };
  if (snapshot.unreadable.includes(HELM_RELEASES)) {
    const message =
      "The Tinkerbell stack was not checked, since helm's Secrets could not be read. Plan with the right to list Secrets in all namespaces.";
    return [warning('stack-unreadable', message, place)];
  }
  const message =
    "The edit reaches the Tinkerbell stack's values, which these files do not show. A plan against the cluster or a snapshot will include its upgrade.";
  return sameJson(current, desired) ? [] : [note('stack-unchecked', message, place)];
}
