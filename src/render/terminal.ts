import { stripVTControlCharacters } from 'node:util';
import { Chalk, type ChalkInstance } from 'chalk';
import { tableLines } from '../support/table.js';
import { plainText } from '../support/terminal.js';

export interface TextStyle {
  color: boolean;
  width: number;
}

export type Paint = (text: string) => string;

/** Uses only the sixteen ANSI colours, because the terminal's theme keeps those readable on its background. */
export function paletteOf(color: boolean): ChalkInstance {
  return new Chalk({ level: color ? 1 : 0 });
}

/** Removes line breaks and escapes control characters, so that a user's text cannot forge a line of the output. */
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

/** Wraps with a hanging indent: the first line starts with `lead`, and the others are indented by its width. */
export function hanging(lead: string, text: string, width: number, paint: Paint = String): string[] {
  const indent = visibleLength(lead);
  return wrap(text, width - indent).map(
    (line, index) => (index === 0 ? lead : ' '.repeat(indent)) + paint(line),
  );
}

/** Rows as an indented table. */
export function aligned(rows: readonly string[][]): string[] {
  return tableLines(rows, '   ').map((line) => `  ${line}`);
}

/** Blocks of lines, with a blank line between them. */
export function paragraphs(blocks: readonly string[][]): string {
  const texts = blocks.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  return `${texts.join('\n\n')}\n`;
}
