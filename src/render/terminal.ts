import { stripVTControlCharacters } from 'node:util';
import { Chalk, type ChalkInstance } from 'chalk';
import { plainText } from '../support/terminal.js';

export interface TextStyle {
  color: boolean;
  width: number;
}

export type Paint = (text: string) => string;

/** The terminal's own sixteen colours, which suit its background whatever that is. */
export function paletteOf(color: boolean): ChalkInstance {
  return new Chalk({ level: color ? 1 : 0 });
}

/** A name with a line break in it could otherwise forge a line of the output. */
export function oneLine(text: string): string {
  return plainText(text.replace(/[\n\t]/g, ' '));
}

const NARROWEST = 20;

/** Breaks between words only, so that a URL or a host's name can still be copied whole. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  let line = '';
  for (const word of text.match(/ *[^ ]+/g) ?? []) {
    if (line === '' || line.length + word.length <= Math.max(width, NARROWEST)) line += word;
    else {
      lines.push(line);
      line = word.trimStart();
    }
  }
  return [...lines, line];
}

export function visibleLength(text: string): number {
  return stripVTControlCharacters(text).length;
}

/** `lead`, then the text, its later lines starting under its first. */
export function hanging(lead: string, text: string, width: number, paint: Paint = String): string[] {
  const indent = visibleLength(lead);
  return wrap(text, width - indent).map(
    (line, index) => (index === 0 ? lead : ' '.repeat(indent)) + paint(line),
  );
}

export function widest(texts: readonly (string | undefined)[]): number {
  return texts.reduce((most, text = '') => Math.max(most, text.length), 0);
}

/** Rows as an indented table. */
export function aligned(rows: readonly string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) => widest(rows.map((cells) => cells[column])));
  return rows.map((cells) =>
    `  ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ')}`.trimEnd(),
  );
}

/** Blocks of lines, with a blank line between them. */
export function paragraphs(blocks: readonly string[][]): string {
  const texts = blocks.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  return `${texts.join('\n\n')}\n`;
}
