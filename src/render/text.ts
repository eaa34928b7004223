import type { ChalkInstance } from 'chalk';
import { isDefined } from '../support/collections.js';
import { padColumns, widest } from '../support/table.js';
import {
  hanging,
  type Paint,
  paletteOf,
  paragraphs,
  type TextStyle,
  visibleLength,
  wrap,
} from './terminal.js';
import { changeOf, type FieldDiff, linesOf, type ObjectDiff } from './view/diffs.js';
import { type FindingView, SEVERITY_WORDS } from './view/findings.js';
import type { RoundView, Section } from './view/sections.js';
import type { StepView } from './view/steps.js';
import type { Fact, Tone } from './view/summary.js';
import { type PlanData, viewOf } from './view/view.js';

/** Sentences are hard to read on longer lines, however wide the terminal. */
const WIDEST_PROSE = 120;

const SIGN_COLORS = {
  '+': 'green',
  '-': 'red',
  '~': 'yellow',
  '±': 'magenta',
  '·': 'dim',
  ' ': 'dim',
} as const;
const SEVERITY_COLORS = { error: 'red', warning: 'yellow', info: 'cyan' } as const;
const TONE_COLORS = { danger: 'red', caution: 'yellow', calm: 'green', plain: undefined } as const;

export function renderText(plan: PlanData, style: TextStyle): string {
  const view = viewOf(plan);
  const page = new TextLayout(style);
  const { verdict } = view;
  return paragraphs([
    page.headline(view.headline),
    view.mergeWarning ? page.toned(view.mergeWarning, 'caution') : [],
    page.facts(view.facts),
    ...view.sections.flatMap((section) => page.section(section)),
    page.titled('Forecast', page.facts(view.forecast)),
    page.titled(
      'Fetched during apply',
      view.artifacts.map((artifact) => `  ${artifact}`),
    ),
    page.titled(
      'Findings',
      view.findings.flatMap((finding) => page.finding(finding)),
    ),
    [
      ...(verdict ? page.toned(verdict.text, verdict.tone) : []),
      ...(view.sections.length > 0 ? [page.colors.dim(`Plan ${view.digest}`)] : []),
    ],
  ]);
}

/** Lays out the parts of a view as lines for a terminal. */
export class TextLayout {
  readonly colors: ChalkInstance;
  readonly #width: number;
  readonly #prose: number;

  constructor({ color, width }: TextStyle) {
    this.colors = paletteOf(color);
    this.#width = width;
    this.#prose = Math.min(width, WIDEST_PROSE);
  }

