import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { CERT_MANAGER, isReleaseVersion, PROVIDER_TYPES, providerLabel } from '../model/provider.js';
import { parseDuration } from '../support/duration.js';
import { badInput, type Location } from '../support/errors.js';
import { isObject } from '../support/json.js';
import { refuseDamage } from './damage.js';
import { expand, type Variables } from './variables.js';
import { type ParsedDocument, parseSettings, type Source } from './yaml.js';

const imageOverrideSchema = z.object({
  repository: z.string().optional(),
  name: z.string().optional(),
  tag: z.string('expected text, so put it in quotes').optional(),
});

const providerSchema = z
  .object({
    name: z.string().regex(/^[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?$/, 'expected a lower-case DNS name'),
    type: z.enum(PROVIDER_TYPES),
    url: z.string().min(1),
  })
  .refine(
    ({ name, type }) => (name === 'cluster-api') === (type === 'CoreProvider'),
    'the name cluster-api and the type CoreProvider go only together',
  );

const fileSchema = z.object({
  providers: z.array(providerSchema).nullish(),
  images: z.record(z.string(), imageOverrideSchema).nullish(),
  overridesFolder: z.string().nullish(),
  'cert-manager': z
    .object({
      url: z.string().optional(),
      version: z.string().refine(isReleaseVersion, 'expected a version such as v1.19.1').optional(),
      timeout: z
        .string()
        .transform(parseDuration)
        .pipe(z.number('expected a duration such as 10m'))
        .optional(),
    })
    .nullish(),
});

type ImageOverride = z.infer<typeof imageOverrideSchema>;

/** A setting whose variables are filled in on first use, so that an unused setting may have unset ones. */
interface Template {
  text: string;
  location: Location;
}

/** The user's `clusterctl.yaml` and environment. It holds secrets, so none of it goes into a plan as it is. */
export interface ClusterctlSettings {
  variables: Variables;
  /** By provider label, the repositories that the file names, as URLs or paths. */
  repositories: ReadonlyMap<string, Template>;
  /** By `all`, `<label>` or `<label>/<image name>`. */
  images: ReadonlyMap<string, ImageOverride>;
  /** The timeout is in milliseconds. */
  certManager: { version?: string; timeout?: number };
  /** Holds `<label>/<version>/<file>` to be read in place of a published file. */
  overridesFolder?: Template;
}

/** Looks where clusterctl does. */
export function findAtHome(name: string, env: Variables): string | undefined {
  const home = env.HOME || homedir();
  const folders = [
    join(env.XDG_CONFIG_HOME || join(home, '.config'), 'cluster-api'),
    join(home, '.cluster-api'),
  ];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

function settingsIn(document: ParsedDocument | undefined): z.infer<typeof fileSchema> {
  const { data, error } = fileSchema.safeParse(document?.value ?? {});
  if (data) return data;
  const path = error.issues[0]?.path.map(String) ?? [];
  const message = `${path.join('.') || 'clusterctl configuration'}: ${error.issues[0]?.message}.`;
  throw badInput(message, document?.locate(path));
}

/** Any top-level scalar is a variable, taken as it was typed so that `1.30` stays `1.30`. */
function variablesIn(document: ParsedDocument | undefined): [string, string][] {
  if (!isObject(document?.value)) return [];
  return Object.entries(document.value)
    .filter(([, value]) => typeof value !== 'object')
    .map(([name, value]) => {
      const text = document.sourceText([name]) ?? String(value);
      refuseDamage(text, document, [name]);
      return [name, text];
    });
}

/** The environment wins, even with an empty value. `github-token` and `GITHUB_TOKEN` are one variable. */
function mergeVariables(fromFile: [string, string][], env: Variables): Variables {
  const canonical = (name: string) => name.replaceAll('-', '_').toUpperCase();
  const entries = [...fromFile, ...Object.entries(env).filter(([, value]) => value !== undefined)];
  const values = new Map(entries.map(([name, value]) => [canonical(name), env[canonical(name)] ?? value]));
  const spellings = entries.flatMap(([name]) => [name, canonical(name), canonical(name).toLowerCase()]);
  return Object.fromEntries(spellings.map((name) => [name, values.get(canonical(name))]));
}

export function parseClusterctl(source: Source, env: Variables): ClusterctlSettings {
  const [document] = parseSettings(source);
  const { providers, images, overridesFolder, 'cert-manager': certManager } = settingsIn(document);

  const templateAt = (field: (string | number)[], text: string): Template => ({
    text,
    location: document?.locate(field) ?? source.locate(),
  });
  const repositories = new Map<string, Template>();
  for (const [index, provider] of (providers ?? []).entries()) {
    repositories.set(providerLabel(provider), templateAt(['providers', index, 'url'], provider.url));
  }
  if (certManager?.url) repositories.set(CERT_MANAGER, templateAt([CERT_MANAGER, 'url'], certManager.url));
  const overrides = overridesFolder || findAtHome('overrides', env);
  return {
    variables: mergeVariables(variablesIn(document), env),
    repositories,
    images: new Map(Object.entries(images ?? {})),
    certManager: { version: certManager?.version, timeout: certManager?.timeout },
    overridesFolder: overrides === undefined ? undefined : templateAt(['overridesFolder'], overrides),
  };
}

export function fillIn({ text, location }: Template, variables: Variables): string {
  return expand({ text, locate: () => location }, variables).text;
}
