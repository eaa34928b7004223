import { findAtHome, parseClusterctl } from '../inputs/clusterctl.js';
import { readText } from '../inputs/text.js';
import type { Variables } from '../inputs/variables.js';
import { type Source, sourceOf } from '../inputs/yaml.js';
import type { Network } from '../repository/network.js';
import type { ClusterctlConfig } from '../repository/repository.js';
import { systemClock } from '../support/clock.js';
import { badInput, RefitError } from '../support/errors.js';

export interface ConfigOptions {
  /** A path or a URL. Without one, the file is looked for where clusterctl looks, and need not exist. */
  path?: string;
  env?: Variables;
  network?: Network;
}

export function systemNetwork(env: Variables = process.env): Network {
  return { route: (url) => url, clock: systemClock, env };
}

async function readSource(path: string, network: Network): Promise<Source> {
  if (!/^https?:\/\//i.test(path)) return sourceOf(await readText(path), path);
  if (!URL.canParse(path)) throw new RefitError('usage', '--config is not a valid URL.');
  const url = new URL(path);
  const { download, publicUrl } = await import('../repository/http.js');
  const reply = await download(url, network);
  if (!reply) throw badInput(`${publicUrl(url)} was not found.`);
  return sourceOf(new TextDecoder().decode(reply.bytes), publicUrl(url));
}

export async function readClusterctlConfig(options: ConfigOptions = {}): Promise<ClusterctlConfig> {
  const { env = process.env, network = systemNetwork(env) } = options;
  const path = options.path ?? findAtHome('clusterctl.yaml', env);
  const source = path === undefined ? sourceOf('', 'clusterctl.yaml') : await readSource(path, network);
  return { ...parseClusterctl(source, env), network };
}
