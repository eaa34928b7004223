import { readdirSync, readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

const files = readdirSync('src', { recursive: true })
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => `src/${file}`);

// What each file imports when it runs. An import of types alone leaves no trace here.
const { metafile } = await build({
  stdin: { contents: files.map((file) => `import './${file}';`).join('\n'), resolveDir: '.' },
  bundle: true,
  write: false,
  outdir: 'unused',
  metafile: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  tsconfigRaw: {},
});
const importsOf = (file) => metafile.inputs[file]?.imports.map(({ path }) => path) ?? [];
const under = (...folders) => files.filter((file) => folders.some((name) => file.startsWith(`src/${name}/`)));
const codeOf = (file) => readFileSync(file, 'utf8').replace(/^\s*(\/\/|\/?\*).*/gm, '');
const foldersOf = (found) => [...new Set(found.map((file) => file.split('/')[1]))].sort();

/** Everything that these files import, however indirectly, each with the chain that leads to it. */
function reach(roots) {
  const chains = new Map(roots.map((root) => [root, root]));
  for (const [file, chain] of chains) {
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, `${chain} -> ${next}`);
  }
  return chains;
}

const chainsTo = (pattern, roots) =>
  [...reach(roots)].flatMap(([to, chain]) => (pattern.test(to) ? chain : []));

const IO =
  /^src\/(inputs|observe|applier|repository|helm|engine|cli|simulator)\/|^src\/kube\/(client|transport)/;
/** Every other module, Node's or a package, counts as I/O until it is listed. Of `node:net`, `isIP` is used. */
const IMPURE_MODULE =
  /^(?!src\/|(zod|semver|yaml|json-canonicalize|fastest-levenshtein|rfc6902|@cfworker.json-schema|node:(crypto|net))(\/|$))/;
const AMBIENT =
  /\bDate\.now\b|\bnew Date\b(?!\([^)])|\bMath\.random\b|\brandom(UUID|Bytes|Int)\b|\b(console|performance|process)\.\w|\bset(Timeout|Interval)\(|\blocaleCompare\(|\btoLocale\w+\(/;
const SOCKETS =
  /from 'node:(https?|http2|tls|dgram)'|^import (?!\{ isIP \}).* from 'node:net'|'undici'|(?<![#.\w])fetch\(/m;

test('the planner reaches no I/O', () => {
  expect(chainsTo(IO, under('planner'))).toEqual([]);
  expect(chainsTo(IMPURE_MODULE, under('planner'))).toEqual([]);
  expect(chainsTo(IO, ['src/engine/plan.ts'])).not.toEqual([]);
  expect(chainsTo(IMPURE_MODULE, ['src/plan/file.ts'])).not.toEqual([]);
});

test('the planner uses no clock, randomness, locale, environment or console', () => {
  const isAmbient = (file) => file.startsWith('src/') && AMBIENT.test(codeOf(file));
  expect([...reach(under('planner')).keys()].filter(isAmbient)).toEqual([]);
  expect(isAmbient('src/support/clock.ts')).toBe(true);
});

test('the simulator takes nothing from the planner or the applier, not even a type', () => {
  expect(under('simulator').length).toBeGreaterThan(0);
  expect(chainsTo(/^src\/(planner|applier)\//, under('simulator'))).toEqual([]);
  expect(under('simulator').filter((file) => /\.\.\/(planner|applier)\//.test(codeOf(file)))).toEqual([]);
});

test('only the Kubernetes client, the provider repositories and the Action make requests', () => {
  expect(foldersOf(files.filter((file) => SOCKETS.test(codeOf(file))))).toEqual([
    'action',
    'kube',
    'repository',
  ]);
});

test('no file imports itself, however indirectly', () => {
  expect(files.flatMap((file) => reach(importsOf(file)).get(file) ?? [])).toEqual([]);
});

test("planning and applying load the repositories' code and helm's only on demand", () => {
  const loaded = new Set(['src/cli/plan.ts', 'src/cli/apply.ts']);
  for (const file of loaded) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) {
      if (kind === 'import-statement') loaded.add(path);
    }
  }
  expect(loaded).toContain('src/planner/providers/index.ts');
  expect([...loaded].filter((file) => /^src\/(repository|helm)\/|^undici/.test(file))).toEqual([]);
});
