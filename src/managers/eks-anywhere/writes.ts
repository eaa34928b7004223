import { keyOf, refTo } from '../../kube/objects.js';
import type { Precondition } from '../../plan/precondition.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import { succeeding } from '../../planner/manifests/edits.js';
import { documentSource } from '../../secrets/redact.js';
import { sum } from '../../support/collections.js';
import { rebase } from '../../support/fields.js';
import type { Json, JsonObject } from '../../support/json.js';
import {
  type Config,
  configsOf,
  findNodeGroup,
  isEdited,
  nodeGroupsOf,
  type Specs,
  type Subject,
} from './specs.js';

/** One config as the API server holds it between two rounds. */
interface Revision {
  /** As it is stored, with whatever was defaulted and whatever refit does not know. */
  raw: Json | undefined;
  spec: JsonObject;
  generation: number;
}

/** The configs that earlier rounds have written, by key. The others are as they are stored today. */
export type Revisions = ReadonlyMap<string, Revision>;

/** The configs that some round has to write. */
export function editedConfigs({ desired }: Subject): Config[] {
  return configsOf(desired).filter(isEdited);
}

function revisionOf({ object, stored }: Config, written: Revisions): Revision | undefined {
  const today = stored && {
    raw: stored.object.spec,
    spec: stored.spec,
    generation: stored.object.metadata.generation ?? Number.NaN,
  };
  return written.get(keyOf(object)) ?? today;
}

/** The controller knows that a child has changed only by this sum. NaN when generations are not known. */
export function childGenerations(specs: Specs, written: Revisions): number {
  const children = configsOf(specs).filter((config) => config !== specs.cluster);
  return sum(children.map((config) => revisionOf(config, written)?.generation ?? Number.NaN));
}

/** The workflow that a new one takes the place of, unless that is being edited too. */
function predecessorOf(config: Config, specs: Specs, current: Specs): ObjectWrite['succeeds'] {
  const user = nodeGroupsOf(specs).find(({ template }) => template === config);
  const old = user && findNodeGroup(current, user.name)?.template?.object;
  if (!old) return undefined;
  const kept = specs.templates.get(old.metadata.name);
  return kept && isEdited(kept) ? undefined : succeeding(old);
}

/** The writes that bring the configs to `specs`, and the conditions on those that need none. */
export function writesFor(
  specs: Specs,
  earlier: Revisions,
  current: Specs,
  isFirstRound: boolean,
): { writes: ObjectWrite[]; unwritten: Precondition[]; written: Revisions } {
  const exact = isFirstRound || undefined;
  const written = new Map(earlier);
  const writes: ObjectWrite[] = [];
  const unwritten: Precondition[] = [];

  for (const config of configsOf(specs)) {
    const { object, spec, document } = config;
    const { apiVersion, kind, metadata } = object;
    const old = revisionOf(config, earlier);
    const raw = rebase(old?.raw, old?.spec, spec);
    const origin = document && { source: documentSource(document.object) };
    const write = old
      ? update(object, { before: { spec: old.raw }, after: { spec: raw }, exact }, origin)
      : {
          ...creation({ apiVersion, kind, metadata, spec }, origin),
          succeeds: predecessorOf(config, specs, current),
        };
    if (write) {
      writes.push(write);
      written.set(keyOf(object), { raw, spec, generation: (old?.generation ?? 0) + 1 });
    } else {
      unwritten.push({ check: 'content', object: refTo(object), expected: { spec: raw }, exact });
    }
  }
  return { writes, unwritten, written };
}
