import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Scalar, stringify } from 'yaml';
import { areHostsUnreadable } from '../hosts/registry.js';
import { damageTo } from '../inputs/damage.js';
import type { InputFile } from '../inputs/files.js';
import { formatHardware, isValidRow } from '../inputs/hardware-csv.js';
import { inputsFrom, takesVariables } from '../inputs/inputs.js';
import { failingAt } from '../inputs/text.js';
import type { KubeReader } from '../kube/api.js';
import { type KubeObject, objectName } from '../kube/objects.js';
import { readFleet } from '../model/fleet.js';
import type { Snapshot } from '../model/snapshot.js';
import { observeCluster } from '../observe/cluster.js';
import { type ExportedRow, exportFleet } from '../planner/export.js';
import { makePlan } from '../planner/planner.js';
import { hasKeptText, KEPT_KEY, keptText } from '../secrets/kept.js';
import { mapStrings, placeholdersIn, replacePlaceholders, unhidden } from '../secrets/placeholders.js';
import { variableShower } from '../secrets/variables.js';
import { unique } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { isObject } from '../support/json.js';
import { type ClusterOptions, reach } from './snapshot.js';

export interface ExportOptions extends ClusterOptions {
  /** A folder that is empty, or does not exist yet. */
  out: string;
  /** Write commands, file contents and other hidden text as they are. A BMC's password is never written. */
  reveal?: boolean;
}

export interface Export {
  /** Their paths. */
  files: string[];
  clusters: string[];
  hosts: number;
  /** The objects whose files have `(kept)` in place of some hidden text. */
  withKeptText: string[];
  /** What a plan of the files would do, or be blocked by. It is empty unless a cluster is not yet as its specs say. */
  differences: string[];
}

const KEPT_NOTE = `# Each (kept) stands for text that could hold a secret, and tells refit to leave it as the cluster has it.
# Other tools cannot use it. For them, put the real text in place of each ${KEPT_KEY}, or export with --reveal.
`;

/** Writes the live clusters and inventory as files for `plan`. It sends the cluster only reads. */
export async function exportFiles(options: ExportOptions): Promise<Export> {
  const { out, reveal } = options;
  await requireEmpty(out);
  const { files, ...summary } = await exportFrom(await reach(options), options);
  const paths = files.map(({ file }) => join(out, file));
  await mkdir(out, { recursive: true }).catch(failingAt(out));
  const written: string[] = [];
  for (const { file, text } of files) {
    const path = join(out, file);
    await writeFile(path, text, { flag: 'wx', mode: reveal ? 0o600 : 0o666 }).catch(async (error) => {
      if (error.code !== 'EEXIST') written.push(path);
      await Promise.all(written.map((each) => rm(each, { force: true })));
      failingAt(path)(error);
    });
    written.push(path);
  }
  return { files: paths, ...summary };
}

/** A plan reads the whole folder, so an older file in it would become part of the export. */
async function requireEmpty(folder: string): Promise<void> {
  const names = await readdir(folder).catch((error) => {
    if (error.code === 'ENOTDIR') throw new RefitError('usage', `${folder} is not a folder.`);
    return error.code === 'ENOENT' ? [] : failingAt(folder)(error);
  });
  if (names.some((name) => !name.startsWith('.')))
    throw new RefitError(
      'usage',
      `${folder} is not empty, and an export overwrites nothing. Name a new folder.`,
    );
}

export async function exportFrom(api: KubeReader, { reveal, onWarning }: Omit<ExportOptions, 'out'> = {}) {
  const snapshot = await observeCluster(api, undefined, { providers: false });
  const { objects, vault } = snapshot;
  const fleet = readFleet(objects.map(variableShower(objects, [vault])));
  if (areHostsUnreadable(snapshot)) onWarning?.('You may not list the hosts, so the files lack them.');
  const exported = exportFleet(fleet, (row) => isValidRow(withLogin(row, snapshot)));
  if (exported.files.length + exported.rows.length === 0)
    throw new RefitError('usage', 'There is nothing to export: this cluster manages no cluster and no host.');

  const standIn = (placeholder: string) => {
    const text = unhidden(placeholder, vault);
    if (reveal) return text;
    // Without a key, no text has this digest, so the plan asks for the real one.
    return keptText(vault?.key?.digest(text) ?? '0');
  };
  const isKept = (object: KubeObject) => !reveal && placeholdersIn(object).size > 0;
  const files: InputFile[] = exported.files.map(({ name, objects }) => {
    const documents = objects.map((object) =>
      mapStrings(object, (text) => replacePlaceholders(text, standIn)),
    );
    const file = {
      file: `${name}.yaml`,
      text: (objects.some(isKept) ? KEPT_NOTE : '') + documents.map(asYaml).join('---\n'),
    };
    return takesVariables(file) ? { ...file, text: file.text.replace(/\$(?=[{$])/g, '$$$$') } : file;
  });
  if (exported.rows.length > 0)
    files.push({
      file: 'hardware.csv',
      text: formatHardware(exported.rows.map((row) => withLogin(row, snapshot))),
    });

  const { steps, findings } = makePlan(inputsFrom(files).desired, snapshot);
  return {
    files,
    clusters: [...fleet.clusters.values()].map(({ name }) => name),
    hosts: fleet.hosts.size,
    withKeptText: unique(exported.files.flatMap(({ objects }) => objects.filter(isKept).map(objectName))),
    differences: [
      ...findings.filter(({ severity }) => severity === 'error').map(({ message }) => message),
      ...steps.map(({ id, summary }) => `${id}: ${summary}`),
    ],
  };
}

function withLogin(row: ExportedRow, { vault }: Snapshot) {
  const encoded = vault?.textOf(row.credentials?.username ?? '') ?? '';
  return { row, credentials: { username: Buffer.from(encoded, 'base64').toString(), password: '' } };
}

const FIRST_KEYS = ['apiVersion', 'kind', 'name', 'metadata'];

function asWritten(field: unknown, value: unknown): unknown {
  if (typeof value === 'string' && field !== KEPT_KEY && hasKeptText(value)) return { [KEPT_KEY]: value };
  if (typeof value === 'string' && damageTo(value))
    return Object.assign(new Scalar(value), { type: Scalar.QUOTE_DOUBLE });
  if (!isObject(value)) return value;
  // An API server sorts the keys, which buries the name of a list's item.
  const first = FIRST_KEYS.filter((key) => key in value).map((key) => [key, value[key]]);
  return { ...Object.fromEntries(first), ...value };
}

/** Quoted or escaped wherever kubectl, which reads YAML 1.1, would misread a text, or a plan would take it for damaged. */
const asYaml = (object: KubeObject) =>
  stringify(object, asWritten, { compat: 'yaml-1.1', lineWidth: 0, aliasDuplicateObjects: false }).replaceAll(
    '\ufffd',
    '\\uFFFD',
  );
