import { Kind } from '../../../kube/kinds.js';
import type { KubeObject } from '../../../kube/objects.js';
import { crdVersionsOf } from '../../../model/provider-components.js';
import { containerImages } from '../../../model/provider-settings.js';
import { unique } from '../../../support/collections.js';
import { withValue } from '../../../support/json.js';
import type { Run } from '../../handler.js';
import type { Installation } from './installation.js';
import type { Placement } from './placement.js';

/** Builds a release's CRDs and Deployments from the plan alone, so that a rehearsal needs no repository and no variable. */
export async function standIns(
  installation: Placement & Pick<Installation, 'release'>,
  run: Run,
): Promise<KubeObject[]> {
  const { title, release, namespace, labels, annotations } = installation;
  const message = `${title}: a rehearsal fetches no components, so bare Deployments stand in for them.`;
  run.emit({ type: 'notice', severity: 'info', message });

  const crds = (await run.api.list(Kind.crd)).flatMap((crd) => {
    const { name, versions } = crdVersionsOf(crd);
    const storage = release.storage[name];
    if (!storage) return [];
    const next = unique([...versions, storage]).map((name) => ({
      name,
      served: true,
      storage: name === storage,
    }));
    return { ...withValue(crd, 'spec.versions', next), metadata: { name, labels, annotations } };
  });
  const deployments = Object.entries(release.deployments).map(([name, settings]) => {
    const containers = [...containerImages(settings)].map(([name, image]) => ({ name, image }));
    return {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name, namespace, labels, annotations },
      spec: { replicas: Number(settings.replicas), template: { spec: { containers } } },
    };
  });
  return [...crds, ...deployments];
}
