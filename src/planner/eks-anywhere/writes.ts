import { keyOf, refTo } from '../../kube/objects.js';
import { documentSource, redactedPaths } from '../../model/secrets.js';
import type { Snapshot } from '../../model/snapshot.js';
import type { Precondition } from '../../plan/precondition.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import { sum } from '../../support/collections.js';
import { rebase } from '../../support/fields.js';
import type { Json, JsonObject } from '../../support/json.js';
import { type Config, configsOf, type Specs } from './specs.js';

/** One config as the API server holds it between two rounds. */
interface Entry {
  /** As it is stored, with whatever was defaulted and whatever refit does not know. */
  raw: Json | undefined;
  spec: JsonObject;
  generation: number;
}

/** The configs that earlier rounds have written, by key. The others are as they are stored today. */
export type Ledger = ReadonlyMap<string, Entry>;

function entryOf({ object, stored }: Config, ledger: Ledger): Entry | undefined {
  const today = stored && {
    raw: stored.object.spec,
    spec: stored.spec,
    generation: stored.object.metadata.generation ?? Number.NaN,
  };
  return ledger.get(keyOf(object)) ?? today;
}

/** The controller knows that a child has changed only by this sum. NaN when generations are not known. */
export function childGenerations(specs: Specs, ledger: Ledger): number {
  const children = configsOf(specs).filter((config) => config !== specs.cluster);
  return sum(children.map((config) => entryOf(config, ledger)?.generation ?? Number.NaN));
}

/** The writes that bring the configs to `specs`, and the conditions on those that need none. */
export function writesFor(
  specs: Specs,
  earlier: Ledger,
  options: { exact: boolean; secrets: Snapshot['secretDifferences'] },
): { writes: ObjectWrite[]; unwritten: Precondition[]; ledger: Ledger } {
  const exact = options.exact || undefined;
  const ledger = new Map(earlier);
  const writes: ObjectWrite[] = [];
  const unwritten: Precondition[] = [];

  for (const config of configsOf(specs)) {
    const { object, spec, document } = config;
    const entry = entryOf(config, earlier);
    const raw = rebase(entry?.raw, entry?.spec, spec);
    const secretPaths = redactedPaths({ spec: raw });
    const origin = document && {
      source: documentSource(document.object),
      changed: options.secrets[keyOf(object)]?.filter((path) => secretPaths.includes(path)),
    };
    const write = entry
      ? update(object, { before: { spec: entry.raw }, after: { spec: raw }, exact }, origin)
      : creation(
          { apiVersion: object.apiVersion, kind: object.kind, metadata: object.metadata, spec },
          origin,
        );
    if (write) {
      writes.push(write);
      ledger.set(keyOf(object), { raw, spec, generation: (entry?.generation ?? 0) + 1 });
    } else {
      unwritten.push({ check: 'content', object: refTo(object), expected: { spec: raw }, exact });
    }
  }
  return { writes, unwritten, ledger };
}
