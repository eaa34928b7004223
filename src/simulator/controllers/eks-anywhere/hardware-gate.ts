// Mirrors `ValidateHardware` in `reconciler/reconciler.go`, and `assert.go`, in EKS Anywhere's
// `pkg/providers/tinkerbell/`. Its mistakes are kept on purpose, since a plan has to get past them.
import { EKSA_NAMESPACE } from '../../../kube/kinds.js';
import { formatSelector, matchesLabels } from '../../../kube/label-selector.js';
import { TinkerbellLabel } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { uniqueBy } from '../../../support/collections.js';
import { objectsAt, textAt, textMap, valueAt } from '../../../support/json.js';
import { minorOf } from '../../../support/version.js';
import { Index, type Reader } from '../../engine/cache.js';
import { ReconcileError } from '../../engine/pass.js';
import { versionOf } from '../../upstream.js';
import { replicasOf } from '../cluster-api/machines.js';
import { isControllerBefore } from './releases.js';
import { affinityOf, type ClusterSpec, Failure, isInPlace, type Part, rollingUpdateOf } from './spec.js';
import type { Draft } from './templates.js';

type Demand = { part: Part; hosts: number };

const inEksaSystem = ({ metadata }: KubeObject) => metadata.namespace === EKSA_NAMESPACE;
const surgeOf = ({ part }: Draft): Demand => ({ part, hosts: rollingUpdateOf(part).maxSurge });

/** Each required term counts as a selector of its own, and its expressions are not read. */
function selectorsOf(part: Part) {
  return objectsAt(affinityOf(part), 'required')
    .map((term) => ({ matchLabels: textMap(valueAt(term, 'labelSelector.matchLabels')) ?? {} }))
    .filter(({ matchLabels }) => Object.keys(matchLabels).length > 0)
    .map((selector) => ({
      text: formatSelector(selector),
      matches: ({ metadata }: KubeObject) => matchesLabels(selector, metadata.labels ?? {}),
    }));
}

/** Demands on one selector do not add up: the last one wins. */
function requireSpares(demands: Demand[], spares: KubeObject[]): void {
  const entries = demands.flatMap(({ part, hosts }) =>
    selectorsOf(part).map((selector) => ({ ...selector, hosts })),
  );
  for (const { text, matches, hosts } of uniqueBy(entries, (entry) => entry.text)) {
    const have = spares.filter(matches).length;
    if (have >= hosts) continue;
    const message = `minimum hardware count not met for selector '${text}': have ${have}, require ${hosts}`;
    throw new Failure('HardwareInvalid', message);
  }
}

/**
 * Only minors are compared, and one group's own version carries over to later groups that have none. See
 * `ExtraHardwareAvailableAssertionForRollingUpgrade`.
 */
function versionDemands(spec: ClusterSpec, drafts: Draft[]): Demand[] {
  let minor = spec.controlPlane.minor;
  return drafts
    .filter(({ part, live }) => {
      minor = textAt(part.config, 'kubernetesVersion') ?? minor;
      return !live || minorOf(versionOf(live) ?? '') !== minor;
    })
    .map(surgeOf);
}

/** An autoscaled group's `count` is compared with its replicas like any other. See `AssertionsForScaleUpDown`. */
function growthDemands(drafts: Draft[]): Demand[] {
  return drafts
    .map(({ part, live }) => ({ part, hosts: part.count - (live ? replicasOf(live) : 0) }))
    .filter(({ hosts }) => hosts > 0);
}

/**
 * Upstream finds a group by removing every occurrence of the cluster's name from the MachineDeployment's, and panics if
 * the group's name contains it. See `validateHardwareReqForMachineDeployments`.
 */
function templateDemands(spec: ClusterSpec, drafts: Draft[]): Demand[] {
  const rotating = drafts.filter((draft) => draft.rotatesMachineTemplate);
  if (rotating.some(({ part }) => part.group?.includes(spec.cluster.metadata.name))) {
    throw new ReconcileError('panic: nil pointer dereference');
  }
  return rotating.map(surgeOf);
}

/** See `HardwareSatisfiesOnlyOneSelectorAssertion`. */
function refuseOverlap(parts: Part[], spares: KubeObject[]): void {
  const selectors = uniqueBy(parts.flatMap(selectorsOf), (selector) => selector.text);
  const shared = spares.find((spare) => selectors.filter(({ matches }) => matches(spare)).length > 1);
  if (shared)
    throw new Failure('HardwareInvalid', `hardware must only satisfy 1 selector: ${shared.metadata.name}`);
}

/** See `ValidateRufioMachines`. */
function requireBmcs(reader: Reader): void {
  const isExempt = ({ metadata }: KubeObject) =>
    metadata.labels?.[TinkerbellLabel.skipContactCheck] === 'true' && !isControllerBefore('v0.24.1', reader);
  const unreachable = reader.find(Index.unreachableBmcs).find((bmc) => inEksaSystem(bmc) && !isExempt(bmc));
  if (unreachable) throw new Failure('MachineInvalid', `BMC ${unreachable.metadata.name} is not contactable`);
}

/** The control plane's draft comes first. */
export function checkHardware(spec: ClusterSpec, drafts: Draft[], reader: Reader): void {
  const spares = reader.find(Index.spares).filter(inEksaSystem);
  refuseOverlap([spec.controlPlane, ...spec.workers], spares);
  if (drafts.some(({ live, rendering }) => live && versionOf(live) !== rendering.version)) {
    if (!isInPlace(spec.controlPlane)) requireSpares(versionDemands(spec, drafts), spares);
  } else {
    requireSpares(growthDemands(drafts), spares);
    requireSpares(templateDemands(spec, drafts), spares);
  }
  requireBmcs(reader);
}
