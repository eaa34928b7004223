import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { isDefined } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { Fence, Removal } from './retire.js';
import type { RowChange } from './rows.js';

export type HardwareStep = StepOf<'hardware.add' | 'hardware.update' | 'hardware.remove'>;

type HostWrites = RowChange | Fence | Removal;

const idOf = (item: HostWrites) => ('host' in item ? item.host.id : item.row.hostname);

function stepFor(
  items: HostWrites[],
  step: Pick<HardwareStep, 'id' | 'kind' | 'summary'>,
  reasons: [why: string, items: HostWrites[]][],
): HardwareStep | undefined {
  if (items.length === 0) return undefined;
  return {
    ...blankStep(),
    ...step,
    hosts: items.map(idOf),
    writes: items.flatMap(({ writes }) => writes),
    reasons: reasons
      .filter(([, some]) => some.length > 0)
      .map(([why, some]) => ({ message: `${why} ${listOf(some.map(idOf))}` })),
  };
}

export function addStep(rows: RowChange[]): HardwareStep | undefined {
  const summary = `Add ${count(rows.length, 'host')}`;
  return stepFor(rows, { id: 'hardware/add', kind: 'hardware.add', summary }, [
    ['the hardware CSV adds', rows],
  ]);
}

export function updateStep(rows: RowChange[]): HardwareStep | undefined {
  const summary = `Update ${count(rows.length, 'host')}`;
  const isRotated = ({ credentials }: RowChange) => credentials === 'changed';
  return stepFor(rows, { id: 'hardware/update', kind: 'hardware.update', summary }, [
    ['the hardware CSV has new BMC credentials for', rows.filter(isRotated)],
    ['the hardware CSV changes', rows.filter((row) => !isRotated(row) || row.writes.length > 1)],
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
    ['the hardware CSV no longer lists', hosts],
  ]);
}

/** Those that exist, each after the one before it. */
export function inSequence(needs: string[], steps: (HardwareStep | undefined)[]): HardwareStep[] {
  return steps.filter(isDefined).map((step, index, all) => {
    const previous = all[index - 1];
    return { ...step, needs: previous ? [previous.id] : needs };
  });
}
