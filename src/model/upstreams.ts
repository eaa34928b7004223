import { CLUSTER_API_VIEWS } from '../api/cluster-api.js';
import { KUBERNETES_VIEWS } from '../api/kubernetes.js';
import type { Upstream } from '../api/upstream.js';
import { malformedIn, type Views } from '../api/view.js';
import { PROFILES } from '../control-planes/registry.js';
import { INVENTORIES } from '../hosts/registry.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, objectName } from '../kube/objects.js';
import { MANAGERS } from '../managers/registry.js';
import { type Location, RefitError } from '../support/errors.js';
import { withBrackets } from '../support/fields.js';
import type { DocumentPath } from './desired.js';

const CONTROL_PLANES = PROFILES.map((profile): Upstream => {
  const { kind, view, definitions = [], views = [] } = profile;
  return { ...profile, definitions: [kind, ...definitions], views: [[kind, view], ...views] };
});

export const UPSTREAMS: readonly Upstream[] = [...MANAGERS, ...CONTROL_PLANES, ...INVENTORIES];

export const VIEWS: Views = [
  ...KUBERNETES_VIEWS,
  ...CLUSTER_API_VIEWS,
  ...UPSTREAMS.flatMap(({ views = [] }) => views),
];

/** Matches the end of the API groups whose objects refit writes from the user's files. */
export const WRITTEN_GROUPS = [Kind.cluster.group, ...UPSTREAMS.flatMap(({ apiGroup }) => apiGroup ?? [])]
  .join('|')
  .replaceAll('.', '\\.');

/** Refuses an object with a value that refit would misread. An API server does that for the objects that it holds. */
export function requireWellFormed(object: KubeObject, locate: (path: DocumentPath) => Location): void {
  for (const [type, { shape }] of VIEWS) {
    const fault = isType(object, type) && malformedIn(object, shape);
    if (!fault) continue;
    const message = `${objectName(object)}: ${withBrackets(fault.path.join('.'))} must be ${fault.expected}.`;
    throw new RefitError('bad-input', message, { location: locate(fault.path) });
  }
}
