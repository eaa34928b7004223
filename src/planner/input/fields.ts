import { toDotPath } from 'zod/v4/core';
import { droppedFields, generationOf } from '../../api/conversion.js';
import { mapping, objectMeta } from '../../api/specs/builders.js';
import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, type ObjectRef, objectName, refTo, typeKey } from '../../kube/objects.js';
import { SOURCE_APIS } from '../../managers/registry.js';
import { slotsOf } from '../../model/cluster-class.js';
import type { Document, DocumentPath } from '../../model/desired.js';
import { Mark } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import { declares, invalidValues, type SchemaFault, unknownFields } from '../../model/schema-faults.js';
import type { Snapshot } from '../../model/snapshot.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Step } from '../../plan/step.js';
import type { ObjectWrite } from '../../plan/write.js';
import { unique, uniqueBy } from '../../support/collections.js';
import { textsOf, withBrackets } from '../../support/fields.js';
import { type JsonObject, objectAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import { documentFor } from '../scope.js';
import { knownSpec, knownVersions, liveSpec } from './known-fields.js';

type Schemas = Snapshot['schemas'];

const around = (spec: JsonObject) => mapping('apiVersion kind status', { metadata: objectMeta, spec });

/** Only the metadata is the same in every kind. */
const ANY_KIND = { properties: { metadata: objectMeta }, additionalProperties: true };

const API_VERSION = /^([\w.-]+\/)?v\d+((alpha|beta)\d+)?$/;
/** An object's own, or a reference's. A pod's `fieldRef` names no object. */
const VERSION_FIELD = /(^|(?<!field)[rR]ef\.)apiVersion$/;

/** Objects are matched whatever their API version, so one that does not exist would go unnoticed. */
export function checkApiVersions({ object, locate }: Document, schemas: Schemas, live: Objects): Finding[] {
  const ref = refTo(object);
  const isInUse = live.ofType(ref).some(({ apiVersion }) => apiVersion === object.apiVersion);
  const described = isInUse
    ? []
    : unique([...knownVersions(ref), ...Object.keys(schemas?.[typeKey(ref)] ?? {})]);
  const refusal = (message: string) =>
    blocker('spec-invalid', `${objectName(ref)}: ${message}.`, {
      object: objectName(ref),
      location: locate(['apiVersion']),
    });
  if (described.length > 0 && !described.includes(ref.version ?? ''))
    return [refusal(`its kind has no API version ${ref.version}, only ${listOf(described)}`)];
  const malformed = [...textsOf(object)]
    .filter(([path, text]) => VERSION_FIELD.test(path) && !API_VERSION.test(text))
    .map(([path]) => `${path} must end in a version such as v1beta1`);
  return (malformed.length > 0 ? malformed : unservedTemplates(live.get(ref), object, schemas)).map(refusal);
}

/** Since v1beta2, a class's controller reads each template in the version that the class names, and stops if it cannot. */
function unservedTemplates(stored: KubeObject | undefined, object: KubeObject, schemas: Schemas): string[] {
  if (!isType(object, Kind.clusterClass) || generationOf(stored ?? object) !== 'v1beta2') return [];
  return slotsOf(object).flatMap(({ path, template }) => {
    const served = template && schemas?.[typeKey(template)];
    if (!served || liveSpec(schemas, template)) return [];
    return `${withBrackets(path)} names ${template.kind} in ${template.version}, and the cluster serves only ${listOf(Object.keys(served))}`;
  });
}

const TOLERATED = SOURCE_APIS.flatMap(({ toleratedFields }) => toleratedFields);

/** Blocks unknown fields. A server would drop a misspelt field and use the default, which can drain a group. */
export function checkFieldNames({ object, locate }: Document, schemas: Schemas): Finding[] {
  const ref = refTo(object);
  const [live, known] = [liveSpec(schemas, ref), knownSpec(ref)].map((spec) => spec && around(spec));
  // A field that refit does not know passes only if the CRD declares it. Preserving unknown fields is not enough.
  const beyondKnown = unknownFields(known ?? ANY_KIND, object).filter(
    ({ path }) => !(live && declares(live, path)),
  );
  const unknown = [...beyondKnown, ...(live ? unknownFields(live, object) : [])].filter(
    ({ path }) => !TOLERATED.includes(toDotPath(path)),
  );
  const advice = live ? '' : ' If it is newer than refit, plan against the cluster, whose CRD then decides.';
  // A manager's planner checks the types of its own kinds.
  const isManagers = SOURCE_APIS.some(({ kind }) => kind.group === ref.group);
  const mistyped = [
    ...(known && !isManagers ? invalidValues(known, object) : []),
    ...(live ? droppedFaults(live, object) : []),
  ];
  const place = (path: DocumentPath) => ({ object: objectName(ref), location: locate(path) });
  return [
    ...uniqueBy(unknown, ({ path }) => toDotPath(path)).map((fault) =>
      blocker('unknown-field', `${describe(ref, fault)}${advice}`, place(fault.path)),
    ),
    ...mistyped.map((fault) => blocker('spec-invalid', describe(ref, fault), place(fault.path))),
  ];
}

/** No write of refit's holds a field that v1beta2 has dropped, but the server checks it when the file is applied. */
function droppedFaults(schema: JsonObject, object: KubeObject): SchemaFault[] {
  if (generationOf(object) !== 'v1beta1') return [];
  const dropped = droppedFields(object.kind);
  return invalidValues(schema, object).filter(({ path }) =>
    dropped.some((field) => `${toDotPath(path)}.`.startsWith(`${field}.`)),
  );
}

/** Checks the plan's writes against the CRDs' schemas. */
export function checkWrites(context: PlanContext, steps: readonly Step[], schemas: Schemas): Finding[] {
  return steps.flatMap(({ writes }) =>
    writes.flatMap((write) => {
      const stem = objectAt(write.after, 'metadata.annotations')?.[Mark.templateOf];
      const ref = { ...write.object, name: typeof stem === 'string' ? stem : write.object.name };
      return newFaults(write, liveSpec(schemas, ref)).map((fault) =>
        blocker('spec-invalid', describe(ref, fault), {
          object: objectName(ref),
          location: documentFor(context, ref)?.locate(fault.path),
        }),
      );
    }),
  );
}

/** A webhook fills these in before the schema is checked. */
const DEFAULTED = /^spec\.selector /;

/** A server tolerates a fault that the stored object has already, and a write may hold only part of a spec. */
function newFaults({ before, after }: ObjectWrite, schema: JsonObject | undefined): SchemaFault[] {
  if (!schema || after?.spec === undefined) return [];
  const faultsIn = (side: JsonObject) =>
    invalidValues(schema, side.spec ?? {}).map((fault) => ({ ...fault, path: ['spec', ...fault.path] }));
  const words = ({ path, message }: SchemaFault) => `${toDotPath(path)} ${message}`;
  const old = new Set(before ? faultsIn(before).map(words) : []);
  return faultsIn(after).filter((fault) => !old.has(words(fault)) && !DEFAULTED.test(words(fault)));
}

function describe(ref: ObjectRef, { path, message }: SchemaFault): string {
  return `${objectName(ref)}: ${toDotPath(path)} ${message}.`;
}
