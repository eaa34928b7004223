import { once } from 'node:events';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { readFleet } from '../src/model/fleet.js';
import { observeCluster } from '../src/observe/cluster.js';
import { checkDrill, DRILL_FORMS, parseDrill, startDrill } from '../src/simulator/drills.js';
import { messageOf, RefitError } from '../src/support/errors.js';
import { count, listOf } from '../src/support/words.js';
import { findTool, hasServerTools } from '../test/support/tools.js';
import { type RealWorld, realWorld } from '../test/support/world.js';

const SECONDS_PER_HOST = 6;
const USAGE = 'Usage: npm run lab -- [FILE or FOLDER]... [--fault FAULT]...';

function fail(message: string): never {
  console.error(`lab: ${message}`);
  process.exit(1);
}

function readArguments() {
  try {
    const files = { type: 'string', multiple: true } as const;
    const { values, positionals } = parseArgs({
      options: { filename: { ...files, short: 'f' }, 'hardware-csv': { ...files, short: 'z' }, fault: files },
      allowPositionals: true,
    });
    const paths = [...(values.filename ?? []), ...positionals, ...(values['hardware-csv'] ?? [])];
    // npm runs a script in the package's folder, wherever it was typed.
    const typedIn = process.env.INIT_CWD ?? '.';
    return {
      paths: paths.map((path) => resolve(typedIn, path)),
      drills: (values.fault ?? []).map(parseDrill),
    };
  } catch (error) {
    fail(`${messageOf(error)}\n${USAGE}`);
  }
}

const { paths, drills } = readArguments();
if (!hasServerTools)
  fail('kube-apiserver and etcd are needed. Put them on PATH, or install micromamba, mamba or conda.');

// npm and the terminal each pass on Ctrl-C, and the second one must not cut the cleaning up short.
const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
for (const signal of signals) process.on(signal, () => {});
const interrupted = Promise.race(signals.map((signal) => once(process, signal)));

console.error(
  `Starting two API servers and building ${paths.length > 0 ? 'your clusters' : 'the example'}...`,
);
const world = await realWorld({
  files: paths.length > 0 ? paths : 'examples/upgrade/current',
  variables: process.env,
  workload: true,
  minutesPerHost: SECONDS_PER_HOST / 60,
}).catch((error) => fail(messageOf(error)));

try {
  await serve(world);
} catch (error) {
  if (!(error instanceof RefitError)) throw error;
  console.error(`lab: ${error.message}`);
  process.exitCode = 1;
} finally {
  await world.stop();
}

async function serve({ api, faults, kubeconfig }: RealWorld): Promise<void> {
  const fleet = readFleet((await observeCluster(api)).objects);
  const names = [...fleet.clusters.values()].map(({ name }) => name);
  if (names.length === 0)
    throw new RefitError('usage', 'the files describe no cluster that the lab can build.');
  const inject = (drill: (typeof drills)[number]) => {
    checkDrill(drill, { hosts: [...fleet.hosts.keys()] });
    startDrill(drill, faults);
  };
  drills.forEach(inject);

  console.log(`
Up: ${listOf(names)}, with ${count(fleet.hosts.size, 'host')}. The API servers are real. The controllers and hosts
are simulated, and a host takes ${SECONDS_PER_HOST} seconds to replace. In another terminal:

  export KUBECONFIG=${kubeconfig}

  bin/refit.js plan -f ${paths.length > 0 ? 'YOUR-EDITED-FILES' : 'examples/upgrade/desired'} --out plan.json
  bin/refit.js apply plan.json
  bin/refit.js status
  ${findTool('kubectl') ?? 'kubectl'} get machines.cluster.x-k8s.io -A --watch

To break something, type one of these here: ${DRILL_FORMS.join(', ')}.
"repair" mends it all. Ctrl-C stops the lab and deletes its data.`);

  const typed = createInterface({ input: process.stdin }).on('line', (line) => {
    if (line.trim() === '') return;
    try {
      if (line.trim() === 'repair') faults.repair();
      else inject(parseDrill(line));
      console.log(`Done: ${line.trim()}`);
    } catch (error) {
      console.error(messageOf(error));
    }
  });
  await interrupted;
  typed.close();
}
