import { EksaKind, TinkerbellKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { hasCondition, type KubeObject, keyOf } from '../../kube/objects.js';
import { predates, SINCE } from '../../managers/eks-anywhere/releases.js';
import type { Fleet } from '../../model/fleet.js';
import { contactOf, type Host } from '../../model/host.js';
import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { hostsAtRisk } from '../../plan/step-traits.js';
import { groupBy } from '../../support/collections.js';
import { textAt } from '../../support/json.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { ClusterWork } from './work.js';

interface DeadBmc {
  bmc: KubeObject;
  host?: Host;
  /** It has the label that tells EKS Anywhere's controller not to wait for it. */
  isExempt: boolean;
  /** A hardware step corrects it, exempts it or deletes it. */
  isSeenTo: boolean;
}

/** The unreachable BMCs that would stall the plan. */
export function checkBmcs(fleet: Fleet, works: ClusterWork[], hardware: HardwarePlan): Finding[] {
  const dead = deadBmcs(fleet, hardware);
  if (dead.length === 0) return [];
  const moves = works.flatMap((work) => work.moves);
  const released = new Set(moves.flatMap(({ leaving }) => leaving.flatMap(({ host }) => host ?? [])));
  const claimable = new Set(moves.flatMap(({ step }) => hostsAtRisk(step)));
  const isGated = works.some(writesEksAnywhereSpec);
  const oldController = isGated ? controllerThatIgnoresSkipLabel(fleet) : undefined;

  const harmOf = ({ bmc, host, isExempt }: DeadBmc) => {
    if (host && released.has(host.id)) return 'The host cannot be released until it is powered off';
    if (host && claimable.has(host.id)) return 'The host could be claimed, and would never boot';
    if (!isGated || isExempt || bmc.metadata.namespace !== fleet.hardwareNamespace) return undefined;
    return "EKS Anywhere's controller changes no cluster while any BMC is unreachable";
  };
  return dead.flatMap((each) => {
    if (oldController && reliesOnSkipLabel(each, hardware)) return skipLabelIgnored(each, oldController);
    const harm = each.isSeenTo ? undefined : harmOf(each);
    return harm ? inTheWay(each, harm) : [];
  });
}

function deadBmcs(fleet: Fleet, { repairedHosts }: HardwarePlan): DeadBmc[] {
  const dead = fleet.objects
    .ofType(TinkerbellKind.bmc)
    .filter((bmc) => hasCondition(bmc, 'Contactable', 'False'));
  const hostsOf = groupBy(fleet.hosts.values(), ({ bmc }) => bmc && keyOf(bmc));
  return dead.map((bmc) => {
    const [host] = hostsOf.get(keyOf(bmc)) ?? [];
    const isSeenTo = host !== undefined && repairedHosts.has(host.id);
    return { bmc, host, isExempt: contactOf(bmc) === 'exempt', isSeenTo };
  });
}

function writesEksAnywhereSpec({ change, steps }: ClusterWork): boolean {
  return change.manager === 'eks-anywhere' && steps.some(({ kind }) => kind === 'spec.update');
}

function controllerThatIgnoresSkipLabel(fleet: Fleet): string | undefined {
  return fleet.objects
    .ofType(EksaKind.cluster)
    .map((cluster) => annotationOf(cluster, EksaAnnotation.componentsVersion))
    .find((version) => predates(version, 'skipContactCheck'));
}

/** A host in use that the plan fences is given the label, and keeps its BMC until it has been let go. */
function reliesOnSkipLabel({ host, isExempt, isSeenTo }: DeadBmc, { pools }: HardwarePlan): boolean {
  if (!host || !isSeenTo) return isExempt;
  return host.owner !== undefined && !pools.stock.has(host.id);
}

function skipLabelIgnored(dead: DeadBmc, controller: string): Finding {
  const problem =
    `EKS Anywhere ${controller} changes no cluster until it is gone: the label that skips it works from ` +
    `${SINCE.skipContactCheck}. Repair it, or first remove its host with --prune-hardware in a plan that changes no spec`;
  return report(blocker, dead, problem);
}

function inTheWay(dead: DeadBmc, harm: string): Finding {
  const fix = dead.host
    ? `Repair it, correct its address or password in the inventory, or take ${dead.host.id} out of it and plan with --prune-hardware`
    : 'No host uses it, so delete it';
  // The skip label gets a plan past the checks, but it does not make the host answer.
  return report(dead.isExempt ? warning : blocker, dead, `${harm}. ${fix}`);
}

function report(severity: typeof blocker, { bmc, host }: DeadBmc, problem: string): Finding {
  const { name } = bmc.metadata;
  const message = `The BMC ${name} (${textAt(bmc, 'spec.connection.host')}) is unreachable. ${problem}.`;
  return severity('bmc-unreachable', message, { object: host ? `Hardware/${host.id}` : `Machine/${name}` });
}
