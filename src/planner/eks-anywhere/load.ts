import type { z } from 'zod';
import { Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, objectName, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { isDefined, unique } from '../../support/collections.js';
import { clusterDefaults, type Defaults, machineDefaults, noDefaults } from './defaults.js';
import { readSpec } from './read.js';
import { clusterSchema, datacenterSchema, machineSchema, otherSchema, templateSchema } from './schema.js';
import { type Config, nameOf, placeOf, type Specs, workersOf } from './specs.js';

/** Where configs are looked for: in the documents first, by `objectKey`, and then in the cluster. */
export interface Sources {
  documents: ReadonlyMap<string, Document>;
  objects: Objects;
}

export interface Loaded {
  /** Absent when some config is missing or cannot be read. */
  specs?: Specs;
  findings: Finding[];
  /** The key of every config that was looked for. */
  keys: string[];
}

/** Reads a Cluster and follows its references. */
export function loadSpecs(ref: ObjectRef, sources: Sources): Loaded {
  const findings: Finding[] = [];
  const keys: string[] = [];
  const exists = (at: ObjectRef) =>
    sources.documents.has(objectKey(at)) || sources.objects.get(at) !== undefined;

  function load<Spec>(
    at: ObjectRef,
    schema: z.ZodType<Spec>,
    defaults: Defaults<Spec>,
  ): Config<Spec> | undefined {
    const read = (object: KubeObject, document?: Document) => {
      const { spec, findings: problems } = readSpec(schema, { object, document });
      findings.push(...problems);
      return spec && { object, spec: defaults.fill(spec, object) };
    };
    keys.push(objectKey(at));
    const [document, live] = [sources.documents.get(objectKey(at)), sources.objects.get(at)];
    const stored = live && read(live);
    if (!document) return stored && { ...stored, stored };
    const wanted = read(document.object, document);
    if (!wanted) return undefined;
    const spec = stored ? defaults.inherit(wanted.spec, stored.spec) : wanted.spec;
    return { object: wanted.object, spec, document, stored };
  }

  const cluster = load(ref, clusterSchema, clusterDefaults);
  if (!cluster) return { findings, keys };

  const child = <Spec>(at: ObjectRef, schema: z.ZodType<Spec>, defaults: Defaults<Spec> = noDefaults) => {
    if (!exists(at)) findings.push(missing(cluster, at));
    return load(at, schema, defaults);
  };
  const beside = (kind: string, name: string): ObjectRef => ({ ...ref, kind, name });
  // Upstream's own examples leave the namespace off their template configs.
  const templateRef = (name: string) => {
    const expected = beside(Kind.templateConfig.kind, name);
    return [expected, { ...expected, namespace: 'default' }].find(exists) ?? expected;
  };

  const { datacenterRef, controlPlaneConfiguration, identityProviderRefs = [], gitOpsRef } = cluster.spec;
  const datacenter = child(beside(Kind.datacenterConfig.kind, datacenterRef.name), datacenterSchema);
  const groups = [controlPlaneConfiguration, ...workersOf({ cluster })];
  const machines = unique(groups.map((group) => group.machineGroupRef.name)).map((name) =>
    child(beside(Kind.machineConfig.kind, name), machineSchema, machineDefaults),
  );
  const templates = unique(machines.map((machine) => machine?.spec.templateRef?.name))
    .filter(isDefined)
    .map((name) => child(templateRef(name), templateSchema));
  const others = [...identityProviderRefs, gitOpsRef].flatMap((other) => {
    if (!other?.kind || !other.name) return [];
    const at = beside(other.kind, other.name);
    // Nothing is predicted from a GitOps config, and it is often kept apart from the cluster's file.
    return other === gitOpsRef && !exists(at) ? [] : [child(at, otherSchema)];
  });

  if (!datacenter || findings.some(({ severity }) => severity === 'error')) return { findings, keys };
  const specs = {
    cluster,
    datacenter,
    machines: byName(machines),
    templates: byName(templates),
    others: others.filter(isDefined),
  };
  return { specs, findings, keys };
}

function byName<Spec>(configs: (Config<Spec> | undefined)[]): Map<string, Config<Spec>> {
  return new Map(configs.filter(isDefined).map((config) => [refTo(config.object).name, config]));
}

function missing(cluster: Config, ref: ObjectRef): Finding {
  const message =
    `${nameOf(cluster)} needs ${objectName(ref)} in namespace ${ref.namespace}, which is neither in the files ` +
    'nor in the cluster. Add it, or correct the name or the namespace.';
  return blocker('config-missing', message, placeOf(cluster));
}
