import { download } from './http.js';
import type { Network } from './network.js';
import type { Source } from './source.js';

const PACKAGE_PATH =
  /^(?<base>\/api\/v4\/projects\/[^/]+\/packages\/generic\/[^/]+)\/(?<tag>[^/]+)\/(?<file>[^/]+)$/;

/**
 * Reads a GitLab generic package. The only version listed is the one in the URL, as in Cluster API's
 * `cmd/clusterctl/client/repository/repository_gitlab.go`.
 */
export function gitlabSource(url: URL, secret: string | undefined, network: Network): Source | undefined {
  const { base, tag, file: componentsFile } = PACKAGE_PATH.exec(url.pathname)?.groups ?? {};
  if (!base || !tag || !componentsFile) return undefined;
  const token = { name: 'GITLAB_ACCESS_TOKEN', value: secret };
  const locate = (version: string, file: string) =>
    `${url.origin}${base}/${encodeURIComponent(version)}/${encodeURIComponent(file)}`;
  return {
    componentsFile,
    locate,
    tags: async () => [tag.replace(/%2b/gi, '+')],
    read: async (version, file) =>
      (await download(new URL(locate(version, file)), network, { token }))?.bytes,
  };
}
