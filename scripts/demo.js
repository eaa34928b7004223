// Plans the example upgrade from files and rehearses it. It needs no cluster.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const folder = mkdtempSync(join(tmpdir(), 'refit-demo-'));
const plan = join(folder, 'plan.json');

function refit(args, stdout) {
  console.error(`\n$ refit ${args.join(' ').replace(plan, 'plan.json')}\n`);
  return spawnSync(process.execPath, ['bin/refit.js', ...args], { stdio: ['ignore', stdout, 'inherit'] })
    .status;
}

// Apply begins by showing the plan, so once is enough.
const files = ['-f', 'examples/upgrade/desired', '--current', 'examples/upgrade/current'];
process.exitCode =
  refit(['plan', ...files, '--out', plan], 'ignore') || refit(['apply', plan, '--rehearse'], 'inherit');
rmSync(folder, { recursive: true });
