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

/** A server and the credentials for it, with a kubeconfig's field names. File paths are absolute. */
export interface Target {
  server: URL;
  /** Absent for in-cluster credentials. */
  context?: string;
  cluster: ClusterEntry;
  user: UserEntry;
}

export interface TargetOptions {
  /** As kubectl's `--kubeconfig`: this file alone, in place of `KUBECONFIG` and `~/.kube/config`. */
  kubeconfig?: string;
  context?: string;
}

/** See `InClusterConfig` in client-go's `rest/config.go`. */
const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Finds the cluster as kubectl does, but without its fallback to `localhost:8080`. */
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

/** Reads a kubeconfig from a cluster's Secret. It is not trusted, so it may not run programs or read local files. */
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

/** The first file to define a name or a current context wins. See `Load` in client-go's `tools/clientcmd/loader.go`. */
function select(configs: Kubeconfig[], wanted?: string): Target {
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const clusters = configs.flatMap((config) => config.clusters ?? []);
  const users = configs.flatMap((config) => config.users ?? []);
  const current = wanted || configs.map((config) => config['current-context']).find(isDefined);
  if (!current) {
    throw new RefitError(
      'bad-input',
      `The kubeconfig has no current context. Pass --context. ${describeChoices(contexts)}`,
    );
  }
  const { context } = findNamed(contexts, current, 'context');
  const { cluster } = findNamed(clusters, context.cluster, 'cluster');
  const user = context.user ? findNamed(users, context.user, 'user').user : undefined;
  return { server: serverAddress(cluster.server ?? ''), context: current, cluster, user: user ?? {} };
}

function findNamed<Entry extends { name: string }>(entries: Entry[], wanted: string, noun: string): Entry {
  const entry = entries.find((candidate) => candidate.name === wanted);
  if (entry) return entry;
  throw new RefitError(
    'bad-input',
    `The kubeconfig has no ${noun} named "${wanted}". ${describeChoices(entries)}`,
  );
}

function describeChoices(entries: { name: string }[]): string {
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
