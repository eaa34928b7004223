import { Kind } from '../../kube/kinds.js';
import type { Objects } from '../../model/objects.js';
import { type CrdVersions, crdVersionsOf } from '../../model/provider-components.js';
import { blocker, warning } from '../../plan/finding.js';
import type { StepOf } from '../../plan/step.js';
import { blankStep, type Effect } from '../../plan/steps/base.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Contribution } from '../context.js';
import type { Replacement } from './settings.js';

/** By name, the CRDs as the steps planned so far will leave them. */
type Storage = Map<string, CrdVersions>;

export function storageOf(objects: Objects): Storage {
  return new Map(objects.ofType(Kind.crd).map((crd) => [crd.metadata.name, crdVersionsOf(crd)]));
}

/**
 * The API server refuses a CRD that drops a version in which objects may still be stored, and would do so with
 * the controllers already deleted. Returns the migrations that must come first, and updates `storage`.
 */
export function migrateFor({ title, place, release, isLive }: Replacement, storage: Storage): Contribution {
  const result: Contribution = { steps: [], findings: [] };
  if (isLive && release.crds.length > 0 && !release.crds.some(({ name }) => storage.has(name))) {
    const message = `None of the CRDs of ${title} was seen, so stored versions that it drops could not be planned for. Apply checks them before it stops anything.`;
    result.findings.push(warning('crd-storage-unknown', message, place));
  }
  for (const next of release.crds) {
    const current = storage.get(next.name) ?? next;
    const drops = current.stored.filter((version) => version !== current.storage);
    const unserved = drops.filter((version) => !next.served.includes(version));
    if (!next.versions.includes(current.storage)) {
      const message = `${next.name} is stored as ${current.storage}, which ${title} no longer has. Upgrade first to a release that has both it and ${next.storage}.`;
      result.findings.push(blocker('crd-storage-dropped', message, place));
    } else if (unserved.length > 0) {
      const reason = `${title} does not serve ${listOf(unserved)}`;
      result.steps.push(storageMigration({ crd: next.name, version: current.storage, drops, reason }));
    }
    const kept = unserved.length > 0 ? [] : drops;
    storage.set(next.name, { ...next, stored: unique([...kept, current.storage, next.storage]) });
  }
  return result;
}

/** The CRDs that are new, or that change their versions or, where that is known, their fields. */
export function crdEffects(
  next: CrdVersions[],
  live: (CrdVersions & { added?: string[]; removed?: string[] })[],
): Effect[] {
  const shown = ({ served, storage }: CrdVersions, fields: string[] = []) => ({
    served,
    storage,
    ...Object.fromEntries(fields.map((field) => [field, 'a field'])),
  });
  return next.flatMap((crd) => {
    const old = live.find(({ name }) => name === crd.name);
    const [before, after] = [old ? shown(old, old.removed) : null, shown(crd, old?.added)];
    return sameJson(before, after) ? [] : { subject: `CustomResourceDefinition/${crd.name}`, before, after };
  });
}

/** Stores a CRD's objects again as `version`. It runs before the upgrade, while the old conversion webhooks serve. */
export function storageMigration(
  migration: Record<'crd' | 'version' | 'reason', string> & { drops: string[] },
): StepOf<'crd.migrate'> {
  const { crd, version, drops, reason } = migration;
  return {
    ...blankStep(),
    id: `crd/${crd}/store-${version}`,
    kind: 'crd.migrate',
    summary: `Store all ${crd} as ${version}, no longer as ${listOf(drops)}`,
    crd,
    storage: { version, drops },
    reasons: [{ message: reason }],
    effects: [
      {
        subject: `CustomResourceDefinition/${crd}`,
        before: { status: { storedVersions: [...drops, version] } },
        after: { status: { storedVersions: [version] } },
      },
    ],
  };
}
