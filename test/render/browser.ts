import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { findTool } from '../support/tools.js';

const executablePath = ['chromium', 'chromium-browser', 'google-chrome'].map(findTool).find(Boolean);

export const hasBrowser = executablePath !== undefined;
if (!hasBrowser)
  console.warn('SKIPPED: the tests that open HTML in a browser. Put chromium on PATH to run them.');

export async function startBrowser() {
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  const folder = mkdtempSync(join(tmpdir(), 'refit-html-'));
  let opened = 0;
  return {
    /** `complaints` gathers all that the browser logs, a refusal by the page's policy included, and all it fetches. */
    async open(html: string) {
      const file = join(folder, `${opened++}.html`);
      writeFileSync(file, html);
      const url = pathToFileURL(file).href;
      const page = await browser.newPage({ offline: true });
      const complaints: string[] = [];
      page.on('console', (message) => complaints.push(message.text()));
      page.on('pageerror', (error) => complaints.push(error.message));
      page.on('request', (request) => request.url() !== url && complaints.push(`fetched ${request.url()}`));
      await page.goto(url);
      return { page, complaints };
    },
    async stop() {
      await browser.close();
      rmSync(folder, { recursive: true });
    },
  };
}
