import { oneLine } from '../terminal.js';

/** Text that is markup already. Only `html` makes one from data, and it escapes all else. */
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
