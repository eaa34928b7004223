import { type Document, parseDocument } from 'yaml';

/** An action of a Go template. */
export const ACTION = /\{\{[\s\S]{0,4096}?\}\}/g;

const FILLER = '\x01';
const ONLY_ACTIONS = new RegExp(`^[ \\t]*${FILLER}[ \\t${FILLER}]*$`, 'gm');

/**
 * Parses YAML that is also a Go template, as workflows and a class's patches are. An action reads as a run of `x`, and
 * a line of nothing but actions as blank, so the nodes' ranges are those of the text. Every scalar is a string.
 */
export function parseTemplated(text: string): Document.Parsed {
  const masked = text
    .replace(ACTION, (action) => FILLER.repeat(action.length))
    .replace(ONLY_ACTIONS, (line) => '\n'.repeat(line.length))
    .replaceAll(FILLER, 'x');
  return parseDocument(masked, { schema: 'failsafe', merge: true, uniqueKeys: false, prettyErrors: false });
}
