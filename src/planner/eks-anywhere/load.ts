import type { z } from 'zod';
import { Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, objectName, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import type { Objects } from '../../model/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { isDefined, unique } from '../../support/collections.js';
import { type Json, objectAt, objectsAt, textAt } from '../../support/json.js';
import { clusterDefaults, type Defaults, machineDefaults, noDefaults } from './defaults.js';
import { readSpec } from './read.js';
import { clusterSchema, datacenterSchema, machineSchema, otherSchema, templateSchema } from './schema.js';
import { type Config, nameOf, placeOf, type Specs } from './specs.js';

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
    const wanted = document && read(document.object, document);
    if (document && !wanted) return undefined;
    const stored = live && read(live);
    if (!wanted) return stored && { ...stored, stored };
    const spec = stored ? defaults.inherit(wanted.spec, stored.spec) : wanted.spec;
    return { object: wanted.object, spec, document, stored };
  }

  const cluster = load(ref, clusterSchema, clusterDefaults);
  // References are followed as they are written, so that one fault in the Cluster hides none in its configs.
  const document = sources.documents.get(objectKey(ref));
  const object = document?.object ?? sources.objects.get(ref);
  if (!object) return { findings, keys };

  const child = <Spec>(at: ObjectRef, schema: z.ZodType<Spec>, defaults: Defaults<Spec> = noDefaults) => {
    if (!exists(at)) findings.push(missing({ object, document }, at));
    return load(at, schema, defaults);
  };
  const beside = (kind: string, name: string): ObjectRef => ({ ...ref, kind, name });

  const namesAt = (holders: (Json | undefined)[], path: string) =>
    unique(holders.map((holder) => textAt(holder, `${path}.name`))).filter(isDefined);

  const [datacenter] = namesAt([object], 'spec.datacenterRef').map((name) =>
    child(beside(Kind.datacenterConfig.kind, name), datacenterSchema),
  );
  const groups = [
    objectAt(object, 'spec.controlPlaneConfiguration'),
    ...objectsAt(object, 'spec.workerNodeGroupConfigurations'),
  ];
  const machines = namesAt(groups, 'machineGroupRef').map((name) =>
    child(beside(Kind.machineConfig.kind, name), machineSchema, machineDefaults),
  );
  const templates = namesAt(
    machines.map((machine) => machine?.spec),
    'templateRef',
  ).map((name) => child(beside(Kind.templateConfig.kind, name), templateSchema));
  const { identityProviderRefs = [], gitOpsRef } = cluster?.spec ?? {};
  const others = [...identityProviderRefs, gitOpsRef].flatMap((other) => {
    if (!other?.kind || !other.name) return [];
    const at = beside(other.kind, other.name);
    // Nothing is predicted from a GitOps config, and it is often kept apart from the cluster's file.
    return other === gitOpsRef && !exists(at) ? [] : [child(at, otherSchema)];
  });

  if (!cluster || !datacenter || findings.some(({ severity }) => severity === 'error'))
    return { findings, keys };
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

function missing(cluster: Pick<Config, 'object' | 'document'>, ref: ObjectRef): Finding {
  const message =
    `${nameOf(cluster)} needs ${objectName(ref)} in namespace ${ref.namespace}, which is neither in the files ` +
    'nor in the cluster. Add it, or correct the name or the namespace.';
  return blocker('config-missing', message, placeOf(cluster));
}
