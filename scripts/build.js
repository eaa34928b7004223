// Bundles the CLI and the library. A bundle starts several times faster than the packages it is made of.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';
import { trimDependencies } from './trim.js';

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
  // write-file-atomic is CommonJS, and seeds its temporary names with __filename.
  define: { 'process.env.NODE_ENV': '"production"', __filename: 'import.meta.url' },
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  // This build of yaml leaves out a debugging switch that is read at every token, and that would print secrets.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  plugins: [trimDependencies],
  logLevel: 'warning',
});
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(metafile));

if (release) {
  const tsc = ['node_modules/typescript/bin/tsc', '--declaration', '--emitDeclarationOnly'];
  execFileSync(process.execPath, [...tsc, '--outDir', 'dist/types'], { stdio: 'inherit' });
}
