import type * as z from 'zod';
import { EksaKind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, objectName, refTo } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { jsonObjectSchema } from '../../model/snapshot.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Scope } from '../../planner/scope.js';
import { isDefined, uniqueBy } from '../../support/collections.js';
import type { JsonObject } from '../../support/json.js';
import { addOnDefaults, clusterDefaults, type Defaults, machineDefaults, noDefaults } from './defaults.js';
import { configRef, templateRefOf } from './objects.js';
import { keptFields } from './omissions.js';
import { readSpec, withUnknownFields } from './parse.js';
import { clusterSchema, datacenterSchema, machineSchema, templateSchema } from './schema.js';
import { type Config, nameOf, placeOf, type Source, type Specs } from './specs.js';
import { eksaClusterView, writtenGroupsOf } from './views.js';

export interface Loaded {
  /** Absent when some config is missing or cannot be read. */
  specs?: Specs;
  findings: Finding[];
}

/** Reads a Cluster and the configs that it refers to. Each comes from its document, or else from `objects`. */
export function loadSpecs(
  object: KubeObject,
  objects: Objects,
  documentFor: Scope['documentFor'] = () => undefined,
): Loaded {
  const findings: Finding[] = [];

  function load<Spec extends JsonObject>(
    refs: (ObjectRef | undefined)[],
    schema: z.ZodType<Spec>,
    defaults: Defaults<Spec> = noDefaults,
  ): Config<Spec>[] {
    const read = (source: Source) => {
      const { spec, findings: faults } = readSpec(schema, source);
      findings.push(...faults);
      const { object } = source;
      return spec && { object, spec: defaults.fill(withUnknownFields(schema, spec, object.spec), object) };
    };
    return uniqueBy(refs.filter(isDefined), objectKey).flatMap((ref): Config<Spec> | [] => {
      const [document, live] = [documentFor(ref), objects.get(ref)];
      if (!document && !live) findings.push(missing(ref, { object, document: documentFor(refTo(object)) }));
      const wanted = document && read({ object: document.object, document });
      if (document && !wanted) return [];
      const stored = live && read({ object: live });
      if (!wanted) return stored ? { ...stored, stored } : [];
      if (!stored) return { ...wanted, document };
      const inherited = defaults.inherit(wanted.spec, stored.spec, wanted.object);
      const spec = withUnknownFields(schema, inherited, stored.spec);
      return { ...wanted, spec, document, stored, kept: keptFields(wanted.spec, spec) };
    });
  }

  const [cluster] = load([refTo(object)], clusterSchema, clusterDefaults);
  // References are followed as they are written, so that one fault in the Cluster hides none in its configs.
  const fields = eksaClusterView.read(object);
  const datacenterRef = configRef(object, fields.datacenterRef, EksaKind.datacenterConfig);
  const [datacenter] = load([datacenterRef], datacenterSchema);
  const machineRefs = writtenGroupsOf(fields).map(({ machineRef }) =>
    configRef(object, machineRef, EksaKind.machineConfig),
  );
  const machines = load(machineRefs, machineSchema, machineDefaults);
  const templateRefs = machines.map((machine) => templateRefOf(object, machine.object));
  const templates = load(templateRefs, templateSchema);

  const addOnRefs = fields.identityProviderRefs.map(({ written }) => configRef(object, written));
  // Nothing is predicted from a GitOps config, and it is often kept apart from the cluster's file.
  const gitOpsRef = configRef(object, fields.gitOpsRef);
  if (documentFor(gitOpsRef) ?? objects.get(gitOpsRef)) addOnRefs.push(gitOpsRef);
  const addOns = load(addOnRefs, jsonObjectSchema, addOnDefaults);

  if (!cluster || !datacenter || findings.some(({ severity }) => severity === 'error')) return { findings };
  const specs = { cluster, datacenter, machines: byName(machines), templates: byName(templates), addOns };
  return { specs, findings };
}

function missing(ref: ObjectRef, cluster: Source): Finding {
  const config = `${objectName(ref)} in namespace ${ref.namespace}`;
  const message = cluster.document
    ? `${nameOf(cluster)} needs ${config}, which is neither in the files nor in the cluster. Add it, or correct the name or the namespace.`
    : `The current ${nameOf(cluster)} refers to ${config}, which was not found, so there is nothing to compare the files with. Put it back as it was, or include it in the current state.`;
  return blocker('config-missing', message, placeOf(cluster));
}

function byName<Spec>(configs: Config<Spec>[]): Map<string, Config<Spec>> {
  return new Map(configs.map((config) => [config.object.metadata.name, config]));
}