  headline(text: string): string[] {
    return hanging('', text, this.#prose, this.colors.bold);
  }

  toned(text: string, tone: Tone): string[] {
    return hanging('', text, this.#prose, this.#paintOf(tone));
  }

  titled(title: string, lines: string[]): string[] {
    return lines.length > 0 ? [this.colors.bold(title), ...lines] : [];
  }

  facts(facts: Fact[]): string[] {
    const column = widest(facts.map(({ label }) => label)) + 2;
    return facts.flatMap(({ label, tone, lines }) =>
      lines.flatMap((line, index) => {
        const lead = index === 0 ? this.#paintOf(tone)(label.padEnd(column)) : ' '.repeat(column);
        const paint = index === 0 && tone === 'danger' ? this.colors.bold : String;
        const [first = '', ...rest] = wrap(line, this.#prose - column - 4);
        return [`  ${lead}${paint(first)}`, ...rest.map((more) => ' '.repeat(column + 4) + paint(more))];
      }),
    );
  }

  section({ title, tags, notes, oddity, rounds }: Section): string[][] {
    const heading = [
      ...this.#annotated([this.colors.bold(title)], tags.join(', '), 2, this.colors.dim),
      ...notes.flatMap((note) => hanging('  ', note, this.#prose, this.colors.dim)),
      ...(oddity ? hanging(this.colors.cyan('  ! '), oddity, this.#prose, this.colors.cyan) : []),
    ];
    const [first = [], ...rest] = rounds.flatMap((round) => this.#round(round));
    return heading.length > 1 ? [heading, first, ...rest] : [[...heading, ...first], ...rest];
  }

  finding({ severity, code, message, place, also }: FindingView): string[] {
    const word = this.colors[SEVERITY_COLORS[severity]].bold(SEVERITY_WORDS[severity]);
    return [
      ...this.#annotated([`  ${word} ${code}`], place, 4, this.colors.dim),
      ...hanging('    ', message, this.#prose),
      ...(also ? hanging('    ', also, this.#prose, this.colors.dim) : []),
    ];
  }

  #round({ title, diffs, steps }: RoundView): string[][] {
    const timed = steps.filter((step) => columnsOf(step).some(isDefined));
    const rows = padColumns(timed.map((step) => [titleOf(step), ...columnsOf(step)]));
    const rowOf = new Map(timed.map((step, index) => [step, rows[index]]));
    const blocks = [
      diffs.flatMap((diff) => this.#object(diff)),
      steps.flatMap((step) => this.#step(step, rowOf.get(step))),
    ].filter((lines) => lines.length > 0);
    if (title) blocks[0]?.unshift(`  ${this.colors.underline(title)}`);
    return blocks;
  }

  #object({ sign, subject, note, forces, fields }: ObjectDiff): string[] {
    const lines = hanging(`  ${this.#sign(sign)} `, subject, this.#prose);
    const noted = this.#annotated(lines, note, 6, this.colors.dim);
    return [...this.#forcing(noted, forces, 6), ...fields.flatMap((field) => this.#field(field))];
  }

  #field(field: FieldDiff): string[] {
    const { sign, path, before, after, note, forces } = field;
    const head = `      ${this.#sign(sign)} ${path}:`;
    const fits = visibleLength(head) + 1 + changeOf(field).length <= this.#width;
    if (field.lines.length === 0 && (fits || note)) {
      const sides = [before && this.colors.red(before), after && this.colors.green(after)].filter(isDefined);
      return this.#forcing([`${head} ${note ? changeOf(field) : sides.join(' → ')}`], forces, 10);
    }
    return [
      ...this.#forcing([head], forces, 10),
      ...linesOf(field).map(
        ({ sign, text }) => `          ${this.colors[SIGN_COLORS[sign]](`${sign} ${text}`)}`,
      ),
    ];
  }

  /** Prints the step as a table row if it has one that fits. Otherwise its figures go on a line below it. */
  #step(step: StepView, [title = '', ...cells]: string[] = []): string[] {
    const { dim, red } = this.colors;
    const lead = `  ${this.#sign(step.sign)} `;
    const paint = this.#emphasisOf(step);
    const figures = cells.filter(Boolean).join('   ');
    const fits = figures.trim() !== '' && visibleLength(`${lead}${title}   ${figures}`) <= this.#width;
    const pacing = step.isShort ? red : String;
    const detail = (label: string, text: string | undefined, tint: Paint = String) =>
      text ? hanging(`      ${dim(label.padEnd(10))}`, text, this.#prose, tint) : [];
    return [
      ...(fits
        ? [`${lead}${paint(title)}   ${pacing(figures.trimEnd())}`]
        : [
            ...hanging(lead, titleOf(step), this.#prose, paint),
            ...detail('takes', columnsOf(step).filter(isDefined).join(', '), pacing),
          ]),
      ...detail('drains', step.drains),
      ...detail('may wipe', step.mayWipe, red),
      ...step.reasons.flatMap((reason, index) => detail(index === 0 ? 'why' : 'and', reason)),
      ...detail('on rerun', step.recovery),
      ...detail('no undo', step.irreversible, this.colors.yellow),
    ];
  }

  #emphasisOf({ sign, drains, mayWipe }: StepView): Paint {
    if (sign === '·') return this.colors.dim;
    return drains || mayWipe ? this.colors.bold : String;
  }

  #forcing(lines: string[], forces: string | undefined, indent: number): string[] {
    return this.#annotated(lines, forces && `# ${forces}`, indent, this.colors.magenta.bold);
  }

  /** Adds a remark to the last line if there is room, or else below it. */
  #annotated(lines: string[], remark: string | undefined, indent: number, paint: Paint): string[] {
    if (!remark) return lines;
    const last = lines.at(-1) ?? '';
    if (visibleLength(last) + 2 + remark.length <= this.#width)
      return lines.with(-1, `${last}  ${paint(remark)}`);
    return [...lines, ...hanging(' '.repeat(indent), remark, this.#prose, paint)];
  }

  #sign(sign: keyof typeof SIGN_COLORS): string {
    return this.colors[SIGN_COLORS[sign]](sign);
  }

  #paintOf(tone: Tone): Paint {
    const color = TONE_COLORS[tone];
    return color ? this.colors[color] : String;
  }
}

function titleOf({ summary, isPossible }: StepView): string {
  return isPossible ? `${summary} (possible)` : summary;
}

function columnsOf({ duration, pace, spares }: StepView): (string | undefined)[] {
  return [duration, pace, spares];
}
