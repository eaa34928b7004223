import { crdView } from '../../../api/kubernetes.js';
import { failedWith } from '../../../kube/api.js';
import { type KubeObject, refTo } from '../../../kube/objects.js';
import { crdRef } from '../../../model/stack.js';
import { RefitError } from '../../../support/errors.js';
import type { Run, StepState } from '../../handler.js';
import { writeEach } from '../../writes.js';

interface Migration {
  crd: string;
  version: string;
  drops: string[];
}

/** Nothing shows which objects have been stored anew, so a run that starts again begins at the first page. */
interface Walk {
  pages?: AsyncIterator<KubeObject[]>;
  done: number;
}

/** Each write may call a conversion webhook, which is one small pod. */
const CONCURRENT_WRITES = 8;

function walkOf({ crd, version }: Migration, run: Run): Walk {
  return run.once(`storing ${crd} as ${version}`, () => ({ done: 0 }));
}

export async function inspectStorage(migration: Migration, run: Run): Promise<StepState> {
  const crd = await run.api.get(crdRef(migration.crd));
  const stored = crd ? crdView.read(crd).storedVersions : [];
  if (!stored.some((version) => migration.drops.includes(version))) return { state: 'done' };
  const { pages, done } = walkOf(migration, run);
  return pages
    ? { state: 'running', message: `stored ${done} as ${migration.version}` }
    : { state: 'pending' };
}

/** One page a turn. The old versions leave `status.storedVersions` only after the last. */
export async function advanceStorage(migration: Migration, run: Run): Promise<void> {
  const { version } = migration;
  const crd = await run.api.get(crdRef(migration.crd));
  if (!crd) return;
  const { group = '', kind = '', versions } = crdView.read(crd);
  const storage = versions.find(({ isStorage }) => isStorage)?.name;
  if (storage !== version)
    throw new RefitError(
      'plan-stale',
      `CRD ${migration.crd}: expected it to store ${version}, found ${storage}`,
    );

  const walk = walkOf(migration, run);
  if (!walk.pages) {
    await run.api.discover();
    walk.pages = run.api.pages({ group, kind, version }, { metadataOnly: true })[Symbol.asyncIterator]();
    walk.done = 0;
  }
  // If anything below fails, a page has been missed, and the next turn must start again.
  const { pages } = walk;
  walk.pages = undefined;
  const page = await pages.next();
  if (page.done) {
    const patch = {
      metadata: { resourceVersion: crd.metadata.resourceVersion },
      status: { storedVersions: [version] },
    };
    await run.api.write({ verb: 'patch', ref: refTo(crd), patch, subresource: 'status' });
    return;
  }
  await storeAnew(page.value, run);
  walk.done += page.value.length;
  walk.pages = pages;
}

/** An empty patch makes the server encode the object afresh, and cannot undo what a controller writes meanwhile. */
function storeAnew(objects: KubeObject[], run: Run): Promise<void> {
  return writeEach(objects, CONCURRENT_WRITES, (object) =>
    run.api.write({ verb: 'patch', ref: refTo(object), patch: {} }).catch((error) => {
      if (!failedWith(error, 'not-found')) throw error;
    }),
  );
}
