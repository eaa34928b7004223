import { type Document, parseDocument, visit } from 'yaml';

/** An action of a Go template. */
export const ACTION = /\{\{[\s\S]{0,4096}?\}\}/g;

const FILLER = '\x01';
const ONLY_ACTIONS = new RegExp(`^[ \\t]*${FILLER}[ \\t${FILLER}]*$`, 'gm');

/**
 * Parses YAML that is also a Go template, such as a workflow or a class's patch. Each action is masked with `x`s, or
 * with blanks if it is alone on its line, so node ranges still match the text. Every scalar is a string.
 */
export function parseTemplated(text: string): Document.Parsed {
  const masked = text
    .replace(ACTION, (action) => FILLER.repeat(action.length))
    .replace(ONLY_ACTIONS, (line) => '\n'.repeat(line.length))
    .replaceAll(FILLER, 'x');
  const document = parseDocument(masked, {
    schema: 'failsafe',
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
    // The library's warnings go to stderr, and quote the text.
    logLevel: 'error',
  });
  if (masked === text) return document;
  visit(document, {
    Scalar(_, { type, range }) {
      if (range && type?.startsWith('BLOCK')) range[1] = endOfBlock(text, masked, range[0], range[1]);
    },
  });
  return document;
}

/** Extends a block scalar over the actions that end it, which were masked as blank lines, if they have its indent. */
function endOfBlock(text: string, masked: string, start: number, end: number): number {
  const [, indent] = /\n( +)\S/.exec(text.slice(start, end + 1024)) ?? [];
  const from = start + masked.slice(start, end).trimEnd().length;
  const ownLines = new RegExp(`(?:\\s*\\n${indent} *\\{\\{.*\\}\\} *$)*`, 'my');
  ownLines.lastIndex = from;
  return from + (ownLines.exec(text)?.[0].length ?? 0);
}
