import { failedWith, type KubeApi } from '../../../kube/api.js';
import { Kind } from '../../../kube/kinds.js';
import { isType, type KubeObject, refTo } from '../../../kube/objects.js';
import { crdVersionsOf } from '../../../model/provider-components.js';
import { RefitError } from '../../../support/errors.js';
import { listOf } from '../../../support/words.js';
import { type Installation, isBuiltIn, isForCertManager } from './installation.js';

/** Refusals that the old objects cause, and that will go with them. */
const WHILE_OLD_ONES_EXIST = /already allocated|exceeded quota/;

async function checkStoredVersions(title: string, crd: KubeObject, api: KubeApi): Promise<void> {
  const live = await api.get(refTo(crd));
  const { name, versions } = crdVersionsOf(crd);
  const dropped = (live ? crdVersionsOf(live).stored : []).filter((version) => !versions.includes(version));
  if (dropped.length === 0) return;
  const message = `${name} may hold objects as ${listOf(dropped)}, which ${title} drops. Plan again, and the plan will migrate them first.`;
  throw new RefitError('plan-stale', message);
}

/** The server validates an object before it looks for one of that name, so a conflict means that it is valid. */
async function checkValid(title: string, object: KubeObject, api: KubeApi): Promise<void> {
  try {
    await api.write({ verb: 'create', object, dryRun: true });
  } catch (error) {
    if (isForCertManager(refTo(object)) && failedWith(error, 'unavailable')) {
      const message = `${title} needs a working cert-manager, so its upgrade was not begun. ${error.message}`;
      throw new RefitError('step-failed', message);
    }
    if (failedWith(error, 'conflict', 'not-found')) return;
    if (!failedWith(error, 'invalid', 'forbidden')) throw error;
    if (WHILE_OLD_ONES_EXIST.test(error.message)) return;
    const message = `${title} would be refused, so its upgrade was not begun. ${error.message}`;
    throw new RefitError('step-failed', message);
  }
}

/**
 * Sends each component as a dry run, so that a rejection comes before the controllers are gone. Custom resources other than
 * cert-manager's are left out, since they would be judged by CRDs and webhooks that may be about to change.
 */
export async function checkAcceptable(
  { title }: Pick<Installation, 'title'>,
  components: KubeObject[],
  api: KubeApi,
) {
  for (const object of components.filter((each) => isBuiltIn(refTo(each)) || isForCertManager(refTo(each)))) {
    if (isType(object, Kind.crd)) await checkStoredVersions(title, object, api);
    await checkValid(title, object, api);
  }
}
