// Mirrors `machinedeployment_sync.go` and `mdutil/util.go` in Cluster API's `internal/controllers/machinedeployment/`.
import { Kind } from '../../../kube/kinds.js';
import { Label } from '../../../kube/names.js';
import { type KubeObject, refTo } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { type JsonObject, numberAt, objectAt, textAt, textMap } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import {
  bootstrapTemplateOf,
  clusterNameOf,
  generationOf,
  machineTemplateOf,
  pathsOf,
} from '../../upstream.js';
import { controlledBy, createdAt } from '../common.js';
import { MACHINE_SET_FINALIZER, NO_NEW_MACHINES, REVISION } from './machine-set.js';
import { machinesOf, replicasOf } from './machines.js';

/** The failure domain that the fault `rewriteMachineSets` sets. */
export const REWRITTEN = 'rewritten';
const NOT_COPIED = /^(machinedeployment\.clusters\.x-k8s\.io\/|kubectl\.kubernetes\.io\/)/;

const revisionOf = (object: KubeObject | undefined) => Number(annotationOf(object, REVISION) ?? 0);

/** Oldest revision first. */
export function setsOf(deployment: KubeObject, pass: Pass): KubeObject[] {
  const sets = pass.find(Index.ownedBy(Kind.machineSet, refTo(deployment)));
  return sets.sort((a, b) => revisionOf(a) - revisionOf(b) || createdAt(a) - createdAt(b));
}

/** What decides whether a set is current. Templates count by name, not content. See `MachineTemplateUpToDate`. */
export function templateKeyOf(object: KubeObject): string {
  const targets = [machineTemplateOf(object), bootstrapTemplateOf(object)];
  const values = ['version', 'failureDomain', 'bootstrap.dataSecretName'].map((field) =>
    textAt(object, `spec.template.spec.${field}`),
  );
  return JSON.stringify([targets, values]);
}

/** How a set's template differs from its deployment's, worded as by `MachineTemplateUpToDate`. */
export function differencesOf(set: KubeObject, deployment: KubeObject): string[] {
  const values = Object.entries({ version: 'Version', failureDomain: 'Failure domain' }).map(
    ([field, label]) => {
      const [own = '', wanted = ''] = [set, deployment].map((each) =>
        textAt(each, `spec.template.spec.${field}`),
      );
      return own !== wanted && `${label} ${own}, ${wanted} required`;
    },
  );
  const templates = [bootstrapTemplateOf, machineTemplateOf].map((templateOf) => {
    const [own, wanted] = [set, deployment].map(templateOf);
    return own?.name !== wanted?.name && `${own?.kind.replace(/Template$/, '')} is not up-to-date`;
  });
  return [...values, ...templates].filter((difference) => difference !== false);
}

/** Whether the group's `rolloutAfter` has passed, and `member` was created before it. */
export function isRolloutAfterDue(member: KubeObject, group: KubeObject, pass: Pass): boolean {
  const after = Date.parse(textAt(group, pathsOf(group).rolloutAfter) ?? '');
  return !Number.isNaN(after) && pass.reached(after) && createdAt(member) < after;
}

export function currentSet(deployment: KubeObject, sets: KubeObject[], pass: Pass): KubeObject | undefined {
  const templateKey = templateKeyOf(deployment);
  return sets.findLast(
    (set) => templateKeyOf(set) === templateKey && !isRolloutAfterDue(set, deployment, pass),
  );
}

export function createSet(deployment: KubeObject, pass: Pass): Promise<KubeObject> {
  const { namespace, name: owner } = deployment.metadata;
  const name = pass.generateName(Kind.machineSet, namespace, owner);
  const clusterName = clusterNameOf(deployment) ?? '';
  const matchLabels = {
    [Label.cluster]: clusterName,
    [Label.deployment]: owner,
    'machine-template-hash': name.slice(-5),
  };
  const labels = { ...textMap(objectAt(deployment, 'spec.template.metadata.labels')), ...matchLabels };
  const spec = objectAt(deployment, 'spec.template.spec');
  return pass.create({
    apiVersion: deployment.apiVersion,
    kind: Kind.machineSet.kind,
    metadata: {
      name,
      namespace,
      labels,
      finalizers: [MACHINE_SET_FINALIZER],
      ownerReferences: controlledBy(deployment),
    },
    spec: {
      clusterName,
      replicas: 0,
      selector: { matchLabels },
      template: {
        metadata: { labels },
        spec: pass.latentFaults.rewrittenSets ? { ...spec, failureDomain: REWRITTEN } : spec,
      },
    },
  });
}

/** Gives a set the highest revision. One that was current before and is again gets a new number. */
export async function promote(set: KubeObject, deployment: KubeObject, pass: Pass): Promise<KubeObject> {
  const others = setsOf(deployment, pass).filter(({ metadata }) => metadata.name !== set.metadata.name);
  const revision = String(Math.max(revisionOf(set), revisionOf(others.at(-1)) + 1));
  for (const object of [set, deployment]) await pass.annotate(object, { [REVISION]: revision });
  return pass.latest(set);
}

export async function retarget(set: KubeObject, deployment: KubeObject, pass: Pass): Promise<KubeObject> {
  const spec = objectAt(deployment, 'spec.template.spec');
  return promote(await pass.patch(set, { spec: { template: { spec } } }), deployment, pass);
}

function deletionOrder(deployment: KubeObject): JsonObject {
  return generationOf(deployment) === 'v1beta1'
    ? { deletePolicy: textAt(deployment, 'spec.strategy.rollingUpdate.deletePolicy') }
    : { deletion: objectAt(deployment, 'spec.deletion') };
}

/** Scales a set, and copies the deployment's annotations to it. Those that the deployment has lost are removed. */
export async function syncSet(
  deployment: KubeObject,
  set: KubeObject,
  { replicas, frozen }: { replicas: number; frozen: boolean },
  pass: Pass,
): Promise<void> {
  const copied = pass.memory<string[]>('copied annotations');
  const copies = Object.entries(deployment.metadata.annotations ?? {}).filter(
    ([name]) => !NOT_COPIED.test(name),
  );
  const earlier = copied.get(set.metadata.name) ?? [];
  await pass.annotate(set, {
    ...Object.fromEntries([...earlier.map((name) => [name, null]), ...copies]),
    [NO_NEW_MACHINES]: frozen ? 'true' : null,
  });
  copied.set(
    set.metadata.name,
    copies.map(([name]) => name),
  );
  await pass.patch(set, { spec: { replicas, ...deletionOrder(deployment) } });
}

/** See `cleanupDeployment`. */
export async function pruneSets(deployment: KubeObject, old: KubeObject[], pass: Pass): Promise<void> {
  const history =
    generationOf(deployment) === 'v1beta1' ? (numberAt(deployment, 'spec.revisionHistoryLimit') ?? 1) : 0;
  const emptied = old.filter(
    (set) => replicasOf(pass.latest(set)) === 0 && machinesOf(set, pass).length === 0,
  );
  for (const set of emptied.slice(0, Math.max(0, emptied.length - history))) await pass.delete(set);
}
