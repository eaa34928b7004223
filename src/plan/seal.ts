import { hash } from 'node:crypto';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { keyHolders } from '../secrets/key.js';
import {
  blanked,
  type HiddenTexts,
  idOf,
  mapStrings,
  placeholderOf,
  REDACTED,
  replacePlaceholders,
  textBehind,
} from '../secrets/placeholders.js';
import { variableShower } from '../secrets/variables.js';
import { mapTexts } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';
import { bindingOf, isSavedDigest } from './bindings.js';
import type { Plan } from './plan.js';
import type { Step } from './step.js';
import { newSecretPaths, type ObjectWrite } from './write.js';

/** A plan as the planner leaves it, with the placeholders of this process. */
export type Draft = Omit<Plan, 'digest'>;

const isSecret = (type: ResourceType) => typeKey(type) === typeKey(Kind.secret);
const sortedKeys = (object: JsonObject) => Object.keys(object).sort();

/** Makes a snapshot safe to save. Each placeholder's id becomes a keyed digest, which a plan can reuse. */
export function sealedSnapshot(snapshot: Snapshot): Snapshot {
  const { vault } = snapshot;
  if (!vault) return snapshot;
  const objects = snapshot.objects.map(variableShower(snapshot.objects, [vault]));
  return withPlaceholders({ ...snapshot, objects }, snapshot, (placeholder) => {
    const text = vault.textOf(placeholder);
    return text !== undefined && vault.key ? placeholderOf(vault.key.digest(text)) : REDACTED;
  });
}

const UID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;

/**
 * Renames the placeholders, blanks those in Secrets, and hashes any uid that could be the key. Those uids are looked
 * up in the `whole` snapshot, because `part` may keep an object that refers to an owner which it leaves out.
 */
function withPlaceholders(
  { vault: _vault, ...part }: Snapshot,
  whole: Snapshot,
  rename: (placeholder: string) => string,
): Snapshot {
  const uids = new Set(keyHolders(whole.objects).map(({ metadata }) => metadata.uid));
  const withoutKeys = (text: string) =>
    text.length < 36
      ? text
      : text.replace(UID, (uid) => (uids.has(uid) ? hash('sha256', uid).slice(0, 32) : uid));
  const objects = part.objects.map((object): KubeObject => {
    const { metadata } = object;
    if (isType(object, Kind.secret)) return blanked(object);
    // Managed fields have an owner's uid in the name of a member.
    const managedFields =
      metadata.managedFields && JSON.parse(withoutKeys(JSON.stringify(metadata.managedFields)));
    return managedFields ? { ...object, metadata: { ...metadata, managedFields } } : object;
  });
  return mapStrings({ ...part, objects }, (text) => replacePlaceholders(withoutKeys(text), rename));
}

/**
 * Numbers the placeholders, so that the same inputs give the same plan, and binds each number that the steps use to
 * its text. There are no bindings without a key.
 */
export function sealedPlan(draft: Draft, snapshot: Snapshot, files?: HiddenTexts): Draft {
  const numbered: string[] = [];
  const numbers = new Map<string, string>();
  const numberAfresh = (placeholder: string) => placeholderOf(numbered.push(placeholder));
  const number = (placeholder: string) => {
    if (placeholder === REDACTED) return placeholder;
    if (!numbers.has(placeholder)) numbers.set(placeholder, numberAfresh(placeholder));
    return numbers.get(placeholder) ?? REDACTED;
  };
  const numberIn = <Value extends JsonObject>(value: Value) =>
    mapStrings(value, (text) => replacePlaceholders(text, number), sortedKeys);

  const sealWrite = (write: ObjectWrite): ObjectWrite => {
    if (!isSecret(write.object) || !write.after) return numberIn(write);
    // Equal numbers would tell that a password is its own user name, or another host's.
    const after = mapTexts(write.after, (text, path) =>
      text !== REDACTED && write.secrets?.paths.includes(path)
        ? replacePlaceholders(text, numberAfresh)
        : blanked(text),
    );
    return { ...write, before: blanked(write.before), after };
  };
  const steps = draft.steps.map((step): Step => {
    const writes = step.writes.map((write) => sealWrite(withoutInherited(write)));
    const { summary, reasons } = step;
    return { ...numberIn({ ...step, ...blanked({ summary, reasons }), writes: [] }), writes };
  });

  const { lasting, oneTime } = bind(numbered, snapshot, files);
  const { observed } = draft.context;
  const { policy, clusters, findings } = draft;
  return {
    ...draft,
    ...blanked({ policy, clusters, findings }),
    steps,
    bindings: lasting,
    context: {
      ...draft.context,
      bindings: oneTime,
      observed: observed && withPlaceholders({ ...observed, key: undefined }, snapshot, number),
    },
  };
}

/** Hidden text that a new template inherits from the old one is not read from the files. */
function withoutInherited(write: ObjectWrite): ObjectWrite {
  const { secrets, succeeds, after } = write;
  if (!secrets || !succeeds || !after) return write;
  const paths = newSecretPaths({ spec: succeeds.spec }, after);
  return { ...write, secrets: paths.length > 0 ? { ...secrets, paths } : undefined };
}

function bind(numbered: string[], { key, vault }: Snapshot, files?: HiddenTexts) {
  if (!key || numbered.length === 0) return {};
  const sharedKey = vault?.oneTimeKey?.sharedWith(key.publicKey);
  const [lasting, oneTime]: [Record<string, string>, Record<string, string>] = [{}, {}];
  for (const [index, placeholder] of numbered.entries()) {
    const [id, text] = [String(index + 1), textBehind(placeholder, [files, vault]) ?? ''];
    const digest = isSavedDigest(idOf(placeholder)) ? idOf(placeholder) : vault?.key?.digest(text);
    if (digest) lasting[id] = bindingOf(id, digest);
    else if (sharedKey) oneTime[id] = bindingOf(id, sharedKey.digest(text));
  }
  const publicKey = Object.keys(oneTime).length > 0 ? vault?.oneTimeKey?.publicKey : undefined;
  return {
    lasting: { key: key.object, digests: lasting },
    oneTime: publicKey === undefined ? undefined : { publicKey, digests: oneTime },
  };
}
