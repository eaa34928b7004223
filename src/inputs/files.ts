import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import writeFileAtomic from 'write-file-atomic';
import { sortedBy } from '../support/collections.js';
import { messageOf, RefitError } from '../support/errors.js';
import { Limit, mebibytes } from './limits.js';

export interface InputFile {
  file: string;
  text: string;
  /** Named as the hardware CSV, whatever its extension. */
  isHardware?: boolean;
  /** Found in a folder, where it may be meant for another program. */
  isFound?: boolean;
}

const EXTENSIONS = /\.(ya?ml|json|[ct]sv)$/i;

const REASONS: Record<string, string> = {
  ENOENT: 'no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder, and a file is needed',
};

/** For the `catch` of a file operation. */
function failingAt(file: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    const reason = REASONS[error.code ?? ''] ?? messageOf(error);
    throw new RefitError('bad-input', `${reason}.`, { location: { file }, cause: error });
  };
}

/** UTF-8, or UTF-16 as PowerShell and Excel's "Unicode Text" write it. A pipe will do. */
export async function readText(file: string): Promise<string> {
  const refusal = (message: string) => new RefitError('bad-input', message, { location: { file } });
  const tooLarge = `over the limit of ${mebibytes(Limit.fileBytes)} for a file.`;
  if ((await stat(file).catch(failingAt(file))).size > Limit.fileBytes) throw refusal(tooLarge);
  const bytes = Buffer.concat(
    await createReadStream(file, { end: Limit.fileBytes }).toArray().catch(failingAt(file)),
  );
  if (bytes.length > Limit.fileBytes) throw refusal(tooLarge);
  const text = legacyHookDecode(bytes);
  if (text.includes('\0')) throw refusal('this is not a text file. Save it as UTF-8 YAML, JSON or CSV.');
  return text;
}

/** A reader sees the old file or the new one, never a part. */
export async function writeText(file: string, text: string): Promise<void> {
  // The new file is renamed into place, which would replace a device or a pipe.
  if ((await stat(file).catch(() => undefined))?.isFile() === false) {
    throw new RefitError('bad-input', 'this is not a regular file, so it cannot be written.', {
      location: { file },
    });
  }
  await writeFileAtomic(file, text).catch(failingAt(file));
}

async function* filesUnder(folder: string): AsyncGenerator<string> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(failingAt(folder));
  for (const entry of sortedBy(entries, ({ name }) => name)) {
    if (/^(\.|~\$|node_modules$)/.test(entry.name)) continue;
    if (entry.isDirectory()) yield* filesUnder(join(folder, entry.name));
    else if (EXTENSIONS.test(entry.name)) yield join(folder, entry.name);
  }
}

/** Files and folders, each file once however many of the paths lead to it. */
export async function readFiles(paths: readonly string[], hardwareCsv?: string): Promise<InputFile[]> {
  const files = new Map<string, Omit<InputFile, 'text'>>();
  const add = async (entry: Omit<InputFile, 'text'>) => {
    // A pipe has no real path.
    const key = await realpath(entry.file).catch(() => entry.file);
    if (!files.has(key) || !entry.isFound) files.set(key, entry);
    if (files.size > Limit.files) {
      throw new RefitError('bad-input', `the folders hold more than the limit of ${Limit.files} files.`);
    }
  };
  for (const path of paths) {
    const isFolder = (await stat(path).catch(failingAt(path))).isDirectory();
    if (isFolder) for await (const file of filesUnder(path)) await add({ file, isFound: true });
    else await add({ file: path });
  }
  if (hardwareCsv !== undefined) await add({ file: hardwareCsv, isHardware: true });

  const read: InputFile[] = [];
  for (const entry of files.values()) {
    const text = await readText(entry.file);
    // A command that failed to write the file leaves it so, and it would plan as "no changes".
    if (!entry.isFound && text.trim() === '') {
      throw new RefitError('bad-input', 'this file is empty.', { location: { file: entry.file } });
    }
    read.push({ ...entry, text });
  }
  return read;
}
