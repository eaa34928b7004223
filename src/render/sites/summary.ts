import { type FleetPlan, verdictOf, wavesOf } from '../../sites/fleet-plan.js';
import { plainText } from '../../support/terminal.js';
import { count } from '../../support/words.js';
import { html } from '../html/markup.js';
import { callout, factList, page, part, unbroken } from '../html/page.js';
import { planBody } from '../html.js';
import { DEFAULT_MARKDOWN_LIMIT, escapeMarkdown, factTable, renderMarkdown } from '../markdown.js';
import { paragraphs, type TextStyle, wrap } from '../terminal.js';
import { renderText, TextLayout } from '../text.js';
import type { FleetView, Fold } from './view.js';

/** Past this many, a fold has only its headline and remarks. Nobody reads more whole plans in one sitting. */
const MOST_PLANS = { text: 4, html: 20 };

/** Less would leave a plan in Markdown with nothing but what its fold has said already. */
const SHORTEST_PLAN = 3000;

const captionOf = ({ names, shown }: Fold) =>
  `The plan of ${shown?.site}${names ? '. The others differ in names, hosts and addresses' : ''}`;

function leftOut(folds: Fold[], shown: number): string | undefined {
  const rest = folds.filter((fold) => fold.shown).length - shown;
  return rest > 0
    ? `${count(rest, 'more plan is', 'more plans are')} not shown whole. "refit show" prints any site's plan.`
    : undefined;
}

const withPlans = (folds: Fold[], most: number) =>
  folds.flatMap((fold) => (fold.shown ? { fold, plan: fold.shown.plan } : [])).slice(0, most);

export function fleetText(
  { headline, mergeWarning, facts, folds, digest }: FleetView,
  style: TextStyle,
): string {
  const layout = new TextLayout(style);
  const indented = (text: string) =>
    wrap(text, style.width - 4).map((line, index) => `${index === 0 ? '  ' : '    '}${line}`);
  const whole = withPlans(folds, MOST_PLANS.text);
  const omission = leftOut(folds, whole.length);
  return paragraphs([
    layout.headline(headline),
    mergeWarning ? layout.toned(mergeWarning, 'caution') : [],
    layout.facts(facts),
    ...folds.map(({ title, tone, names, ...fold }) => [
      ...layout.toned(names ? `${title}: ${names}` : title, tone),
      ...[fold.headline, ...fold.remarks].flatMap(indented),
    ]),
    ...whole.flatMap(({ fold, plan }) => [
      layout.headline(`── ${captionOf(fold)}`),
      [renderText(plan, style).trimEnd()],
    ]),
    omission ? layout.toned(omission, 'plain') : [],
    [layout.colors.dim(`Fleet ${digest}`)],
  ]);
}

/** Whole plans go first when room is short, then the folds from the last. The facts name the blocked and unknown sites. */
export function fleetMarkdown(
  { headline, mergeWarning, facts, folds, digest }: FleetView,
  limit = DEFAULT_MARKDOWN_LIMIT,
): string {
  const blocks = [
    ...(mergeWarning ? [`> ⚠️ **${mergeWarning}**`] : []),
    `## ${escapeMarkdown(headline)}`,
    factTable(facts),
  ];
  const footer = `<sub>Fleet ${escapeMarkdown(digest)}</sub>`;
  let room = limit - [...blocks, footer].join('\n\n').length - 300;
  const add = (block: string) => {
    if (block.length + 2 > room) return false;
    room -= block.length + 2;
    return blocks.push(block) > 0;
  };
  const troubledFirst = folds.toSorted(
    (a, b) =>
      Number(b === folds[0]) - Number(a === folds[0]) ||
      Number(b.tone === 'danger') - Number(a.tone === 'danger'),
  );
  const unlisted = troubledFirst.filter((fold) => !add(foldItem(fold)));
  const whole = withPlans(folds, folds.length).filter(({ fold, plan }) => {
    const [opening, closing] = [
      `${escapeMarkdown(captionOf(fold))}:\n\n<details><summary>Show it</summary>\n\n`,
      '\n</details>',
    ];
    const most = room - opening.length - closing.length - 2;
    return (
      unlisted.length === 0 &&
      most >= SHORTEST_PLAN &&
      add(opening + renderMarkdown(plan, { limit: most }) + closing)
    );
  });
  const cut =
    unlisted.length > 0
      ? `Left out to fit the size limit: ${count(unlisted.length, 'more kind')} of site, which the HTML summary has. `
      : '';
  const note = `${cut}${leftOut(folds, whole.length) ?? ''}`;
  return `${[...blocks, ...(note ? [`> ${note}`] : []), footer].join('\n\n')}\n`;
}

function foldItem({ title, tone, names, headline, remarks }: Fold): string {
  const lead = `${tone === 'danger' ? '⛔ ' : ''}**${escapeMarkdown(title)}**${names ? `: ${escapeMarkdown(names)}` : ''}`;
  return [lead, ...[headline, ...remarks].map((line) => `- ${escapeMarkdown(line)}`)].join('\n');
}

export function fleetHtml(view: FleetView): string {
  const { mergeWarning, facts, folds } = view;
  const whole = new Map(withPlans(folds, MOST_PLANS.html).map(({ fold, plan }) => [fold, plan]));
  const omission = leftOut(folds, whole.size);
  return page({ kind: 'refit fleet plan', ...view }, [
    mergeWarning && callout('caution', mergeWarning),
    factList(facts),
    folds.map((fold) => {
      const plan = whole.get(fold);
      return part(
        fold.title,
        fold.names && html`<p class="names">${unbroken(fold.names)}</p>`,
        callout(fold.tone, [
          html`<b>${fold.headline}</b>`,
          fold.remarks.map((remark) => html`<br>${remark}`),
        ]),
        plan && html`<details><summary>${captionOf(fold)}</summary>${planBody(plan)}</details>`,
      );
    }),
    omission && html`<p class="faint">${omission}</p>`,
  ]);
}

export function fleetJson(fleet: FleetPlan, { folds }: FleetView): string {
  const { name, digest, parallel, maxFailures } = fleet;
  const sites = fleet.sites.map((site) => ({
    name: site.name,
    verdict: verdictOf(site),
    digest: site.plan?.digest,
    reason: site.unknown,
  }));
  const alike = folds.map(({ sites, headline, remarks }) => ({ sites, headline, remarks }));
  const waves = wavesOf(fleet).map((wave) => wave.map((site) => site.name));
  return `${plainText(JSON.stringify({ name, digest, sites, alike, waves, parallel, maxFailures }, null, 2))}\n`;
}
