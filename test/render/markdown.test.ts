import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { marked } from 'marked';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { renderMarkdown } from '../../src/render/markdown.js';
import { refit } from '../support/cli.js';
import { examplePlan } from './plans.js';

let fleet;
beforeAll(async () => {
  fleet = await examplePlan('fleet');
});

test('the summary comes first, and diffs and steps are in folds', () => {
  const page = marked.parse(renderMarkdown(fleet));
  expect(page).toMatch(/^<h3>5 clusters: Kubernetes 1.33 → 1.34/);
  expect(page.indexOf('Up to 38 hosts')).toBeLessThan(page.indexOf('<details>'));
  expect(page).toMatch(/<details><summary>3 changes<\/summary>\s*<pre><code class="language-diff">/);
  expect(page).not.toContain('Left out');
});

test('at any limit that the findings fit, it fits, keeps them, and says what it left out', () => {
  const whole = renderMarkdown(fleet).length;
  for (let limit = 2200; limit < whole; limit += 311) {
    const markdown = renderMarkdown(fleet, { limit });
    expect(markdown.length).toBeLessThanOrEqual(limit);
    expect(markdown).toMatch(/Left out to fit the size limit: .*\d+ diff/);
    expect(markdown.split('<details>').length).toBe(markdown.split('</details>').length);
    for (const { code } of fleet.findings) expect(markdown).toContain(code);
  }
});

test('findings outlast the limit itself, and it says so', () => {
  const markdown = renderMarkdown(fleet, { limit: 100 });
  for (const { code } of fleet.findings) expect(markdown).toContain(code);
  expect(markdown).toContain('they alone pass the size limit');
});

test('--max-length sets the limit, and takes only a whole number', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'refit-markdown-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'plan.json'), JSON.stringify(fleet));
  const show = (limit) =>
    refit(['show', 'plan.json', '-o', 'markdown', '--max-length', limit], { cwd: folder });
  const [fitted, refused] = await Promise.all([show('3000'), show('3k')]);
  expect(fitted.stdout).toBe(renderMarkdown(fleet, { limit: 3000 }));
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--max-length takes one whole number'),
  });
});
