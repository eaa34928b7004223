import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { readText } from '../inputs/text.js';
import { parseDocuments, sourceOf } from '../inputs/yaml.js';
import { badInput } from '../support/errors.js';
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

export type Kubeconfig = z.infer<typeof kubeconfigSchema>;
export type ClusterEntry = z.infer<typeof clusterSchema>;
export type UserEntry = z.infer<typeof userSchema>;

/** Returns undefined if the file does not exist. */
export async function readKubeconfig(file: string): Promise<Kubeconfig | undefined> {
  if (!existsSync(file)) return undefined;
  return withAbsolutePaths(parseKubeconfig(await readText(file), file), dirname(file));
}

/** Errors name the field but never quote its value, which may be a private key. */
export function parseKubeconfig(content: string, file: string): Kubeconfig {
  const [document] = parseDocuments(sourceOf(content, file));
  // Compiling the schema takes longer than the few parses that it would speed up.
  const { data, error } = kubeconfigSchema.safeParse(document?.value ?? {}, { jitless: true });
  if (data) return data;
  const problems = error.issues.map(
    ({ path, message }) => `${path.join('.') || 'the top level'}: ${message}`,
  );
  const location = document?.locate(error.issues[0]?.path.map(String));
  throw badInput(`this is not a kubeconfig (${listOf(problems, 3)})`, location);
}

/** Paths are relative to the kubeconfig. See `ResolveLocalPaths` in client-go's `tools/clientcmd/loader.go`. */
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
