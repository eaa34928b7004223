import { EksaAnnotation } from '../../kube/names.js';
import { type KubeObject, keyOf } from '../../kube/objects.js';
import { eksaClusterView } from '../../managers/eks-anywhere/views.js';
import { readFleet } from '../../model/fleet.js';
import type { ReleaseInputs } from '../../model/release.js';
import { managerIn } from '../../model/stack-objects.js';
import { type Finding, note } from '../../plan/finding.js';
import type { Step } from '../../plan/step.js';
import type { Contribution, PlanContext } from '../context.js';
import { oneByOne } from '../providers/index.js';
import { quietClusters } from '../providers/quiet.js';
import { planStack } from '../stack/index.js';
import { renderedClusters } from './clusters.js';
import { type Installing, planInstall } from './install.js';
import { recordedRelease } from './obstacles.js';
import { planBundledProviders } from './providers.js';

/** The findings that say the stack is left as it is. The new controller's workflows could not run on an old one. */
const STACK_LEFT = ['stack-unreadable', 'stack-bundles-missing', 'stack-not-downgraded'];

/**
 * Plans cert-manager, the providers, the stack and the controller, one after the other. The rest of the plan is made in
 * the context that this gives, where the release is installed.
 */
export function planRelease(
  before: PlanContext,
  inputs: ReleaseInputs,
): Contribution & { context: PlanContext } {
  const { objects } = before.fleet;
  const [manager, from] = [managerIn(objects), recordedRelease(objects)];
  if (!inputs.fetched || !manager || !from) return { context: before, steps: [], findings: inputs.faults };
  const installing = { ...inputs.fetched, from, to: inputs.version, manager };
  const context = afterInstalling(before, installing);

  const providers = planBundledProviders(before, installing.providers);
  const stack = planStack(context);
  const install = planInstall(before, installing);
  // The providers' steps have checked this already, and may have had to let a rollout pass.
  const quiet = quietClusters(before.fleet);
  const isUnchecked = providers.steps.length === 0 && install.steps.length > 0;
  const steps: Step[] = [
    ...providers.steps,
    ...stack.steps,
    ...install.steps.map((step) => ({ ...step, preconditions: quiet.preconditions })),
  ];
  const findings = [
    ...providers.findings,
    ...stack.findings.map(
      (each): Finding => (STACK_LEFT.includes(each.code) ? { ...each, severity: 'error' } : each),
    ),
    ...install.findings,
    ...(isUnchecked ? quiet.findings : []),
    ...(install.steps.length > 0 ? fluxLeft(manager) : []),
  ];
  // Before anything is replaced, and again just before the new controller starts.
  const rendered = install.steps.length > 0 ? renderedClusters(before.fleet) : [];
  const guarded = steps.map((step, index) =>
    index === 0 || index === steps.length - 1
      ? { ...step, preconditions: [...step.preconditions, ...rendered] }
      : step,
  );
  return { context, steps: oneByOne(guarded), findings };
}

function afterInstalling(context: PlanContext, installing: Installing): PlanContext {
  const { from, to, manager, bundles, record, distributions } = installing;
  const annotations = { ...manager.metadata.annotations, [EksaAnnotation.componentsVersion]: to };
  const recorded = { ...manager, metadata: { ...manager.metadata, annotations } };
  const added = [bundles, record, ...distributions.map(({ object }) => object)];
  const present = context.snapshot.objects.map((object) =>
    keyOf(object) === keyOf(manager) ? recorded : object,
  );
  const replaced = new Set(added.map(keyOf));
  const objects = [...present.filter((object) => !replaced.has(keyOf(object))), ...added];
  return {
    ...context,
    snapshot: { ...context.snapshot, objects },
    fleet: readFleet(objects, context.fleet.hardwareNamespace),
    release: { from, to },
  };
}

function fluxLeft(manager: KubeObject): Finding[] {
  if (!eksaClusterView.read(manager).gitOpsRef) return [];
  const message =
    "Flux stays at its version, since upgrading it takes a commit to your repository. To move it to this release's, use `flux bootstrap`.";
  return [note('release-flux-left', message, { cluster: manager.metadata.name })];
}
