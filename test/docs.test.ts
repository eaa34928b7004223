import { existsSync, mkdtempSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasServerTools } from './support/api-server.js';
import { refit } from './support/cli.js';
import { realWorld } from './support/world.js';

const PAGES = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)];
const read = (path) => readFileSync(path, 'utf8');

/** The refit commands in a page's shell blocks. A comment such as `# exit 3` gives the exit code to expect. */
function commandsIn(page) {
  const lines = [...read(page).matchAll(/^```sh\n(.*?)^```/gms)].flatMap(([, block]) =>
    block.replaceAll('\\\n', '').split('\n'),
  );
  return lines
    .filter((line) => line.startsWith('refit '))
    .map((line) => ({
      line,
      args: line
        .replace(/\s+(#|>).*/, '')
        .split(/\s+/)
        .slice(1),
      code: Number(/# exit (\d)/.exec(line)?.[1] ?? 0),
    }));
}

function folderWithExamples() {
  const cwd = mkdtempSync(join(tmpdir(), 'refit-docs-'));
  symlinkSync(resolve('examples'), join(cwd, 'examples'));
  return cwd;
}

test.skipIf(!hasServerTools)(
  'the tutorial runs from top to bottom against the lab',
  async () => {
    const world = await realWorld({ files: 'examples/upgrade/current' });
    try {
      const options = { cwd: folderWithExamples(), env: { KUBECONFIG: world.kubeconfig } };
      for (const { line, args, code } of commandsIn('docs/tutorial.md')) {
        const result = await refit(args, options);
        expect(result.code, `${line}\n${result.stderr}`).toBe(code);
      }
      expect(world.log.drained).toHaveLength(12);
    } finally {
      await world.stop();
    }
  },
  600_000,
);

describe.each(PAGES.filter((page) => page !== 'docs/tutorial.md' && commandsIn(page).length > 0))(
  '%s',
  (page) => {
    // Those on the reader's own files and cluster can get no further than finding that they are missing.
    test.each(commandsIn(page))('$line', async ({ args, code }) => {
      const result = await refit(args, { cwd: folderWithExamples() });
      if (args.some((arg) => arg.startsWith('examples/'))) expect(result.code, result.stderr).toBe(code);
      else expect(result.stderr).toMatch(/no such file|is not found|not a folder|no kubeconfig/i);
    });
  },
);

test("the README's plan is the example's", async () => {
  const [, shown] = /```text\n(.*?)```/s.exec(read('README.md'));
  const { stdout } = await refit([
    'plan',
    '-f',
    'examples/upgrade/desired',
    '--current',
    'examples/upgrade/current',
  ]);
  expect(stdout.slice(0, shown.length)).toBe(shown);
});

test('every link leads somewhere', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the finding codes in the manual are those in the source', () => {
  const files = readdirSync('src', { recursive: true }).filter((name) => name.endsWith('.ts'));
  const source = files.map((name) => read(join('src', name))).join('\n');
  const documented = [...read('docs/findings.md').matchAll(/^\| `([a-z-]+)`/gm)].map(([, code]) => code);
  const emitted = [...source.matchAll(/\b(?:blocker|warning|note)\(\s*'([a-z-]+)'/g)].map(([, code]) => code);
  expect(emitted.filter((code) => !documented.includes(code))).toEqual([]);
  expect(documented.filter((code) => !source.includes(`'${code}'`))).toEqual([]);
});
