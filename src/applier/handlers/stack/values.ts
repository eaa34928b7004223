import { StackRelease } from '../../../model/stack.js';
import { redactArgument, redactValues } from '../../../model/stack-values.js';
import { readReleases } from '../../../observe/helm-releases.js';
import { readStackSecrets } from '../../../observe/stack-secrets.js';
import type { StepOf } from '../../../plan/step.js';
import { REDACTED } from '../../../secrets/placeholders.js';
import type { SecretSource } from '../../../secrets/redact.js';
import { RefitError } from '../../../support/errors.js';
import { mapTexts, rebase, textsOf } from '../../../support/fields.js';
import { isObject, type JsonObject } from '../../../support/json.js';
import type { Run } from '../../handler.js';
import { bindingsOf, faultInFiles } from '../../secrets.js';

/** The step's values with their secrets put back. Those that it does not renew stay as they are installed. */
export async function revealValues(step: StepOf<'chart.upgrade'>, run: Run): Promise<JsonObject> {
  const { name, namespace } = step.release;
  const releases = await readReleases(run.api, [name, StackRelease.stack], { namespace });
  const own = releases.find((release) => release.name === name)?.values ?? {};
  const rebased = rebase(own, redactValues(own), step.values);

  // An argument or a URL is looked up by its redacted text, so it is found even if it has moved to another chart.
  const installed = releases.map((release) =>
    [...textsOf(release.values)].filter(isMovable).map(([, text]) => text),
  );
  const current = run.simulated
    ? []
    : [...(await readStackSecrets(run.api, await plannedSecrets(run))), ...loginArguments(run)];
  const taken = new Map<string, number>();
  const reveal = (shown: string, path: string, sources: string[][]) => {
    // A list can give an argument twice, with values that look alike.
    const key = `${path.replace(/\[\d+\]$/, '')} ${shown}`;
    const turn = taken.get(key) ?? 0;
    taken.set(key, turn + 1);
    const alike = sources.map((texts) =>
      texts.filter((text) => redactArgument(text) === redactArgument(shown)),
    );
    const found = alike.find((texts) => texts.length > 0);
    const text = found?.[turn] ?? found?.[0];
    if (text !== undefined) return text;
    if (run.simulated) return shown.replaceAll(REDACTED, 'simulated');
    const message = `The plan holds no secrets, and release ${name} needs ${shown} at ${path}. ${adviceOn(shown)}`;
    throw new RefitError('bad-input', message);
  };
  return mapTexts(isObject(rebased) ? rebased : step.values, (text, path) => {
    const shown = redactArgument(text);
    if (step.renews?.includes(shown)) return reveal(shown, path, [current]);
    return text.includes(REDACTED) ? reveal(text, path, [...installed, current]) : text;
  });
}

/** Any hidden value reads as a plain `(secret)`, so only a kernel argument can be looked for by that. */
const isMovable = ([path, text]: [string, string]) =>
  redactArgument(text) !== REDACTED || /KernelArgs\[/.test(path);

/** Takes from the files only the secrets that the plan writes and has bound, so that a later edit cannot reach the release. */
async function plannedSecrets(run: Run): Promise<SecretSource> {
  const bindings = await bindingsOf(run);
  const writes = run.plan.steps.flatMap((step) => step.writes);
  return (source, path) => {
    const write = writes.find(({ secrets }) => secrets?.source === source && secrets.paths.includes(path));
    const fault = write && faultInFiles({ write, bindings }, run);
    if (fault?.code === 'plan-stale') throw fault;
    return write && run.secrets(source, path);
  };
}

function loginArguments({ options: { registryLogin: login } }: Run): string[] {
  return login ? [`registry_username=${login.username}`, `registry_password=${login.password}`] : [];
}

function adviceOn(text: string): string {
  if (text.startsWith('registry_')) return 'Set REGISTRY_USERNAME and REGISTRY_PASSWORD.';
  if (/^HTTPS?_PROXY=|^https?:/.test(text)) return "Give the management cluster's file with -f.";
  return 'The release that held it has changed or is gone, so make a new plan.';
}
