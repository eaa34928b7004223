import { Kind } from '../kube/kinds.js';
import { Label } from '../kube/names.js';
import { type KubeObject, type Metadata, type ResourceType, splitApiVersion } from '../kube/objects.js';
import { applyMergePatch, type Json, type JsonObject, nested } from '../support/json.js';
import { workersView } from './cluster-api.js';
import type { ClusterApiVersion } from './versions.js';

type Target = Pick<KubeObject, 'apiVersion' | 'kind' | 'metadata'>;

export interface GroupParts {
  metadata: Metadata;
  replicas?: number;
  version?: string;
  strategy?: Json;
  template?: Target;
}

export function apiVersionOf({ group }: ResourceType, version: string): string {
  return `${group}/${version}`;
}

export function referenceTo(version: ClusterApiVersion, { apiVersion, kind, metadata }: Target): JsonObject {
  const { name } = metadata;
  return version === 'v1beta1'
    ? { apiVersion, kind, name }
    : { apiGroup: splitApiVersion(apiVersion).group, kind, name };
}

/** Returns a copy with each value set at its dotted path. Undefined values are skipped. */
export function withFields(object: KubeObject, fields: Record<string, Json | undefined>): KubeObject {
  const patches = Object.entries(fields).flatMap(([path, value]) =>
    value === undefined ? [] : [nested(path, value)],
  );
  return { ...object, ...patches.reduce(applyMergePatch, object) };
}

export function deploymentOf(
  version: ClusterApiVersion,
  parts: GroupParts & { cluster: string; bootstrap?: Target },
  type: ResourceType = Kind.machineDeployment,
): KubeObject {
  const { metadata, cluster, template, bootstrap } = parts;
  const object = { apiVersion: apiVersionOf(type, version), kind: type.kind, metadata };
  return withFields(object, {
    'metadata.labels': { [Label.cluster]: cluster },
    'spec.clusterName': cluster,
    'spec.replicas': parts.replicas ?? 1,
    'spec.template.spec.clusterName': cluster,
    'spec.template.spec.version': parts.version,
    'spec.template.spec.infrastructureRef': template && referenceTo(version, template),
    'spec.template.spec.bootstrap.configRef': bootstrap && referenceTo(version, bootstrap),
    [workersView.pathOf(object, 'strategy')]: parts.strategy,
  });
}
