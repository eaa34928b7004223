import { EKSA_NAMESPACE } from '../../../kube/kinds.js';
import { formatSelector, matchesLabels } from '../../../kube/label-selector.js';
import { TinkerbellLabel } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { uniqueBy } from '../../../support/collections.js';
import { objectsAt, textAt, valueAt } from '../../../support/json.js';
import { minorOf } from '../../../support/version.js';
import { Index, type Reader } from '../../engine/cache.js';
import { Stall } from '../../engine/pass.js';
import { replicasOf, versionOf } from '../cluster-api/machines.js';
import { textMap } from '../common.js';
import { isControllerBefore } from './releases.js';
import { affinityOf, type ClusterSpec, Failure, isInPlace, type Part, rollingUpdateOf } from './spec.js';
import type { Draft } from './templates.js';

/* The controller's own count of spares. Its mistakes are kept on purpose, since a plan has to get past them. */

type Demand = { part: Part; hosts: number };

const inEksaSystem = ({ metadata }: KubeObject) => metadata.namespace === EKSA_NAMESPACE;
const surgeOf = ({ part }: Draft): Demand => ({ part, hosts: rollingUpdateOf(part).maxSurge });

/** Each required term counts as a selector of its own, and its expressions are not read. */
function selectorsOf(part: Part) {
  return objectsAt(affinityOf(part), 'required')
    .map((term) => ({ matchLabels: textMap(valueAt(term, 'labelSelector.matchLabels')) }))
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
    if (have < hosts) {
      throw new Failure(
        'HardwareInvalid',
        `minimum hardware count not met for selector '${text}': have ${have}, require ${hosts}`,
      );
    }
  }
}

/** It goes by minors, and one group's pin carries over to the unpinned groups after it. */
function versionDemands(spec: ClusterSpec, drafts: Draft[]): Demand[] {
  let minor = spec.controlPlane.minor;
  return drafts
    .filter(({ part, live }) => {
      minor = textAt(part.config, 'kubernetesVersion') ?? minor;
      return !live || minorOf(versionOf(live) ?? '') !== minor;
    })
    .map(surgeOf);
}

/** An autoscaled group's `count` is held against its replicas like any other. */
function growthDemands(drafts: Draft[]): Demand[] {
  return drafts
    .map(({ part, live }) => ({ part, hosts: part.count - (live ? replicasOf(live) : 0) }))
    .filter(({ hosts }) => hosts > 0);
}

/** It finds a group by deleting the cluster's name wherever that occurs in the MachineDeployment's. */
function templateDemands(spec: ClusterSpec, drafts: Draft[]): Demand[] {
  const rotating = drafts.filter((draft) => draft.rotatesMachineTemplate);
  if (rotating.some(({ part }) => part.group?.includes(spec.cluster.metadata.name))) {
    throw new Stall('panic: nil pointer dereference');
  }
  return rotating.map(surgeOf);
}

function refuseOverlap(parts: Part[], spares: KubeObject[]): void {
  const selectors = uniqueBy(parts.flatMap(selectorsOf), (selector) => selector.text);
  const torn = spares.find((spare) => selectors.filter(({ matches }) => matches(spare)).length > 1);
  if (torn)
    throw new Failure('HardwareInvalid', `hardware must only satisfy 1 selector: ${torn.metadata.name}`);
}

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
