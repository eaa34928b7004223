import { marked } from 'marked';
import { beforeAll, expect, test } from 'vitest';
import { renderDot } from '../../src/render/dot.js';
import { eventLine } from '../../src/render/events.js';
import { renderHtml } from '../../src/render/html.js';
import { panelLines } from '../../src/render/live/panel.js';
import { RunProgress } from '../../src/render/live/progress.js';
import { renderMarkdown } from '../../src/render/markdown.js';
import { renderReport } from '../../src/render/report.js';
import { paletteOf } from '../../src/render/terminal.js';
import { renderText } from '../../src/render/text.js';
import { plantedRun } from './planted.js';

let run;
beforeAll(async () => {
  run = await plantedRun();
});

const views = {
  text: () => renderText(run.plan, { color: false, width: 2000 }),
  markdown: () => renderMarkdown(run.plan, { limit: Number.POSITIVE_INFINITY }),
  html: () => renderHtml(run.plan),
  dot: () => renderDot(run.plan),
  'text report': () => renderReport(run.plan, run.record, 'text'),
  'markdown report': () => renderReport(run.plan, run.record, 'markdown'),
  'html report': () => renderReport(run.plan, run.record, 'html'),
  events: () => run.events.map((event) => eventLine(event, run.plan, { color: false })).join('\n'),
  live: () => {
    const progress = new RunProgress(run.plan);
    for (const event of run.events) progress.update(event);
    const screens = [40, 4].map((rows) => ({ colors: paletteOf(false), columns: 2000, rows }));
    return screens.flatMap((screen) => panelLines(run.plan, progress, progress.now, screen)).join('\n');
  },
};

const tagsIn = (html: string) => new Set([...html.matchAll(/<([a-z!][\w-]*)/g)].map(([, name]) => name));

test.each(Object.keys(views))(
  'in %s, planted text shows, controls no terminal, and starts no line',
  (name) => {
    const shown = views[name]();
    expect(shown).toContain('PLANTED');
    expect(shown).not.toMatch(/(?!\n)[\p{Cc}\p{Bidi_Control}]/u);
    expect(shown).not.toMatch(/^# FORGED/m);
  },
);

test.each(['markdown', 'markdown report'])(
  'in %s, it makes no markup, link, mention or table cell',
  (name) => {
    const page = marked.parse(views[name]());
    const own = 'h3 h4 p br strong sub code pre blockquote ul li details summary table thead tbody tr th td';
    expect([...tagsIn(page)].filter((tag) => !own.split(' ').includes(tag))).toEqual([]);
    expect(page.split('<details>').length).toBe(page.split('</details>').length);
    expect(page.replace(/<code.*?<\/code>/gs, '')).not.toMatch(/@someone|#1\b|\$1\$/);
    // A cell that was split, or a comment that was opened, would lose the end of the text.
    expect(page.match(/FORGED/g)).toHaveLength(views[name]().match(/FORGED/g).length);
  },
);

test.each(['html', 'html report'])('in %s, it makes no element', (name) => {
  const page = views[name]();
  expect(tagsIn(page)).not.toContain('img');
  expect(page).not.toContain('<!--');
  expect(page.match(/<\/?(script|style)>/g)).toEqual(['<style>', '</style>', '<script>', '</script>']);
});

test('in DOT, it stays within its strings', () => {
  expect(views.dot().replace(/"(?:[^"\\]|\\.)*"/g, '')).not.toMatch(/PLANTED|FORGED|img|"/);
});
