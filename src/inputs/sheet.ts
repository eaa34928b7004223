import { CsvError, parse } from 'csv-parse/sync';
import { badInput } from '../support/errors.js';
import { listOf } from '../support/words.js';
import { Limit, mebibytes } from './limits.js';

/** A table as a spreadsheet saves it, from its header down. */
export interface Sheet {
  /** In lower case, with `_` between words. */
  columns: string[];
  headerLine: number;
  rows: { line: number; cells: string[] }[];
}

const DELIMITERS = [',', ';', '\t', '|'];
const HEADER_WITHIN_LINES = 50;
const LINE_BREAK = /\r\n|\n|\r/g;

const QUOTING_FAULTS: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: 'a quote opens in this row and is never closed',
  CSV_INVALID_CLOSING_QUOTE: 'text follows a closing quote',
  INVALID_OPENING_QUOTE: 'a cell holds a quote but is not itself quoted',
};

function columnName(cell: string): string {
  return (cell.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join('_');
}

/** The columns that a header must have, given those that it has. */
type RequiredColumns = (columns: readonly string[]) => readonly string[];

/** Title rows may come first, so the header is the line that names the most columns, with any delimiter. */
function findHeader(text: string, requiredBy: RequiredColumns, file: string) {
  const candidates = text.split(LINE_BREAK, HEADER_WITHIN_LINES).flatMap((content, index) =>
    DELIMITERS.map((delimiter) => {
      const names = content.split(delimiter, 1000).map(columnName);
      const required = requiredBy(names);
      const missing = required.filter((column) => !names.includes(column));
      return { line: index + 1, delimiter, missing, found: required.length - missing.length };
    }),
  );
  const [best] = candidates.sort((a, b) => b.found - a.found);
  if (!best?.found)
    throw badInput(`no header row was found. A hardware CSV needs the columns ${listOf(requiredBy([]))}.`, {
      file,
    });
  if (best.missing.length > 0)
    throw badInput(`the header has no column ${listOf(best.missing)}.`, { file, line: best.line });
  return best;
}

export function readSheet(text: string, file: string, required: RequiredColumns): Sheet {
  const refusal = (message: string, line?: number) => badInput(message, { file, line });
  if (text.length > Limit.textBytes)
    throw refusal(`over the limit of ${mebibytes(Limit.textBytes)} for a CSV.`);
  const header = findHeader(text, required, file);
  if (text.split(LINE_BREAK, header.line + Limit.rows + 2).length > header.line + Limit.rows + 1) {
    throw refusal(`over the limit of ${Limit.rows} rows.`);
  }

  const rows: Sheet['rows'] = [];
  let line = header.line;
  const keep = (cells: string[]) => {
    if (cells.some((cell) => cell.trim() !== '')) rows.push({ line, cells });
    line += 1 + (cells.join(' ').match(LINE_BREAK)?.length ?? 0);
    return null;
  };
  const titles = new RegExp(`^(?:[^\\r\\n]*(?:${LINE_BREAK.source})){${header.line - 1}}`);
  try {
    parse(text.replace(titles, ''), {
      delimiter: header.delimiter,
      record_delimiter: ['\r\n', '\n', '\r'],
      relax_column_count: true,
      on_record: keep,
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The parser's own message quotes the cell, which may be a password.
    const fault = QUOTING_FAULTS[error.code] ?? 'this row cannot be read';
    throw refusal(`${fault}. Put the whole cell in quotes, and double each quote inside it.`, line);
  }
  const columns = rows[0]?.cells.map(columnName) ?? [];
  // A spreadsheet that expects another delimiter takes each line for one cell, and saves it in quotes.
  if (required(columns).some((column) => !columns.includes(column)))
    throw refusal(
      'the whole header is one cell. Split the sheet into columns, and save it again.',
      header.line,
    );
  return { columns, headerLine: header.line, rows: rows.slice(1) };
}
