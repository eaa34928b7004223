import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { renderHtml } from '../../src/render/html.js';
import { renderReport } from '../../src/render/report.js';
import { planBetween } from '../schedule/plans.js';
import { hasBrowser, startBrowser } from './browser.js';
import { edgeFleet, examplePlan } from './plans.js';
import { plantedRun } from './planted.js';

test('the disk of a machine that is replaced on hosts unknown is not said to be kept', async () => {
  const page = renderHtml(await examplePlan('cluster-class'));
  expect(page).toMatch(/shop-web-m1<.*<td>unknown<\/td><\/tr>/);
  expect(page).not.toContain('<td>kept</td>');
  expect(page.match(/class="node danger/g)).toHaveLength(4);
});

describe.skipIf(!hasBrowser)('in Chromium', () => {
  let browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });
  afterAll(() => browser?.stop());

  test('a plan opens offline with all of its parts, and its hosts can be filtered', async () => {
    const plan = await examplePlan('upgrade');
    const { page, complaints } = await browser.open(renderHtml(plan));
    expect(await page.locator('header').innerText()).toContain(plan.digest);
    expect(await page.locator('.timeline .bar').count()).toBe(4);
    expect(await page.locator('svg .node').count()).toBe(plan.steps.length);
    expect(await page.locator('tr', { hasText: 'type=general' }).innerText()).toMatch(
      /2\s+2\s+none\s+n-05 n-06/,
    );

    await page.getByLabel('Filter hosts').fill('GPU spare');
    expect(await page.locator('.filterable tbody tr:visible code').allInnerTexts()).toEqual(['gpu-04']);
    expect(await page.locator('output').innerText()).toBe('1 of 16');

    await page.setViewportSize({ width: 400, height: 800 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(400);
    expect(complaints).toEqual([]);
  });

  test('a plan for 200 clusters is a short page, and in print no host is scrolled out of sight', async () => {
    const { page } = await browser.open(renderHtml(planBetween(edgeFleet(200))));
    expect(await page.evaluate('document.body.scrollHeight')).toBeLessThan(6000);
    expect(await page.locator('.timeline').textContent()).toContain('wave 1, 1 cluster');
    expect(await page.locator('.filterable tbody tr').count()).toBe(1003);

    const hidden = () => page.locator('.scroll').evaluate((box) => box.scrollHeight - box.clientHeight);
    expect(await hidden()).toBeGreaterThan(0);
    await page.emulateMedia({ media: 'print' });
    expect(await hidden()).toBe(0);
  });

  test('planted markup is read as text', async () => {
    const { plan, record } = await plantedRun();
    for (const html of [renderHtml(plan), renderReport(plan, record, 'html')]) {
      const { page, complaints } = await browser.open(html);
      expect(await page.locator('body').textContent()).toContain('<img src=x onerror=alert(1)>');
      expect(await page.locator('img, a, [onerror]').count()).toBe(0);
      expect(complaints).toEqual([]);
    }
  });

  test("a script that did get into the page would be refused by the page's policy", async () => {
    const html = renderHtml(await examplePlan('upgrade'));
    const { page, complaints } = await browser.open(
      html.replace('<main>', '<script>document.title = "ran"</script>'),
    );
    expect(await page.title()).toMatch(/^refit plan/);
    expect(complaints.join()).toContain('Content Security Policy');
  });
});
