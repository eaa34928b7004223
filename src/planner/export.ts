import { clusterView } from '../api/cluster-api.js';
import { generationOf, inGeneration, KEPT_WHEN_BLANK } from '../api/conversion.js';
import { INVENTORY_PLANNERS } from '../hosts/planners.js';
import { Kind } from '../kube/kinds.js';
import { Annotation, Label } from '../kube/names.js';
import { isType, type KubeObject, splitApiVersion } from '../kube/objects.js';
import { MANAGER_PLANNERS } from '../managers/planners.js';
import { holdAnnotationOf } from '../managers/registry.js';
import { type Cluster, describedBy } from '../model/cluster.js';
import type { HostRow } from '../model/desired.js';
import type { Fleet } from '../model/fleet.js';
import { isGitOpsMark } from '../model/gitops.js';
import { type Host, isClaimable } from '../model/host.js';
import { annotationOf, isHeldByRefit, Mark } from '../model/marks.js';
import type { Objects } from '../model/objects.js';
import { objectsNamedIn, referencePaths } from '../model/references.js';
import { groupBy, isDefined, unique } from '../support/collections.js';
import { withoutMembers } from '../support/fields.js';
import { isObject, type Json, sameJson, valueAt, withValue } from '../support/json.js';
import { isSetByControllers } from './hardware/host-change.js';
import { partsOf } from './input/documents.js';
import { serverDefaultsOf } from './manifests/field-record.js';
import { mergeFile } from './manifests/merge.js';

export type ExportedRow = Omit<HostRow, 'location'>;

/** What a person would have written to get this fleet. Hidden text is as it was observed. */
export interface Exported {
  /** `name` has no extension. */
  files: { name: string; objects: KubeObject[] }[];
  rows: ExportedRow[];
}

/** A host is a row of the CSV if its inventory has such a thing and `fitsSheet` accepts it, and otherwise documents. */
export function exportFleet(fleet: Fleet, fitsSheet: (row: ExportedRow) => boolean): Exported {
  const { objects } = fleet;
  const ofClusters = [...fleet.clusters.values()].map((cluster) => {
    const { asWritten = withoutDefaults } = MANAGER_PLANNERS[cluster.manager.name];
    return { prefix: 'cluster', of: cluster.object, objects: documentsOf(cluster, objects), asWritten };
  });
  const ofClasses = objects
    .ofType(Kind.clusterClass)
    .map((of) => ({ prefix: 'class', of, objects: withParts([of], objects), asWritten: withoutDefaults }));
  const byName = groupBy([...ofClusters, ...ofClasses], ({ prefix, of }) => `${prefix}-${of.metadata.name}`);
  const files = [...byName].flatMap(([name, namesakes]) =>
    namesakes.map(({ of, objects, asWritten }) => ({
      name: namesakes.length > 1 ? `${name}_${of.metadata.namespace}` : name,
      objects: objects.map((object) => tidied(object, asWritten)),
    })),
  );

  // A fenced host is on its way out, and listing it would bring it back.
  const hosts = [...fleet.hosts.values()].filter(
    ({ object }) => annotationOf(object, Mark.fenced) === undefined,
  );
  const rows = rowsOf(hosts, fleet, fitsSheet);
  const documents = hosts
    .filter((host) => !rows.has(host))
    .flatMap((host) => {
      const asWritten = (live: KubeObject) => withoutProviders(live, host, fleet);
      return unique([host.bmc?.object, host.object].filter(isDefined)).map((object) =>
        tidied(object, asWritten),
      );
    });
  return {
    files: documents.length > 0 ? [...files, { name: 'hardware', objects: documents }] : files,
    rows: [...rows.values()],
  };
}

function documentsOf(cluster: Cluster, objects: Objects): KubeObject[] {
  if (cluster.source) return withParts([describedBy(cluster)], objects);
  if (clusterView.read(cluster.object).topology) return [cluster.object];
  const workers = cluster.workers.filter(({ object }) => !object.metadata.deletionTimestamp);
  return withParts([cluster.object, ...workers.map(({ object }) => object)], objects);
}

/** Each object is followed by what it refers to, apart from Secrets and ConfigMaps. */
function withParts(
  roots: readonly KubeObject[],
  objects: Objects,
  found = new Set<KubeObject>(),
): KubeObject[] {
  for (const root of roots.filter((each) => !found.has(each))) {
    found.add(root);
    const named = objectsNamedIn(root).filter(({ group }) => group !== Kind.secret.group);
    withParts(
      [...partsOf(root, objects), ...named].flatMap((ref) => objects.get(ref) ?? []),
      objects,
      found,
    );
  }
  return [...found];
}

