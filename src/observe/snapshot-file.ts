import { randomUUID } from 'node:crypto';
import { parseSaved, type SavedFormat, validateSaved } from '../inputs/saved.js';
import { writeText } from '../inputs/text.js';
import { Vault } from '../inputs/vault.js';
import { type Snapshot, snapshotSchema } from '../model/snapshot.js';
import { requireWellFormed } from '../model/upstreams.js';
import { sealedSnapshot } from '../plan/seal.js';
import { Key } from '../secrets/key.js';

const FORMAT: SavedFormat<Snapshot> = { name: 'snapshot', version: 1, schema: snapshotSchema };

export function parseSnapshot(text: string, file: string): Snapshot {
  const saved = validateSaved(FORMAT, parseSaved(FORMAT, text, file), file);
  for (const { objects } of [saved, ...Object.values(saved.workloads)])
    for (const object of objects) requireWellFormed(object, () => ({ file }));
  if (!saved.key) return saved;
  const vault = new Vault();
  vault.oneTimeKey = new Key(randomUUID());
  return { ...saved, vault };
}

export function writeSnapshot(file: string, snapshot: Snapshot): Promise<void> {
  return writeText(file, `${JSON.stringify(sealedSnapshot(snapshot))}\n`);
}
