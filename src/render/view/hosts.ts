import { groupLabel } from '../../model/group.js';
import type { Step } from '../../plan/step.js';
import {
  drainedBy,
  hostsAtRisk,
  isDrainingStep,
  isNodeStep,
  isRollout,
  traitsOf,
} from '../../plan/step-traits.js';
import { groupBy, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import { foldNames, inNaturalOrder } from './names.js';
import { isPossible } from './steps.js';
import type { PlanData } from './view.js';

export type HostRow = {
  host: string;
  now: string;
  fate: string;
  /** The groups that could claim it. */
  mayWipeFor: string;
  /** It is drained where hosts are not counted, so the plan cannot say what becomes of its disk. */
  isUncounted: boolean;
};
export type PoolRow = { selectors: string; needed: number; free: number; spares: string };

/** Past this many pools, those with the same figures share a row. */
const MOST_POOL_ROWS = 12;

/** The drained hosts that run a node now. This excludes a spare that one round claims and a later one drains. */
export function hostsInUse({ steps, forecast }: PlanData): Set<string> {
  const spares = new Set(forecast.pools.flatMap((pool) => pool.spares));
  return new Set(steps.flatMap(drainedBy).filter((host) => !spares.has(host)));
}

/** Every host that the plan names. */
export function hostRows(plan: PlanData): HostRow[] {
  const { steps } = plan;
  const inUse = hostsInUse(plan);
  const touches = steps.flatMap((step) =>
    'hosts' in step ? step.hosts.map((host) => ({ host, step })) : [],
  );
  const claims = steps.flatMap((step) => hostsAtRisk(step).map((host) => ({ host, step })));
  const touchesOf = groupBy(touches, ({ host }) => host);
  const claimsOf = groupBy(claims, ({ host }) => host);
  return inNaturalOrder([...touchesOf.keys(), ...claimsOf.keys()]).map((host) => {
    const touching = (touchesOf.get(host) ?? []).map(({ step }) => step);
    const claiming = (claimsOf.get(host) ?? []).map(({ step }) => step);
    const holder = inUse.has(host) ? touching.find(isDrainingStep) : undefined;
    const idle = claiming.length > 0 ? 'spare' : '';
    return {
      host,
      now: holder ? placeOf(holder) : idle,
      fate: unique(touching.map(fateOf)).join(', '),
      mayWipeFor: listOf(unique(claiming.map(placeOf)), 4),
      isUncounted: touching.some((step) => isNodeStep(step) && !step.pool && !isInPlace(step)),
    };
  });
}

const isInPlace = (step: Step) => isRollout(step) && step.strategy === 'InPlace';

function placeOf(step: Step): string {
  return isDrainingStep(step) ? `${step.cluster} ${groupLabel(step)}` : 'a waiting machine';
}

function fateOf(step: Step): string {
  const { listsHosts } = traitsOf(step);
  if (listsHosts) return listsHosts;
  if (!isRollout(step))
    return isNodeStep(step) ? 'drained, leaves its group' : 'drained if it has a Node, and freed';
  const fate = isInPlace(step) ? 'upgraded in place' : 'drained';
  return isPossible(step) ? `possibly ${fate}` : fate;
}

/** The pools with the fewest spares left over come first. */
export function poolRows({ forecast }: PlanData): PoolRow[] {
  const isCrowded = forecast.pools.length > MOST_POOL_ROWS;
  const rows = groupBy(forecast.pools, ({ selector, needed, spares }) =>
    isCrowded ? `${needed}/${spares.length}` : selector,
  );
  return [...rows.values()]
    .map((alike) => {
      const selectors = alike.map(({ selector }) => selector);
      const spares = alike.flatMap((pool) => pool.spares);
      const lead = alike.length > 1 ? `Each of ${count(alike.length, 'pool')}: ` : '';
      return {
        selectors: lead + listOf(selectors, 3),
        needed: alike[0]?.needed ?? 0,
        free: alike[0]?.spares.length ?? 0,
        spares: foldNames(spares, 8),
      };
    })
    .sort((a, b) => a.free - a.needed - (b.free - b.needed));
}
