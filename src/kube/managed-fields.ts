const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
/** A custom resource has its keys in order of name, and a built-in one as they are declared. */
const FIRST_KEY = '"(?:apiVersion|manager)"';

/** They are made of objects and strings alone, so a list that holds anything else is not one of them. */
const MANAGED_FIELDS = new RegExp(
  String.raw`"managedFields":\[\{${FIRST_KEY}(?:[{}:,]+${STRING})*[{}:,]+\]`,
  'g',
);

/** They are half of a list's text, and cutting them out takes a fraction of the time that parsing them does. */
export function withManagedFieldsEmptied(json: string): string {
  return json.replace(MANAGED_FIELDS, '"managedFields":[]');
}
