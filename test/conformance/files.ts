import { stringify } from 'yaml';
import type { InputFile } from '../../src/inputs/files.js';
import { type Inputs, inputsFrom } from '../../src/inputs/inputs.js';
import type { KubeObject } from '../../src/kube/objects.js';
import { type Json, withValue } from '../../src/support/json.js';

/** What an operator keeps in Git. */
export interface Files {
  objects: KubeObject[];
  csv?: string;
}

/**
 * By `Kind`, for all of that kind, or by `Kind/name`: new values at dotted paths, where `undefined` removes the field.
 * A whole object adds that object, and `null` removes it. Several edits are made in turn.
 */
export type Edit =
  Record<string, Record<string, Json | undefined> | null> | ((files: Files, now: number) => Files) | Edit[];

export function edited(files: Files, edit: Edit = [], now = Date.now()): Files {
  if (Array.isArray(edit)) return edit.reduce<Files>((next, each) => edited(next, each, now), files);
  if (typeof edit === 'function') return edit(structuredClone(files), now);
  let { objects } = files;
  for (const [target, values] of Object.entries(edit)) {
    const isTarget = ({ kind, metadata }: KubeObject) => [kind, `${kind}/${metadata.name}`].includes(target);
    if (values?.kind) {
      const { namespace } = objects[0].metadata;
      objects = [{ ...values, metadata: { namespace, ...values.metadata } }, ...objects];
    } else if (!objects.some(isTarget)) throw new Error(`The files have no ${target}.`);
    else if (values === null) objects = objects.filter((object) => !isTarget(object));
    else objects = objects.map((object) => (isTarget(object) ? withValues(object, values) : object));
  }
  return { ...files, objects };
}

function withValues(object: KubeObject, values: Record<string, Json | undefined>): KubeObject {
  return Object.entries(values).reduce((next, [path, value]) => withValue(next, path, value), object);
}

/** The same values, at paths under `prefix`. */
export const within = (prefix: string, values: Record<string, Json | undefined>) =>
  Object.fromEntries(Object.entries(values).map(([path, value]) => [`${prefix}.${path}`, value]));

export const withoutHost =
  (host: string): Edit =>
  (files) => ({ ...files, csv: files.csv.replace(new RegExp(`^${host},.*\n`, 'm'), '') });

const read = new WeakMap<Files, Inputs>();

/** The files as refit reads them. */
export function inputsOf(files: Files): Inputs {
  if (!read.has(files)) read.set(files, inputsFrom(inputFiles(files)));
  return read.get(files);
}

export function inputFiles({ objects, csv }: Files): InputFile[] {
  const text = objects
    .map((object) => stringify(object, { aliasDuplicateObjects: false, version: '1.1' }))
    .join('---\n');
  return [{ file: 'cluster.yaml', text }, ...(csv ? [{ file: 'hardware.csv', text: csv }] : [])];
}
