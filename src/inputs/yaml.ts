import {
  Composer,
  type CST,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  type Pair,
  type ParsedNode,
  Parser,
  type Document as YamlDocument,
} from 'yaml';
import { type DocumentPath, faultInRepeat, type RepeatedKey } from '../model/desired.js';
import { badInput, type Location, type RefitError } from '../support/errors.js';
import { isObject, type Json, type JsonObject, sameJson } from '../support/json.js';
import { kubectlTags } from '../support/yaml-scalars.js';
import { Limit, mebibytes } from './limits.js';
import { causeOf } from './yaml-faults.js';

/** Text to be parsed, which knows where in the user's file each character came from. */
export interface Source {
  text: string;
  locate(offset?: number): Location;
}

export interface ParsedDocument {
  value: Json;
  repeatedKey?: RepeatedKey;
  locate(path?: DocumentPath): Location;
  sourceText(path: DocumentPath): string | undefined;
  /** A scalar with its quotes and escapes. */
  asTyped(path: DocumentPath): string | undefined;
}

export function sourceOf(content: string, file: string): Source {
  // Files that were joined with `cat` keep each one's byte-order mark.
  const text = content.replace(/\r\n?/g, '\n').replace(/^\ufeff+/gm, '');
  const locate = (offset?: number) => {
    if (offset === undefined) return { file };
    let line = 1;
    for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line += 1;
    return { file, line };
  };
  return { text, locate };
}

/** The documents of a YAML or JSON text as kubectl reads them, less the empty ones. Nothing is redacted. */
export function parseYaml(text: string, file: string): Json[] {
  return parseDocuments(sourceOf(text, file)).map((document) => document.value);
}

export function parseDocuments(source: Source): ParsedDocument[] {
  const json = parseJsonObject(source.text);
  if (json) return [{ value: json, ...positionsIn(source) }];
  if (source.text.length > Limit.textBytes)
    throw refusal(
      source,
      `this is not valid JSON, and as YAML it is over the limit of ${mebibytes(Limit.textBytes)}.`,
    );
  const convert = converter(source);
  const documents: ParsedDocument[] = [];
  for (const { contents, errors, range } of compose(source)) {
    const [error] = errors;
    if (error) throw refusal(source, `not valid YAML: ${causeOf(error, source.text)}.`, error.pos[0]);
    const content = convert(contents);
    if (content.value !== null)
      documents.push({ ...content, ...positionsIn(slice(source, range[0], range[2])) });
  }
  return documents;
}

/** For a file whose faults no plan can report. A repeated key would lose a site or a setting. */
export function parseSettings(source: Source): ParsedDocument[] {
  const documents = parseDocuments(source);
  const [repeated] = documents.flatMap(({ repeatedKey }) => repeatedKey ?? []);
  if (repeated) throw badInput(faultInRepeat(repeated), repeated.later);
  return documents;
}

