import { Kind } from '../../../kube/kinds.js';
import { qualifiedName } from '../../../kube/objects.js';
import { Objects } from '../../../model/objects.js';
import { Clusterctl, providerLabel, providerView } from '../../../model/provider.js';
import { readCertManager } from '../../../model/provider-components.js';
import type { Plan } from '../../../plan/plan.js';
import type { StepOf } from '../../../plan/step.js';
import { isDefined, unique } from '../../../support/collections.js';
import { MINUTE, SECOND } from '../../../support/duration.js';
import type { Handler, Run, StepState } from '../../handler.js';
import { componentsOf } from './components.js';
import {
  certManagerInstallation,
  type Installation,
  isByPlan,
  providerInstallations,
} from './installation.js';
import { checkAcceptable } from './preflight.js';
import { isWritten } from './replace.js';
import {
  advanceAll,
  isUnderWay,
  markOf,
  readProgress,
  stateOf,
  type UpgradeState,
  unavailable,
} from './upgrade.js';

const PROVIDER_TIMEOUT = 5 * MINUTE;

type Verdict = 'unfinished' | 'finished' | { stale: string };

/** How one kind of step differs from the other. */
interface Upgrade<Step> {
  installations(step: Step, plan: Plan): Installation[];
  /** Asked only of an installation that this plan has not left halfway. */
  judge(progress: UpgradeState, step: Step, run: Run): Promise<Verdict> | Verdict;
  patience(step: Step, run: Run): number;
}

/**
 * For an installation at the target version. What this plan finished stays finished, even if a drain later restarts
 * its controller. What another tool installed must be available.
 */
function verdictAtTarget(progress: UpgradeState, plan: Plan): Verdict {
  const mark = markOf(progress);
  if (mark !== undefined) return isByPlan(mark, plan) ? 'finished' : 'unfinished';
  const isOurs = isWritten(progress.anchor, progress.installation);
  return isOurs || unavailable(progress).length === 0 ? 'finished' : 'unfinished';
}

const upgradesIn = (plan: Plan) => plan.steps.filter((step) => step.kind === 'provider.upgrade');

/** Every version that the plan takes a provider through, in order. */
function versionsOf(label: string, plan: Plan): string[] {
  const moves = upgradesIn(plan).flatMap((step) => step.providers);
  return unique(moves.filter((move) => providerLabel(move) === label).flatMap(({ from, to }) => [from, to]));
}

const providers: Upgrade<StepOf<'provider.upgrade'>> = {
  installations: providerInstallations,
  patience: (_step, run) => run.options.providerTimeout ?? PROVIDER_TIMEOUT,
  judge(progress, _step, { plan }) {
    const { label, version } = progress.installation;
    const found = (progress.anchor && providerView.read(progress.anchor).version) ?? 'no inventory entry';
    const versions = versionsOf(label, plan);
    if (!versions.includes(found))
      return { stale: `${label}: expected ${versions.join(' or ')}, found ${found}` };
    if (found === version) return verdictAtTarget(progress, plan);
    return versions.indexOf(found) > versions.indexOf(version) ? 'finished' : 'unfinished';
  },
};

const certManager: Upgrade<StepOf<'cert-manager.upgrade'>> = {
  installations: (step, plan) => [certManagerInstallation(step, plan)],
  patience: (step) => step.timeoutSeconds * SECOND,
  async judge(progress, { from, to }, { api, plan }) {
    const { anchor, deployments, installation } = progress;
    if (isWritten(anchor, installation)) return verdictAtTarget(progress, plan);
    const crds = await api.list(Kind.crd, { labelSelector: installation.labelSelector, metadataOnly: true });
    const found = readCertManager(
      new Objects([anchor, ...deployments.map(({ object }) => object), ...crds].filter(isDefined)),
    )?.version;
    if (found === from) return 'unfinished';
    if (found === to) return verdictAtTarget(progress, plan);
    return {
      stale: `cert-manager: expected ${from}, found ${found ?? `nothing labelled ${Clusterctl.coreLabel}`}`,
    };
  },
};

/** The conditions that a Deployment fails, in its controller's words. */
function failedConditions({ deployments }: UpgradeState): string[] {
  return deployments.flatMap(({ object, conditions }) =>
    conditions
      .filter(({ type, status }) => (type === 'ReplicaFailure' ? status === 'True' : status === 'False'))
      .map(({ reason, message = reason }) => `${qualifiedName(object)}: ${message}`),
  );
}

function readProviders(run: Run): Promise<UpgradeState[]> {
  const installations = upgradesIn(run.plan).flatMap((step) => providerInstallations(step, run.plan));
  return Promise.all(installations.map((each) => readProgress(each, run)));
}

/** Whether a provider that the plan upgrades is without its controllers, whoever stopped them. */
export async function areProvidersDown(run: Run): Promise<boolean> {
  return (await readProviders(run)).some((each) => isUnderWay(each) || unavailable(each).length > 0);
}

function handlerFor<Step extends StepOf<'provider.upgrade' | 'cert-manager.upgrade'>>(
  upgrade: Upgrade<Step>,
): Handler<Step> {
  async function assess(step: Step, run: Run) {
    const all = await Promise.all(
      upgrade.installations(step, run.plan).map((each) => readProgress(each, run)),
    );
    const verdicts = await Promise.all(
      all.map((each) => (isUnderWay(each) ? 'unfinished' : upgrade.judge(each, step, run))),
    );
    return {
      unfinished: all.filter((_, index) => verdicts[index] === 'unfinished'),
      stale: verdicts.find((verdict) => typeof verdict === 'object')?.stale,
    };
  }
  async function inspect(step: Step, run: Run): Promise<StepState> {
    const { unfinished, stale } = await assess(step, run);
    return stale ? { state: 'stale', message: stale } : stateOf(unfinished);
  }
  return {
    patience: upgrade.patience,
    disruptsReads: true,
    async prepare(step, run) {
      await Promise.all(upgrade.installations(step, run.plan).map((each) => componentsOf(each, run)));
    },
    inspect,
    // No new plan can be made while controllers are down, so a later step must not stop the run then.
    inspectAhead: async (step, run) =>
      (await readProviders(run)).some(isUnderWay) ? { state: 'pending' } : inspect(step, run),
    async dryRun(step, run) {
      for (const { installation } of (await assess(step, run)).unfinished)
        await checkAcceptable(installation, await componentsOf(installation, run), run.api);
    },
    advance: async (step, run) => advanceAll((await assess(step, run)).unfinished, run),
    async explain(step, run) {
      const { unfinished } = await assess(step, run);
      const looks = unfinished.map(
        ({ installation }) => `See its pods: kubectl get pods -n ${installation.namespace}`,
      );
      return [...unfinished.flatMap(failedConditions), ...unique(looks)].join('\n');
    },
  };
}

export const providerHandlers = {
  'provider.upgrade': handlerFor(providers),
  'cert-manager.upgrade': handlerFor(certManager),
};
