import { once } from 'node:events';
import { findTool, hasServerTools } from '../test/support/tools.js';
import { realWorld } from '../test/support/world.js';

const SECONDS_PER_HOST = 6;

if (!hasServerTools) {
  console.error(
    'The lab needs kube-apiserver and etcd. Put them on PATH, or install micromamba, mamba or conda.',
  );
  process.exit(1);
}

// npm and the terminal each pass on Ctrl-C, and the second one must not cut the cleaning up short.
const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
for (const signal of signals) process.on(signal, () => {});
const interrupted = Promise.race(signals.map((signal) => once(process, signal)));

console.error('Starting two API servers and building the example cluster...');
const world = await realWorld({
  files: 'examples/upgrade/current',
  workload: true,
  minutesPerHost: SECONDS_PER_HOST / 60,
});

console.log(`
The cluster "prod" is up. The API servers are real. The controllers and hosts are simulated,
and a host takes ${SECONDS_PER_HOST} seconds to replace. In another terminal:

  export KUBECONFIG=${world.kubeconfig}

  bin/refit.js plan -f examples/upgrade/desired --out plan.json
  bin/refit.js apply plan.json
  bin/refit.js status
  ${findTool('kubectl') ?? 'kubectl'} get machines.cluster.x-k8s.io -n eksa-system --watch

Ctrl-C stops the lab and deletes its data.`);

await interrupted;
await world.stop();
