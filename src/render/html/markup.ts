import { oneLine } from '../terminal.js';

/** HTML that is safe to insert as it is. The `html` template tag escapes every value that is not a `Markup`. */
export class Markup {
  constructor(readonly source: string) {}
}

export type Content = Markup | string | number | false | undefined | Content[];

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(sourceOf).join('');
  if (content === false || content === undefined) return '';
  return oneLine(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function html(literals: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(literals.map((literal, index) => literal + sourceOf(contents[index])).join(''));
}
