import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { anyStepSchema } from '../src/plan/step.js';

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
/** What a file's imports name, types included. */
const namedBy = (file) =>
  [...codeOf(file).matchAll(/'(\.[^']*)\.js'/g)].map(([, path]) => `${join(dirname(file), path)}.ts`);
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
  /^(?!src\/|(zod|semver|yaml|json-canonicalize|fastest-levenshtein|rfc6902|re2js|@cfworker.json-schema|node:(crypto|net))(\/|$))/;
const AMBIENT =
  /\bDate\.now\b|\bnew Date\b(?!\([^)])|\bMath\.random\b|\brandom(UUID|Bytes|Int)\b|\b(console|performance|process)\.\w|\bset(Timeout|Interval)\(|\blocaleCompare\(|\btoLocale\w+\(/;
const SOCKETS =
  /from 'node:(https?|http2|tls|dgram)'|^import (?!\{ isIP \}).* from 'node:net'|'undici'|(?<![#.\w])fetch\(/m;

const SEAMS = ['hosts', 'control-planes', 'managers'];
const PURE = under('planner', 'rollout', 'model', 'api', 'secrets', ...SEAMS);

test('the planner, the model and the seams reach no I/O', () => {
  expect(chainsTo(IO, PURE)).toEqual([]);
  expect(chainsTo(IMPURE_MODULE, PURE)).toEqual([]);
  expect(chainsTo(IO, ['src/engine/plan.ts'])).not.toEqual([]);
  expect(chainsTo(IMPURE_MODULE, ['src/plan/file.ts'])).not.toEqual([]);
});

test('they use no clock, randomness, locale, environment or console', () => {
  const isAmbient = (file) => file.startsWith('src/') && AMBIENT.test(codeOf(file));
  expect([...reach(PURE).keys()].filter(isAmbient)).toEqual([]);
  expect(isAmbient('src/support/clock.ts')).toBe(true);
});

/** The folder reaches no such file, and names none even for a type. */
function expectApart(folder, forbidden) {
  const files = under(folder);
  expect(files.length).toBeGreaterThan(0);
  expect(chainsTo(forbidden, files)).toEqual([]);
  expect(files.flatMap(namedBy).filter((file) => forbidden.test(file))).toEqual([]);
}

test('the simulator takes nothing from the planner, the applier, the views or the seams, not even a type', () => {
  expectApart('simulator', new RegExp(`^src/(planner|applier|rollout|api|${SEAMS.join('|')})/`));
});

test("upstream's objects are described without the seams, the planner or the plan", () => {
  expectApart('api', new RegExp(`^src/(planner|plan|${SEAMS.join('|')})/`));
});

/** `tinkerbell` for the files under src/hosts/tinkerbell/. */
const implementationOf = (file) => new RegExp(`^src/(?:${SEAMS.join('|')})/([^/]+)/`).exec(file)?.[1];
const isRegistry = (file) => new RegExp(`^src/(${SEAMS.join('|')})/(registry|planners)\\.ts$`).test(file);
/** The steps that install a release of EKS Anywhere, or upgrade its Tinkerbell stack, are about nothing else. */
const STACK = /^src\/(planner|model|observe|repository|cli|plan\/steps|applier\/handlers)\/(stack|release)/;

test('only a registry imports an implementation', () => {
  const mayImport = (file, name) =>
    isRegistry(file) ||
    implementationOf(file) === name ||
    // Handlers write, so they lie outside the pure folders.
    file === `src/applier/handlers/${name}.ts` ||
    // EKS Anywhere is built on these two.
    (implementationOf(file) === 'eks-anywhere' && ['tinkerbell', 'kubeadm'].includes(name)) ||
    (STACK.test(file) && name === 'eks-anywhere');
  const imports = files.flatMap((file) =>
    namedBy(file)
      .filter(implementationOf)
      .map((target) => [file, target]),
  );
  expect(imports.length).toBeGreaterThan(0);
  expect(imports.filter(([file, target]) => !mayImport(file, implementationOf(target)))).toEqual([]);
});

test('the readers of files know nothing of repositories or of what uses their result', () => {
  const named = foldersOf(under('inputs').flatMap(namedBy));
  expect(named).toEqual(['api', 'inputs', 'kube', 'managers', 'model', 'secrets', 'support']);
});

test('reading a fleet loads no planner', () => {
  expect(chainsTo(/^src\/planner\/|\/planners\.ts$/, ['src/model/fleet.ts'])).toEqual([]);
});

const UPSTREAM_NAME =
  /tinkerbell|rufio|metal3|baremetalhost|kubeadm|rke2|k3s|kthrees|(?<!da)talos|k0s|kamaji|eksa|eks.anywhere|anywhere\.eks/i;
/** Tinkerbell's kind of host, as a finding or a comparison would spell it. */
const HOST_KIND = /`Hardware\/|== 'Hardware'/;

/** Besides the simulator, the registries and the implementations themselves. */
const MAY_NAME_UPSTREAM = {
  "upstream's kinds, labels and fields, as tables":
    /^src\/(kube\/(kinds|control-plane-kinds|names)|api\/(tinkerbell|conversion|specs\/.*))\.ts$/,
  'the plan format: a manager and a step kind, with its handler':
    /^src\/(plan\/(cluster|step|step-traits|steps\/kubeadm)|applier\/handlers\/(index|kubeadm))\.ts$/,
  'releases and the Tinkerbell stack': STACK,
  'provider upgrades, which know providers by name':
    /^src\/(planner\/providers\/|model\/provider|observe\/providers|repository\/built-in)/,
  'where secrets lie, and which CRD holds the key to them':
    /^src\/(secrets\/(places|key)|planner\/secrets)\.ts$/,
};

test('the rest of the code names no inventory, control plane or manager', () => {
  const naming = files.filter((file) => [UPSTREAM_NAME, HOST_KIND].some((name) => name.test(codeOf(file))));
  const isOwn = (file) =>
    /^(tinkerbell|metal3|kubeadm|rke2|k3s|talos|k0s|hosted|eks-anywhere)$/.test(implementationOf(file)) ||
    isRegistry(file) ||
    file.startsWith('src/simulator/');
  const rest = naming.filter((file) => !isOwn(file));
  const exceptions = Object.values(MAY_NAME_UPSTREAM);
  expect(rest.filter((file) => !exceptions.some((pattern) => pattern.test(file)))).toEqual([]);
  expect(exceptions.filter((pattern) => !rest.some((file) => pattern.test(file)))).toEqual([]);
});

test("only a step's own planner and handler, and the table of traits, branch on its kind", () => {
  const kinds = anyStepSchema.options.map(({ shape }) => shape.kind.value.replace('.', '\\.')).join('|');
  // Any mention of a kind, except to make a step or to name its type.
  const mention = new RegExp(`(?<!kind: |StepOf<)'(${kinds})'|step\\.kind\\.\\w+\\(`);
  const branching = files.filter((file) => mention.test(codeOf(file)));
  const own = /^src\/(planner\/(schedule|stack|release)\/|applier\/(handlers|rollout)\/|plan\/step)/;
  expect(branching.length).toBeGreaterThan(0);
  expect(branching.filter((file) => !own.test(file))).toEqual([]);
});

test('only the Kubernetes client, the provider repositories and the Action make requests', () => {
  expect(foldersOf(files.filter((file) => SOCKETS.test(codeOf(file))))).toEqual([
    'action',
    'kube',
    'repository',
  ]);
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

test('nothing but the commands and their views knows of sites', () => {
  const users = files.filter((file) => namedBy(file).some((target) => target.startsWith('src/sites/')));
  expect(users.length).toBeGreaterThan(0);
  expect(
    users.filter((file) => !/^src\/(sites|cli\/fleet|render\/sites|action)\/|^src\/index\.ts$/.test(file)),
  ).toEqual([]);
});
