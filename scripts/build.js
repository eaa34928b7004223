// Bundles the CLI and the library. A bundle starts several times faster than the packages it is made of.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { asScript, withoutLazyImports } from './as-script.js';
import { licencesOf } from './licences.js';
import { trimDependencies } from './trim.js';

const release = process.argv.includes('--release');
// Bytecode must never outlive the script that it was compiled from.
rmSync(release ? 'dist' : 'dist/cli', { recursive: true, force: true });

function bundle(options, ...plugins) {
  return build({
    outdir: 'dist',
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    legalComments: 'linked',
    metafile: true,
    // write-file-atomic is CommonJS, and seeds its temporary names with __filename.
    define: { 'process.env.NODE_ENV': '"production"', __filename: '"refit"' },
    // yaml's build for Node prints every token, secrets too, when LOG_TOKENS or LOG_STREAM is set.
    alias: { yaml: './node_modules/yaml/browser/index.js' },
    plugins: [trimDependencies, ...plugins],
    logLevel: 'warning',
    ...options,
  });
}

const bundles = await Promise.all([
  bundle({
    entryPoints: { index: 'src/index.ts', action: 'src/action/main.ts' },
    splitting: true,
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
    },
  }),
  bundle({ entryPoints: { 'cli/commands': 'src/cli/main.ts' } }, asScript),
  bundle({ entryPoints: { 'cli/usage': 'src/cli/main.ts' } }, asScript, withoutLazyImports),
]);
const outputs = bundles.flatMap(({ metafile }) => Object.values(metafile.outputs));
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(outputs));

execFileSync(process.execPath, ['scripts/precompile.js'], { stdio: ['ignore', 'ignore', 'inherit'] });

if (release) {
  const tsc = ['node_modules/typescript/bin/tsc', '--declaration', '--emitDeclarationOnly'];
  execFileSync(process.execPath, [...tsc, '--outDir', 'dist/types'], { stdio: 'inherit' });
}
