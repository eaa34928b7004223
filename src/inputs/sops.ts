import { RefitError } from '../support/errors.js';
import type { Source } from './yaml.js';

/** As SOPS writes a value, and how that starts once kustomize's secretGenerator has encoded it. */
const CIPHERTEXT = /\bENC\[\w+,|\bRU5DW0FFUzI1Nl9HQ00/;

/** Ciphertext would be written to the cluster as it is, and take the place of a working password. */
export function refuseCiphertext({ text, locate }: Source): void {
  const found = CIPHERTEXT.exec(text);
  if (!found) return;
  const message =
    'this is SOPS ciphertext (ENC[...]), which refit does not decrypt. Give it the decrypted file, as in: sops -d FILE | refit plan -f -';
  throw new RefitError('bad-input', message, { location: locate(found.index) });
}
