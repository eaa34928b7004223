import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { readText } from '../inputs/files.js';
import { expand, type Variables } from '../inputs/variables.js';
import { type ParsedDocument, parseDocuments, sourceOf } from '../inputs/yaml.js';
import { CERT_MANAGER, isReleaseVersion, PROVIDER_TYPES, providerLabel } from '../model/provider.js';
import { parseDuration } from '../support/duration.js';
import { type Location, RefitError } from '../support/errors.js';
import { isObject } from '../support/json.js';
import { download, networkOf, publicUrl } from './http.js';
import { isPresent } from './local.js';
import type { Network } from './network.js';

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

/** The user's `clusterctl.yaml` and environment. It holds secrets, so none of it goes into a plan as it is. */
export interface ClusterctlConfig {
  variables: Variables;
  /** By provider label, the repositories that the file names. A URL's variables are yet to be filled in. */
  repositories: ReadonlyMap<string, { url: string; location: Location }>;
  /** By `all`, `<label>` or `<label>/<image name>`. */
  images: ReadonlyMap<string, ImageOverride>;
  /** The timeout is in milliseconds. */
  certManager: { version?: string; timeout?: number };
  overridesFolder?: string;
  network: Network;
}

export interface ConfigOptions {
  /** A path or a URL. Without one, the file is looked for where clusterctl looks, and need not exist. */
  path?: string;
  env?: Variables;
  network?: Network;
}

async function findAtHome(name: string, env: Variables): Promise<string | undefined> {
  const home = env.HOME || homedir();
  const folders = [
    join(env.XDG_CONFIG_HOME || join(home, '.config'), 'cluster-api'),
    join(home, '.cluster-api'),
  ];
  for (const folder of folders) if (await isPresent(join(folder, name))) return join(folder, name);
  return undefined;
}

async function readSource(path: string, network: Network) {
  if (!/^https?:\/\//i.test(path)) return sourceOf(await readText(path), path);
  if (!URL.canParse(path)) throw new RefitError('usage', '--config is not a valid URL.');
  const url = new URL(path);
  const reply = await download(url, network);
  if (!reply) throw new RefitError('bad-input', `${publicUrl(url)} was not found.`);
  return sourceOf(new TextDecoder().decode(reply.bytes), publicUrl(url));
}

function settingsIn(document: ParsedDocument | undefined): z.infer<typeof fileSchema> {
  const { data, error } = fileSchema.safeParse(document?.value ?? {});
  if (data) return data;
  const path = error.issues[0]?.path.map(String) ?? [];
  const message = `${path.join('.') || 'clusterctl configuration'}: ${error.issues[0]?.message}.`;
  throw new RefitError('bad-input', message, { location: document?.locate(path) });
}

/** Any top-level scalar is a variable, taken as it was typed so that `1.30` stays `1.30`. */
function variablesIn(document: ParsedDocument | undefined): [string, string][] {
  if (!isObject(document?.value)) return [];
  return Object.entries(document.value)
    .filter(([, value]) => typeof value !== 'object')
    .map(([name, value]) => [name, document.sourceText([name]) ?? String(value)]);
}

/** The environment wins, even with an empty value. `github-token` and `GITHUB_TOKEN` are one variable. */
function mergeVariables(fromFile: [string, string][], env: Variables): Variables {
  const canonical = (name: string) => name.replaceAll('-', '_').toUpperCase();
  const entries = [...fromFile, ...Object.entries(env).filter(([, value]) => value !== undefined)];
  const values = new Map(entries.map(([name, value]) => [canonical(name), env[canonical(name)] ?? value]));
  const spellings = entries.flatMap(([name]) => [name, canonical(name), canonical(name).toLowerCase()]);
  return Object.fromEntries(spellings.map((name) => [name, values.get(canonical(name))]));
}

export async function readClusterctlConfig(options: ConfigOptions = {}): Promise<ClusterctlConfig> {
  const { env = process.env, network = networkOf(env) } = options;
  const path = options.path ?? (await findAtHome('clusterctl.yaml', env));
  const source = path === undefined ? sourceOf('', 'clusterctl.yaml') : await readSource(path, network);
  const [document] = parseDocuments(source);
  const { providers, images, overridesFolder, 'cert-manager': certManager } = settingsIn(document);
  const variables = mergeVariables(variablesIn(document), env);

  const at = (...field: (string | number)[]) => document?.locate(field) ?? source.locate();
  const repositories = new Map(
    providers?.map((provider, index) => [
      providerLabel(provider),
      { url: provider.url, location: at('providers', index, 'url') },
    ]),
  );
  if (certManager?.url)
    repositories.set(CERT_MANAGER, { url: certManager.url, location: at(CERT_MANAGER, 'url') });
  return {
    variables,
    repositories,
    images: new Map(Object.entries(images ?? {})),
    certManager: { version: certManager?.version, timeout: certManager?.timeout },
    overridesFolder: overridesFolder
      ? fillIn(overridesFolder, variables, at('overridesFolder'))
      : await findAtHome('overrides', env),
    network,
  };
}

/** A setting with its variables substituted. */
export function fillIn(text: string, variables: Variables, location: Location): string {
  return expand({ text, locate: () => location }, variables).text;
}
