import { objectName } from '../kube/objects.js';
import { Objects } from '../model/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { observeFiles } from '../observe/files.js';
import { Bindings } from '../plan/bindings.js';
import type { Plan } from '../plan/plan.js';
import { keyIn } from '../secrets/key.js';
import { unhidden } from '../secrets/placeholders.js';

/** Reads files that stand in for the cluster, with their hidden text and, if they have it, the plan's key. */
export async function standInFor(
  plan: Plan,
  paths: readonly string[],
  onWarning?: (message: string) => void,
) {
  const { vault, ...observed } = await observeFiles(paths);
  const snapshot: Snapshot = unhidden(observed, vault);
  const holder = plan.bindings?.key;
  // A saved snapshot has digests in place of both the text and the key.
  const isSaved = vault?.oneTimeKey !== undefined;
  const key = isSaved ? undefined : keyIn(new Objects(snapshot.objects).get(holder));
  if (holder && !key && !isSaved)
    onWarning?.(`Hidden text is not checked, since the files do not include ${objectName(holder)}.`);
  return { snapshot, bindings: new Bindings(plan, key) };
}
