import { structuredPatch } from 'diff';
import { stringify } from 'yaml';
import { objectName } from '../../kube/objects.js';
import { Mark } from '../../model/marks.js';
import type { Step } from '../../plan/step.js';
import type { Effect } from '../../plan/steps/base.js';
import type { ObjectWrite } from '../../plan/write.js';
import { groupBy } from '../../support/collections.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import { isObject, type Json, type JsonObject, objectAt } from '../../support/json.js';
import type { Causes } from './causes.js';
import { foldAll } from './names.js';
import { onlyChecks } from './steps.js';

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
  const diff = objectDiff(
    { subject, before: { spec: succeeds.spec }, after: { spec: after?.spec }, secrets },
    causes,
  );
  // A new object is given all of its secrets, whether or not they differ from those of the old one.
  const fields = diff.fields.map((field) =>
    field.note ? { ...field, note: 'secret, from the files' } : field,
  );
  return { ...diff, sign: '+', note: `new, shown against ${succeeds.name}`, fields };
}

function objectDiff(change: Effect & Pick<ObjectWrite, 'secrets'>, causes: Causes): ObjectDiff {
  const { subject, before, after } = change;
  if (after === null) return { sign: '-', subject, fields: [] };
  const fields = fieldsOf(change).map((field) => ({ ...field, forces: causes.of(subject, field.path) }));
  const forces = fields.some((field) => field.forces) ? undefined : causes.of(subject);
  return { sign: before === null ? '+' : '~', subject, forces, fields };
}

export function fieldsOf({ before, after, secrets }: Omit<ObjectWrite, 'object'>): FieldDiff[] {
  const changes = diffFields(withoutBookkeeping(before ?? {}), withoutBookkeeping(after ?? {}));
  // A changed secret reads the same on both sides, so no comparison finds it.
  const hidden = (secrets?.paths ?? []).filter((path) => !changes.some((each) => isWithin(path, each.path)));
  return [
    ...changes.map(fieldDiff),
    ...hidden.map((path): FieldDiff => ({ sign: '~', path, lines: [], note: 'secret changes' })),
  ];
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

function fieldDiff({ path, before, after }: FieldChange): FieldDiff {
  const sign = signOf(before, after);
  if (isShort(before) && isShort(after)) {
    return { sign, path, before: JSON.stringify(before), after: JSON.stringify(after), lines: [] };
  }
  return { sign, path, lines: lineDiff(asText(before), asText(after)) };
}

function isShort(value: Json | undefined): boolean {
  if (typeof value === 'string') return !value.includes('\n');
  return (
    !(isObject(value) || Array.isArray(value)) || JSON.stringify(value).length <= LONGEST_INLINE_COLLECTION
  );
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
