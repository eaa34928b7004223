import { Kind } from '../../kube/kinds.js';
import { objectName } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { describeEdit } from '../../planner/manifests/templates.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { unique } from '../../support/collections.js';
import { objectsAt, textsAt } from '../../support/json.js';
import { count, listOf } from '../../support/words.js';
import { type ClassPlan, stepIdOf } from './classes.js';

export function classStep(plan: ClassPlan): StepOf<'class.apply'> {
  const { edit, writes, users, templates } = plan;
  const { name, namespace = 'default' } = edit.next.metadata;
  const edits = [...templates.values()].filter(({ edited }) => edited.length > 0).map(describeEdit);
  const { fetched } = edit.document;
  const origin = fetched ? [`a cluster needs it, so it is taken from ${fetched.reference}`] : [];
  return {
    ...blankStep(),
    id: stepIdOf(plan),
    kind: 'class.apply',
    summary: edit.live
      ? `Update ClusterClass ${name}, which reaches ${count(users.length, 'cluster')}`
      : `Add ClusterClass ${name}`,
    needs: unique(plan.needs),
    class: { namespace, name },
    reaches: users.map((user) => ({ namespace: user.namespace, name: user.name })),
    reasons: unique([...origin, ...edits]).map((message) => ({ message })),
    writes,
    artifacts: fetched && [{ type: 'file', reference: fetched.reference, digest: fetched.digest }],
  };
}

/** An edit to a class reaches all of its clusters in the same moment. */
export function checkReach({ policy }: Scope, { edit, users }: ClassPlan): Finding[] {
  const subject = objectName(edit.next);
  const place = placeIn(edit.document);
  const instead = 'add the edited class under a new name, and rebase the clusters onto it';
  const tool = gitOpsToolOf(edit.live);
  if (tool) {
    const message = `${tool} would undo refit's edit to ${subject}. Instead ${instead}.`;
    return [blocker('gitops-class-edited', message, place)];
  }
  if (users.length === 0) return [];
  const reach = `The edit to ${subject} reaches ${listOf(users.map(clusterKey), users.length)}`;
  const waves = unique(users.map(({ name }) => policy.waves.findIndex((wave) => wave.includes(name))));
  if (waves.length > 1) {
    const message = `${reach} at once, and they are in different waves. Instead ${instead}.`;
    return [blocker('class-spans-waves', message, place)];
  }
  if (users.length === 1) return [note('class-reach', `${reach}.`, place)];
  const message = `${reach} at once. Each is held until its turn, and a held control plane cannot heal. To go one by one, ${instead}.`;
  return [warning('class-reach', message, place)];
}

/** Known only when the snapshot holds the core provider's Deployment. */
export function checkFeatureGate({ fleet }: Scope): Finding[] {
  const isOff = fleet.objects
    .ofType(Kind.deployment)
    .filter(({ metadata }) => metadata.labels?.['cluster.x-k8s.io/provider'] === 'cluster-api')
    .flatMap((deployment) => objectsAt(deployment, 'spec.template.spec.containers'))
    .some((container) =>
      textsAt(container, 'args').some((argument) => /\bClusterTopology=false\b/.test(argument)),
    );
  const message =
    "Cluster API's feature gate ClusterTopology is off, so it accepts no ClusterClass and no topology. Set CLUSTER_TOPOLOGY=true and upgrade the providers.";
  return isOff ? [blocker('topology-disabled', message)] : [];
}
