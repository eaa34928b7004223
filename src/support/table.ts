export function widest(texts: readonly (string | undefined)[]): number {
  return texts.reduce((most, text = '') => Math.max(most, text.length), 0);
}

/** Pads every cell to the width of its column. */
export function padColumns(rows: readonly (string | undefined)[][]): string[][] {
  const widths = (rows[0] ?? []).map((_, column) => widest(rows.map((cells) => cells[column])));
  return rows.map((cells) => cells.map((cell = '', column) => cell.padEnd(widths[column] ?? 0)));
}

/** One line for each row, with the columns aligned. */
export function tableLines(rows: readonly string[][], gap = '  '): string[] {
  return padColumns(rows).map((cells) => cells.join(gap).trimEnd());
}
