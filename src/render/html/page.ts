import { createHash } from 'node:crypto';
import type { Fact, Tone } from '../view/summary.js';
import { type Content, html, Markup } from './markup.js';
import { STYLE } from './style.js';

/** Filters a table's rows. The row count is printed too, so that a filtered table is not mistaken for the full one. */
const FILTER_SCRIPT = `
for (const box of document.querySelectorAll('.filterable')) {
  const input = box.querySelector('input');
  const rows = [...box.querySelectorAll('tbody tr')];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(' ').toLowerCase());
  input.addEventListener('input', () => {
    const words = input.value.toLowerCase().split(' ');
    rows.forEach((row, index) => { row.hidden = !words.every((word) => texts[index].includes(word)); });
    box.querySelector('output').textContent = rows.filter((row) => !row.hidden).length + ' of ' + rows.length;
  });
}
`;

const MAX_ROWS_WITHOUT_SCROLLING = 40;

function hashOf(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
}

/** A self-contained page. Its Content Security Policy allows only the inline style and script. */
export function page(header: { kind: string; digest: string; headline: string }, body: Content): string {
  const policy = `default-src 'none'; style-src ${hashOf(STYLE)}; script-src ${hashOf(FILTER_SCRIPT)}; base-uri 'none'; form-action 'none'`;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${new Markup(policy)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${header.kind}: ${header.headline}</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
<header>
<small>${header.kind} <code>${header.digest}</code></small>
<h1>${header.headline}</h1>
</header>
<main>
${body}
</main>
<script>${new Markup(FILTER_SCRIPT)}</script>
</body>
</html>
`.source;
}

/** A titled section. It is left out when its contents are empty. */
export function part(title: Content, ...contents: Content[]): Content {
  const body = html`${contents}`;
  return body.source !== '' && html`<section><h2>${title}</h2>\n${body}</section>\n`;
}

/** Stops the browser from wrapping a name such as `n-06` at its hyphen, where it could be misread as another host. */
export function unbroken(text: string): Content {
  return text
    .split(/(\S*-\S*)/)
    .map((piece, index) => (index % 2 ? html`<span class="word">${piece}</span>` : piece));
}

export function callout(tone: Tone, content: Content): Markup {
  return html`<p class="callout ${tone}">${content}</p>\n`;
}

export function factList(facts: Fact[]): Content {
  const items = facts.map(
    ({ label, tone, lines }) =>
      html`<div class="${tone}"><dt>${label}</dt>${lines.map((line) => html`<dd>${unbroken(line)}</dd>`)}</div>\n`,
  );
  return facts.length > 0 && html`<dl class="facts">${items}</dl>\n`;
}

function bareTable(head: string[], rows: Content[][]): Markup {
  return html`<table><thead><tr>${head.map((cell) => html`<th>${cell}</th>`)}</tr></thead><tbody>
${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>\n`)}</tbody></table>`;
}

export function table(head: string[], rows: Content[][]): Content {
  return rows.length > 0 && html`<div class="wide">${bareTable(head, rows)}</div>\n`;
}

export function filterableTable(noun: string, head: string[], rows: Content[][]): Content {
  return (
    rows.length > 0 &&
    html`<div class="filterable">
<p><input type="search" aria-label="Filter ${noun}" placeholder="Filter ${noun}"><small><output>${rows.length}</output> ${noun}</small></p>
<div class="${rows.length > MAX_ROWS_WITHOUT_SCROLLING ? 'scroll' : 'wide'}">${bareTable(head, rows)}</div></div>\n`
  );
}
