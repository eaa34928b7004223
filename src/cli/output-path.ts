import { access, constants, stat, statfs } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { isSavedByRefit } from '../inputs/inputs.js';
import { isKustomization } from '../inputs/kustomize.js';
import { isInherited, readText } from '../inputs/text.js';
import { isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';

interface Output {
  flag: 'out' | 'report';
  path: string;
  /** The files that the command was told to read. */
  inputs: readonly (string | undefined)[];
  isSnapshot?: boolean;
}

/** Refuses a path that cannot be written, or that holds an input, before any work is done. */
export async function checkOutputPath({ flag, path, inputs, isSnapshot }: Output): Promise<void> {
  const refusal = (why: string) => new RefitError('usage', `--${flag} cannot be written to ${path}: ${why}.`);
  if (isInherited(path)) throw refusal('it is not a regular file');
  await access(dirname(resolve(path)), constants.W_OK).catch(() => {
    throw refusal('its folder is missing or read-only');
  });
  const space = await statfs(dirname(resolve(path))).catch(() => undefined);
  if (space?.blocks && space.bfree === 0) throw refusal('its disk is full');
  const existing = await stat(path).catch(() => undefined);
  if (!existing) return;
  if (!existing.isFile()) throw refusal('it is not a regular file');
  const named = await Promise.all(
    inputs.filter(isDefined).map((input) => stat(input).catch(() => undefined)),
  );
  if (named.some((input) => input?.ino === existing.ino && input.dev === existing.dev))
    throw refusal('that is one of the inputs');
  const text = await readText(path).catch(() => '');
  if (!isSnapshot && /^\{\s*"kind":\s*"RefitSnapshot"/.test(text)) throw refusal('that is a snapshot');
  if (couldBeInput(path, text)) throw refusal('that is a spec, a kubeconfig or a hardware CSV');
}

/** Recognises an input by its content or extension, because folders and kustomizations add files that no flag names. */
function couldBeInput(path: string, text: string): boolean {
  if (text.trim() === '' || isSavedByRefit(text)) return false;
  const isManifest = /^(\s*\{.*"apiVersion"|apiVersion:)/s.test(text) || /^current-context:/m.test(text);
  return isManifest || isKustomization(path) || /\.(ya?ml|[ct]sv)$/i.test(path);
}
