import { randomBytes } from 'node:crypto';
import { access, constants, mkdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { TinkerbellKind } from '../../../kube/kinds.js';
import { Annotation } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { crdRef, LEGACY_BMC_CRD, STACK_CRDS } from '../../../model/stack.js';
import type { Step } from '../../../plan/step.js';
import { isDefined } from '../../../support/collections.js';
import { messageOf, RefitError } from '../../../support/errors.js';
import { count } from '../../../support/words.js';
import type { Run } from '../../handler.js';
import { DEFAULT_BACKUP_DIRECTORY } from './options.js';

/** No Workflow and no Job: restored without its status, it would run again, and wipe or reboot a host in use. */
const INVENTORY = [
  TinkerbellKind.hardware,
  TinkerbellKind.bmc,
  TinkerbellKind.legacyBmc,
  { ...TinkerbellKind.hardware, kind: 'Template' },
];

const HEADER = `# Holds secrets. Restore with: kubectl apply --server-side -f THIS_FILE
# If that has to create CRDs, run it a second time for their objects.
`;

function folderOf(run: Run): string {
  return resolve(run.options.backupDirectory ?? DEFAULT_BACKUP_DIRECTORY);
}

function unwritable(cause: unknown): never {
  const message = `No backup can be written: ${messageOf(cause)}. Name another folder with --backup-dir.`;
  throw new RefitError('bad-input', message, { cause });
}

export async function prepareBackups(run: Run): Promise<void> {
  if (run.simulated) return;
  const folder = folderOf(run);
  const made = await mkdir(folder, { recursive: true, mode: 0o700 }).catch(unwritable);
  // Apply is often run in the repository that holds the specs.
  if (made) await writeFile(join(folder, '.gitignore'), '*\n').catch(unwritable);
  await access(folder, constants.W_OK).catch(unwritable);
}

/** Saves Tinkerbell's CRDs and inventory, and `others`. An earlier backup is never replaced: it may be the good one. */
export async function backUp(step: Step, run: Run, others: KubeObject[] = []): Promise<void> {
  if (run.simulated) return;
  const crds = await Promise.all([...STACK_CRDS, LEGACY_BMC_CRD].map((name) => run.api.get(crdRef(name))));
  const inventory = await Promise.all(INVENTORY.map((type) => run.api.list(type)));
  const objects = [...crds.filter(isDefined), ...inventory.flat(), ...others];

  const time = new Date(run.clock.now()).toISOString().replace(/[-:]|\.\d+/g, '');
  // Named .yaml, it would pass for a spec file when refit or kubectl is next given the folder around it.
  const name = `${time}-${step.id.replace(/[^\w.-]+/g, '-')}-${randomBytes(3).toString('hex')}.backup`;
  const file = join(folderOf(run), name);
  // JSON is YAML that every parser reads alike, MAC addresses included.
  const documents = objects.map((object) => `---\n${JSON.stringify(restorable(object), null, 2)}\n`);
  await writeFileAtomic(file, HEADER + documents.join(''), { mode: 0o600 }).catch(unwritable);
  const message = `Saved ${count(objects.length, 'object')} to ${file}`;
  run.emit({ type: 'notice', severity: 'info', step: step.id, message });
}

function restorable({ status: _status, metadata, ...content }: KubeObject) {
  const { name, namespace, labels, finalizers, ownerReferences } = metadata;
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = metadata.annotations ?? {};
  return { ...content, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
}
