import type { ErrorCode, YAMLError } from 'yaml';

/** Leftovers of pasting and merging, for which the parser reports a misleading error. */
const DEBRIS: [RegExp, string][] = [
  [/^```/m, 'remove the Markdown code fence'],
  [/^(<{7} |={7}$|>{7} )/m, 'the file holds an unresolved merge conflict'],
  [/(^|:) *\u00a0/m, 'a non-breaking space stands where a plain one is needed'],
];

const FAULTS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash between double quotes starts an escape. Use single quotes',
  BAD_INDENT: 'the indentation is uneven, or a bracket is not closed',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote a value that holds ": "',
  MISSING_CHAR: 'a colon, comma, dash, quote or bracket is missing',
  MULTILINE_IMPLICIT_KEY: 'a key has no colon and space after it, or the indentation is uneven',
  TAB_AS_INDENT: 'indent with spaces, not tabs',
};

/** The parser's own message quotes the text, which may be a password. */
export function causeOf({ code }: YAMLError, text: string): string {
  const [, debris] = DEBRIS.find(([pattern]) => pattern.test(text)) ?? [];
  return debris ?? FAULTS[code] ?? 'check the indentation, quotes and brackets';
}
