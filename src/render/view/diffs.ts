import { diffArrays, structuredPatch } from 'diff';
import { stringify } from 'yaml';
import { objectName } from '../../kube/objects.js';
import { Mark } from '../../model/marks.js';
import type { Step } from '../../plan/step.js';
import { onlyChecks } from '../../plan/step-traits.js';
import type { Effect } from '../../plan/steps/base.js';
import type { ObjectWrite } from '../../plan/write.js';
import { blanked, placeholdersIn } from '../../secrets/placeholders.js';
import { groupBy } from '../../support/collections.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import { type Json, type JsonObject, objectAt, sameJson } from '../../support/json.js';
import { parseTemplated } from '../../support/templated-yaml.js';
import type { Causes } from './causes.js';
import { foldAll } from './names.js';

export type Sign = '+' | '-' | '~';
type DiffLine = { sign: '+' | '-' | ' '; text: string };

/** Short values come as `before` and `after`, long ones as `lines`, and a secret as neither. */
export type FieldDiff = {
  sign: Sign;
  path: string;
  before?: string;
  after?: string;
  lines: DiffLine[];
  note?: string;
  /** Such as `replaces gpu`. */
  forces?: string;
};

export type ObjectDiff = {
  sign: Sign;
  subject: string;
  note?: string;
  forces?: string;
  fields: FieldDiff[];
};

const LONGEST_INLINE_COLLECTION = 60;
const FEWEST_FOLDED = 4;
const CONTEXT_LINES = 2;
/** Past this many edits a line diff is slow to find and no help to read. */
const MOST_LINE_EDITS = 2000;

export function diffsOf(step: Step, causes: Causes): ObjectDiff[] {
  const note = onlyChecks(step) ? 'written by a controller' : undefined;
  const diffs = [
    ...step.writes.map((write) => writeDiff(write, causes)),
    ...step.effects.map((effect) => ({ ...objectDiff(effect, causes), note })),
  ];
  return folded(diffs.filter(({ sign, fields }) => sign !== '~' || fields.length > 0));
}

/** Many objects of one kind that change in the very same way are shown once. */
function folded(diffs: ObjectDiff[]): ObjectDiff[] {
  const kindOf = (subject: string) => subject.slice(0, subject.indexOf('/') + 1);
  const groups = groupBy(diffs, (diff) => JSON.stringify({ ...diff, subject: kindOf(diff.subject) }));
  return [...groups.values()].flatMap((alike) => {
    const [first] = alike;
    if (!first || alike.length < FEWEST_FOLDED) return alike;
    const kind = kindOf(first.subject);
    const names = foldAll(alike.map(({ subject }) => subject.slice(kind.length)));
    return { ...first, subject: `${alike.length} × ${kind.replace('/', ': ')}${names}` };
  });
}

function writeDiff({ object, before, after, secrets, succeeds }: ObjectWrite, causes: Causes): ObjectDiff {
  const subject = objectName(object);
  if (!succeeds) return objectDiff({ subject, before, after, secrets }, causes);
  const specs = { before: { spec: succeeds.spec }, after: { spec: after?.spec } };
  return {
    ...objectDiff({ subject, ...specs, secrets }, causes),
    sign: '+',
    note: `new, shown against ${succeeds.name}`,
  };
}

function objectDiff(change: Effect & Pick<ObjectWrite, 'secrets'>, causes: Causes): ObjectDiff {
  const { subject, before, after } = change;
  if (after === null) return { sign: '-', subject, fields: [] };
  const fields = fieldsOf(change).map((field) => ({ ...field, forces: causes(subject, field.path) }));
  const forces = fields.some((field) => field.forces) ? undefined : causes(subject);
  return { sign: before === null ? '+' : '~', subject, forces, fields };
}

export function fieldsOf({ before, after, secrets }: Omit<ObjectWrite, 'object'>): FieldDiff[] {
  const changes = diffFields(withoutBookkeeping(before ?? {}), withoutBookkeeping(after ?? {}));
  // In an older plan a changed secret looks the same on both sides, so the diff misses it.
  const hidden = (secrets?.paths ?? []).filter((path) => !changes.some((each) => isWithin(path, each.path)));
  return [...changes.flatMap(diffsOfChange), ...hidden.map(secretChange)];
}

const secretChange = (path: string): FieldDiff => ({ sign: '~', path, lines: [], note: 'secret changes' });

/** Hidden texts all look alike, so a change to one is shown by naming the entry that holds it. */
function diffsOfChange(change: FieldChange): FieldDiff[] {
  const { path, before, after } = change;
  if (before === undefined || after === undefined || placeholdersIn([before, after]).size === 0)
    return [fieldDiff(change)];
  if (isTexts(before) && isTexts(after)) return entryDiffs(path, before, after);
  const visible = sameJson(blanked(before), blanked(after)) ? [] : [fieldDiff(change)];
  const edited = diffFields(entriesOf(before), entriesOf(after), path)
    .filter((each) => sameJson(blanked(each.before ?? null), blanked(each.after ?? null)))
    .map((each) => secretChange(each.path));
  const isUntold = edited.length === 0 && (visible.length === 0 || hasHiddenEdit(before, after));
  return [...visible, ...(isUntold ? [secretChange(path)] : edited)];
}