function withoutProviders(live: KubeObject, host: Host, fleet: Fleet): KubeObject {
  const {
    providersFields,
    defaults,
    whileInUse = {},
  } = INVENTORY_PLANNERS[host.inventory.name].documentRules;
  const defaulted = Object.keys(defaults).filter((path) => sameJson(valueAt(live, path), defaults[path]));
  const own = [...providersFields(live, fleet), ...defaulted].reduce(
    (rest, path) => withValue(rest, path, undefined),
    live,
  );
  // A spare's document must still be true once the spare is claimed.
  const claimed = isClaimable(host) ? Object.entries(whileInUse) : [];
  return claimed.reduce((rest, [path, value]) => withValue(rest, path, value), own);
}

function rowsOf(hosts: readonly Host[], fleet: Fleet, fitsSheet: (row: ExportedRow) => boolean) {
  const rows = new Map<Host, ExportedRow>();
  const taken = new Set<string>();
  for (const host of hosts) {
    const row = INVENTORY_PLANNERS[host.inventory.name].rowOf?.(host, fleet);
    // A CSV may not repeat an address, as the servers of one chassis do that of their BMC.
    const addresses = [row?.mac, row?.ip, row?.bmcIp].filter(isDefined);
    if (!row || addresses.some((address) => taken.has(address)) || !fitsSheet(row)) continue;
    for (const address of addresses) taken.add(address);
    rows.set(host, { ...row, labels: ownOf(row.labels, 'labels') ?? {} });
  }
  return rows;
}

const BOOKKEEPING =
  /^machinedeployment\.clusters\.x-k8s\.io\/|^cluster\.x-k8s\.io\/conversion-data$|\.internal\.cluster\.x-k8s\.io\//;

function ownOf(entries: Record<string, string> = {}, field: 'labels' | 'annotations', others: string[] = []) {
  const isOwn = (key: string) =>
    !isSetByControllers(key) && !BOOKKEEPING.test(key) && !isGitOpsMark(`metadata.${field}.${key}`);
  const own = Object.entries(entries).filter(([key]) => isOwn(key) && !others.includes(key));
  return own.length > 0 ? Object.fromEntries(own) : undefined;
}

function tidied(live: KubeObject, asWritten: (live: KubeObject) => KubeObject): KubeObject {
  const { apiVersion, kind, metadata, spec } = asWritten(live);
  const hold = isHeldByRefit(live) ? [holdAnnotationOf(live) ?? Annotation.paused] : [];
  const labels = ownOf(metadata.labels, 'labels', [Label.cluster, Label.topologyOwned]);
  const annotations = ownOf(metadata.annotations, 'annotations', hold);
  return {
    apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace, labels, annotations },
    spec,
  };
}

/** A schema requires these sections, or they hold any JSON. */
const KEPT_WHEN_EMPTY = /(^|\.)(spec|template|selector)$|\.(variables|patches)\b/;

/** Leaves out what a webhook or a controller fills in, as long as a plan would not take that for an edit. */
function withoutDefaults(live: KubeObject): KubeObject {
  // In a provider's kind, an empty section can choose between alternatives.
  const isBlank = (value: Json, path: string) =>
    generationOf(live) !== undefined &&
    sameJson(value, {}) &&
    !KEPT_WHEN_EMPTY.test(path) &&
    !KEPT_WHEN_BLANK.test(path);
  const attempts = [
    ...defaultedPaths(live).map((path) => (file: KubeObject) => withValue(file, path, undefined)),
    (file: KubeObject) => ({ ...file, spec: withoutMembers(file.spec ?? {}, isBlank, 'spec') }),
  ];
  return attempts.reduce((file, attempt) => {
    const shorter = attempt(file);
    return sameJson(mergeFile(live, shorter, false).spec, live.spec) ? shorter : file;
  }, live);
}

function defaultedPaths(live: KubeObject): string[] {
  const apiVersion = `${splitApiVersion(live.apiVersion).group}/v1beta1`;
  const defaults = inGeneration(
    { ...live, apiVersion, spec: serverDefaultsOf(live) ?? {} },
    generationOf(live),
  );
  const matching = (value: Json | undefined, path: string): string[] => {
    if (sameJson(value, valueAt(live, path))) return path === 'spec' ? [] : [path];
    // Half a strategy would read as a mistake.
    if (!isObject(value) || /strategy$/i.test(path)) return [];
    return Object.entries(value).flatMap(([key, member]) => matching(member, `${path}.${key}`));
  };
  const ofCluster = (['controlPlane', 'infrastructure'] as const).map((part) =>
    clusterView.pathOf(live, part),
  );
  if (isType(live, Kind.cluster) && clusterView.read(live).topology) return ofCluster;
  const references = isType(live, Kind.cluster)
    ? ofCluster
    : [...referencePaths(live, 'control-plane'), ...referencePaths(live, 'worker')];
  return [
    ...matching(defaults.spec, 'spec'),
    ...references
      .map((path) => `${path}.namespace`)
      .filter((path) => valueAt(live, path) === live.metadata.namespace),
  ];
}
