import { defaultsFor } from '../../control-planes/planners.js';
import type { KubeObject } from '../../kube/objects.js';
import { recordedFields } from '../../planner/manifests/field-record.js';
import { tokenFor } from '../../planner/manifests/unknowns.js';
import { isObject, type Json, type JsonObject, keysOfBoth } from '../../support/json.js';
import type { Blueprint } from './classes.js';

/**
 * A provider's webhook and CRD fill in fields of a new template, and refit knows few of those defaults. What
 * today's template in the same slot has, and no file gave it, may be one: so it becomes unknown, not absent.
 */
export function withProviderDefaults(blueprint: Blueprint, today: Blueprint | undefined): Blueprint {
  const templates = [...blueprint.templates].map(([id, template]) => {
    const stored = today?.templates.get(id);
    return [id, template && stored ? foreseen(template, stored) : template] as const;
  });
  return { ...blueprint, templates: new Map(templates) };
}

function foreseen(template: KubeObject, stored: KubeObject): KubeObject {
  const isNew = template.metadata.uid === undefined && stored.metadata.uid !== undefined;
  const isAlike = template.apiVersion === stored.apiVersion && template.kind === stored.kind;
  if (!isNew || !isAlike || defaultsFor(template)) return template;
  return { ...template, spec: withUnknowns(template.spec, stored.spec, recordedFields(stored, false)?.spec) };
}

type Maybe = Json | undefined;

function withUnknowns(written: Maybe, stored: Maybe, recorded: Maybe): Maybe {
  if (written === undefined && (recorded !== undefined || stored === undefined)) return undefined;
  if (!isObject(stored)) return written ?? tokenFor('default');
  if (written !== undefined && !isObject(written)) return written;
  const [own = {}, owned = {}]: (JsonObject | undefined)[] = [
    written,
    isObject(recorded) ? recorded : undefined,
  ];
  const members = keysOfBoth(own, stored).map((key) => [
    key,
    withUnknowns(own[key], stored[key], owned[key]),
  ]);
  return Object.fromEntries(members.filter(([, member]) => member !== undefined));
}
