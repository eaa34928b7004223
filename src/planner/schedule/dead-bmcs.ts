import { objectName } from '../../kube/objects.js';
import { hardwareGateOf } from '../../managers/planners.js';
import type { Fleet } from '../../model/fleet.js';
import { type Bmc, type Host, hostObjectName } from '../../model/host.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { hostsAtRisk, specsWrittenBy } from '../../plan/step-traits.js';
import { groupBy } from '../../support/collections.js';
import type { HardwarePlan } from '../hardware/index.js';
import type { ClusterWork } from './work.js';

interface DeadBmc {
  bmc: Bmc;
  host?: Host;
  /** It has the label that tells a hardware gate not to wait for it. */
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
  const gated = works.find(
    ({ change, steps }) => hardwareGateOf(change) && steps.some(specsWrittenBy),
  )?.change;
  const noExemption = gated && hardwareGateOf(gated)?.whyNoExemption(fleet.objects);

  const harmOf = ({ bmc, host, isExempt }: DeadBmc) => {
    if (host && released.has(host.id)) return 'The host cannot be released until it is powered off';
    if (host && claimable.has(host.id)) return 'The host could be claimed, and would never boot';
    if (!gated || isExempt || bmc.object.metadata.namespace !== fleet.hardwareNamespace) return undefined;
    return `${gated.manager.title}'s controller changes no cluster while any BMC is unreachable`;
  };
  return dead.flatMap((each) => {
    if (noExemption && reliesOnSkipLabel(each, hardware)) {
      const fix = 'Repair it, or first remove its host with --prune-hardware in a plan that changes no spec';
      return report(blocker, each, `${noExemption}. ${fix}`);
    }
    const harm = each.isSeenTo ? undefined : harmOf(each);
    return harm ? inTheWay(each, harm) : [];
  });
}

function deadBmcs(fleet: Fleet, { repairedHosts }: HardwarePlan): DeadBmc[] {
  const dead = fleet.bmcs.filter(({ isDead }) => isDead);
  const hostsOf = groupBy(fleet.hosts.values(), ({ bmc }) => bmc);
  return dead.map((bmc) => {
    const [host] = hostsOf.get(bmc) ?? [];
    const isSeenTo = host !== undefined && repairedHosts.has(host.id);
    return { bmc, host, isExempt: bmc.contact === 'exempt', isSeenTo };
  });
}

/** A host in use that the plan fences is given the label, and keeps its BMC until it has been let go. */
function reliesOnSkipLabel({ host, isExempt, isSeenTo }: DeadBmc, { pools }: HardwarePlan): boolean {
  if (!host || !isSeenTo) return isExempt;
  return host.owner !== undefined && !pools.stock.has(host.id);
}

function inTheWay(dead: DeadBmc, harm: string): Finding {
  const fix = dead.host
    ? `Repair it, correct its address or password in the inventory, or take ${dead.host.id} out of it and plan with --prune-hardware`
    : 'No host uses it, so delete it';
  // The skip label gets a plan past the checks, but it does not make the host answer.
  return report(dead.isExempt ? warning : blocker, dead, `${harm}. ${fix}`);
}

function report(severity: typeof blocker, { bmc, host }: DeadBmc, problem: string): Finding {
  const message = `The BMC ${bmc.object.metadata.name} (${bmc.address}) is unreachable. ${problem}.`;
  return severity('bmc-unreachable', message, {
    object: host ? hostObjectName(host) : objectName(bmc.object),
  });
}
