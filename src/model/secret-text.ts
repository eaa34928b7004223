/** Stands wherever a secret stood. It says nothing about the value, not even its length. */
export const REDACTED = '(secret)';

/** How the name of a secret ends. `secretName` and `token-file` name a place, and sudo's `NOPASSWD` is a keyword. */
const ENDING = `(?:(?<!no)passwd|pass(?:word|phrase)(?:[-_]?hash)?|[-_]pass|[-_]pwd|secret|token|credentials?|(?:api|access|secret|private|encryption|activation|certificate)[-_]?key)s?`;

const SECRET_NAME = new RegExp(`${ENDING}$|^(?:auth|authorization|pass)$`, 'i');

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** A switch, an empty value or a template's placeholder gives nothing away. */
export function isHarmless(value: string): boolean {
  return /^["']?(?:true|false|\{\{[^{}]*\}\})?["']?$/i.test(value.trim());
}

const QUOTED = String.raw`"(?:[^"\\\n]|\\.){0,8192}"|'(?:[^'\n]|''){0,8192}'`;
const KEY = String.raw`["']?[\w.-]{0,64}(?:${ENDING}|\bauth)["']?`;

/** In each pattern the first group stays and the rest goes. */
const IN_TEXT = [
  /(\b[a-z][a-z0-9+.-]{1,15}:\/\/)(?:[^\s/]+)(?=@)/gi,
  /(_proxy["']?\s{0,4}[:=]\s{0,4}["']?)(?:[^\s/:"']{1,256}:[^\s/]+)(?=@)/gi,
  /([?&](?:sig|[\w-]{0,32}signature|x-amz-credential)=)(?:[^\s&"']+)/gi,
  /(-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----)(?:[\s\S]*?)(?=-----END |$)/g,
  /(\bauthorization["']?: ["']?(?:bearer|basic|token) )(?:[^\s"']+)/gi,
  /(\s(?:-u|--user|--proxy-user)[ =]["']?[^\s:"']{1,256}:)(?:[^\s"']+)/g,
  /(\becho ["']?[\w.-]{1,64}:)(?:[^\n|]{1,512}?)(?=["']? ?\| ?(?:sudo )?chpasswd)/g,
  // A YAML key with the lines that belong to it, a JSON or flow key, and a shell variable, flag or TOML key.
  new RegExp(
    String.raw`^((?<indent> *)(?:- )?${KEY}: +)(?:\S.*(?:\n+\k<indent> {2,}(?![\w.-]+:(?: |$)).*)*)`,
    'gim',
  ),
  new RegExp(String.raw`((?:[{,] ?|\\n *)${KEY}: ?)(?:${QUOTED}|[^\s,{}[\\"']+)`, 'gi'),
  new RegExp(
    String.raw`(${ENDING} ?= ?|--[\w-]{0,32}${ENDING} +(?!-))(?:${QUOTED}|\\"[^"\n]*"|[^\s"']+)`,
    'gi',
  ),
];

const WORTH_A_LOOK = /@|PRIVATE KEY|pass|pwd|secret|token|credential|key|auth|sig|-u/i;

/** Takes the credentials out of a URL, a script or an embedded file, and leaves the rest of it readable. */
export function redactWithin(text: string): string {
  if (!WORTH_A_LOOK.test(text)) return text;
  return IN_TEXT.reduce(
    (result, pattern) =>
      result.replace(pattern, (match, kept: string) => {
        const value = match.slice(kept.length);
        const quote = /^(["']).*\1$/.exec(value)?.[1] ?? '';
        const comma = /^(["']).*\1,$/.exec(value)?.[1];
        if (comma) return `${kept}${comma}${REDACTED}${comma},`;
        return isHarmless(value) ? match : `${kept}${quote}${REDACTED}${quote}`;
      }),
    text,
  );
}

/** A file's `content` in a template that writes kubeadm files. Its actions stay, since they name the variables. */
export function redactFileContents(template: string): string {
  return template.replace(
    /^(( *)(- )?content: +)(\S.*(?:\n+\2 {2,}(?!(?:path|owner|permissions|encoding|append): ).*)*)/gm,
    (match, kept: string, _indent, _dash, value: string) =>
      isHarmless(value) ? match : `${kept}${[REDACTED, ...(value.match(/\{\{.*?\}\}/g) ?? [])].join(' ')}`,
  );
}
