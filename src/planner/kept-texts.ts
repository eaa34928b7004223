import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, objectName } from '../kube/objects.js';
import type { Desired, Document } from '../model/desired.js';
import { gitOpsToolOf } from '../model/gitops.js';
import type { Snapshot } from '../model/snapshot.js';
import { blocker, type Finding, warning } from '../plan/finding.js';
import { hasKeptText, withKeptTexts } from '../secrets/kept.js';
import { idOf, isUncomparable, placeholdersIn, unhidden } from '../secrets/placeholders.js';
import { redact } from '../secrets/redact.js';
import { textsOf } from '../support/fields.js';
import { listOf } from '../support/words.js';

/** Gives an exported document the hidden texts that it says to keep, from its live object. */
export function restoreKeptTexts(
  document: Document,
  counterpartOf: (file: KubeObject) => KubeObject | undefined,
  files: Desired,
  { vault, assumed }: Snapshot,
): { document: Document; findings: Finding[] } {
  const written = unhidden(document.object, files.vault);
  // Old files have the same stand-ins as the new ones.
  if (assumed || !hasKeptText(written)) return { document, findings: [] };

  const live = isType(written, Kind.secret) ? undefined : counterpartOf(written);
  const held = placeholdersIn(live);
  const byDigest = new Map(
    [...held].map((placeholder) => {
      const text = unhidden(placeholder, vault);
      // A saved snapshot has the digest in place of the text.
      return [isUncomparable(placeholder) ? idOf(placeholder) : vault?.key?.digest(text), text];
    }),
  );
  const object = redact(
    withKeptTexts(written, (digest) => byDigest.get(digest)),
    files.vault,
  );

  // Apply reads a field with any new hidden text from the files, whole, and would find the stand-in there.
  const restored = textsOf(object);
  const isKnown = (text = '') =>
    !hasKeptText(text) && [...placeholdersIn(text)].every((each) => held.has(each));
  const unknown = [...textsOf(written)].filter(
    ([path, text]) => hasKeptText(text) && !isKnown(restored.get(path)),
  );
  const name = objectName(object);
  const place = { object: name, location: document.locate() };
  if (unknown.length === 0) {
    const tool = gitOpsToolOf(live);
    const advice = `${tool} applies ${name}, and cannot use the "(kept)" in this file. Put the real text there before you merge it.`;
    const findings = tool ? [warning('kept-under-gitops', advice, place)] : [];
    return { document: { ...document, object }, findings };
  }
  const message =
    `${name} has "(kept)" at ${listOf(unknown.map(([path]) => path))}, for text that this object does not have in the cluster. ` +
    'Put the real text in the whole field, or export again.';
  return { document, findings: [blocker('secret-placeholder', message, place)] };
}
