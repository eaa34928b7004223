import { groupViewOf } from '../../control-planes/registry.js';
import { inventoryOf, selectorOfTemplate } from '../../hosts/registry.js';
import { instanceKind, type KubeObject, refTo } from '../../kube/objects.js';
import { describeSelector, type HostSelector } from '../../model/selector.js';
import type { GroupChange } from '../../planner/change.js';
import type { Cause } from '../../planner/rollout-rules.js';
import { uniqueBy } from '../../support/collections.js';
import { objectAt, sameJson } from '../../support/json.js';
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

/** The object that a template stands for. A pool has such objects where a MachineDeployment has templates. */
export function instanceOf(template: KubeObject): KubeObject {
  return { ...template, kind: instanceKind(template), spec: objectAt(template, 'spec.template.spec') };
}

export const templateNamedBy = (controlPlane: KubeObject) =>
  groupViewOf(controlPlane).readField(controlPlane, 'template');

/** A class that has no machine template for its control plane can have a patch name one. This is a change of that name. */
export function newOutsideTemplate({ scope, before, after, live }: Sides) {
  if (after.entry || generated(after, 'infrastructure')) return undefined;
  const [old, next] = [before, after].map((source) => {
    const made = generated(source, 'controlPlane');
    return made && templateNamedBy(instanceOf(asBuilt(made, source)));
  });
  if (!next || next.name === old?.name) return undefined;
  const template = scope.fleet.objects.get(next) ?? scope.documentFor(next)?.object;
  return {
    name: isUnreadable(next.name) ? { otherThan: [] } : { oneOf: [next.name] },
    hosts: {
      selector: selectorOfTemplate(template, live?.object),
      inventory: inventoryOf(next),
      machineTemplate: template,
    },
  };
}
