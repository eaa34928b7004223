import * as z from 'zod';
import { clusterView } from '../api/cluster-api.js';
import { Kind } from '../kube/kinds.js';
import { type KubeObject, type ObjectRef, refTo } from '../kube/objects.js';
import { annotationOf, parseMark } from './marks.js';

/** Where the lock and the journals live. Both are built-in kinds, which work while webhooks are down. */
export const HOME_NAMESPACE = 'refit-system';

/** What a run must know of earlier runs even if the journal is lost. They are a stored format. */
export const PlanMark = {
  /** The short digest of the plan that has begun here, until it ends. */
  open: 'refit.dev/plan',
  /** Permanent: the latest `EndedPlan`s, as JSON. */
  ended: 'refit.dev/ended-plans',
} as const;

/** By option, the mark that names an operator's command for as long as the work that it was given for is unfinished. */
export const COMMAND_MARKS = { gate: 'refit.dev/gate', afterHost: 'refit.dev/after-host' } as const;
type CommandKind = keyof typeof COMMAND_MARKS;
export const COMMAND_KINDS = Object.keys(COMMAND_MARKS) as CommandKind[];

/** `after-host` for `afterHost`. */
export const flagOf = (kind: string) => kind.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

/** The names of a run's commands. They are for people: refit never runs one. */
export type CommandNames = { [Kind in CommandKind]?: string };

/** The object that bears these marks for the steps that belong to no cluster. */
export const PLANS_CONFIG_MAP = { ...Kind.configMap, namespace: HOME_NAMESPACE, name: 'plans' };

/**
 * The object that bears these marks for a cluster. It is the control plane where there is one, since a class's patches
 * can read the Cluster's annotations, so that writing one could start a rollout.
 */
export function bearerRefOf(cluster: KubeObject): ObjectRef | undefined {
  const { controlPlane, topology } = clusterView.read(cluster);
  return controlPlane ?? (topology ? undefined : refTo(cluster));
}

const endedPlanSchema = z.object({
  plan: z.string(),
  /** Only this step has ended. */
  step: z.string().optional(),
  /** The plan that took over before this one had finished. */
  by: z.string().optional(),
  isAbandoned: z.boolean().optional(),
});
const endedPlansSchema = z.array(endedPlanSchema);
export type EndedPlan = z.infer<typeof endedPlanSchema>;

export function endedOn(bearer: KubeObject | undefined): EndedPlan[] {
  return parseMark(endedPlansSchema, annotationOf(bearer, PlanMark.ended)) ?? [];
}

export function commandsOn(bearer: KubeObject | undefined): CommandNames {
  const marked = COMMAND_KINDS.filter((kind) => annotationOf(bearer, COMMAND_MARKS[kind]) !== undefined);
  return Object.fromEntries(marked.map((kind) => [kind, annotationOf(bearer, COMMAND_MARKS[kind])]));
}
