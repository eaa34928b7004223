import { parseSaved, type SavedFormat, validateSaved } from '../inputs/saved.js';
import { writeText } from '../inputs/text.js';
import { type Snapshot, snapshotSchema } from '../model/snapshot.js';

const FORMAT: SavedFormat<Snapshot> = { name: 'snapshot', version: 1, schema: snapshotSchema };

/** Its secrets were compared with other files, or with none, so how they stand to today's is unknown. */
export function parseSnapshot(text: string, file: string): Snapshot {
  return { ...validateSaved(FORMAT, parseSaved(FORMAT, text, file), file), secretDifferences: {} };
}

export function writeSnapshot(file: string, snapshot: Snapshot): Promise<void> {
  return writeText(file, `${JSON.stringify(snapshot)}\n`);
}
