// `npm run search [-- PATTERN [FAULTS]]` explores each scenario whose name matches, with at most that many faults.
// It prints the shortest trace of each failure.

import { describeFailures, explore } from './explore.js';
import { SCENARIOS } from './scenarios.js';

const pattern = new RegExp(process.argv[2] ?? '');
const cpuSeconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
const total = { states: 0, moves: 0 };

function print(name: string, ...cells: (string | number)[]): void {
  const shown = cells.map((cell) => cell.toLocaleString('en', { maximumFractionDigits: 0 }).padStart(12));
  console.log(`${name.padEnd(40)}${shown.join('')}`);
}

print('Scenario', 'States', 'Moves', 'CPU seconds');
for (const scenario of SCENARIOS.filter(({ name }) => pattern.test(name))) {
  const before = cpuSeconds();
  const result = explore({ ...scenario, mostFaults: Number(process.argv[3] ?? scenario.mostFaults) });
  print(scenario.name, result.states, result.moves, cpuSeconds() - before);
  total.states += result.states;
  total.moves += result.moves;
  if (result.failures.size === 0) continue;
  console.log(describeFailures(result));
  process.exitCode = 1;
}
print('All', total.states, total.moves, cpuSeconds());
