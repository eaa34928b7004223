const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
/** A custom resource's keys are sorted by name, and a built-in resource's follow its Go struct. */
const FIRST_KEY = '"(?:apiVersion|manager)"';

/** Managed fields hold only objects and strings, so a list of the same name with other values does not match. */
const MANAGED_FIELDS = new RegExp(
  String.raw`,"managedFields":\[\{${FIRST_KEY}(?:[{}:,]+${STRING})*[{}:,]+\]`,
  'g',
);

/**
 * Managed fields are half of a list's JSON text, and cutting them out is much faster than parsing them. Those that name
 * a manager beginning with `spared` stay.
 */
export function withoutManagedFields(json: string, spared?: string): string {
  const mark = `"manager":"${spared}`;
  if (spared === undefined || !json.includes(mark)) return json.replace(MANAGED_FIELDS, '');
  return json.replace(MANAGED_FIELDS, (fields) => (fields.includes(mark) ? fields : ''));
}
