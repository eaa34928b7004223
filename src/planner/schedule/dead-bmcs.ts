import { objectName } from '../../kube/objects.js';
import { hardwareGateOf } from '../../managers/planners.js';
import { type Bmc, type Host, hostObjectName } from '../../model/host.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { hostsAtRisk, specsWrittenBy } from '../../plan/step-traits.js';
import { groupBy } from '../../support/collections.js';
import type { Scheduled } from './work.js';

/** The unreachable BMCs that would stall the plan. */
export function checkBmcs({ fleet, works, moves, hardware }: Scheduled): Finding[] {
  const dead = fleet.bmcs.filter(({ isDead }) => isDead);
  if (dead.length === 0) return [];
  const hostsOf = groupBy(fleet.hosts.values(), ({ bmc }) => bmc);
  const released = new Set(moves.flatMap((move) => move.released));
  const claimable = new Set(moves.flatMap(({ step }) => hostsAtRisk(step)));
  const gated = works.find(
    ({ change, steps }) => hardwareGateOf(change) && steps.some(specsWrittenBy),
  )?.change;
  const noExemption = gated && hardwareGateOf(gated)?.whyNoExemption(fleet.objects);

  const harmOf = ({ object, contact }: Bmc, host?: Host) => {
    if (host && released.has(host.id)) return 'The host cannot be released until it is powered off';
    if (host?.availability === 'available' && claimable.has(host.id))
      return 'The host could be claimed, and would never boot';
    if (!gated || contact === 'exempt' || object.metadata.namespace !== fleet.hardwareNamespace)
      return undefined;
    return `${gated.manager.title}'s controller changes no cluster while any BMC is unreachable`;
  };
  return dead.flatMap((bmc) => {
    const [host] = hostsOf.get(bmc) ?? [];
    const report = (severity: typeof blocker, problem: string, fix: string) => {
      const message = `The BMC ${bmc.object.metadata.name} (${bmc.address}) is unreachable. ${problem}. ${fix}.`;
      return severity('bmc-unreachable', message, {
        object: host ? hostObjectName(host) : objectName(bmc.object),
      });
    };
    const hasSkipLabel = bmc.contact === 'exempt';
    const isRepaired = host && hardware.repairedHosts.has(host.id);
    // A host in use that the plan fences is given the skip label, and keeps its BMC until it has been let go.
    const reliesOnSkipLabel = isRepaired ? host.owner && !hardware.pools.stock.has(host.id) : hasSkipLabel;
    if (noExemption && reliesOnSkipLabel) {
      const fix = 'Repair it, or first remove its host with --prune-hardware in a plan that changes no spec';
      return report(blocker, noExemption, fix);
    }
    const harm = !isRepaired && harmOf(bmc, host);
    const fix = host
      ? `Repair it, correct its address or password in the inventory, or ${host.inventory.lostServerAdvice(host.id)}`
      : 'No host uses it, so delete it';
    // The skip label gets a plan past the checks, but it does not make the host answer.
    return harm ? report(hasSkipLabel ? warning : blocker, harm, fix) : [];
  });
}
