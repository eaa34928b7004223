import { inventoryOf, selectorOfTemplate } from '../../hosts/registry.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { describeSelector, type HostSelector } from '../../model/selector.js';
import type { GroupChange } from '../../planner/change.js';
import type { Cause } from '../../planner/rollout-rules.js';
import { uniqueBy } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import type { Sides } from './causes.js';
import { asBuilt, type GroupSource, generated, isUnreadable } from './rendering.js';

type Hosts = Pick<GroupChange, 'selector' | 'inventory'>;

/** Where a group that is built from the class takes its hosts. A requirement that refit cannot read is left out. */
export function hostsFor(source: GroupSource, group?: KubeObject): Hosts {
  const made = generated(source, 'infrastructure');
  const selector = selectorIn(source, group)?.map(({ matchLabels = {}, matchExpressions, ...term }) => {
    // An external patch may set any.
    if (made?.external) return term;
    const labels = Object.entries(matchLabels).filter(([, value]) => !isUnreadable(value));
    const expressions = matchExpressions?.filter(
      ({ key, values = [] }) => ![key, ...values].some(isUnreadable),
    );
    return { ...term, matchLabels: Object.fromEntries(labels), matchExpressions: expressions };
  });
  return { selector, inventory: made && inventoryOf(refTo(made.template)) };
}

function selectorIn(source: GroupSource, group?: KubeObject): HostSelector | undefined {
  const made = generated(source, 'infrastructure');
  return made && selectorOfTemplate(asBuilt(made, source), group);
}

/** The same after an edit, with these causes for a new machine template. In doubt it is wider, and so is `mayWipe`. */
export function hostsAfter({ selector, inventory }: Hosts, sides: Sides, causes: Cause[] = []): Hosts {
  const { before, after, live, backlog } = sides;
  const next = hostsFor(after, live?.object);
  if (causes.length === 0 || !next.selector) return { selector, inventory };
  const isCertain = causes.every(({ certainty }) => certainty === 'certain');
  const isSame =
    sameJson(selectorIn(before), selectorIn(after)) && !generated(after, 'infrastructure')?.external;
  if (isSame && selector && isCertain && !backlog?.isStalled) return { selector, inventory };
  return isCertain || !selector
    ? next
    : { ...next, selector: uniqueBy([...next.selector, ...selector], (term) => describeSelector([term])) };
}
