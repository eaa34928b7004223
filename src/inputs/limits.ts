const MEBIBYTE = 2 ** 20;

/** Far above real use, and low enough that a wrong or hostile file is refused before it fills the memory. */
export const Limit = {
  /** JSON parses a hundred times faster than YAML, and a fleet's snapshot or plan is large. */
  fileBytes: 256 * MEBIBYTE,
  /** YAML and CSV. */
  textBytes: 16 * MEBIBYTE,
  files: 10_000,
  rows: 100_000,
  /** In one YAML file. */
  documents: 50_000,
  /** Variables and dollar signs in one file. */
  substitutions: 100_000,
  nesting: 100,
  /** Words and punctuation in one YAML document. */
  tokens: 1_000_000,
  /** Values that aliases may repeat in one file. */
  aliasedValues: 100_000,
} as const;

export function mebibytes(bytes: number): string {
  return `${bytes / MEBIBYTE} MiB`;
}
