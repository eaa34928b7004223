import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';
import {
  type ClusterEntry,
  type Kubeconfig,
  parseKubeconfig,
  readKubeconfig,
  type UserEntry,
} from './kubeconfig-file.js';

/** One server and one way to log in to it, in a kubeconfig's own words. File paths are absolute. */
export interface Target {
  server: URL;
  /** Absent for a pod's own credentials. */
  context?: string;
  cluster: ClusterEntry;
  user: UserEntry;
}

export interface TargetOptions {
  /** As kubectl's `--kubeconfig`: this file alone, in place of `KUBECONFIG` and `~/.kube/config`. */
  kubeconfig?: string;
  context?: string;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The cluster that kubectl would talk to, except that nothing is assumed to listen on localhost. */
export async function findTarget({ kubeconfig, context }: TargetOptions): Promise<Target> {
  const listed = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const files = kubeconfig ? [kubeconfig] : listed.split(delimiter).filter(Boolean);
  const configs = (await Promise.all(files.map(readKubeconfig))).filter(isDefined);
  if (kubeconfig && configs.length === 0) {
    throw new RefitError('bad-input', 'there is no such kubeconfig', { location: { file: kubeconfig } });
  }
  if (kubeconfig || context || configs.some(({ contexts }) => contexts?.length))
    return select(configs, context);

  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  if (host && port) {
    return {
      server: serverAddress(`${host.includes(':') ? `[${host}]` : host}:${port}`),
      cluster: { 'certificate-authority': `${SERVICE_ACCOUNT}/ca.crt` },
      user: { tokenFile: `${SERVICE_ACCOUNT}/token` },
    };
  }
  throw new RefitError(
    'no-connection',
    `There is no cluster to talk to: no kubeconfig with a context at ${listOf(files)}, and no in-cluster ` +
      'credentials. Pass --kubeconfig or set KUBECONFIG.',
  );
}

/** A kubeconfig that came out of a cluster. Whoever wrote it must not get to run programs or read files here. */
export function embeddedTarget(content: string, source: string): Target {
  const target = select([parseKubeconfig(content, source)]);
  const settings: Record<string, unknown> = { ...target.cluster, ...target.user };
  const local = [
    'exec',
    'auth-provider',
    'tokenFile',
    'certificate-authority',
    'client-certificate',
    'client-key',
  ];
  const used = local.filter((key) => settings[key] !== undefined);
  if (used.length === 0) return target;
  const message = `uses ${listOf(used)}, but a kubeconfig from a cluster must hold its credentials inline`;
  throw new RefitError('bad-input', message, { location: { file: source } });
}

/** Of several files, the first to give a name or a current context wins. */
function select(configs: Kubeconfig[], wanted?: string): Target {
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const clusters = configs.flatMap((config) => config.clusters ?? []);
  const users = configs.flatMap((config) => config.users ?? []);
  const current = wanted || configs.map((config) => config['current-context']).find(isDefined);
  if (!current) {
    throw new RefitError(
      'bad-input',
      `The kubeconfig has no current context. Pass --context. ${offer(contexts)}`,
    );
  }
  const { context } = named(contexts, current, 'context');
  const { cluster } = named(clusters, context.cluster, 'cluster');
  const user = context.user ? named(users, context.user, 'user').user : undefined;
  return { server: serverAddress(cluster.server ?? ''), context: current, cluster, user: user ?? {} };
}

function named<Entry extends { name: string }>(entries: Entry[], wanted: string, noun: string): Entry {
  const entry = entries.find((candidate) => candidate.name === wanted);
  if (entry) return entry;
  throw new RefitError('bad-input', `The kubeconfig has no ${noun} named "${wanted}". ${offer(entries)}`);
}

function offer(entries: { name: string }[]): string {
  return `It has ${listOf(entries.map((entry) => entry.name)) || 'none'}.`;
}

function serverAddress(server: string): URL {
  const address = server.includes('://') ? server : `https://${server}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new RefitError(
    'bad-input',
    'The cluster in the kubeconfig has no server, or one that is not an HTTP URL.',
  );
}
