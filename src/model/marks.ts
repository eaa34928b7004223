import type * as z from 'zod';
import { Annotation } from '../kube/names.js';
import type { KubeObject } from '../kube/objects.js';

/** The annotations that refit leaves on objects. They outlive a run, so their names and values are a stored format. */
export const Mark = {
  /** Beside a pause that refit set, on a group or a Cluster. Only such a pause is refit's to lift. */
  hold: 'refit.dev/hold',
  /** On a Machine: its Node is not drained while this stands. */
  brake: `${Annotation.preDrainHookPrefix}/refit`,
  /** Beside a `skip-remediation` that refit set on a Machine that has yet to join. */
  shield: 'refit.dev/shield',
  /** Beside a `delete-machine` that refit set on a Machine that is to leave. */
  leaving: 'refit.dev/leaving',
  /** On a group: the machine template that was compared with the plan, and the step that it was released for. */
  seal: 'refit.dev/seal',
  /** On a control plane whose strategy and size refit has changed, with what they were. */
  steered: 'refit.dev/steered',
  /** On a Machine that was there before its group was released. */
  original: 'refit.dev/original',
  /** On a control plane, followed by a digest: a host that was let go, until the after-host command has passed for it. */
  owedPrefix: 'refit.dev/owed-',
  /** On a new Machine: the after-host command has passed for it, as the replacement of the Machine that this names. */
  replacement: 'refit.dev/replacement',
  /** On Hardware whose selector labels refit took off, so that a later plan still knows to remove it. */
  fenced: 'refit.dev/fenced',
  /** Changing its value makes EKS Anywhere's controller reconcile the Cluster. */
  wake: 'refit.dev/wake',
  /** Permanent, on a BMC: a count that rises with each new login, since Rufio watches BMCs and not their Secrets. */
  recheck: 'refit.dev/recheck',
  /** Permanent, on a Cluster: the control plane's version in the latest hop of a chained upgrade. */
  hop: 'refit.dev/hop',
  /** Permanent, on a regenerated template: the name that it has in the user's files. */
  templateOf: 'refit.dev/template-of',
  /** Permanent, on a Cluster API object that refit wrote: the fields that the user's file set, without their values. */
  fields: 'refit.dev/fields',
  /** On a provider's inventory entry, or cert-manager's Namespace, until its new controllers have answered. */
  upgrading: 'refit.dev/upgrading',
  /** Permanent, on the components of a provider or of cert-manager: the version, and the plan that installed it. */
  release: 'refit.dev/release',
} as const;

export function annotationOf(object: KubeObject | undefined, name: string): string | undefined {
  return object?.metadata.annotations?.[name];
}

/** Reads a mark that holds JSON. Anyone may edit an annotation, so a damaged one counts as absent. */
export function parseMark<Value>(schema: z.ZodType<Value>, text: string | undefined): Value | undefined {
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function isHeldByRefit(object: KubeObject): boolean {
  return annotationOf(object, Mark.hold) !== undefined;
}
