const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
/** The server sorts a custom resource's keys by name, and writes a built-in resource's in the order of its Go struct. */
const FIRST_KEY = '"(?:apiVersion|manager)"';

/** Managed fields hold only objects and strings, so a list of the same name with other values does not match. */
const MANAGED_FIELDS = new RegExp(
  String.raw`"managedFields":\[\{${FIRST_KEY}(?:[{}:,]+${STRING})*[{}:,]+\]`,
  'g',
);

/** Empties `managedFields` in JSON text. They are half of a list's size, and cutting them is faster than parsing them. */
export function withManagedFieldsEmptied(json: string): string {
  return json.replace(MANAGED_FIELDS, '"managedFields":[]');
}
