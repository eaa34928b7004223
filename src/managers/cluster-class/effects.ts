import { instanceKind } from '../../kube/objects.js';
import type { Effect } from '../../plan/steps/base.js';
import { isToken } from '../../planner/manifests/unknowns.js';
import { revealed } from '../../planner/secrets.js';
import { mapStrings } from '../../secrets/placeholders.js';
import { isObject, type Json, sameJson } from '../../support/json.js';
import type { Sides } from './causes.js';
import { generated, partsOf } from './rendering.js';

type Maybe = Json | undefined;

/** What changes in the objects that the controller generates for a group. No write of refit's shows those values. */
export function effectsOn({ scope, before, after }: Sides): Effect[] {
  const isSame = (a: Maybe, b: Maybe) => sameJson(revealed(scope, a ?? null), revealed(scope, b ?? null));
  const changedPart = (value: Maybe, other: Maybe): Maybe => {
    if (!isObject(value) || !isObject(other)) return value;
    const changed = Object.keys(value).filter((key) => !isSame(value[key], other[key]));
    return Object.fromEntries(changed.map((key) => [key, changedPart(value[key], other[key])]));
  };
  const shown = (spec: Maybe, other: Maybe, unknown: string) =>
    mapStrings({ spec: changedPart(spec ?? {}, other ?? {}) }, (text) => (isToken(text) ? unknown : text));

  return partsOf(after).flatMap((part) => {
    const [old, next] = [generated(before, part), generated(after, part)];
    if (!old || !next || isSame(old.spec, next.spec)) return [];
    const kind = part === 'controlPlane' ? instanceKind(next.template) : next.template.kind;
    return {
      subject: `${kind} that the class generates`,
      before: shown(old.spec, next.spec, '(unknown)'),
      after: shown(next.spec, old.spec, '(unknown, may differ)'),
    };
  });
}
