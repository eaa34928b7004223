import type { KubeObject } from '../../kube/objects.js';
import { distinctWrites } from '../../planner/manifests/edits.js';
import { type NamedObjects, planNamedObjects } from '../../planner/manifests/named-objects.js';
import { placeIn } from '../../planner/scope.js';
import { uniqueBy } from '../../support/collections.js';
import { withoutMembers } from '../../support/fields.js';
import { objectAt } from '../../support/json.js';
import { allGenerated, asBuilt, isUnreadable, type State, type Use } from './rendering.js';
import type { TopologyPlan } from './rounds.js';

/** A reference whose name refit cannot read is not followed. */
function readable(use: Use, state: State): KubeObject {
  const template = asBuilt(use, state);
  return { ...template, spec: withoutMembers(objectAt(template, 'spec') ?? {}, isUnreadable) };
}

/** The objects that the cluster's new machines would wait for, such as a data template that a patch names. */
export function namedObjectsOf({ scope, today, wanted, edit, classPlans }: TopologyPlan): NamedObjects {
  const usedToday = today ? allGenerated(today) : [];
  const place = placeIn(edit?.document ?? classPlans.wanted?.edit.document, 'spec');
  const named = allGenerated(wanted)
    .filter(({ part }) => part !== 'infrastructureCluster')
    .map((use) => {
      const old = usedToday.find(({ subject, part }) => subject === use.subject && part === use.part);
      return planNamedObjects(scope, readable(use, wanted), old && readable(old, wanted), place);
    });
  return {
    writes: distinctWrites(named.flatMap(({ writes }) => writes)),
    findings: uniqueBy(
      named.flatMap(({ findings }) => findings),
      ({ message }) => message,
    ),
  };
}
