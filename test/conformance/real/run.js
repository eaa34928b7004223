// `npm run conformance`. Upstream's webhook servers bind every interface, so all runs in a network namespace that has
// only loopback. Arguments go to vitest.
import { spawnSync } from 'node:child_process';
import { CLUSTER_API, missingFrom } from './programs.js';

function fail(message) {
  console.error(message);
  process.exit(1);
}

const confined = (...command) => [
  ...['--map-root-user', '--net', '--pid', '--fork', '--kill-child', '--mount-proc'],
  ...['sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...command],
];

const missing = missingFrom(process.env.REFIT_CONTROLLERS, CLUSTER_API);
if (missing) fail(missing);

const trial = spawnSync('unshare', confined('true'), { encoding: 'utf8' });
if (trial.status !== 0) {
  const reason = trial.error?.message ?? trial.stderr.trim();
  fail(`The controllers need a network namespace, made with Linux's unshare and ip. That failed: ${reason}`);
}

// Nothing can be downloaded from inside the namespace.
const tools = "import('./test/support/tools.ts').then(({ installTools }) => installTools())";
if (spawnSync(process.execPath, ['--import', 'tsx', '--eval', tools], { stdio: 'inherit' }).status !== 0)
  process.exit(1);

const vitest = [
  'node_modules/vitest/vitest.mjs',
  'run',
  '--config',
  'test/conformance/real/vitest.config.ts',
];
const { status } = spawnSync('unshare', confined(process.execPath, ...vitest, ...process.argv.slice(2)), {
  stdio: 'inherit',
});
process.exit(status ?? 1);
