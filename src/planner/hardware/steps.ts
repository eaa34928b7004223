import type { Host } from '../../model/host.js';
import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import type { ObjectWrite } from '../../plan/write.js';
import { isDefined } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { Fence } from './retire.js';
import type { RowChange } from './rows.js';

export type HardwareStep = StepOf<'hardware.add' | 'hardware.update' | 'hardware.remove'>;

type HostWrites = { writes: ObjectWrite[] } & ({ host: Host } | Pick<RowChange, 'row'>);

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

export function addition(rows: RowChange[]): HardwareStep | undefined {
  const summary = `Add ${count(rows.length, 'host')}`;
  return stepFor(rows, { id: 'hardware/add', kind: 'hardware.add', summary }, [
    ['the hardware CSV adds', rows],
  ]);
}

export function amendment(rows: RowChange[]): HardwareStep | undefined {
  const summary = `Update ${count(rows.length, 'host')}`;
  const isRotated = ({ credentials }: RowChange) => credentials === 'changed';
  return stepFor(rows, { id: 'hardware/update', kind: 'hardware.update', summary }, [
    ['the hardware CSV has new BMC credentials for', rows.filter(isRotated)],
    ['the hardware CSV changes', rows.filter((row) => row.writes.length > Number(isRotated(row)))],
  ]);
}

export function fencing(fences: Fence[]): HardwareStep | undefined {
  const summary = `Take ${count(fences.length, 'host')} out of every pool`;
  return stepFor(fences, { id: 'hardware/fence', kind: 'hardware.update', summary }, [
    ['nothing may claim', fences],
    [
      'a BMC that does not answer would block the release of',
      fences.filter(({ bypassesBmc }) => bypassesBmc),
    ],
  ]);
}

export function removal(hosts: { host: Host; writes: ObjectWrite[] }[]): HardwareStep | undefined {
  const summary = `Remove ${count(hosts.length, 'host')}`;
  return stepFor(hosts, { id: 'hardware/remove', kind: 'hardware.remove', summary }, [
    ['the hardware CSV no longer lists', hosts],
  ]);
}

export function inSequence(needs: string[], steps: (HardwareStep | undefined)[]): HardwareStep[] {
  return steps.filter(isDefined).map((step, index, all) => {
    const previous = all[index - 1];
    return { ...step, needs: previous ? [previous.id] : needs };
  });
}
