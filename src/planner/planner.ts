import { rulesFor } from '../control-planes/planners.js';
import { namespaceOfHosts } from '../hosts/registry.js';
import { MANAGER_PLANNERS } from '../managers/planners.js';
import type { Desired } from '../model/desired.js';
import { type Fleet, readFleet } from '../model/fleet.js';
import { bearerRefOf, endedOn, PLANS_CONFIG_MAP } from '../model/plan-marks.js';
import type { ProviderInputs } from '../model/provider-inputs.js';
import type { ReleaseInputs } from '../model/release.js';
import type { Snapshot } from '../model/snapshot.js';
import { unmet } from '../plan/checks.js';
import { digestOf, shortDigest } from '../plan/digest.js';
import { blocker, type Finding, note } from '../plan/finding.js';
import { finishesComponents, isBlocked, PLAN_FORMAT_VERSION, type Plan } from '../plan/plan.js';
import { isSameGroup, type Policy } from '../plan/policy.js';
import type { Draft } from '../plan/seal.js';
import { approvedServers } from '../plan/servers.js';
import type { Step } from '../plan/step.js';
import { isNodeStep } from '../plan/step-traits.js';
import { isDefined, unique, uniqueBy } from '../support/collections.js';
import { listOf } from '../support/words.js';
import type { ClusterChange } from './change.js';
import type { PlanContext } from './context.js';
import { accountForInput } from './input/index.js';
import { observedBy } from './observed.js';
import { findObstacles } from './obstacles.js';
import { controllersChange } from './providers/exposure.js';
import { planProviders } from './providers/index.js';
import { outlooksOf } from './release/clusters.js';
import { planRelease } from './release/index.js';
import { withReplacements } from './replace.js';
import { schedule } from './schedule/index.js';
import { readPolicy } from './schedule/policy.js';
import { comparable, sealed, withRevealedSteps } from './secrets.js';
import { checkStackSkew, planStack } from './stack/index.js';
import { withMirrors } from './stack/mirrors.js';
import { checkStackPlacement } from './stack/placement.js';
import { checkStalledEdits, harmlessEdits } from './stalled.js';
import { marksLeft, warnPaused } from './standstills.js';

export interface PlannerOptions {
  pruneHardware?: boolean;
  allowCreate?: boolean;
  /** The hosts to rebuild with no edit, by name or as `label=value`. */
  replace?: readonly string[];
  /** Gives the plan with its hidden text, to be looked at and never saved. */
  reveal?: boolean;
  /** The files that `desired` came from. */
  sources?: readonly string[];
  /** What the provider repositories hold, when an upgrade is asked for. */
  providers?: ProviderInputs;
  /** The release to install before anything else, as it was fetched. */
  release?: ReleaseInputs;
}

const SEVERITIES = ['error', 'warning', 'info'];

