import { unique } from '../support/collections.js';
import { REDACTED } from './placeholders.js';

/** How the name of a secret ends. `secretName` and `token-file` name a place, and sudo's `NOPASSWD` is a keyword. */
const ENDING = `(?:${[
  '(?<!no)passwd',
  'pass(?:word|phrase)(?:[-_]?hash)?',
  '[-_](?:pass|pwd)',
  'secret',
  'token',
  'credential',
  '(?:api|access|secret|private|encryption|activation|certificate)[-_]?key',
].join('|')})s?`;

const SECRET_NAME = new RegExp(`${ENDING}$|^(?:auth|authorization|pass)$`, 'i');

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** A boolean, an empty value or a template action is not a secret. */
export function isHarmless(value: string): boolean {
  return /^["']?(?:true|false|\{\{[^{}"`]*\}\})?["']?$/i.test(value.trim());
}

const QUOTED = String.raw`"(?:[^"\\\n]|\\.){0,8192}"|'(?:[^'\n]|''){0,8192}'`;
const KEY = String.raw`["']?[\w.-]{0,64}(?:${ENDING}|\bauth)["']?`;

/** A YAML key, and its value with every line indented under it. A list item's first key stands after the dash. */
function yamlEntries(key: string): RegExp[] {
  return ['', '- '].map(
    (dash) => new RegExp(String.raw`^(( *)${dash}${key}: +)\S.*(?:\n+\2 {${dash.length + 1}}.*)*`, 'gim'),
  );
}

