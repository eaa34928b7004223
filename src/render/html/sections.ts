import { isDefined } from '../../support/collections.js';
import { changeOf, type FieldDiff, linesOf, type ObjectDiff } from '../view/diffs.js';
import type { Section } from '../view/sections.js';
import type { StepView } from '../view/steps.js';
import { type Content, html } from './markup.js';
import { callout, part, table, unbroken } from './page.js';

const LONGEST_INLINE_CHANGE = 60;
const LINE_CLASSES = { '+': 'added', '-': 'removed', ' ': '' };

export function section({ title, tags, notes, oddity, rounds }: Section): Content {
  return part(
    [title, tags.map((tag) => html` <span class="tag">${tag}</span>`)],
    notes.map((note) => html`<p class="faint">${note}</p>`),
    oddity && callout('caution', oddity),
    rounds.map((round) => [
      round.title && html`<h3>${round.title}</h3>`,
      round.diffs.length > 0 && html`<div class="diff">${round.diffs.map(objectDiff)}</div>\n`,
      table(['Step', 'Takes', 'Hosts'], round.steps.map(stepRow)),
    ]),
  );
}

function forcing(forces: string | undefined): Content {
  return forces && html`  <span class="forces"># ${forces}</span>`;
}

function objectDiff({ sign, subject, note, forces, fields }: ObjectDiff): Content {
  const remark = note && html`  <span class="faint">${note}</span>`;
  return html`<div class="object">${sign} <b>${subject}</b>${remark}${forcing(forces)}</div>\n${fields.map(fieldDiff)}`;
}

function fieldDiff(field: FieldDiff): Content {
  const { sign, path, before, after, note, forces } = field;
  const isInline = changeOf(field).length <= LONGEST_INLINE_CHANGE;
  const sides = [
    before && html`<del>${before}</del>`,
    before && after && ' → ',
    after && html`<ins>${after}</ins>`,
  ];
  return [
    html`<div>${sign} ${path}: ${note ? changeOf(field) : isInline && sides}${forcing(forces)}</div>\n`,
    (isInline ? field.lines : linesOf(field)).map(
      (line) => html`<div class="line ${LINE_CLASSES[line.sign]}">${line.sign} ${line.text}</div>\n`,
    ),
  ];
}

function stepRow(step: StepView): Content[] {
  const { sign, summary, duration, pace, spares, drains, mayWipe, irreversible } = step;
  const title = drains || mayWipe ? html`<b>${unbroken(summary)}</b>` : unbroken(summary);
  return [
    [
      html`<div class="${sign === '·' && 'faint'}">${sign} ${title}${step.isPossible && html`<span class="tag">possible</span>`}</div>`,
      step.reasons.map((reason) => html`<div class="faint">${reason}</div>`),
      step.recovery && html`<div class="faint">On a rerun: ${step.recovery}</div>`,
      irreversible && html`<div class="caution toned">No undo: ${irreversible}</div>`,
    ],
    [
      html`<div class="tight">${[duration, pace].filter(isDefined).join(', ')}</div>`,
      spares && html`<div class="tight toned ${step.isShort ? 'danger' : 'plain'}">${spares}</div>`,
    ],
    [
      drains && html`<div>drains <span class="names">${unbroken(drains)}</span></div>`,
      mayWipe &&
        html`<div class="danger toned">may wipe <span class="names">${unbroken(mayWipe)}</span></div>`,
    ],
  ];
}
