import { type KubeObject, type ObjectRef, objectName } from '../kube/objects.js';
import { Bindings } from '../plan/bindings.js';
import type { ObjectWrite } from '../plan/write.js';
import { hasKeptText } from '../secrets/kept.js';
import { keyIn } from '../secrets/key.js';
import { placeholdersIn, REDACTED, replacePlaceholders } from '../secrets/placeholders.js';
import { isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { mapTexts, textsOf } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';
import type { Run } from './handler.js';

/** Reads the key once a run. */
export async function bindingsOf(run: Run): Promise<Bindings> {
  const found = run.once('bindings', () => ({ bindings: run.options.bindings }));
  found.bindings ??= await readBindings(run);
  return found.bindings;
}

async function readBindings({ plan, api, simulated }: Run): Promise<Bindings> {
  if (!plan.bindings || simulated) return new Bindings(plan);
  const key = keyIn(await api.get(plan.bindings.key));
  if (key) return new Bindings(plan, key);
  const message = `The plan's hidden text can no longer be checked, since ${objectName(plan.bindings.key)} is gone. Make a new plan.`;
  throw new RefitError('plan-stale', message);
}

/** The template that a new one takes its unchanged hidden text from. */
export function predecessorOf({ object, succeeds }: ObjectWrite): ObjectRef | undefined {
  return succeeds && placeholdersIn(succeeds.spec).size > 0 ? { ...object, name: succeeds.name } : undefined;
}

/** A write beside the live objects that it reads hidden text from. */
export interface LiveWrite {
  write: ObjectWrite;
  live?: KubeObject;
  predecessor?: KubeObject;
  bindings: Bindings;
}

/** Why the files cannot supply a write's new hidden text. A rehearsal needs none. */
export function faultInFiles({ write, bindings }: LiveWrite, run: Run): RefitError | undefined {
  const { object, after, secrets } = write;
  if (!secrets || !after || run.simulated) return undefined;
  const planned = textsOf(after);
  const faults = secrets.paths.map((path) => {
    const [text, shown] = [run.secrets(secrets.source, path), planned.get(path) ?? REDACTED];
    const field = `${path} of ${objectName(object)}`;
    if (text === undefined && run.secrets(secrets.source, 'kind') === undefined) return missingSecret(field);
    // An export has only a stand-in, which a plan without digests would take for the text.
    if (text !== undefined && hasKeptText(text)) return missingSecret(field);
    const match = bindings.match(text, shown);
    // A plan from an older refit has no digests of its hidden text to compare with.
    if (match?.isSure || match?.texts.some(([placeholder]) => placeholder === REDACTED)) return undefined;
    return new RefitError(
      'plan-stale',
      `${field} has changed in the files or their variables since the plan was made`,
    );
  });
  return faults.find((fault) => fault?.code === 'plan-stale') ?? faults.find(isDefined);
}

function missingSecret(field: string): RefitError {
  return new RefitError(
    'bad-input',
    `The plan holds no secrets, and ${field} is in none of the files that apply could read. ` +
      'Give apply the files that the plan was made from, with -f and -z.',
  );
}

/** Both sides of a write with real text: what is new comes from the files, and the rest from the cluster. */
export function withSecrets(liveWrite: LiveWrite, run: Run): Pick<ObjectWrite, 'before' | 'after'> {
  const { write, live, predecessor, bindings } = liveWrite;
  const { before, after, secrets, succeeds } = write;
  if (placeholdersIn([before, after]).size === 0) return write;
  const fault = faultInFiles(liveWrite, run);
  if (fault) throw fault;

  const old = textsOf(before ?? { spec: succeeds?.spec });
  const found = textsOf(live ?? predecessor ?? null);
  const known = new Map(
    [...textsOf(after), ...old].flatMap(([path, text]) => bindings.match(found.get(path), text)?.texts ?? []),
  );
  const unchanged = (text: string, path: string) =>
    old.get(path) === text && bindings.match(found.get(path), text) ? found.get(path) : undefined;
  const moved = (text: string, path: string) =>
    replacePlaceholders(text, (placeholder) => {
      const hidden = placeholder === REDACTED ? undefined : known.get(placeholder);
      if (hidden !== undefined || run.simulated) return hidden ?? placeholder;
      throw new RefitError(
        'plan-stale',
        `${path} of ${objectName(write.object)} needs hidden text that is no longer in the cluster`,
      );
    });
  const fill = (text: string, path: string) => {
    if (secrets?.paths.includes(path)) return run.secrets(secrets.source, path) ?? text;
    return unchanged(text, path) ?? moved(text, path);
  };
  const mapped = (side: JsonObject | null, map: typeof fill) => side && mapTexts(side, map);
  return {
    before: mapped(before, (text, path) => unchanged(text, path) ?? text),
    after: mapped(after, fill),
  };
}
