import { Pointer } from 'rfc6902';
import { rulesFor } from '../../control-planes/planners.js';
import { profileOf } from '../../control-planes/registry.js';
import { type KubeObject, refTo, typeKey } from '../../kube/objects.js';
import { invalidValues, type SchemaFault, unknownFields } from '../../model/schema-faults.js';
import type { Snapshot } from '../../model/snapshot.js';
import { knownSpec } from '../../planner/input/known-fields.js';
import { isToken } from '../../planner/manifests/unknowns.js';
import type { Scope } from '../../planner/scope.js';
import { withBrackets } from '../../support/fields.js';
import type { State } from './groups.js';
import type { PatchFault } from './patches.js';
import { allGenerated, type Use } from './rendering.js';

/** Something that keeps the controller from rendering a topology. No webhook refuses it. */
export interface Fault {
  problem: string;
  /** A token of the `enabledIf` that it depends on. */
  condition?: string;
  /** The patch, and the path of the operation in it. */
  origin?: Pick<PatchFault, 'patch' | 'path'>;
  isCertain: boolean;
  subject: string;
}

function patchFaultsOf({ faults, template, isConverted, subject }: Use): Fault[] {
  return faults.map(({ patch, path, problem, condition }) => ({
    problem: `For a ${template.kind}, the patch ${patch} ${problem}`,
    condition,
    origin: { patch, path },
    isCertain: condition === undefined && !isConverted,
    subject,
  }));
}

/** The server refuses what the patches make of a template. A template's own faults are reported at its document. */
function objectFaultsOf({ snapshot }: Scope, use: Use): Fault[] {
  const { template, unpatched, isPatched, isConverted, external, subject } = use;
  const refusals = isPatched ? refusalsOf(template, use, snapshot.schemas) : [];
  const own = new Set(
    refusals.length > 0 ? refusalsOf(unpatched, use, snapshot.schemas).map(({ problem }) => problem) : [],
  );
  return refusals
    .filter(({ problem }) => !own.has(problem))
    .map(({ problem, isCertain }) => ({
      problem: `Once the class's patches are applied to a ${template.kind}, ${problem}`,
      isCertain: isCertain && external === undefined && !isConverted,
      subject,
    }));
}

function refusalsOf(template: KubeObject, { part, entry }: Use, schemas: Snapshot['schemas']) {
  const ref = refTo(template);
  const [live, known] = [schemas?.[typeKey(ref)]?.[ref.version ?? ''], knownSpec(ref)];
  const spec = template.spec ?? {};
  // Any other part becomes an object of another kind, which may have more fields than its template.
  const isCloned = (part === 'infrastructure' || part === 'bootstrap') && entry?.list !== 'machinePools';
  const unknown = unknownFields(live ?? known ?? {}, spec).filter(
    ({ path }) => isCloned || `spec.${path[2]}` === profileOf(template)?.settingsPath,
  );
  const invalid = [live, known]
    .flatMap((schema) => (schema ? invalidValues(schema, spec) : []))
    .filter(({ path }) => !isToken(new Pointer(['', ...path.map(String)]).get(spec)));
  const described = ({ path, message }: SchemaFault) => `${withBrackets(path.slice(2).join('.'))} ${message}`;
  const repeats =
    rulesFor(template)
      .faultsIn?.(template)
      .filter(({ isRefused }) => isRefused) ?? [];
  return [
    // Without a CRD, a field may be newer than refit.
    ...unknown.map((fault) => ({ problem: described(fault), isCertain: live !== undefined })),
    ...(repeats.length > 0 ? repeats.map(({ problem }) => problem) : invalid.map(described)).map(
      (problem) => ({ problem, isCertain: true }),
    ),
  ];
}

export function faultsOf(scope: Scope, state: State): Fault[] {
  return allGenerated(state).flatMap((use) => [...patchFaultsOf(use), ...objectFaultsOf(scope, use)]);
}
