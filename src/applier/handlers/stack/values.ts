import { REDACTED } from '../../../model/secrets.js';
import { StackRelease } from '../../../model/stack.js';
import { redactArgument, redactValues } from '../../../model/stack-values.js';
import { readReleases } from '../../../observe/helm-releases.js';
import { readStackSecrets } from '../../../observe/stack-secrets.js';
import type { StepOf } from '../../../plan/step.js';
import { RefitError } from '../../../support/errors.js';
import { mapTexts, rebase, textsOf } from '../../../support/fields.js';
import { isObject, type JsonObject } from '../../../support/json.js';
import type { Run } from '../../handler.js';

/** The step's values with their secrets put back. Those that it does not renew stay as they are installed. */
export async function revealValues(step: StepOf<'chart.upgrade'>, run: Run): Promise<JsonObject> {
  const { name, namespace } = step.release;
  const releases = await readReleases(run.api, [name, StackRelease.stack], namespace);
  const own = releases.find((release) => release.name === name)?.values ?? {};
  const rebased = rebase(own, redactValues(own), step.values);

  // An argument or a URL is known by its redacted text, so it is found though it has moved, even to another chart.
  const installed = releases.flatMap((release) => [...textsOf(release.values).values()]);
  const current = run.simulated
    ? []
    : [...(await readStackSecrets(run.api, run.secrets)), ...loginArguments(run)];
  const reveal = (shown: string, path: string, candidates: string[]) => {
    const found = candidates.find((candidate) => redactArgument(candidate) === shown);
    if (found !== undefined) return found;
    if (run.simulated) return shown.replaceAll(REDACTED, 'simulated');
    const message = `The plan holds no secrets, and release ${name} needs ${shown} at ${path}. ${adviceOn(shown)}`;
    throw new RefitError('bad-input', message);
  };
  return mapTexts(isObject(rebased) ? rebased : step.values, (text, path) => {
    const shown = redactArgument(text);
    if (step.renews?.includes(shown)) return reveal(shown, path, current);
    return text.includes(REDACTED) ? reveal(text, path, [...installed, ...current]) : text;
  });
}

function loginArguments({ options: { registryLogin: login } }: Run): string[] {
  return login ? [`registry_username=${login.username}`, `registry_password=${login.password}`] : [];
}

function adviceOn(text: string): string {
  if (text.startsWith('registry_')) return 'Set REGISTRY_USERNAME and REGISTRY_PASSWORD.';
  if (/^HTTPS?_PROXY=|^https?:/.test(text)) return "Give the management cluster's file with -f.";
  return 'The release that held it has changed or is gone, so make a new plan.';
}
