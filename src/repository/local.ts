import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf, RefitError } from '../support/errors.js';
import { MAX_FILE_BYTES } from './http.js';
import type { Source } from './source.js';

/** Returns undefined if the path does not exist. */
async function ifPresent<Value>(path: string, read: (path: string) => Promise<Value>) {
  try {
    return await read(path);
  } catch (error) {
    if (error instanceof Error && 'code' in error && ['ENOENT', 'ENOTDIR'].includes(String(error.code))) {
      return undefined;
    }
    throw new RefitError('bad-input', `cannot be read: ${messageOf(error)}`, { location: { file: path } });
  }
}

export function readLocalFile(path: string): Promise<Buffer | undefined> {
  return ifPresent(path, async () => {
    if ((await stat(path)).size > MAX_FILE_BYTES) throw new Error('it is larger than 64 MiB');
    return readFile(path);
  });
}

/**
 * Reads `<base>/<label>/<version or latest>/<components file>`.
 * See `cmd/clusterctl/client/repository/repository_local.go` in Cluster API.
 */
export function localSource(path: string, label: string): Source | undefined {
  const folder = dirname(dirname(path));
  if (basename(folder) !== label) return undefined;
  const locate = (version: string, file: string) => join(folder, version, file);
  return {
    componentsFile: basename(path),
    locate,
    read: (version, file) => readLocalFile(locate(version, file)),
    async tags() {
      const entries = await ifPresent(folder, (at) => readdir(at, { withFileTypes: true }));
      if (!entries)
        throw new RefitError('bad-input', `The repository of ${label}, ${folder}, does not exist.`);
      return entries.filter((entry) => !entry.isFile()).map((entry) => entry.name);
    },
  };
}