function parseJsonObject(text: string): JsonObject | undefined {
  try {
    return /^\s*\{/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    // Flow-style YAML starts the same way, and the YAML parser can say where broken JSON breaks.
    return undefined;
  }
}

function refusal(source: Source, message: string, offset?: number): RefitError {
  return badInput(message, source.locate(offset));
}

function compose(source: Source): Iterable<YamlDocument.Parsed> {
  const composer = new Composer({
    schema: 'core',
    customTags: kubectlTags,
    resolveKnownTags: false,
    uniqueKeys: false,
  });
  return composer.compose(tokensWithinLimits(source));
}

function* tokensWithinLimits(source: Source): Generator<CST.Token> {
  const parser = new Parser();
  let [documents, tokens] = [0, 0];
  const tooMuch = (message: string) => refusal(source, message, parser.offset);
  for (const lexeme of new Lexer().lex(source.text)) {
    yield* parser.next(lexeme);
    const isBoundary = lexeme === '---' || lexeme === '...';
    tokens = isBoundary ? 0 : tokens + 1;
    if (isBoundary && ++documents > Limit.documents)
      throw tooMuch(`over the limit of ${Limit.documents} documents in one file.`);
    if (parser.stack.length > Limit.nesting)
      throw tooMuch(`nested deeper than the limit of ${Limit.nesting} levels.`);
    if (tokens > Limit.tokens)
      throw tooMuch(
        `one document is over the limit of ${Limit.tokens} YAML tokens. Split it, or give it as JSON.`,
      );
  }
  yield* parser.end();
}

/** A mapping's own keys so far, without those that it merges. */
type Written = Map<string, { value: Json; offset: number }>;

/** As in kubectl, the later of two equal keys wins, and a `<<` merge overrides the keys before it. */
function converter(
  source: Source,
): (root: ParsedNode | null) => Pick<ParsedDocument, 'value' | 'repeatedKey'> {
  const anchors = new Map<string, { value: Json; size: number }>();
  let [values, aliased] = [0, 0];
  let repeatedKey: RepeatedKey | undefined;

  const note = (written: Written, key: string, value: Json, offset: number) => {
    const earlier = written.get(key);
    if (earlier && !sameJson(earlier.value, value))
      repeatedKey ??= { key, earlier: source.locate(earlier.offset), later: source.locate(offset) };
    written.set(key, { value, offset });
  };

  const membersOf = (
    { key, value }: Pair<ParsedNode, ParsedNode | null>,
    written: Written,
  ): [string, Json | undefined][] => {
    const [name, content] = [convert(key), convert(value)];
    if (typeof name === 'object' && name !== null) {
      throw refusal(source, 'a key must be text. Quote a value that starts with "{{".', key.range[0]);
    }
    if (name !== '<<') {
      note(written, String(name), content, key.range[0]);
      return [[String(name), content]];
    }
    const merged = Array.isArray(content) ? content.toReversed() : [content];
    if (!merged.every(isObject)) throw refusal(source, '"<<" merges only mappings.', key.range[0]);
    return merged.flatMap(Object.entries);
  };

  const repeat = (name: string, offset: number): Json => {
    const anchor = anchors.get(name);
    if (!anchor)
      throw refusal(source, 'this alias has no anchor. Quote a value that starts with "*".', offset);
    values += anchor.size;
    aliased += anchor.size;
    if (aliased > Limit.aliasedValues) {
      throw refusal(source, `aliases repeat more than the limit of ${Limit.aliasedValues} values.`, offset);
    }
    return anchor.value;
  };

  const contentOf = (node: ParsedNode): Json => {
    if (isAlias(node)) return repeat(node.source, node.range[0]);
    if (isMap(node)) {
      const written: Written = new Map();
      return Object.fromEntries(node.items.flatMap((pair) => membersOf(pair, written)));
    }
    if (isSeq(node)) return node.items.map(convert);
    // The schema above resolves a scalar to text, a number, a boolean or null.
    return node.value as Json;
  };

  const convert = (node: ParsedNode | null): Json => {
    if (!node) return null;
    const before = values++;
    const value = contentOf(node);
    if (node.anchor) anchors.set(node.anchor, { value, size: values - before });
    return value;
  };
  return (root) => {
    repeatedKey = undefined;
    const value = convert(root);
    return { value, repeatedKey };
  };
}

function slice(source: Source, start: number, end: number): Source {
  return { text: source.text.slice(start, end), locate: (offset = 0) => source.locate(start + offset) };
}

/** A syntax tree is fifty times the size of its text and is rarely needed, so it is parsed again on demand. */
function positionsIn(source: Source): Omit<ParsedDocument, 'value'> {
  let tree: YamlDocument.Parsed | undefined;
  const find = (path: DocumentPath) => {
    const isSmall = source.text.length <= Limit.tokens;
    if (!tree && isSmall) [tree] = compose(source);
    let node: unknown = tree?.contents;
    let offset = tree?.contents?.range[0];
    for (const step of path) {
      const next = childOf(tree && isAlias(node) ? node.resolve(tree) : node, step);
      offset = next?.offset ?? offset;
      node = next?.node;
    }
    return { node: tree && isAlias(node) ? node.resolve(tree) : node, offset };
  };
  return {
    locate: (path = []) => source.locate(find(path).offset),
    sourceText: (path) => {
      const { node } = find(path);
      return isScalar(node) ? node.source : undefined;
    },
    asTyped: (path) => {
      const { node } = find(path);
      return isScalar(node) && node.range ? source.text.slice(node.range[0], node.range[1]) : undefined;
    },
  };
}

function childOf(node: unknown, step: string | number): { node: unknown; offset?: number } | undefined {
  if (isSeq<ParsedNode>(node)) {
    const item = node.items[Number(step)];
    return item && { node: item, offset: item.range[0] };
  }
  if (!isMap<ParsedNode, ParsedNode>(node)) return undefined;
  const pair = node.items.findLast(({ key }) => isScalar(key) && String(key.value) === String(step));
  return pair && { node: pair.value, offset: pair.key.range[0] };
}
