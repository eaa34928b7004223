import { objectKey } from '../../../kube/objects.js';
import { REDACTED } from '../../../model/secrets.js';
import { redactValue, StackRelease } from '../../../model/stack.js';
import { readReleases } from '../../../observe/helm-releases.js';
import type { StepOf } from '../../../plan/step.js';
import { RefitError } from '../../../support/errors.js';
import { mapTexts, textsOf } from '../../../support/fields.js';
import { type JsonObject, textAt } from '../../../support/json.js';
import type { Run } from '../../handler.js';

type Upgrade = StepOf<'chart.upgrade'>;

const PROXY_FIELDS = {
  HTTP_PROXY: 'spec.proxyConfiguration.httpProxy',
  HTTPS_PROXY: 'spec.proxyConfiguration.httpsProxy',
};

/** The step's values with their secrets put back. What is installed wins, since the plan shows no change to it. */
export async function revealValues(step: Upgrade, run: Run): Promise<JsonObject> {
  const { name, namespace } = step.release;
  const releases = await readReleases(run.api, [name, StackRelease.stack], namespace);
  const own = textsOf(releases.find((release) => release.name === name)?.values ?? {});
  const known = [
    ...releases.flatMap((release) => [...textsOf(release.values).values()]),
    ...loginArguments(run),
    ...(await proxyArguments(step, run)),
  ];

  return mapTexts(step.values, (text, path) => {
    if (!text.includes(REDACTED)) return text;
    // An argument names itself, so it may have moved. A value that is hidden whole is known by its place alone.
    const candidates = [own.get(path) ?? [], text === REDACTED ? [] : known].flat();
    const found = candidates.find((candidate) => redactValue(candidate, path) === text);
    if (found !== undefined) return found;
    if (run.simulated) return text;
    throw new RefitError(
      'bad-input',
      `The plan holds no secrets, and release ${name} needs ${text} at ${path}. ${adviceOn(text)}`,
    );
  });
}

function loginArguments({ options: { registryLogin: login } }: Run): string[] {
  return login ? [`registry_username=${login.username}`, `registry_password=${login.password}`] : [];
}

async function proxyArguments({ proxyFrom }: Upgrade, run: Run): Promise<string[]> {
  if (!proxyFrom) return [];
  const live = await run.api.get(proxyFrom);
  return Object.entries(PROXY_FIELDS).flatMap(([variable, path]) =>
    [run.secrets(objectKey(proxyFrom), path), textAt(live, path)].flatMap((url) =>
      url === undefined ? [] : `${variable}=${url}`,
    ),
  );
}

function adviceOn(text: string): string {
  if (text.startsWith('registry_')) return 'Set REGISTRY_USERNAME and REGISTRY_PASSWORD.';
  if (/^HTTPS?_PROXY=/.test(text)) return "Give the management cluster's file with -f.";
  return 'The release that held it has changed or is gone, so make a new plan.';
}
