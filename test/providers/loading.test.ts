import { build } from 'esbuild';
import { expect, test } from 'vitest';

test("planning and applying load the repositories' code and helm's only on demand", async () => {
  const loaded = new Set(['src/cli/plan.ts', 'src/cli/apply.ts']);
  const { metafile } = await build({
    entryPoints: [...loaded],
    bundle: true,
    write: false,
    outdir: 'unused',
    metafile: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
  });
  for (const file of loaded) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) {
      if (kind === 'import-statement') loaded.add(path);
    }
  }
  expect(loaded).toContain('src/planner/providers/index.ts');
  expect([...loaded].filter((file) => /^src\/(repository|helm)\/|^undici/.test(file))).toEqual([]);
});
