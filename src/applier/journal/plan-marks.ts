import { failedWith, type KubeApi, type KubeReader, unlessForbidden } from '../../kube/api.js';
import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import { Objects } from '../../model/objects.js';
import {
  bearerRefOf,
  COMMAND_KINDS,
  COMMAND_MARKS,
  type CommandNames,
  type EndedPlan,
  endedOn,
  PLANS_CONFIG_MAP,
  PlanMark,
} from '../../model/plan-marks.js';
import { readObjects } from '../../observe/scope.js';
import { shortDigest } from '../../plan/digest.js';
import type { Plan } from '../../plan/plan.js';
import { isDefined, uniqueBy } from '../../support/collections.js';
import { annotate } from '../rollout/marks.js';
import { type ClusterJournal, splitByCluster } from './by-cluster.js';

const MOST_ENDED = 200;

/** For each part, the object that bears its marks. A cluster that is yet to be created has none. */
export async function readBearers(
  api: KubeReader,
  parts: readonly ClusterJournal[],
): Promise<Map<ClusterJournal, KubeObject | undefined>> {
  const refOfCluster = ({ cluster }: ClusterJournal) => cluster && { ...Kind.cluster, ...cluster };
  const clusters = new Objects(await readObjects(api, parts.map(refOfCluster).filter(isDefined)));
  const bearers = new Objects(await readObjects(api, clusters.all.map(bearerRefOf).filter(isDefined)));
  const hasOwn = parts.some(({ cluster }) => !cluster);
  const configMap = hasOwn ? await unlessForbidden(api.get(PLANS_CONFIG_MAP), () => undefined) : undefined;
  return new Map(
    parts.map((part) => {
      const cluster = clusters.get(refOfCluster(part));
      return [part, part.cluster ? bearers.get(cluster && bearerRefOf(cluster)) : configMap];
    }),
  );
}

/** No cluster can be read halfway through a provider upgrade, which is just when a run must be resumed. */
export const unlessUnavailable = <Item>(reading: Promise<Iterable<Item>>): Promise<Item[]> =>
  reading.then(
    (items) => [...items],
    (error) => (failedWith(error, 'unavailable') ? [] : Promise.reject(error)),
  );

/** `end`: one of its clusters was abandoned, or taken over by another plan, so apply would refuse it. */
export async function fateOf(plan: Plan, api: KubeReader): Promise<{ end?: EndedPlan; openIn: string[] }> {
  const digest = shortDigest(plan.digest);
  const bearers = await unlessUnavailable(readBearers(api, splitByCluster(plan)));
  return {
    end: bearers
      .flatMap(([, bearer]) => endedOn(bearer))
      .find((ended) => ended.plan === digest && (ended.by || ended.isAbandoned)),
    openIn: bearers.flatMap(([{ cluster }, bearer]) =>
      cluster && annotationOf(bearer, PlanMark.open) === digest ? cluster.name : [],
    ),
  };
}

/** How far a plan has come in one of its parts. */
export interface Standing {
  /** `waiting`: another plan is unfinished there, and this one has yet to take over. */
  stage: 'waiting' | 'open' | 'finished';
  /** The finished steps, where they belong to no cluster. Such steps of two plans do not exclude each other. */
  steps: string[];
  commands: CommandNames;
}

const CLEARED = Object.fromEntries(
  [PlanMark.open, ...Object.values(COMMAND_MARKS)].map((name) => [name, null]),
);

function annotationsFor(part: ClusterJournal, standing: Standing, bearer: KubeObject | undefined) {
  const { stage, steps, commands } = standing;
  const plan = shortDigest(part.plan.digest);
  const open = annotationOf(bearer, PlanMark.open);
  const ended: EndedPlan[] = steps.map((step) => ({ plan, step }));
  const annotations: Record<string, string | null> = {};
  if (stage === 'finished') {
    if (part.cluster) ended.push({ plan });
    if (open === plan) Object.assign(annotations, CLEARED);
  } else {
    for (const kind of COMMAND_KINDS) if (commands[kind]) annotations[COMMAND_MARKS[kind]] = commands[kind];
  }
  if (stage === 'open') {
    if (part.cluster && open !== undefined && open !== plan) ended.push({ plan: open, by: plan });
    annotations[PlanMark.open] = plan;
  }
  return { ...annotations, ...withEnded(bearer, ended) };
}

function withEnded(bearer: KubeObject | undefined, ended: readonly EndedPlan[]): Record<string, string> {
  const all = uniqueBy([...endedOn(bearer), ...ended], ({ plan, step }) => `${plan}/${step}`);
  return ended.length > 0 ? { [PlanMark.ended]: JSON.stringify(all.slice(-MOST_ENDED)) } : {};
}

/** Gives the parts that it has marked. It leaves out a cluster that does not exist yet. */
export async function markPlan(api: KubeApi, standings: ReadonlyMap<ClusterJournal, Standing>) {
  const bearers = await readBearers(api, [...standings.keys()]);
  const markable = [...standings].filter(([part]) => !part.cluster || bearers.get(part));
  for (const [part, standing] of markable) {
    const bearer = bearers.get(part);
    const annotations = annotationsFor(part, standing, bearer);
    if (Object.keys(annotations).length > 0)
      await annotate(api, bearer ?? (await createConfigMap(api)), annotations);
  }
  return markable.map(([part]) => part);
}

export async function bearersOfOpenPlans(api: KubeReader, only?: readonly string[]): Promise<KubeObject[]> {
  const clusters = (await api.list(Kind.cluster)).filter(
    ({ metadata }) => only?.includes(metadata.name) ?? true,
  );
  const refs = [...clusters.map(bearerRefOf), only ? undefined : PLANS_CONFIG_MAP];
  const bearers = await readObjects(api, refs.filter(isDefined));
  return bearers.filter((bearer) =>
    Object.keys(CLEARED).some((name) => annotationOf(bearer, name) !== undefined),
  );
}

/**
 * For `abandon`: ends the plan that is unfinished in each of these clusters, and forgets its commands. Steps on
 * components stay free to resume, since nothing else may be able to finish them.
 */
export async function endOpenPlans(api: KubeApi, only?: readonly string[]): Promise<void> {
  for (const bearer of await bearersOfOpenPlans(api, only)) {
    const plan = isType(bearer, Kind.configMap) ? undefined : annotationOf(bearer, PlanMark.open);
    await annotate(api, bearer, {
      ...CLEARED,
      ...withEnded(bearer, plan ? [{ plan, isAbandoned: true }] : []),
    });
  }
}

async function createConfigMap(api: KubeApi): Promise<KubeObject> {
  const { namespace, name } = PLANS_CONFIG_MAP;
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name } };
  await api.write({ verb: 'apply', object });
  return object;
}
