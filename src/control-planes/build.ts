import { apiVersionOf, type GroupParts, referenceTo, withFields } from '../api/build.js';
import type { ClusterApiVersion } from '../api/versions.js';
import type { KubeObject } from '../kube/objects.js';
import type { ControlPlaneProfile } from './profile.js';

/** The control plane that a manager is assumed to have made, where files hold only that manager's spec. */
export function controlPlaneOf(
  { kind, view, settingsPath }: ControlPlaneProfile,
  version: ClusterApiVersion,
  parts: GroupParts,
): KubeObject {
  const { metadata, template } = parts;
  const object = { apiVersion: apiVersionOf(kind, version), kind: kind.kind, metadata };
  return withFields(object, {
    'spec.replicas': parts.replicas ?? 1,
    'spec.version': parts.version,
    [settingsPath ?? 'spec']: {},
    [view.pathOf(object, 'strategy')]: parts.strategy,
    [view.pathOf(object, 'template')]: template && referenceTo(version, template),
  });
}
