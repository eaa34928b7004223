// Bundles the command, the library and the Action. A bundle starts several times faster than the packages in it.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';

const release = process.argv.includes('--release');
if (release) rmSync('dist', { recursive: true, force: true });

const { metafile } = await build({
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts', action: 'src/action/main.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  legalComments: 'linked',
  metafile: true,
  // Some of the packages are CommonJS. One of them, write-file-atomic, seeds its temporary names with __filename.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  define: { 'process.env.NODE_ENV': '"production"', __filename: '"refit"' },
  alias: {
    // yaml's build for Node prints every token, secrets too, when LOG_TOKENS or LOG_STREAM is set.
    yaml: './node_modules/yaml/browser/index.js',
    // ink imports this optional package, which is not installed.
    'react-devtools-core': './scripts/unused.cjs',
    // The Kubernetes client imports this, and it prints a deprecation warning on Node 24.
    'node-fetch': './scripts/unused.cjs',
  },
  logLevel: 'warning',
});
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(Object.values(metafile.outputs)));

if (release) {
  const tsc = ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly'];
  execFileSync(process.execPath, [...tsc, '--outDir', 'dist/types'], { stdio: 'inherit' });
}
