import type * as z from 'zod';
import { EksaKind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, objectName, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import type { Objects } from '../../model/objects.js';
import { jsonObjectSchema } from '../../model/snapshot.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { isDefined, uniqueBy } from '../../support/collections.js';
import { type JsonObject, objectAt, objectsAt, valueAt } from '../../support/json.js';
import { addOnDefaults, clusterDefaults, type Defaults, machineDefaults, noDefaults } from './defaults.js';
import { keptFields } from './kept-fields.js';
import { configRef, templateRefOf } from './objects.js';
import { readSpec } from './read.js';
import { clusterSchema, datacenterSchema, machineSchema, templateSchema } from './schema.js';
import { type Config, nameOf, placeOf, type Source, type Specs } from './specs.js';
import { withUnknownFields } from './unknown-fields.js';

export interface Loaded {
  /** Absent when some config is missing or cannot be read. */
  specs?: Specs;
  findings: Finding[];
}

/** Reads a Cluster and follows its references: into `documents`, by their keys, and else into `objects`. */
export function loadSpecs(
  object: KubeObject,
  objects: Objects,
  documents: ReadonlyMap<string, Document> = new Map(),
): Loaded {
  const loader = new ConfigLoader(object, objects, documents);
  const [cluster] = loader.load([refTo(object)], clusterSchema, clusterDefaults);

  // References are followed as they are written, so that one fault in the Cluster hides none in its configs.
  const datacenterRef = configRef(
    object,
    valueAt(object, 'spec.datacenterRef'),
    EksaKind.datacenterConfig.kind,
  );
  const [datacenter] = loader.load([datacenterRef], datacenterSchema);
  const machineRefs = [
    objectAt(object, 'spec.controlPlaneConfiguration'),
    ...objectsAt(object, 'spec.workerNodeGroupConfigurations'),
  ].map((group) => configRef(object, group?.machineGroupRef, EksaKind.machineConfig.kind));
  const machines = loader.load(machineRefs, machineSchema, machineDefaults);
  const templateRefs = machines.map((machine) => templateRefOf(object, machine.object));
  const templates = loader.load(templateRefs, templateSchema);

  const addOnRefs = objectsAt(object, 'spec.identityProviderRefs').map((each) => configRef(object, each));
  // Nothing is predicted from a GitOps config, and it is often kept apart from the cluster's file.
  const gitOpsRef = configRef(object, valueAt(object, 'spec.gitOpsRef'));
  if (gitOpsRef && loader.has(gitOpsRef)) addOnRefs.push(gitOpsRef);
  const addOns = loader.load(addOnRefs, jsonObjectSchema, addOnDefaults);

  const { findings } = loader;
  if (!cluster || !datacenter || findings.some(({ severity }) => severity === 'error')) return { findings };
  const specs = { cluster, datacenter, machines: byName(machines), templates: byName(templates), addOns };
  return { specs, findings };
}

function byName<Spec>(configs: Config<Spec>[]): Map<string, Config<Spec>> {
  return new Map(configs.map((config) => [config.object.metadata.name, config]));
}

/** Reads the configs of one Cluster, and gathers what is wrong with them. */
class ConfigLoader {
  readonly findings: Finding[] = [];

  constructor(
    private readonly cluster: KubeObject,
    private readonly objects: Objects,
    private readonly documents: ReadonlyMap<string, Document>,
  ) {}

  has(ref: ObjectRef): boolean {
    return this.documents.has(objectKey(ref)) || this.objects.get(ref) !== undefined;
  }

  /** Those that can be read, each once. */
  load<Spec extends JsonObject>(
    refs: (ObjectRef | undefined)[],
    schema: z.ZodType<Spec>,
    defaults: Defaults<Spec> = noDefaults,
  ): Config<Spec>[] {
    return uniqueBy(refs.filter(isDefined), objectKey)
      .map((ref) => this.#loadOne(ref, schema, defaults))
      .filter(isDefined);
  }

  #loadOne<Spec extends JsonObject>(
    ref: ObjectRef,
    schema: z.ZodType<Spec>,
    defaults: Defaults<Spec>,
  ): Config<Spec> | undefined {
    const read = (source: Source) => {
      const { spec, findings } = readSpec(schema, source);
      this.findings.push(...findings);
      const { object } = source;
      return spec && { object, spec: defaults.fill(withUnknownFields(schema, spec, object.spec), object) };
    };
    const document = this.documents.get(objectKey(ref));
    const live = this.objects.get(ref);
    if (!document && !live) this.findings.push(this.#missing(ref));

    const wanted = document && read({ object: document.object, document });
    if (document && !wanted) return undefined;
    const stored = live && read({ object: live });
    if (!wanted) return stored && { ...stored, stored };
    if (!stored) return { ...wanted, document };
    const inherited = defaults.inherit(wanted.spec, stored.spec, wanted.object);
    const spec = withUnknownFields(schema, inherited, stored.spec);
    return { ...wanted, spec, document, stored, kept: keptFields(wanted.spec, spec) };
  }

  #missing(ref: ObjectRef): Finding {
    const cluster = { object: this.cluster, document: this.documents.get(objectKey(refTo(this.cluster))) };
    const config = `${objectName(ref)} in namespace ${ref.namespace}`;
    const message = cluster.document
      ? `${nameOf(cluster)} needs ${config}, which is neither in the files nor in the cluster. Add it, or correct the name or the namespace.`
      : `The current ${nameOf(cluster)} refers to ${config}, which was not found, so there is nothing to compare the files with. Put it back as it was, or include it in the current state.`;
    return blocker('config-missing', message, placeOf(cluster));
  }
}