/** A pure function: the same files and snapshot give the same plan, wherever and whenever it runs. */
export function makePlan(files: Desired, current: Snapshot, options: PlannerOptions = {}): Plan {
  const { desired, snapshot, findings: uncompared } = comparable(files, current);
  const { pruneHardware = false, allowCreate = false, sources = [] } = options;
  const { policy: written, findings: policyFindings } = readPolicy(desired);
  const policy = { ...written, measured: snapshot.hostTimes };
  const live = readFleet(snapshot.objects, namespaceOfHosts(desired.documents));
  const found: PlanContext = { desired, snapshot, fleet: live, policy, pruneHardware, allowCreate };
  const release = options.release && planRelease(found, options.release);
  const context = release?.context ?? found;
  const { fleet } = context;

  const managers = Object.values(MANAGER_PLANNERS).map((manager) => manager.plan(context));
  const components = [release ?? planStack(context), planProviders(context, options.providers)];
  const ahead = inSequence([...components.map(({ steps }) => steps), managers.flatMap(({ steps }) => steps)]);
  const followUp = (change: ClusterChange) => {
    const { followUp } = rulesFor(change.live?.controlPlane?.object);
    return followUp?.plan(context, change, ahead) ?? { change, findings: [] };
  };
  const followed = managers.flatMap(({ clusters }) => clusters).map(followUp);
  const edits = followed.map(({ change }) => change);
  const { changes, ...replaced } = withReplacements(edits, options.replace ?? [], fleet);
  const { steps, clusters, forecast, racks, ...scheduled } = schedule(context, changes, ahead);

  const findings = [
    ...policyFindings,
    ...uncompared,
    ...[...components, ...managers, ...followed, replaced, scheduled].flatMap((part) => part.findings),
    ...checkStackSkew(context, steps),
    ...checkStackPlacement(context, steps),
    ...checkStalledEdits(context, changes, steps),
    ...findObstacles(context, steps),
    ...marksLeft(fleet, clusters, components.some(finishesComponents)),
    ...controllersChange(fleet, steps),
    ...outlooksOf(context, steps),
    ...warnPaused(changes),
    ...limitsOf(snapshot),
  ];
  findings.unshift(...accountForInput(context, { steps, findings }));
  if (!isBlocked({ findings })) findings.push(...unmetNow(steps, context));
  findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));

  const observed = steps.length > 0 ? observedBy({ clusters, steps }, found) : undefined;
  const { identity } = snapshot;
  const { hardwareNamespace } = fleet;
  const servers = approvedServers(fleet, steps);
  const body = {
    identity,
    hardwareNamespace,
    policy: withTimesFor(steps, policy),
    clusters,
    servers,
    racks,
    ...withMirrors(context, steps, clusters),
    findings,
    forecast,
  };
  const draft: Draft = {
    formatVersion: PLAN_FORMAT_VERSION,
    ...body,
    harmlessEdits: harmlessEdits(context, changes, clusters),
    context: { sources: [...sources], observed },
  };
  const { formatVersion, ...rest } = options.reveal
    ? withRevealedSteps(draft, context)
    : sealed(draft, context);
  return distinctFromEnded({ formatVersion, digest: digestOf({ formatVersion, ...rest }), ...rest }, fleet);
}

/** Keeps only the measured times that the plan uses, so that a run in another cluster does not change its digest. */
function withTimesFor(steps: readonly Step[], { measured = [], ...policy }: Policy): Policy {
  const moving = steps.filter(isNodeStep);
  const used = measured.filter((time) => moving.some((step) => isSameGroup(step, time)));
  return used.length > 0 ? { ...policy, measured: used } : policy;
}

/** A plan that has ended never runs again, so the same change made anew needs a digest of its own. */
function distinctFromEnded(plan: Plan, fleet: Fleet): Plan {
  const bearers = [
    PLANS_CONFIG_MAP,
    ...[...fleet.clusters.values()].map(({ object }) => bearerRefOf(object)),
  ];
  const ended = new Set(bearers.flatMap((ref) => endedOn(fleet.objects.get(ref))).map((each) => each.plan));
  let distinct = plan;
  while (ended.has(shortDigest(distinct.digest))) {
    const message = `This makes the same change as plan ${shortDigest(distinct.digest)}, which has run here before.`;
    const next = { ...plan, findings: [...plan.findings, note('plan-repeated', message)] };
    distinct = { ...next, digest: digestOf(next) };
  }
  return distinct;
}

/** Makes each batch of steps wait for the batch before it. */
function inSequence(batches: readonly Step[][]): Step[] {
  const filled = batches.filter((batch) => batch.length > 0);
  return filled.flatMap((batch, index) => {
    const last = filled[index - 1]?.at(-1);
    return batch.map((step) => (last && step.needs.length === 0 ? { ...step, needs: [last.id] } : step));
  });
}

/** Blocks a plan whose preconditions are unmet already, since apply would refuse it. */
function unmetNow(steps: readonly Step[], { fleet }: PlanContext): Finding[] {
  const conditions = steps.flatMap((step) => step.preconditions);
  // Every cluster repeats the same check of all BMCs, so each distinct one is evaluated once.
  const problems = uniqueBy(conditions, (condition) => JSON.stringify(condition)).map((condition) =>
    unmet(condition, fleet, { isDone: () => false, steps }),
  );
  return unique(problems.filter(isDefined)).map((problem) =>
    blocker('precondition-unmet', `Apply would refuse this plan. ${problem}.`),
  );
}

function limitsOf({ assumed, unreadable }: Snapshot): Finding[] {
  if (assumed) {
    const message =
      'Planned from files. Assumed: every cluster is healthy and up to date, and hosts were claimed in name order, ' +
      'so the rest are spares. Not checked: BMCs, disruption budgets, pauses and rollouts under way.';
    return [note('cluster-assumed', message)];
  }
  if (unreadable.length === 0) return [];
  return [note('kinds-unread', `Not allowed to read, and so not compared: ${listOf(unreadable)}.`)];
}
