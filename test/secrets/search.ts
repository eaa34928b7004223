import { createHash } from 'node:crypto';

const digest = (algorithm, text) => createHash(algorithm).update(text).digest();

/** The characters that the text alone decides, when it starts `offset` bytes into something encoded. */
function base64At(offset: number, text: string): string {
  const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(text)]);
  return bytes.toString('base64').slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
}

function spellingsOf(secret: string): [form: string, text: string][] {
  // A Secret holds its value in base64, and that is what a careless hash would be taken of.
  const hashes = [secret, Buffer.from(secret).toString('base64')].flatMap((text) =>
    ['md5', 'sha1', 'sha256'].flatMap((algorithm) =>
      ['hex', 'base64'].map((encoding) => [
        algorithm,
        digest(algorithm, text).toString(encoding).slice(0, 10),
      ]),
    ),
  );
  return [
    ['plain', secret],
    // However its punctuation is escaped, this part stays.
    ['in part', /^\w*/.exec(secret)[0].length >= 12 ? /^\w*/.exec(secret)[0] : secret],
    ['URL-encoded', encodeURIComponent(secret)],
    ['JSON-escaped', JSON.stringify(secret).slice(1, -1)],
    ...[0, 1, 2].map((offset) => [`base64 at ${offset}`, base64At(offset, secret)]),
    ...hashes,
  ];
}

/** The secrets that were planted, the texts that must not hold them, and the search of one for the other. */
export class Search {
  readonly secrets = new Map<string, string>();
  /** Each text once, with where it was first met. */
  readonly texts = new Map<string, string>();

  /** The same name gives the same secret. Its punctuation makes each encoding of it different. */
  plant(name: string): string {
    return this.know(name, `s${digest('sha512', name).toString('hex').slice(0, 15)}+"&<é`);
  }

  know(name: string, secret: string): string {
    this.secrets.set(name, secret);
    return secret;
  }

  read(source: string, text: string): void {
    if (!this.texts.has(text)) this.texts.set(text, source);
  }

  leaks(): string[] {
    const leaks = [...this.secrets].flatMap(([name, secret]) =>
      spellingsOf(secret).flatMap(([form, spelling]) =>
        [...this.texts]
          .filter(([text]) => text.includes(spelling))
          .map(([, source]) => `${name}, ${form}, in ${source}`),
      ),
    );
    return [...new Set(leaks)];
  }
}
