import { Annotation, Label } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { classOf } from '../../model/cluster-class.js';
import { metadataOf, topologySettings } from '../../model/topology.js';
import { tokenFor } from '../../planner/manifests/unknowns.js';
import { type JsonObject, objectAt } from '../../support/json.js';
import type { GroupSource } from './rendering.js';
import { networkView, versionOf } from './views.js';

/** The names that the controller gives a group's object and its two templates. */
export interface GeneratedNames {
  group?: string;
  infrastructure?: string;
  bootstrap?: string;
}

const withFields = (parent: string, fields: string[]) => [
  parent,
  ...fields.map((field) => `${parent}.${field}`),
];
const OF_GROUP = ['name', 'replicas', 'version', 'metadata.labels', 'metadata.annotations'];
const OF_WORKERS = [
  ...OF_GROUP,
  'class',
  'topologyName',
  'bootstrap.configRef.name',
  'infrastructureRef.name',
];

/** Those that `valueFrom.variable` may name, in any release from 1.10 on. See upstream's `patch_validation.go`. */
export const BUILTIN_VARIABLES = [
  ...withFields('builtin.cluster', ['name', 'namespace', 'uid', 'metadata.labels', 'metadata.annotations']),
  ...withFields('builtin.cluster.topology', [
    'version',
    'class',
    'classNamespace',
    'classRef.name',
    'classRef.namespace',
  ]),
  ...withFields('builtin.cluster.network', ['serviceDomain', 'services', 'pods', 'ipFamily']),
  ...withFields('builtin.controlPlane', [...OF_GROUP, 'machineTemplate.infrastructureRef.name']),
  ...withFields('builtin.machineDeployment', OF_WORKERS),
  ...withFields('builtin.machinePool', OF_WORKERS),
];

const ownedBy = ({ metadata }: KubeObject) => ({ [Label.cluster]: metadata.name, [Label.topologyOwned]: '' });

/** `builtin.cluster`. See `Global` in upstream's `patches/variables/variables.go`. */
export function clusterBuiltins(cluster: KubeObject): JsonObject {
  const { name, namespace, uid = tokenFor('uid'), labels } = cluster.metadata;
  const { [Annotation.lastApplied]: _lastApplied, ...annotations } = cluster.metadata.annotations ?? {};
  const { name: className, namespace: classNamespace } = classOf(cluster) ?? {};
  const { network, services, pods } = networkView.read(cluster);
  return {
    name,
    namespace,
    uid,
    metadata: { labels: { ...labels, ...ownedBy(cluster) }, annotations },
    topology: {
      version: versionOf(cluster),
      class: className,
      classNamespace,
      classRef: { name: className, namespace: classNamespace },
    },
    network: network && {
      serviceDomain: network.serviceDomain,
      services,
      pods,
      ipFamily: tokenFor(services, pods),
    },
  };
}

/** `builtin.controlPlane`, `builtin.machineDeployment` or `builtin.machinePool`, under that name. */
export function groupBuiltins({ cluster, blueprint, entry, version, names = {} }: GroupSource): JsonObject {
  const named = (part: keyof GeneratedNames) => ({ name: names[part] ?? tokenFor(part) });
  const settings = topologySettings(cluster, entry);
  const common = { ...named('group'), version, replicas: settings.replicas };
  const { labels, annotations } = metadataOf(settings, blueprint?.object, entry);
  const infrastructureRef = named('infrastructure');
  if (!entry) {
    const controlPlaneTemplate = blueprint?.templates.get('controlPlane');
    const inherited = (map: string) => objectAt(controlPlaneTemplate, `spec.template.metadata.${map}`);
    const origin = { [Annotation.clonedFrom]: controlPlaneTemplate?.metadata.name };
    const metadata = {
      labels: { ...inherited('labels'), ...labels, ...ownedBy(cluster) },
      annotations: { ...inherited('annotations'), ...annotations, ...origin },
    };
    return { controlPlane: { ...common, metadata, machineTemplate: { infrastructureRef } } };
  }
  const isPool = entry.list === 'machinePools';
  const membership = {
    ...ownedBy(cluster),
    [isPool ? Label.topologyPool : Label.topologyDeployment]: entry.name,
  };
  const passedOn = Object.entries(annotations).filter(
    ([key]) => !/\/(defer-upgrade|hold-upgrade-sequence)$/.test(key),
  );
  return {
    [isPool ? 'machinePool' : 'machineDeployment']: {
      ...common,
      class: entry.class,
      topologyName: entry.name,
      metadata: { labels: { ...labels, ...membership }, annotations: Object.fromEntries(passedOn) },
      infrastructureRef,
      bootstrap: { configRef: named('bootstrap') },
    },
  };
}
