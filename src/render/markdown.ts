import { groupBy, isDefined, sum } from '../support/collections.js';
import { count, listOf } from '../support/words.js';
import { changeOf, type ObjectDiff } from './view/diffs.js';
import { type FindingView, SEVERITY_WORDS, type Severity } from './view/findings.js';
import type { Section } from './view/sections.js';
import type { StepView } from './view/steps.js';
import type { Fact } from './view/summary.js';
import { type PlanData, type PlanView, viewOf } from './view/view.js';

/** A GitHub comment holds 65,536 characters. */
export const DEFAULT_MARKDOWN_LIMIT = 65_000;

/** A piece of the page. A block with a `detail` may be dropped to fit the limit, and is then named in a note. */
interface Block {
  text: string;
  detail?: Detail;
}

/** The kinds of block that may be dropped, least important first. */
const DETAILS = ['list of artifacts', 'diff', 'list of steps', 'section heading', 'forecast'] as const;
type Detail = (typeof DETAILS)[number];

const ICONS: Record<Severity, string> = { error: '⛔', warning: '⚠️', info: 'ℹ️' };

/** Room for the sentence that says what was left out. */
const OMISSION_NOTE_LENGTH = 220;

const OVERFLOW_NOTE =
  '> The summary and the findings are never left out, and they alone pass the size limit.';

export function renderMarkdown(
  plan: PlanData,
  { limit = DEFAULT_MARKDOWN_LIMIT }: { limit?: number } = {},
): string {
  const blocks = blocksOf(viewOf(plan));
  if (lengthOf(blocks) <= limit) return pageOf(blocks);
  const kept = dropDetails(blocks, limit - OMISSION_NOTE_LENGTH);
  const page = pageOf([...kept, ...omissionNote(blocks, kept)]);
  return page.length <= limit ? page : `${page}\n${OVERFLOW_NOTE}\n`;
}

function pageOf(blocks: Block[]): string {
  return `${blocks.map(({ text }) => text).join('\n\n')}\n`;
}

function lengthOf(blocks: Block[]): number {
  return sum(blocks.map(({ text }) => text.length + 2));
}

/** Drops blocks until the rest fit: in the order of `DETAILS`, and within each kind the longest first. */
function dropDetails(blocks: Block[], limit: number): Block[] {
  const kept = new Set(blocks);
  let length = lengthOf(blocks);
  for (const detail of DETAILS) {
    const longestFirst = blocks
      .filter((block) => block.detail === detail)
      .reverse()
      .sort((a, b) => b.text.length - a.text.length);
    for (const block of longestFirst) {
      if (length <= limit) break;
      kept.delete(block);
      length -= lengthOf([block]);
    }
  }
  return [...kept];
}

function omissionNote(blocks: Block[], kept: Block[]): Block[] {
  const shown = new Set(kept);
  const dropped = groupBy(
    blocks.filter((block) => !shown.has(block)),
    ({ detail }) => detail ?? '',
  );
  const tally = [...dropped].map(([detail, all]) =>
    count(all.length, detail, detail.startsWith('list') ? detail.replace('list', 'lists') : undefined),
  );
  const text = `> Left out to fit the size limit: ${listOf(tally)}. \`refit show\` prints the whole plan.`;
  return tally.length > 0 ? [{ text }] : [];
}

function blocksOf(view: PlanView): Block[] {
  const { verdict, findings, forecast, artifacts } = view;
  const blocks: (Block | false | undefined)[] = [
    view.mergeWarning !== undefined && { text: `> ${ICONS.warning} **${view.mergeWarning}**` },
    { text: `### ${escapeMarkdown(view.headline)}` },
    view.facts.length > 0 && { text: factTable(view.facts) },
    verdict && { text: `> ${verdict.tone === 'danger' ? `${ICONS.error} ` : ''}${verdict.text}` },
    findings.length > 0 && { text: `#### Findings\n\n${findings.map(findingItem).join('\n')}` },
    ...view.sections.flatMap(sectionBlocks),
    forecast.length > 0 && { detail: 'forecast', text: fold('Forecast', factTable(forecast)) },
    artifacts.length > 0 && {
      detail: 'list of artifacts',
      text: fold(`Fetched during apply (${artifacts.length})`, fenced('', artifacts)),
    },
    { text: `<sub>Plan ${escapeMarkdown(view.digest)}</sub>` },
  ];
  return blocks.flatMap((block) => block || []);
}

/**
 * Escapes markup. GitHub and GitLab turn bare URLs, `@name` and `#1` into links and notifications even when
 * they are escaped, so such words go in code spans.
 */
