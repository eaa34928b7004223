// What refit records of a group, on its hold and then on its seal, so that an edit shows.
import { type Workers, workersView } from '../../api/cluster-api.js';
import { groupViewOf, settingsOf } from '../../control-planes/registry.js';
import type { KubeApi } from '../../kube/api.js';
import { type KubeObject, objectKey } from '../../kube/objects.js';
import { type Group, machineTemplateKey } from '../../model/group.js';
import { type MarkOwner, ownerOfMark } from '../../model/mark-owner.js';
import { Mark } from '../../model/marks.js';
import { digestOfJson, shortDigest } from '../../plan/digest.js';
import { isMarkedBy, mark } from './marks.js';

/** What a hold notes of its object, so that an edit shows. */
export function beforeEdit({ metadata, spec }: KubeObject): Pick<MarkOwner, 'generation' | 'spec'> {
  return { generation: metadata.generation, spec: shortDigest(digestOfJson(spec ?? null)) };
}

/**
 * Whether its spec has changed since it was held, and before anyone verified it. A new generation is no proof: the server
 * counts one for each write in another API version that holds a value which conversion drops.
 */
export function isEditedUnderHold(object: KubeObject): boolean {
  const { generation, spec } = ownerOfMark(object, Mark.hold) ?? {};
  if (generation === undefined || generation === object.metadata.generation) return false;
  return spec !== beforeEdit(object).spec;
}

/** Nothing on the cluster shows that such an edit is on its way, until its controller has rendered it. */
export function isHeldForClassEdit(object: KubeObject): boolean {
  return ownerOfMark(object, Mark.hold)?.classEdit === true;
}

const templateDigests = new WeakMap<KubeObject, string>();

/** Covers the fields whose change replaces machines, and the strategy. */
function templateDigestOf({ object, role, version, infrastructureTemplate }: Group): string {
  const known = templateDigests.get(object);
  if (known) return known;
  const template =
    role === 'worker'
      ? machineTemplateKey(workersView.read(object))
      : {
          version,
          machines: infrastructureTemplate && objectKey(infrastructureTemplate),
          settings: settingsOf(object),
        };
  const { rolloutAfter, strategy } = groupViewOf(object).read(object);
  const digest = shortDigest(digestOfJson({ template, rolloutAfter, strategy }));
  templateDigests.set(object, digest);
  return digest;
}

/** Covers those that a plan has no prediction for, so that an edit shows before the group can be compared and sealed. */
export function unpredictedDigestOf({ object, role }: Group): string {
  const { failureDomain, bootstrapSecret } =
    role === 'worker' ? workersView.read(object) : ({} as Partial<Workers>);
  const rolloutAfter = groupViewOf(object).readField(object, 'rolloutAfter');
  return shortDigest(digestOfJson({ failureDomain, bootstrapSecret, rolloutAfter }));
}

export function seal(api: KubeApi, group: Group, owner: MarkOwner, step?: string): Promise<void> {
  return mark(api, group.object, [Mark.seal], { ...owner, template: templateDigestOf(group), step });
}

export function sealOf(group: Group, owner: MarkOwner) {
  if (!isMarkedBy(group.object, Mark.seal, owner)) {
    const held =
      isMarkedBy(group.object, Mark.hold, owner) && ownerOfMark(group.object, Mark.hold)?.unpredicted;
    return {
      state: held && held !== unpredictedDigestOf(group) ? 'broken' : 'none',
      step: undefined,
    } as const;
  }
  const { template, step } = ownerOfMark(group.object, Mark.seal) ?? {};
  if (template !== templateDigestOf(group)) return { state: 'broken', step } as const;
  return { state: step ? 'begun' : 'verified', step } as const;
}
