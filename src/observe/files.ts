import { INVENTORIES, inventoryOfRows, namespaceOfHosts } from '../hosts/registry.js';
import { readFiles } from '../inputs/files.js';
import { type InputOptions, type Inputs, inputsFrom, isSavedByRefit } from '../inputs/inputs.js';
import { Vault } from '../inputs/vault.js';
import { Kind } from '../kube/kinds.js';
import { Annotation } from '../kube/names.js';
import { type KubeObject, type ResourceType, refTo, typeKey } from '../kube/objects.js';
import { readFleet } from '../model/fleet.js';
import { Objects } from '../model/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { asStored } from '../model/stored.js';
import { requireWellFormed } from '../model/upstreams.js';
import { secretsOf } from '../secrets/key.js';
import { badInput } from '../support/errors.js';
import { assumeHealthy } from './assume.js';
import { isMergedWithFile, withoutNoise } from './noise.js';
import { trimProviderObject } from './providers.js';
import { schemasIn } from './schemas.js';
import { parseSnapshot } from './snapshot-file.js';

/** Reads a saved snapshot, the output of `kubectl get`, or the old spec files and CSV. */
export async function observeFiles(paths: readonly string[], options?: InputOptions): Promise<Snapshot> {
  const files = await readFiles(paths, { isCurrent: true });
  const saved = files.find(({ text, isFound }) => isSavedByRefit(text) && (!isFound || files.length === 1));
  if (!saved) return snapshotFrom(inputsFrom(files, options));
  const snapshot = parseSnapshot(saved.text, saved.file);
  if (files.length === 1) return snapshot;
  const message = 'a snapshot is the whole of the current side. Give no other path after --current.';
  throw badInput(message, { file: saved.file });
}

export function snapshotFrom(current: Inputs): Snapshot {
  for (const { object, locate } of current.desired.documents) requireWellFormed(object, locate);
  const documents = current.desired.documents.map(({ object }) =>
    trimProviderObject(withoutNoise(asApplied(object))),
  );
  const { hardwareNamespace, objects: described } = readFleet(
    documents,
    namespaceOfHosts(current.desired.documents),
  );
  const { objectsOfRow } = inventoryOfRows(described);
  const inventory = (current.desired.hosts ?? []).flatMap((row) => objectsOfRow(row, hardwareNamespace));
  const vault = current.desired.vault ?? new Vault();
  const assumed = assumeHealthy([...inventory, ...documents], vault);
  const objects = new Objects([...inventory, ...documents, ...assumed]);

  const isAssumed = assumed.length > 0 || inventory.length > 0;
  return {
    kind: 'RefitSnapshot',
    formatVersion: 1,
    identity: isAssumed ? undefined : objects.get({ ...Kind.namespace, name: 'kube-system' })?.metadata.uid,
    assumed: isAssumed,
    objects: [...objects.all],
    unreadable: leftOut(objects, current).map(typeKey),
    ...secretsOf(vault, documents),
    secretDifferences: {},
    workloads: {},
    schemas: schemasIn(current.desired.documents.map(({ object }) => object)),
  };
}

/** Treats an old spec file as the last one applied, so that a field missing from the new one counts as removed. */
function asApplied(object: KubeObject): KubeObject {
  const { metadata } = object;
  if (metadata.uid !== undefined || !isMergedWithFile(refTo(object))) return object;
  const annotations = { [Annotation.lastApplied]: JSON.stringify(object), ...metadata.annotations };
  return { ...asStored(object), metadata: { ...metadata, annotations } };
}

/** The kinds that the cluster must have but the files leave out. They count as unread, not as empty. */
function leftOut(objects: Objects, current: Inputs) {
  const has = (type: ResourceType) => objects.ofType(type).length > 0;
  return INVENTORIES.flatMap(({ machineKind, hostKind, bmcKind }) => [
    ...(has(machineKind) && !has(hostKind) && !current.desired.hosts ? [hostKind] : []),
    ...(has(bmcKind) && !has(Kind.secret) ? [Kind.secret] : []),
  ]);
}
