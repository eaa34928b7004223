// The quick part of the search. `npm run search` runs the whole of it.

import { describe, expect, test } from 'vitest';
import { CHECKS } from '../../src/rollout/checks.js';
import { describeFailures, explore } from './search/explore.js';
import type { FaultName } from './search/faults.js';
import { SCENARIOS } from './search/scenarios.js';

/** A scenario in which only these faults happen, each at most as often as it is listed. */
function limited(name: string, faults: FaultName[]) {
  const scenario = SCENARIOS.find((each) => each.name === name);
  if (!scenario) throw new Error(`There is no scenario "${name}".`);
  return { ...scenario, faults: [...new Set(faults)], mostFaults: faults.length };
}

test.each(SCENARIOS.map(({ name }) => name))('with no fault, every invariant holds: %s', (name) => {
  const result = explore(limited(name, []));
  expect(describeFailures(result)).toBe('');
  expect(result.states).toBeGreaterThan(50);
});

test.each<[string, FaultName]>([
  ['surge 1', 'crash'],
  ['Talos, surge 1', 'crash'],
  ['surge 0', 'sigterm'],
  ['after-host, surge 0', 'crash'],
  ['replace workers', 'crash'],
  ['control plane, surge 0', 'failedNode'],
])('every invariant holds: %s, with %s', (name, fault) => {
  expect(describeFailures(explore(limited(name, [fault])))).toBe('');
});

/** For each check: where the search misses it, and which invariant then breaks. */
const WITNESSES: Record<keyof typeof CHECKS, [scenario: string, faults: FaultName[], broken: string]> = {
  parking: ['surge 1', ['ctrlC'], 'no drain starts after Ctrl-C'],
  canary: ['bad image', [], 'no second host goes'],
  afterHost: ['after-host, surge 0', ['refusingAfterHost'], 'goes on only when the after-host'],
  oneAtATime: ['scale-down', [], 'one host at a time'],
  maxHostsDown: ['maxHostsDown and groupOrder', [], 'maxHostsDown'],
  oneRack: ['racks', [], 'all in one rack'],
  quorum: ['control plane, surge 0', ['failedNode'], 'no drain breaks quorum'],
  minAvailable: ['surge 1', ['failedNode'], "below its strategy's floor"],
  server: ['surge 1', [], 'the server check'],
  data: ['surge 1', [], 'the data check'],
  budgets: ['surge 1', [], 'the budgets check'],
  gate: ['surge 1', [], 'the gate check'],
  window: ['surge 1', ['window'], 'no worker group starts'],
  asPlanned: ['surge 1', [], 'unless it matches the plan'],
  notPaused: ['surge 1', ['foreignPause'], 'somebody else has paused'],
  membersHealthy: ['k0s, surge 0', ['failedNode'], 'only while every member serves'],
  stayersServe: ['scale-down', ['failedNode'], 'no scale-down begins'],
  spares: ['whole cluster', [], 'a host that is not coming'],
  claims: ['growth beside a rollout', [], 'ask for hosts at once'],
  unbrakedHostsDown: ['InPlace', [], 'maxHostsDown'],
  unbrakedRack: ['racks, InPlace', [], 'all in one rack'],
  writeWindow: ['surge 1', ['window'], 'no spec is written in a run that is stopping'],
  controlPlaneAtRest: ['control plane, surge 1', ['outsideDeletion'], 'until every group is held'],
  nonePaused: ['surge 1', ['foreignPause'], 'until every group is held'],
  writeStayersServe: ['scale-down', ['failedNode'], 'no scale-down is written'],
  writeSpares: ['two clusters', [], 'held to wait for a spare'],
  unlistedSpares: ['surge 0', ['newSpare'], 'a spare outside mayWipe'],
  unlistedMember: ['surge 0', ['newSpare'], 'a host outside mayWipe has been claimed'],
  editedSinceVerified: ['surge 1', ['handEdit'], 'edited by hand'],
  lostNewcomers: ['any two faults', ['outsideDeletion', 'outsideDeletion'], 'the second new Machine'],
  unplannedChange: ['surge 1', ['outsideDeletion'], 'for no known cause'],
};

describe('the search fails without the check', () => {
  test.each(Object.keys(CHECKS))('%s', (check) => {
    expect(WITNESSES, 'a new check needs an invariant that shows what it is for').toHaveProperty(check);
    const [name, faults, broken] = WITNESSES[check];
    const checks = { ...CHECKS, [check]: () => 'pass' };
    const result = explore(limited(name, faults), {
      checks,
      until: (invariant) => invariant.includes(broken),
    });
    expect([...result.failures.keys()]).toContainEqual(expect.stringContaining(broken));
  });
});

test('a failure is told as its shortest trace', () => {
  const result = explore(limited('surge 0', []), { checks: { ...CHECKS, gate: () => 'pass' } });
  const lines = describeFailures(result).split('\n');
  expect(lines[0]).toBe('Broken: no drain without a fresh pass of the gate check');
  expect(lines.slice(-2)).toEqual([
    expect.stringMatching(/\d\. its MachineSet deletes web-\d$/),
    expect.stringMatching(/\d\. refit reads, and for "run" decides to let-go web-\d$/),
  ]);
});
