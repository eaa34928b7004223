import { K0sKind } from '../../../kube/control-plane-kinds.js';
import { Kind, KubeadmKind } from '../../../kube/kinds.js';
import { Annotation, Label } from '../../../kube/names.js';
import { conditionOf, hasCondition, type KubeObject, refOf, refTo, typeKey } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { type JsonObject, numberAt, objectAt, textAt, textMap } from '../../../support/json.js';
import { perObject } from '../../../support/memoized.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { clusterNameOf, type Generation, generationOf } from '../../upstream.js';
import { controlledBy, ownerOf } from '../common.js';

export const MACHINE_FINALIZER = 'machine.cluster.x-k8s.io';
export const PRE_TERMINATE_HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io';

export const isDeleting = (object: KubeObject) => object.metadata.deletionTimestamp !== undefined;
export const nodeOf = (machine: KubeObject) => textAt(machine, 'status.nodeRef.name');
export const hasNode = (machine: KubeObject) => nodeOf(machine) !== undefined;
export const hasHealthyNode = perObject(
  (machine: KubeObject) =>
    hasNode(machine) && (conditionOf(machine, 'NodeHealthy')?.status ?? 'True') === 'True',
);
export const isAvailable = perObject(
  (machine: KubeObject) => hasHealthyNode(machine) && !isDeleting(machine),
);
export const awaitsRemediation = perObject(
  (machine: KubeObject) => hasCondition(machine, 'OwnerRemediated', 'False') && !isDeleting(machine),
);
export const hasDeleteAnnotation = (machine: KubeObject) =>
  annotationOf(machine, Annotation.deleteMachine) !== undefined;
export const isControlPlaneMachine = ({ metadata }: KubeObject) =>
  Label.controlPlane in (metadata.labels ?? {});
export const replicasOf = (object: KubeObject) => numberAt(object, 'spec.replicas') ?? 1;

/** The name of the host under a Machine, or its own name where it has none. */
export function hostOf(machine: KubeObject): string {
  const providerId = textAt(machine, 'spec.providerID') ?? '';
  return /^(?:tinkerbell|metal3):\/\/[^/]+\/([^/]+)/.exec(providerId)?.[1] ?? machine.metadata.name;
}

/** Upstream's webhooks and controllers put this label on every member of a cluster. */
export function labelAsMember(object: KubeObject, cluster: string | undefined, pass: Pass) {
  return pass.patch(object, { metadata: { labels: { [Label.cluster]: cluster } } });
}

/** A k0s controller that is not also a worker runs no kubelet. */
export function getsNoNode(machine: KubeObject, pass: Pass): boolean {
  return (
    objectAt(ownerOf(machine, K0sKind.controlPlane, pass), 'status')?.externalManagedControlPlane === true
  );
}

export function machinesOf(owner: KubeObject, pass: Pass): KubeObject[] {
  return pass.find(Index.ownedBy(Kind.machine, refTo(owner)));
}

export function clusterOf(object: KubeObject, pass: Pass): KubeObject | undefined {
  return pass.get(refOf(Kind.cluster, object.metadata.namespace, clusterNameOf(object) ?? ''));
}

/** The annotation stops one object's controller, whatever its value. `spec.paused` stops a whole cluster's. */
export function isPaused(object: KubeObject, cluster: KubeObject | undefined): boolean {
  return annotationOf(object, Annotation.paused) !== undefined || objectAt(cluster, 'spec')?.paused === true;
}

/** A reference to `target` in the form that `holder`'s generation takes. */
export function referenceTo(target: KubeObject, holder: Pick<KubeObject, 'apiVersion'>): JsonObject {
  const { apiVersion, kind, metadata } = target;
  return generationOf(holder) === 'v1beta1'
    ? { apiVersion, kind, name: metadata.name, namespace: metadata.namespace }
    : { apiGroup: refTo(target).group, kind, name: metadata.name };
}

interface NewMachine {
  cluster: string;
  /** An infrastructure machine template. */
  template: KubeObject;
  labels: Record<string, string>;
  annotations?: Record<string, string>;
  spec: JsonObject;
  /** The Machine's generation, where its owner's API version does not give it. */
  generation?: Generation;
}

/**
 * Clones the template, as `CreateFromTemplate` in `controllers/external/util.go` does, and makes a Machine for the
 * clone. The two get different names, as they may upstream.
 */
export async function createMachine(owner: KubeObject, pass: Pass, wanted: NewMachine): Promise<KubeObject> {
  const { cluster, template } = wanted;
  const { namespace } = owner.metadata;
  const labels = { ...wanted.labels, [Label.cluster]: cluster };
  const type = { ...refTo(template), kind: template.kind.replace(/(Template|Pool)$/, '') };
  const infrastructure = await pass.create({
    apiVersion: template.apiVersion,
    kind: type.kind,
    metadata: {
      name: pass.generateName(type, namespace, template.metadata.name),
      namespace,
      labels: { ...textMap(objectAt(template, 'spec.template.metadata.labels')), ...labels },
      annotations: {
        [Annotation.clonedFrom]: template.metadata.name,
        'cluster.x-k8s.io/cloned-from-groupkind': typeKey(refTo(template)),
      },
    },
    spec: objectAt(template, 'spec.template.spec') ?? {},
  });
  const name = pass.generateName(Kind.machine, namespace, owner.metadata.name);
  const { generation = generationOf(owner) } = wanted;
  const holder = { apiVersion: `${Kind.machine.group}/${generation}` };
  const config = {
    apiVersion: `${KubeadmKind.bootstrapTemplate.group}/${generation}`,
    kind: 'KubeadmConfig',
    metadata: { name, namespace },
  };
  return pass.create({
    ...holder,
    kind: Kind.machine.kind,
    metadata: {
      name,
      namespace,
      labels,
      annotations: wanted.annotations,
      finalizers: [MACHINE_FINALIZER],
      ownerReferences: controlledBy(owner),
    },
    spec: {
      ...wanted.spec,
      clusterName: cluster,
      bootstrap: { configRef: referenceTo(config, holder) },
      infrastructureRef: referenceTo(infrastructure, holder),
    },
  });
}
