import type { StackOptions } from '../applier/handlers/stack/options.js';
import { HelmCommand } from '../helm/command.js';
import { findTarget } from '../kube/kubeconfig.js';
import type { ChartOptions } from './options.js';
import type { ClusterOptions } from './snapshot.js';

export function loginFromEnvironment(): ChartOptions['registryLogin'] {
  const { REGISTRY_USERNAME: username, REGISTRY_PASSWORD: password } = process.env;
  return username && password ? { username, password } : undefined;
}

/** Sets up helm for the cluster that these options select. */
export async function stackOptionsFor(options: ClusterOptions & ChartOptions): Promise<StackOptions> {
  const { helmTimeout, backupDirectory, registryLogin = loginFromEnvironment() } = options;
  const { context, server } = await findTarget(options);
  const helm = new HelmCommand({
    kubeconfig: options.kubeconfig ?? process.env.KUBECONFIG,
    context,
    // Given a server but no context, helm would not use the pod's credentials.
    server: context && server.href.replace(/\/$/, ''),
    directHost: server.host,
    program: options.helmProgram,
    chartDirectory: options.chartDirectory,
    registryLogin,
    timeout: helmTimeout,
  });
  return { helm, helmTimeout, registryLogin, backupDirectory };
}
