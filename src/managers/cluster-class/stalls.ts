import { Pointer } from 'rfc6902';
import { settingFaultsIn } from '../../control-planes/planners.js';
import { instanceKind, type KubeObject, type ResourceType, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { invalidValues, type SchemaFault, unknownFields } from '../../model/schema-faults.js';
import type { Snapshot } from '../../model/snapshot.js';
import { topologyTrouble } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { knownSpec, liveSpec } from '../../planner/input/known-fields.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { groupBy, unique } from '../../support/collections.js';
import { withBrackets } from '../../support/fields.js';
import { objectAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { atHop, chainOf } from './chain.js';
import { isWritten } from './classes.js';
import type { PatchFault } from './patches.js';
import { allGenerated, isUnreadable, type State, type Use } from './rendering.js';
import type { TopologyPlan } from './rounds.js';
import { hasInvalidVariables } from './variable-checks.js';
import { classView } from './views.js';

/** Something that keeps the controller from rendering a topology. No webhook refuses it. */
interface Fault {
  problem: string;
  /** A token of the `enabledIf` that it depends on. */
  condition?: string;
  /** The patch, and the path of the operation in it. */
  origin?: Pick<PatchFault, 'patch' | 'path'>;
  isCertain: boolean;
  subject: string;
}

function patchFaultsOf({ faults, template, isConverted, subject }: Use): Fault[] {
  return faults.map(({ patch, path, problem, condition, isDoubtful }) => ({
    problem: `For a ${template.kind}, the patch ${patch} ${problem}`,
    condition,
    origin: { patch, path },
    isCertain: condition === undefined && !isConverted && !isDoubtful,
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

/** The CRD's schema, and the fields that refit itself knows. */
function schemasOf(type: ResourceType, schemas: Snapshot['schemas']) {
  return { live: liveSpec(schemas, type), known: knownSpec(type) };
}

/** Without a CRD, a field may be newer than refit. */
function unknownFieldsOf(template: KubeObject, { part, entry }: Use, schemas: Snapshot['schemas']) {
  const ref = refTo(template);
  // Any other part becomes an object of another kind, which may have more fields than its template.
  const isCloned = (part === 'infrastructure' || part === 'bootstrap') && entry?.list !== 'machinePools';
  const { live, known } = schemasOf(isCloned ? ref : { ...ref, kind: instanceKind(template) }, schemas);
  const spec = objectAt(template, isCloned ? 'spec' : 'spec.template.spec') ?? {};
  return unknownFields(live ?? known ?? {}, spec).map(({ path, message }) => ({
    problem: described({ path: isCloned ? path : ['template', 'spec', ...path], message }),
    isCertain: live !== undefined,
  }));
}

const described = ({ path, message }: SchemaFault) => `${withBrackets(path.slice(2).join('.'))} ${message}`;

function refusalsOf(template: KubeObject, use: Use, schemas: Snapshot['schemas']) {
  const { live, known } = schemasOf(refTo(template), schemas);
  const spec = template.spec ?? {};
  const invalid = [live, known]
    .flatMap((schema) => (schema ? invalidValues(schema, spec) : []))
    .filter(({ path }) => !isUnreadable(new Pointer(['', ...path.map(String)]).get(spec)));
  const repeats = settingFaultsIn(template).filter(({ isRefused }) => isRefused);
  return [
    ...unknownFieldsOf(template, use, schemas),
    ...(repeats.length > 0 ? repeats.map(({ problem }) => problem) : invalid.map(described)).map(
      (problem) => ({ problem, isCertain: true }),
    ),
  ];
}

function faultsOf(scope: Scope, state: State): Fault[] {
  return allGenerated(state).flatMap((use) => [...patchFaultsOf(use), ...objectFaultsOf(scope, use)]);
}

/** The faults of one state that another does not have. */
function faultsBeyond(scope: Scope, state: State, other: State | undefined): Fault[] {
  if (state.cluster === other?.cluster && state.blueprint === other.blueprint) return [];
  const faults = faultsOf(scope, state);
  const keyOf = ({ problem, condition }: Fault) => `${problem} ${condition}`;
  const known = new Set(faults.length > 0 && other ? faultsOf(scope, other).map(keyOf) : []);
  return faults.filter((fault) => !known.has(keyOf(fault)));
}

/** Leaves out the faults that a reconciled cluster already has: a provider's defaults must be making up for those. */
function newFaults({ scope, today }: TopologyPlan, state: State): Fault[] {
  return faultsBeyond(scope, state, topologyTrouble(today?.cluster)?.isStalled ? undefined : today);
}

/** Whether the controller fails between the write of the class, which comes first, and that of the Cluster. */
export function stallsOnClassAlone(plan: TopologyPlan): boolean {
  const { scope, live, editedClass, classPlans } = plan;
  if (!live || !isWritten(classPlans.today)) return false;
  const state = { cluster: live.object, blueprint: editedClass };
  return hasInvalidVariables(scope, state) || newFaults(plan, state).some(({ isCertain }) => isCertain);
}

/** Whether the controller is failing today. Old files have no conditions, so there a fault that the new ones fix counts. */
export function isStalled(scope: Scope, today: State, wanted: State): boolean {
  if (topologyTrouble(today.cluster)?.isStalled || hasInvalidVariables(scope, today)) return true;
  return scope.snapshot.assumed && faultsBeyond(scope, today, wanted).some(({ isCertain }) => isCertain);
}

export function* checkRendering(plan: TopologyPlan, fallback: FindingPlace): Generator<Finding> {
  const { name, wanted, classPlans } = plan;
  const states = [wanted, ...chainOf(plan).map((hop) => atHop(wanted, hop))];
  const faults = states.flatMap((state) => newFaults(plan, state));
  const document = classPlans.wanted?.edit.document;
  for (const [problem, alike] of groupBy(faults, ({ problem }) => problem)) {
    const isCertain = alike.some((fault) => fault.isCertain);
    const subjects = listOf(unique(alike.map(({ subject }) => subject)));
    const message = `${problem}. Cluster API ${isCertain ? 'would' : 'may'} then fail on ${subjects}, and stop reconciling all of ${name}. Correct the patch, or what it is applied to.`;
    const place = document ? placeIn(document, pathIn(document, alike[0]?.origin)) : fallback;
    yield (isCertain ? blocker : warning)('patch-fails', message, place);
  }
}

/** The live class may have patches that its file lacks, so a patch is found by its name. */
function pathIn({ object }: Document, origin: Fault['origin']): string {
  const index = classView.read(object).patches.findIndex(({ name }) => name === origin?.patch);
  return origin && index >= 0 ? `spec.patches.${index}.${origin.path}` : 'spec.patches';
}
