import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import writeFileAtomic from 'write-file-atomic';
import { badInput, messageOf, RefitError } from '../support/errors.js';
import { memoized } from '../support/memoized.js';
import { Limit, mebibytes } from './limits.js';

const REASONS: Record<string, string> = {
  ENOENT: 'no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder, and a file is needed',
};

/** For the `catch` of a file operation. */
export function failingAt(file: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (error instanceof RefitError) throw error;
    const reason = REASONS[error.code ?? ''] ?? messageOf(error);
    throw new RefitError('bad-input', `${reason}.`, { location: { file }, cause: error });
  };
}

export const STDIN = 'standard input';

export function isStdin(path: string): boolean {
  return /^(-|\/dev\/stdin|\/dev\/fd\/0)$/.test(path);
}

/** Whether the path is a descriptor of this process, such as a shell's `<(...)`, which no other process can read. */
export function isInherited(path: string): boolean {
  return isStdin(path) || /^\/(dev|proc\/self)\/fd\/\d+$/.test(path);
}

/** A pipe gives its content once, and a command may need it several times. */
const readOnce = memoized((file) => (file === STDIN ? readStdin() : readFile(file)));

/** UTF-8, or UTF-16 as PowerShell and Excel's "Unicode Text" write it. `-` is standard input. */
export function readText(path: string): Promise<string> {
  return isInherited(path) ? readOnce(isStdin(path) ? STDIN : path) : readFile(path);
}

async function readFile(file: string): Promise<string> {
  if ((await stat(file).catch(failingAt(file))).size > Limit.fileBytes) throw tooLarge(file);
  return decode(createReadStream(file), file).catch(failingAt(file));
}

async function readStdin(): Promise<string> {
  if (!process.stdin.isTTY) return decode(process.stdin, STDIN).catch(failingAt(STDIN));
  throw new RefitError('usage', '"-" reads standard input, and nothing is piped into it.');
}

async function decode(stream: AsyncIterable<Buffer>, file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > Limit.fileBytes) throw tooLarge(file);
    chunks.push(chunk);
  }
  const text = legacyHookDecode(Buffer.concat(chunks));
  if (!text.includes('\0')) return text;
  throw badInput('this is not a text file. Save it as UTF-8 YAML, JSON or CSV.', { file });
}

function tooLarge(file: string): RefitError {
  return badInput(`over the limit of ${mebibytes(Limit.fileBytes)} for a file.`, { file });
}

/** Writes atomically, so that no reader sees a partial file. */
export async function writeText(file: string, text: string): Promise<void> {
  // The new file is renamed into place, which would replace a device or a pipe.
  if ((await stat(file).catch(() => undefined))?.isFile() === false)
    throw badInput('this is not a regular file, so it cannot be written.', { file });
  await writeFileAtomic(file, text).catch(failingAt(file));
}
