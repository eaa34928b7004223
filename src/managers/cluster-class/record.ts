import { annotationOf, Mark } from '../../model/marks.js';
import { type Finding, note } from '../../plan/finding.js';
import { type Edit, withRecord, writeOf } from '../../planner/manifests/edits.js';
import { fieldsOf, recordedFields } from '../../planner/manifests/field-record.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { sameJson } from '../../support/json.js';
import type { Blueprint } from './classes.js';
import { allGenerated } from './rendering.js';

/**
 * refit records a file's fields in an annotation, and a patch that reads all of a Cluster's annotations sees that.
 * The record is then written only if it says something new, and as a part of the edit, so that its effect is planned.
 */
export function withRecordForeseen(scope: Scope, edit: Edit, blueprint: Blueprint | undefined): Edit {
  const { live, file, next } = edit;
  if (!live || !writeOf(scope, edit)) return edit;
  const recorded = withRecord(scope, edit, next);
  const [without, withIt] = [next, recorded].map((cluster) =>
    allGenerated({ cluster, blueprint }).map(({ spec, external }) => ({ spec, external })),
  );
  if (sameJson(without, withIt)) return edit;
  const isNews = !sameJson(recordedFields(live, false), fieldsOf(file));
  return { ...edit, next: isNews ? recorded : next, keepsRecord: true };
}

/** The reason for a rollout that nothing in the files would explain. */
export function noteRecordRead({ document, live, next, keepsRecord }: Edit): Finding[] {
  if (!keepsRecord || annotationOf(live, Mark.fields) === annotationOf(next, Mark.fields)) return [];
  const { name } = next.metadata;
  const message = `A patch may read all of ${name}'s annotations, and refit records the file's new fields in ${Mark.fields}. The plan counts that as a change to what the patch generates.`;
  return [note('record-read-by-patch', message, placeIn(document, 'metadata', name))];
}
