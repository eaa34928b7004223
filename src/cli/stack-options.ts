import type { Options } from 'yargs';
import type { StackOptions } from '../applier/handlers/stack/options.js';
import { HelmCommand } from '../helm/command.js';
import { findTarget, type TargetOptions } from '../kube/kubeconfig.js';
import { parseDuration } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import { pathFlag } from './options.js';

const flag = { ...pathFlag, group: 'The Tinkerbell stack:' } as const;

export const stackFlags = {
  'chart-dir': {
    ...flag,
    describe: 'Take charts from this folder, as helm pull names them, and not from a registry',
  },
  'backup-dir': {
    ...flag,
    defaultDescription: 'refit-backups',
    describe: 'Where to save objects before a release or a CRD is deleted',
  },
  helm: { ...flag, defaultDescription: 'helm', describe: 'The helm program, version 3 or 4' },
  'helm-timeout': { ...flag, defaultDescription: '10m', describe: 'How long helm waits for a release' },
} as const satisfies Record<string, Options>;

type Flags = TargetOptions & { [Name in keyof typeof stackFlags]?: string };

function timeoutOf(text: string): number {
  const timeout = parseDuration(text);
  if (timeout) return timeout;
  throw new RefitError('usage', `--helm-timeout takes a time such as 10m, not "${text}".`);
}

/** For a real run: it reads the kubeconfig. */
export async function stackOptionsFrom(flags: Flags): Promise<StackOptions> {
  const helmTimeout = flags['helm-timeout'] === undefined ? undefined : timeoutOf(flags['helm-timeout']);
  const { REGISTRY_USERNAME: username, REGISTRY_PASSWORD: password, KUBECONFIG } = process.env;
  const registryLogin = username && password ? { username, password } : undefined;
  const { context, server } = await findTarget(flags);
  const helm = new HelmCommand({
    kubeconfig: flags.kubeconfig ?? KUBECONFIG,
    context,
    // Helm would take a server without a context for a reason to leave the pod's credentials unused.
    server: context && server.href.replace(/\/$/, ''),
    program: flags.helm,
    chartDirectory: flags['chart-dir'],
    registryLogin,
    timeout: helmTimeout,
  });
  return { helm, helmTimeout, registryLogin, backupDirectory: flags['backup-dir'] };
}
