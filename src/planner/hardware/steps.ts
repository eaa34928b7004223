import type { HardwareStep } from '../../plan/step-traits.js';
import { blankStep } from '../../plan/steps/base.js';
import { count, listOf } from '../../support/words.js';
import type { HostChange } from './host-change.js';
import type { Fence, Removal } from './retire.js';

type HostWrites = HostChange | Fence | Removal;

const idOf = (item: HostWrites) => ('host' in item ? item.host.id : item.id);

function stepFor(
  items: HostWrites[],
  step: Pick<HardwareStep, 'id' | 'kind' | 'summary'>,
  reasons: [why: string, items: HostWrites[]][],
): HardwareStep | undefined {
  if (items.length === 0) return undefined;
  const wiped = items.filter((item) => 'wipes' in item && item.wipes).map(idOf);
  return {
    ...blankStep(),
    ...step,
    hosts: items.map(idOf),
    ...(wiped.length > 0 && { mayWipe: wiped }),
    writes: items.flatMap((item) => [
      ...item.writes,
      ...('recheck' in item && item.recheck ? [item.recheck] : []),
    ]),
    reasons: reasons
      .filter(([, some]) => some.length > 0)
      .map(([why, some]) => ({ message: `${why} ${listOf(some.map(idOf))}` })),
  };
}

export function addStep(hosts: HostChange[]): HardwareStep | undefined {
  const summary = `Add ${count(hosts.length, 'host')}`;
  return stepFor(hosts, { id: 'hardware/add', kind: 'hardware.add', summary }, [
    ['the inventory adds', hosts],
  ]);
}

export function updateStep(hosts: HostChange[]): HardwareStep | undefined {
  const summary = `Update ${count(hosts.length, 'host')}`;
  const isRotated = ({ credentials }: HostChange) => credentials === 'changed';
  return stepFor(hosts, { id: 'hardware/update', kind: 'hardware.update', summary }, [
    ['the inventory has new BMC credentials for', hosts.filter(isRotated)],
    ['the inventory changes', hosts.filter((host) => !isRotated(host) || host.writes.length > 1)],
  ]);
}

export function fenceStep(fences: Fence[]): HardwareStep | undefined {
  const summary = `Take ${count(fences.length, 'host')} out of every pool`;
  return stepFor(fences, { id: 'hardware/fence', kind: 'hardware.update', summary }, [
    ['nothing may claim', fences],
    [
      'a BMC that does not answer would block the release of',
      fences.filter(({ bypassesBmc }) => bypassesBmc),
    ],
  ]);
}

export function removeStep(hosts: Removal[]): HardwareStep | undefined {
  const summary = `Remove ${count(hosts.length, 'host')}`;
  return stepFor(hosts, { id: 'hardware/remove', kind: 'hardware.remove', summary }, [
    ['the inventory no longer lists', hosts],
  ]);
}
