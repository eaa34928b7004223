import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { LineCounter, parseDocument } from 'yaml';
import { z } from 'zod';
import { isDefined } from '../support/collections.js';
import { messageOf, RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';

/** Go writes what is unset as `null` or `""`. */
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  schema.nullish().transform((value) => value || undefined);
const text = optional(z.string());
const name = z.coerce.string();

const clusterSchema = z
  .object({
    server: text,
    'certificate-authority': text,
    'certificate-authority-data': text,
    'insecure-skip-tls-verify': optional(z.boolean()),
    'tls-server-name': text,
    'proxy-url': text,
    'disable-compression': optional(z.boolean()),
  })
  .partial();

const execSchema = z.object({
  apiVersion: text,
  command: z.string(),
  args: optional(z.array(name)),
  env: optional(z.array(z.object({ name, value: name }))),
  provideClusterInfo: optional(z.boolean()),
});

const userSchema = z
  .object({
    token: text,
    tokenFile: text,
    'client-certificate': text,
    'client-certificate-data': text,
    'client-key': text,
    'client-key-data': text,
    username: text,
    password: text,
    as: text,
    'as-uid': text,
    'as-groups': optional(z.array(z.string())),
    exec: optional(execSchema),
    'auth-provider': optional(z.looseObject({ name: z.string() })),
  })
  .partial();

const kubeconfigSchema = z.object({
  'current-context': optional(name),
  clusters: optional(z.array(z.object({ name, cluster: clusterSchema }))),
  users: optional(z.array(z.object({ name, user: optional(userSchema) }))),
  contexts: optional(z.array(z.object({ name, context: z.object({ cluster: name, user: optional(name) }) }))),
});

type Kubeconfig = z.infer<typeof kubeconfigSchema>;

/** One server and one way to log in to it, in a kubeconfig's own words. File paths are absolute. */
export interface Target {
  server: URL;
  /** Absent for a pod's own credentials. */
  context?: string;
  cluster: z.infer<typeof clusterSchema>;
  user: z.infer<typeof userSchema>;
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

async function readKubeconfig(file: string): Promise<Kubeconfig | undefined> {
  const content = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return undefined;
    throw new RefitError('bad-input', `cannot read this kubeconfig: ${messageOf(error)}`, {
      location: { file },
    });
  });
  if (!content) return undefined;
  // PowerShell's `>` writes UTF-16.
  const decoded = new TextDecoder(content[0] === 0xff ? 'utf-16le' : 'utf-8').decode(content);
  return withAbsolutePaths(parseKubeconfig(decoded, file), dirname(file));
}

/** Errors name the place alone, since the text there may be a key. */
function parseKubeconfig(content: string, file: string): Kubeconfig {
  const lineCounter = new LineCounter();
  const document = parseDocument(content, { lineCounter, uniqueKeys: false, merge: true });
  const [flaw] = document.errors;
  if (flaw) {
    const location = { file, line: lineCounter.linePos(flaw.pos[0]).line };
    throw new RefitError('bad-input', 'this kubeconfig is not valid YAML', { location });
  }
  const { data, error } = kubeconfigSchema.safeParse(document.toJS() ?? {});
  if (data) return data;
  const problems = error.issues.map(
    ({ path, message }) => `${path.join('.') || 'the top level'}: ${message}`,
  );
  throw new RefitError('bad-input', `this is not a kubeconfig (${listOf(problems, 3)})`, {
    location: { file },
  });
}

function withAbsolutePaths(config: Kubeconfig, folder: string): Kubeconfig {
  const absolute = (path: string | undefined) => path && resolve(folder, path);
  for (const { cluster } of config.clusters ?? []) {
    cluster['certificate-authority'] = absolute(cluster['certificate-authority']);
  }
  for (const { user = {} } of config.users ?? []) {
    for (const key of ['tokenFile', 'client-certificate', 'client-key'] as const)
      user[key] = absolute(user[key]);
    if (user.exec?.command.includes('/')) user.exec.command = resolve(folder, user.exec.command);
  }
  return config;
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