/** A workflow or a class's template is YAML with actions in it. */
function entriesOf(value: Json): Json | undefined {
  if (typeof value !== 'string') return value;
  const document = parseTemplated(value);
  try {
    return document.errors.length === 0 ? document.toJS() : undefined;
  } catch {
    // An undefined alias, or one that expands too far.
    return undefined;
  }
}

/** Whether a line is replaced by one that differs only in hidden text, which a line diff would not show. */
function hasHiddenEdit(before: Json, after: Json): boolean {
  const [old, next] = [new Set(asText(before).split('\n')), new Set(asText(after).split('\n'))];
  const gone = new Set([...old].filter((line) => !next.has(line)).map(blanked));
  return [...next].some((line) => !old.has(line) && gone.has(blanked(line)));
}

const isTexts = (value: Json): value is string[] =>
  Array.isArray(value) && value.every((item) => typeof item === 'string');

/** A removed entry is shown with its old index, and any other with its new one. */
function entryDiffs(path: string, before: string[], after: string[]): FieldDiff[] {
  const removed = new Map<number, string>();
  const added = new Map<number, string>();
  let [from, to] = [0, 0];
  for (const part of diffArrays(before, after)) {
    for (const text of part.value) {
      if (part.removed) removed.set(from, text);
      if (part.added) added.set(to, text);
      [from, to] = [from + Number(!part.added), to + Number(!part.removed)];
    }
  }
  const origins = new Map([...removed].map(([index, text]) => [text, index]));
  const arrivals = [...added].flatMap(([index, text]): FieldDiff[] => {
    const [at, origin] = [`${path}[${index}]`, origins.get(text)];
    if (origin !== undefined && removed.delete(origin))
      return [{ ...secretChange(at), note: `moved from [${origin}]` }];
    const old = removed.get(index);
    const isEdit = old !== undefined && !after.includes(old) && removed.delete(index);
    return diffsOfChange({ path: at, before: isEdit ? old : undefined, after: text });
  });
  const removals = [...removed].map(([index, text]) =>
    fieldDiff({ path: `${path}[${index}]`, before: text }),
  );
  return [...removals, ...arrivals];
}

function withoutBookkeeping(object: JsonObject): JsonObject {
  const { [Mark.fields]: _fields, ...annotations } = objectAt(object, 'metadata.annotations') ?? {};
  const metadata = { ...objectAt(object, 'metadata'), annotations };
  return { ...object, metadata };
}

function signOf(before: Json | undefined, after: Json | undefined): Sign {
  if (before === undefined) return '+';
  return after === undefined ? '-' : '~';
}

function fieldDiff(change: FieldChange): FieldDiff {
  const { path, before, after } = blanked({ ...change });
  const sign = signOf(before, after);
  if (isShort(before) && isShort(after)) {
    return { sign, path, before: JSON.stringify(before), after: JSON.stringify(after), lines: [] };
  }
  return { sign, path, lines: lineDiff(asText(before), asText(after)) };
}

function isShort(value: Json | undefined): boolean {
  if (typeof value === 'string') return !value.includes('\n');
  return typeof value !== 'object' || JSON.stringify(value).length <= LONGEST_INLINE_COLLECTION;
}

function asText(value: Json | undefined): string {
  if (value === undefined) return '';
  return typeof value === 'string' ? value : stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });
}

function lineDiff(before: string, after: string): DiffLine[] {
  const options = { context: CONTEXT_LINES, maxEditLength: MOST_LINE_EDITS };
  const patch = before && after ? structuredPatch('', '', before, after, '', '', options) : undefined;
  if (!patch) return [...allLines('-', before), ...allLines('+', after)];
  return patch.hunks.flatMap(({ oldStart, lines }): DiffLine[] => [
    ...(oldStart > 1 ? [{ sign: ' ' as const, text: '…' }] : []),
    ...lines.map((line): DiffLine => {
      const [sign] = line;
      return { sign: sign === '+' || sign === '-' ? sign : ' ', text: line.slice(1) };
    }),
  ]);
}

function allLines(sign: '+' | '-', text: string): DiffLine[] {
  const lines = text === '' ? [] : text.replace(/\n$/, '').split('\n');
  return lines.map((line) => ({ sign, text: line }));
}

/** `"1.33" → "1.34"`, or the one side that there is. */
export function changeOf({ before, after, note }: FieldDiff): string {
  return note ? `(${note})` : [before, after].filter((side) => side !== undefined).join(' → ');
}

/** The change with each side on a line of its own. */
export function linesOf({ before, after, lines }: FieldDiff): DiffLine[] {
  return [...allLines('-', before ?? ''), ...allLines('+', after ?? ''), ...lines];
}