/** The first group of each match is kept, and the rest is hidden. `wasShownAs` depends on every one of these. */
const IN_TEXT = [
  // URLs, and proxies written without a scheme.
  /(\b[a-z][a-z0-9+.-]{1,15}:\/\/)[^\s/]+(?=@)/gi,
  /(^|_proxy ?[:=] ?["']?)[^\s/:"']{1,256}:[^\s/]{1,256}(?=@[\w.-]+(?::\d{1,5})?(?![\w.:-]))/gi,
  /([?&](?:sig|[\w-]{0,32}signature|x-amz-credential)=)[^\s&"']+/gi,
  // Embedded files.
  /(-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----)[\s\S]*?(?=-----END |$)/g,
  ...yamlEntries(KEY),
  new RegExp(String.raw`((?:[{,] ?|\\n *)${KEY}: ?)(?:${QUOTED}|[^\s,{}[\\"']+)`, 'gi'),
  // Commands.
  /(\bauthorization["']?: ["']?(?:bearer|basic|token) )[^\s"']+/gi,
  /(\b(?:curl|ctr) .{0,256}?(?<=\s)(?:-u|--user|--proxy-user)[ =]["']?[^\s:"']{1,256}:)[^\s"']+/g,
  /(\becho ["']?[\w.-]{1,64}:)[^\n|]{1,512}?(?=["']? ?\| ?(?:sudo )?chpasswd)/g,
  new RegExp(
    String.raw`(${ENDING} ?= ?|--[\w-]{0,32}${ENDING} +(?!-))(?:${QUOTED}|\\"[^"\n]*"|\{\{[^{}]*\}\}|[^\s"']+)`,
    'gi',
  ),
];

/** A quick test: every pattern above needs one of these characters and one of these words. */
const SEPARATOR = /[ :=]/;
const WORTH_A_LOOK = /[@?]|pass|pwd|secret|token|credential|key|auth|sig|curl|ctr /i;

export const isWorthALook = (text: string) => SEPARATOR.test(text) && WORTH_A_LOOK.test(text);

function replaceValues(text: string, patterns: RegExp[], replacement: (value: string) => string): string {
  const replace = (match: string, kept: string) => {
    const value = match.slice(kept.length);
    return isHarmless(value) ? match : kept + replacement(value);
  };
  return patterns.reduce((result, pattern) => result.replace(pattern, replace), text);
}

/** Redacts by pattern. This is a fallback for text with no known place, such as another program's output. */
export function redactWithin(text: string): string {
  if (!isWorthALook(text)) return text;
  return replaceValues(text, IN_TEXT, (value) => {
    const [, quote = '', comma = ''] = /^(["']).*\1(,?)$/.exec(value) ?? [];
    return `${quote}${REDACTED}${quote}${comma}`;
  });
}

const FILE_CONTENTS = yamlEntries('content');

/** Whether a plan saved by refit 0.1.0, which hid only by pattern, would have shown the text this way. */
export function wasShownAs(text: string, shown: string): boolean {
  const withoutContents = replaceValues(text, FILE_CONTENTS, (value) =>
    [REDACTED, ...(value.match(/\{\{.*?\}\}/g) ?? [])].join(' '),
  );
  return [text, withoutContents].some((each) => redactWithin(each) === shown);
}

const SHORT_ACTION = String.raw`\{\{[^{}]{0,256}\}\}`;

/** Text up to white space or one of `ends`. Those within a template's action do not end it. */
const runUpTo = (ends: string) =>
  String.raw`(?=[^\s${ends}])[^\s${ends}{]*(?:(?:${SHORT_ACTION}|(?!${SHORT_ACTION})\{)[^\s${ends}{]*){0,64}`;

const URL_SECRET = new RegExp(
  [
    // The login of a URL, though its password has a slash, and that of a proxy written without a scheme.
    String.raw`(?<=:\/\/)${runUpTo('/')}(?=@)`,
    String.raw`(?<=:\/\/)[\w.%-]{1,256}:(?!\d+\/|\{\{)\S{1,256}(?=@)`,
    String.raw`^[^\s/:"']{1,256}:[^\s/]{1,256}(?=@[\w.-]+(?::\d{1,5})?$)`,
    // A query's values, but for a small number. Any name can be that of a signature.
    String.raw`(?<=[?&][\w.%-]{0,64}=)(?!\d{1,3}(?![^\s&"']))${runUpTo(`&"'`)}`,
    String.raw`(?<=\?)(?:[\w%+/-]{12,}|${SHORT_ACTION})(?![^\s&"'])`,
  ].join('|'),
  'g',
);

export function withoutUrlSecrets(text: string, hide: (secret: string) => string = () => REDACTED): string {
  return /[@?]/.test(text) ? text.replace(URL_SECRET, (secret) => hide(secret)) : text;
}

/** A quotation, with the word before it if that introduces a name. Any other quotation may be hidden text. */
const QUOTATION =
  /(\b(?:patch|variable|segment|webhook|path:|patches for|k8s\.io) )?"(?:[^"\\]|\\.)*"|\bValue:[^}]*/g;

/** For the topology controller's messages, which quote variables and rendered patches without naming a field. */
export function withoutQuotations(message: string): string {
  return message.replace(QUOTATION, (quotation, introduction) => (introduction ? quotation : '"..."'));
}

const jsonEscaped = (text: string) => JSON.stringify(text).slice(1, -1);

/** How a program may write a text that it quotes. Go's JSON also escapes what means something in HTML. */
const QUOTINGS: ((text: string) => string)[] = [
  (text) => text,
  jsonEscaped,
  (text) => jsonEscaped(text).replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`),
  (text) => text.replaceAll("'", "''"),
  (text) => Buffer.from(text).toString('base64'),
];

/** Removes known secrets from another program's output, even if it has quoted or encoded them once or twice. */
export function maskSecrets(message: string, secrets: readonly string[]): string {
  const quoted = (texts: string[]) => unique(texts.flatMap((text) => QUOTINGS.map((quote) => quote(text))));
  return quoted(quoted(secrets.filter((secret) => secret !== '')))
    .sort((a, b) => b.length - a.length)
    .reduce((text, spelling) => text.replaceAll(spelling, REDACTED), message);
}
