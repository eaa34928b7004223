import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { sortedBy } from '../support/collections.js';
import { badInput } from '../support/errors.js';
import { build, isKustomization, layoutOf } from './kustomize.js';
import { Limit } from './limits.js';
import { failingAt, isInherited, isStdin, readText, STDIN } from './text.js';

export interface InputFile {
  /** As messages name it. */
  file: string;
  text: string;
  /** The path that it was read or built from. */
  path?: string;
  /** Named as the hardware CSV, whatever its extension. */
  isHardware?: boolean;
  /** Found in a folder, where it may be meant for another program. */
  isFound?: boolean;
  /** It lies under a kustomization that does not use it. */
  isUnlisted?: boolean;
  /** It is of the current side, so a slip in it must not stop the change that corrects it. */
  isCurrent?: boolean;
}

interface Entry extends Pick<InputFile, 'isHardware' | 'isFound' | 'isCurrent'> {
  path: string;
  /** It lies under a kustomization, which decides whether it is used, and how. */
  isKustomized?: boolean;
}

const EXTENSIONS = /\.(ya?ml|json|[ct]sv)$/i;
const FILES_AT_ONCE = 16;
const SHEET = /\.[ct]sv$/i;

async function* entriesUnder(folder: string, above?: { isKustomized: boolean }): AsyncGenerator<Entry> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(failingAt(folder));
  const isKustomized = above?.isKustomized || entries.some(({ name }) => isKustomization(name));
  for (const entry of sortedBy(entries, ({ name }) => name)) {
    if (/^(\.|~\$|node_modules$)/.test(entry.name)) continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) yield* entriesUnder(path, { isKustomized });
    // A kustomization directly in a named folder counts as named itself.
    else if (isKustomization(path)) yield { path, isFound: above !== undefined, ...above };
    else if (EXTENSIONS.test(path))
      yield { path, isFound: true, isKustomized: isKustomized && !SHEET.test(path) };
  }
}

/** Each file once, however many of the paths lead to it. */
async function entriesOf(paths: readonly string[], hardwareCsv?: string): Promise<Entry[]> {
  const entries = new Map<string, Entry>();
  const add = async (entry: Entry) => {
    // A pipe has no real path.
    const key = isStdin(entry.path) ? STDIN : await realpath(entry.path).catch(() => entry.path);
    if (!entries.has(key) || !entry.isFound || entries.get(key)?.isKustomized) entries.set(key, entry);
    if (entries.size > Limit.files)
      throw badInput(`the folders hold more than the limit of ${Limit.files} files.`);
  };
  for (const path of paths) {
    const isFolder = !isStdin(path) && (await stat(path).catch(failingAt(path))).isDirectory();
    if (isFolder) for await (const entry of entriesUnder(path)) await add(entry);
    else await add({ path });
  }
  if (hardwareCsv !== undefined) await add({ path: hardwareCsv, isHardware: true });
  return [...entries.values()];
}

/** What can lie in a file's place. Skipped, it would plan as "no changes", or with no policy. */
const NOT_THE_FILE: [RegExp, string][] = [
  [/^version https:\/\/git-lfs\./, 'this is a Git LFS pointer. Fetch the file with "git lfs pull".'],
  [/^\s*<(!doctype html|html)\b/i, 'this is a web page, as a failed download leaves. Fetch the file again.'],
  [
    /^\$ANSIBLE_VAULT;/,
    'this is an Ansible vault, which refit does not decrypt. Give it the decrypted file.',
  ],
];

function faultIn(text: string, { path, isFound, isCurrent }: Entry): string | undefined {
  if (text.trim() !== '') return NOT_THE_FILE.find(([pattern]) => pattern.test(text))?.[1];
  // A failed command can leave an empty file.
  if (!isFound) return 'this file is empty.';
  // With `refit plan -f . -o json > plan.json`, the shell has made one there.
  if (isCurrent || /\.json$/i.test(path)) return undefined;
  return 'this file is empty. Fill it in or delete it. If it is meant to be empty, give it a line with only a # in it.';
}

async function read(entry: Entry): Promise<InputFile & Entry> {
  const { path } = entry;
  const [file, text] = [isStdin(path) ? STDIN : path, await readText(path)];
  const fault = faultIn(text, entry);
  if (fault) throw badInput(fault, { file });
  return { ...entry, file, text };
}

/** Also matches a wrong `apiVersion`, so that it is refused later. Other tools' policies have a dotted group. */
function hasPolicy(text: string): boolean {
  const isUngrouped = /^kind\W+Policy\b/m.test(text) && /^apiVersion:[^.\n]*$/m.test(text);
  return isUngrouped || /^\W*apiVersion\W+refit\b/m.test(text);
}

/** Files, folders and standard input. A kustomization is built, and stands for the files that it uses. */
export async function readFiles(
  paths: readonly string[],
  { hardwareCsv, isCurrent }: { hardwareCsv?: string; isCurrent?: boolean } = {},
): Promise<InputFile[]> {
  const entries = await entriesOf(paths, hardwareCsv);
  const all = await pLimit(FILES_AT_ONCE).map(entries, (entry) => read({ ...entry, isCurrent }));
  const { built, used } = layoutOf(all.filter(({ path }) => isKustomization(path)));
  const files: InputFile[] = [];
  for (const { isKustomized, ...file } of all) {
    const { path, text } = file;
    if (built.has(path)) files.push({ ...(await build(path)), path });
    else if (isKustomization(path) || (isKustomized && used.has(resolve(path)))) continue;
    // A Policy cannot be applied to a cluster, so it is read even if the kustomization does not list it.
    else files.push(isKustomized && !hasPolicy(text) ? { ...file, isUnlisted: true } : file);
  }
  return files;
}

/** The paths that a later run can read again: regular files, and not pipes. */
export async function lastingPaths(paths: readonly string[]): Promise<string[]> {
  const lasts = async (path: string) =>
    !isInherited(path) && (await stat(path).catch(() => undefined))?.isFile();
  const answers = await Promise.all(paths.map(lasts));
  return paths.filter((_, index) => answers[index]);
}
