import type { Step } from '../plan/step.js';
import { count } from '../support/words.js';
import { stepTitle } from './events.js';
import { graph } from './html/graph.js';
import { type Content, html } from './html/markup.js';
import { callout, factList, filterableTable, page, part, table, unbroken } from './html/page.js';
import { section } from './html/sections.js';
import { timeline } from './html/timeline.js';
import { type FindingView, SEVERITY_WORDS } from './view/findings.js';
import { type HostRow, hostRows, type PoolRow, poolRows } from './view/hosts.js';
import type { Section } from './view/sections.js';
import type { Tone } from './view/summary.js';
import { lanesOf } from './view/timeline.js';
import { type PlanData, viewOf } from './view/view.js';

const SEVERITY_TONES = { error: 'danger', warning: 'caution', info: 'plain' } as const;

/** A larger graph cannot be read on a page, and takes seconds to lay out. */
const MAX_STEPS_IN_ONE_GRAPH = 30;
const MAX_STEPS_IN_A_SECTION_GRAPH = 150;
const MAX_GRAPHS = 4;

const TIMELINE_CAPTION =
  'Bars in the stronger blue decide the duration, and dashed ones may not happen. This is working time: no host starts that cannot finish in its window, so work can slip into a later one.';
const GRAPH_CAPTION =
  'A step starts once all that point to it have finished. Red steps may wipe hosts, and those with a heavy border decide the duration.';

export function renderHtml(plan: PlanData): string {
  const view = viewOf(plan);
  return page({ kind: 'refit plan', ...view }, planBody(plan, view));
}

export function planBody(plan: PlanData, view = viewOf(plan)): Content {
  const hosts = hostRows(plan).map(hostRow);
  return [
    view.mergeWarning ? callout('caution', view.mergeWarning) : undefined,
    factList(view.facts),
    view.verdict && callout(view.verdict.tone, view.verdict.text),
    part('Findings', view.findings.map(finding)),
    part(
      'Timeline',
      timeline(lanesOf(plan), plan.policy.windowMinutes, TIMELINE_CAPTION),
      factList(view.forecast),
    ),
    part('Spares', table(['Pool', 'Needed', 'Has', 'Margin', 'Spares'], poolRows(plan).map(poolRow))),
    view.sections.map(section),
    part('Order of steps', graphs(plan, view.sections)),
    part(
      'Fetched during apply',
      view.artifacts.map((artifact) => html`<div class="names">${artifact}</div>`),
    ),
    part('Hosts', filterableTable('hosts', ['Host', 'Now', 'In this plan', 'Its disk'], hosts)),
  ];
}

function finding({ severity, code, message, place, also }: FindingView): Content {
  return callout(SEVERITY_TONES[severity], [
    html`<b class="toned">${SEVERITY_WORDS[severity]}</b> <code>${code}</code> <small>${place}</small><br>${message}`,
    also && html`<br><small>${also}</small>`,
  ]);
}

function hostRow({ host, now, fate, mayWipeFor, isUncounted }: HostRow): Content[] {
  const wiped = mayWipeFor && html`<span class="danger toned">may be wiped</span> for ${mayWipeFor}`;
  return [html`<code class="tight">${host}</code>`, now, fate, wiped || (isUncounted ? 'unknown' : 'kept')];
}

function poolRow({ selectors, needed, free, spares }: PoolRow): Content[] {
  return [
    selectors,
    needed,
    free,
    needed > 0 && marginOf(free - needed),
    html`<code>${unbroken(spares)}</code>`,
  ];
}

function marginOf(spares: number): Content {
  const cell = (tone: Tone, words: string) => html`<b class="tight toned ${tone}">${words}</b>`;
  if (spares < 0) return cell('danger', `${-spares} short`);
  return spares === 0 ? cell('caution', 'none') : cell('calm', `${spares} over`);
}

function graphs(plan: PlanData, sections: Section[]): Content {
  if (plan.steps.length < 2) return undefined;
  const critical = new Set(plan.forecast.criticalPath);
  if (plan.steps.length <= MAX_STEPS_IN_ONE_GRAPH) {
    return [
      graph(plan.steps, ({ id }) => stepTitle(plan, id), critical),
      html`<p class="faint">${GRAPH_CAPTION}</p>`,
    ];
  }
  const byId = new Map(plan.steps.map((step) => [step.id, step]));
  const parts = sections
    .map(({ title, rounds }) => ({
      title,
      steps: rounds.flatMap(({ steps }) => steps.flatMap(({ id }): Step | [] => byId.get(id) ?? [])),
    }))
    .filter(({ steps }) => steps.length > 1);
  const drawn = parts
    .filter(({ steps }) => steps.length <= MAX_STEPS_IN_A_SECTION_GRAPH)
    .slice(0, MAX_GRAPHS);
  const rest = parts.length > drawn.length && `, nor ${count(parts.length - drawn.length, 'more part')}`;
  return [
    drawn.map(({ title, steps }) => [
      html`<h3>${title}</h3>`,
      graph(steps, ({ summary }) => summary, critical),
    ]),
    html`<p class="faint">${GRAPH_CAPTION} The order between these parts is not drawn${rest}: <code>refit show -o dot</code> gives the whole graph.</p>`,
  ];
}