export function escapeMarkdown(text: string): string {
  return text.replace(/[^ ]+/g, (word) =>
    /[@#`$]|:\/\/|www\.|:\w+:/i.test(word)
      ? codeSpan(word)
      : word.replace(/[&<>]/g, (sign) => ENTITIES[sign] ?? sign).replace(/[\\*_[\]|~]/g, '\\$&'),
  );
}

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

function longestTicks(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
}

/** A table splits on a pipe even within a code span, so pipes stay outside. */
function codeSpan(word: string): string {
  const span = (part: string) => {
    const ticks = '`'.repeat(longestTicks(part) + 1);
    return ticks.length > 1 ? `${ticks} ${part} ${ticks}` : `${ticks}${part}${ticks}`;
  };
  return word
    .split('|')
    .map((part) => part && span(part))
    .join('\\|');
}

export function fenced(language: string, lines: string[]): string {
  const body = lines.join('\n');
  const fence = '`'.repeat(Math.max(3, longestTicks(body) + 1));
  return `${fence}${language}\n${body}\n${fence}`;
}

/** A collapsed section. `title` must hold no user text, because Markdown escapes do not work inside `<summary>`. */
function fold(title: string, body: string): string {
  return `<details><summary>${title}</summary>\n\n${body}\n\n</details>`;
}

export function markdownTable(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export function factTable(facts: Fact[]): string {
  const rows = facts.map(({ label, lines }) => [`**${label}**`, lines.map(escapeMarkdown).join('<br>')]);
  return markdownTable(['', ''], rows);
}

function findingItem({ severity, code, message, place, also }: FindingView): string {
  const lead = `${ICONS[severity]} **${SEVERITY_WORDS[severity]} ${escapeMarkdown(code)}**`;
  const rest = [place && `(${place})`, message, also].filter(isDefined).map(escapeMarkdown);
  return `- ${lead} ${rest.join(' ')}`;
}

function sectionBlocks({ title, tags, notes, oddity, rounds }: Section): Block[] {
  const heading = [
    `#### ${escapeMarkdown([title, ...tags].join(' · '))}`,
    ...(notes.length > 0 ? [notes.map(escapeMarkdown).join('<br>')] : []),
    ...(oddity ? [`❗ ${escapeMarkdown(oddity)}`] : []),
  ];
  const folds = rounds.flatMap(({ title: round, diffs, steps }): Block[] => {
    const lead = round ? `${round}: ` : '';
    const diff = fold(`${lead}${count(diffs.length, 'change')}`, fenced('diff', diffs.flatMap(diffLines)));
    return [
      ...(diffs.length > 0 ? [{ detail: 'diff' as const, text: diff }] : []),
      { detail: 'list of steps', text: fold(`${lead}${count(steps.length, 'step')}`, stepTable(steps)) },
    ];
  });
  return [{ detail: 'section heading', text: heading.join('\n\n') }, ...folds];
}

/** GitHub colours a diff line by its first character, so the signs go in the first column. */
function diffLines({ sign, subject, note, forces, fields }: ObjectDiff): string[] {
  const remark = (text: string | undefined) => (text ? `  # ${text}` : '');
  return [
    `${sign === '~' ? '!' : sign} ${subject}${note ? `  (${note})` : ''}${remark(forces)}`,
    ...fields.flatMap((field) => {
      const { path, before, after, lines } = field;
      if (field.note) return `!   ${path}: ${changeOf(field)}${remark(field.forces)}`;
      if (lines.length > 0) {
        return [
          `    ${path}:${remark(field.forces)}`,
          ...lines.map((line) => `${line.sign}     ${line.text}`),
        ];
      }
      const sides = [before && `-   ${path}: ${before}`, after && `+   ${path}: ${after}`].filter(isDefined);
      return sides.map((side, index) => (index === sides.length - 1 ? side + remark(field.forces) : side));
    }),
  ];
}

function stepTable(steps: StepView[]): string {
  const cell = (...lines: (string | undefined)[]) => lines.filter(isDefined).map(escapeMarkdown).join('<br>');
  const rows = steps.map((step) => [
    cell(`${step.sign} ${step.summary}${step.isPossible ? ' (possible)' : ''}`),
    cell(step.duration, step.pace, step.spares),
    cell(step.drains && `drains ${step.drains}`, step.mayWipe && `may wipe ${step.mayWipe}`),
    cell(
      ...step.reasons,
      step.recovery && `On a rerun: ${step.recovery}`,
      step.irreversible && `No undo: ${step.irreversible}`,
    ),
  ]);
  return markdownTable(['Step', 'Takes', 'Hosts', 'Why'], rows);
}
