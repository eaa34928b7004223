import { externalView } from '../../api/cluster-api.js';
import { objectName } from '../../kube/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { blankStep } from '../../plan/steps/base.js';
import type { ClusterChange, Round } from '../../planner/change.js';
import type { PlanContext } from '../../planner/context.js';
import { movesHosts } from '../../planner/rounds.js';
import type { ControlPlanePlanner } from '../profile.js';

/** The workers wait until the pods of an edited control plane are ready. */
function withWait({ name: cluster, namespace }: ClusterChange, round: Round): Round {
  const { edited = 'no', version } =
    round.groups.find(({ target }) => target.role === 'control-plane')?.target ?? {};
  if (edited === 'no') return round;
  const summary = `Wait for the control plane's pods${version ? ` to be ready at ${version}` : ''}`;
  const step = { ...blankStep(), id: 'control-plane/pods', cluster, namespace, summary, version };
  return { ...round, followUp: { ...step, kind: 'pods.await' } };
}

/** See `isDeleteNodeAllowed` in Cluster API's machine controller. */
function checkBrakes({ snapshot }: PlanContext, { name: cluster, live, rounds }: ClusterChange): Finding[] {
  const object = live?.controlPlane?.object;
  const drains = rounds.some(({ groups }) => groups.some((each) => each.live && movesHosts(each)));
  if (!object || !drains || snapshot.assumed || externalView.read(object).isExternal) return [];
  const message = `${objectName(object)} does not report externalManagedControlPlane, so Cluster API would neither drain the workers of ${cluster} nor stop at their brakes. Upgrade its provider, or wait until it has reported.`;
  return [blocker('brakes-skipped', message, { cluster, object: objectName(object) })];
}

export const hostedPlanner: ControlPlanePlanner = {
  rolloutRules: [{ effect: 'in-place' }],
  followUp: {
    path: 'spec.replicas',
    plan: (context, change) => ({
      change: { ...change, rounds: change.rounds.map((round) => withWait(change, round)) },
      findings: checkBrakes(context, change),
    }),
  },
};
