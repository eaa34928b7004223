// Installs the committed tree as a user would, from a tarball and from git, and uses it. It works on a clone.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const scratch = mkdtempSync(join(tmpdir(), 'refit-install-'));
const clone = join(scratch, 'clone');
// `npm run` tells its children where this tree is, and they must not know.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(package|config_(local_)?prefix)/.test(name),
);
const env = { ...Object.fromEntries(inherited), KUBECONFIG: devNull, KUBERNETES_SERVICE_HOST: '' };

function run(cwd, program, ...args) {
  try {
    return execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

const npm = (cwd, ...args) => run(cwd, 'npm', ...args, '--no-audit', '--no-fund', '--prefer-offline');

function checkCommand(project) {
  const refit = (line) => run(project, join(project, 'node_modules/.bin/refit'), ...line.split(' '));
  const planned = refit(
    'plan -f examples/upgrade/desired --current examples/upgrade/current --out plan.json',
  );
  assert.match(planned, /12 nodes will be replaced/);
  assert.match(refit('apply plan.json --rehearse --json'), /"outcome":"done"/);
}

/** The manual's own example, with no types installed but those that the package brings. */
function checkLibrary(project) {
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync(join(clone, 'docs/library.md'), 'utf8'));
  writeFileSync(join(project, 'example.ts'), example);
  // Were the types to decay to `any`, this line would compile, and that is an error.
  const misuse =
    "import type { Step } from 'refit';\n// @ts-expect-error\nexport const kind: Step['kind'] = 'x';\n";
  writeFileSync(join(project, 'misuse.ts'), misuse);
  const compilerOptions = {
    strict: true,
    skipLibCheck: false,
    module: 'nodenext',
    target: 'es2023',
    types: [],
  };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['*.ts'] }));
  run(project, process.execPath, join(clone, 'node_modules/typescript/bin/tsc'));
  assert.match(run(project, process.execPath, 'example.js'), /12 nodes will be replaced.*^done$/ms);
}

function checkInstall(route, source) {
  const project = join(scratch, route);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  npm(project, 'install', source);
  const installed = join(project, 'node_modules/refit');
  cpSync(join(installed, 'examples'), join(project, 'examples'), { recursive: true });
  assert.match(
    readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8'),
    /^yargs \d.*Copyright/ms,
  );
  checkCommand(project);
  checkLibrary(project);
  console.log(`From ${route}: the command plans and rehearses, and the library compiles and runs.`);
}

try {
  run(scratch, 'git', 'clone', '--quiet', fileURLToPath(new URL('..', import.meta.url)), clone);
  npm(clone, 'ci', '--include=dev', '--ignore-scripts');
  npm(clone, 'pack', '--pack-destination', scratch);
  const tarball = readdirSync(scratch).find((file) => file.endsWith('.tgz'));
  checkInstall('tarball', join(scratch, tarball));
  checkInstall('git', `git+${pathToFileURL(clone)}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
