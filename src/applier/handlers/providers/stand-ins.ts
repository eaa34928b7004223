import { Kind } from '../../../kube/kinds.js';
import type { KubeObject } from '../../../kube/objects.js';
import { crdVersionsOf } from '../../../model/provider-components.js';
import { containerImages } from '../../../model/provider-settings.js';
import { unique } from '../../../support/collections.js';
import { objectAt } from '../../../support/json.js';
import type { Run } from '../../handler.js';
import type { Installation } from './installation.js';

/** As much of a release as the plan itself tells, so that a rehearsal needs no repository and no variable. */
export async function standIns(installation: Installation, run: Run): Promise<KubeObject[]> {
  const { title, release, namespace, labels, annotations } = installation;
  const message = `${title}: a rehearsal fetches no components, so bare Deployments stand in for them.`;
  run.emit({ type: 'notice', severity: 'info', message });

  const crds = (await run.api.list(Kind.crd)).flatMap((crd) => {
    const { name, versions } = crdVersionsOf(crd);
    const storage = release.storage[name];
    if (!storage) return [];
    const next = unique([...versions, storage]).map((each) => ({
      name: each,
      served: true,
      storage: each === storage,
    }));
    return {
      ...crd,
      metadata: { name, labels, annotations },
      spec: { ...objectAt(crd, 'spec'), versions: next },
    };
  });
  const deployments = Object.entries(release.deployments).map(([name, settings]) => {
    const containers = [...containerImages(settings)].map(([container, image]) => ({
      name: container,
      image,
    }));
    return {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name, namespace, labels, annotations },
      spec: { replicas: Number(settings.replicas), template: { spec: { containers } } },
    };
  });
  return [...crds, ...deployments];
}
