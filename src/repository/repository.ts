import { createHash } from 'node:crypto';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type ClusterctlSettings, fillIn } from '../inputs/clusterctl.js';
import { isReleaseVersion } from '../model/provider.js';
import { RefitError } from '../support/errors.js';
import { BUILT_IN_URLS } from './built-in.js';
import { githubSource } from './github.js';
import { gitlabSource } from './gitlab.js';
import { localSource, readLocalFile } from './local.js';
import type { Network } from './network.js';
import type { Source } from './source.js';

export interface ClusterctlConfig extends ClusterctlSettings {
  network: Network;
}

/** A file of a release, as it was published: no variable is filled in. */
export interface ReleaseFile {
  text: string;
  digest: string;
  /** The URL or the path that it was read from. */
  origin: string;
  /** Its name in a plan: the URL, or `<label>/<version>/<file>` for a local file in any folder. */
  reference: string;
}

export function releaseFile(bytes: Uint8Array, origin: string, reference: string): ReleaseFile {
  const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
  return { text: new TextDecoder().decode(bytes), digest, origin, reference };
}

interface Repository {
  versions(): Promise<string[]>;
  /** Reads a file of the release, by default its components. Returns undefined if there is no such file. */
  find(version: string, file?: string): Promise<ReleaseFile | undefined>;
  /** Reads the components file. Throws if there is none. */
  read(version: string): Promise<ReleaseFile>;
}

/** Empty for a URL that names another host, or is badly escaped. */
function pathOf(url: URL): string {
  try {
    return fileURLToPath(url);
  } catch {
    return '';
  }
}

/** See `repositoryFactory` in Cluster API's `cmd/clusterctl/client/repository/client.go`. */
function sourceAt(text: string, label: string, { variables, network }: ClusterctlConfig): Source | undefined {
  if (isAbsolute(text)) return localSource(text, label);
  if (!URL.canParse(text)) return undefined;
  const url = new URL(text);
  if (url.protocol === 'file:') return localSource(pathOf(url), label);
  if (url.protocol !== 'https:' || url.username || url.password) return undefined;
  if (url.host === 'github.com') return githubSource(url, variables.GITHUB_TOKEN, network);
  if (url.host.startsWith('gitlab.')) return gitlabSource(url, variables.GITLAB_ACCESS_TOKEN, network);
  return undefined;
}

function sourceFor(label: string, config: ClusterctlConfig): Source {
  const entry = config.repositories.get(label);
  const url = entry ? fillIn(entry, config.variables) : BUILT_IN_URLS.get(label);
  if (url === undefined) {
    const message = `No repository is known for ${label}. Add it under "providers" in clusterctl.yaml, and name that file with --config.`;
    throw new RefitError('bad-input', message);
  }
  const source = sourceAt(url, label, config);
  if (source) return source;
  // The URL is not repeated, since it may hold a password.
  const message = [
    `the URL of ${label} must have no user or password, and one of these forms:`,
    `  /<folder>/${label}/<version or latest>/<file>`,
    '  https://github.com/<owner>/<repository>/releases/<tag or latest>/<file>',
    '  https://gitlab.<domain>/api/v4/projects/<project>/packages/generic/<package>/<version>/<file>',
  ].join('\n');
  throw new RefitError('bad-input', message, { location: entry?.location });
}

/**
 * `label` is a `providerLabel`, or `cert-manager`. A file in the overrides folder replaces the published one, as
 * in Cluster API's `cmd/clusterctl/client/repository/overrides.go`.
 */
export function openRepository(config: ClusterctlConfig, label: string): Repository {
  const source = sourceFor(label, config);
  const overrides = config.overridesFolder && fillIn(config.overridesFolder, config.variables);

  async function find(version: string, file = source.componentsFile): Promise<ReleaseFile | undefined> {
    if (!isReleaseVersion(version)) {
      throw new RefitError('bad-input', `${JSON.stringify(version)} is not a version of the form v1.2.3.`);
    }
    const overridePath = overrides && join(overrides, label, version, file);
    const override = overridePath ? await readLocalFile(overridePath) : undefined;
    const bytes = override ?? (await source.read(version, file));
    if (!bytes) return undefined;
    const origin = override && overridePath ? overridePath : source.locate(version, file);
    return releaseFile(bytes, origin, origin.startsWith('https://') ? origin : `${label}/${version}/${file}`);
  }

  return {
    find,
    versions: async () => (await source.tags()).filter(isReleaseVersion),
    async read(version) {
      const found = await find(version);
      if (found) return found;
      const file = source.componentsFile;
      const message = `${label} ${version} has no ${file} at ${source.locate(version, file)}.`;
      throw new RefitError('bad-input', message);
    },
  };
}
