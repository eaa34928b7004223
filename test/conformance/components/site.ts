// An API server with Kubernetes' own controllers, on which charts and components can be installed and compared.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { failedWith, type KubeApi } from '../../../src/kube/api.js';
import { hasCondition, refTo } from '../../../src/kube/objects.js';
import { startApiServer } from '../../support/api-server.js';
import { refit } from '../../support/cli.js';
import { toolsPath } from '../../support/tools.js';

const CONTROLLERS = [
  'deployment',
  'replicaset',
  'daemonset',
  'endpoint',
  'endpointslice',
  'garbagecollector',
  'namespace',
  'clusterrole-aggregation',
];

export type Site = Awaited<ReturnType<typeof startSite>>;

/** The path of one of upstream's files. */
export function upstream(...path: string[]): string {
  const file = resolve(process.env.REFIT_CONTROLLERS ?? '', ...path);
  if (process.env.REFIT_CONTROLLERS && existsSync(file)) return file;
  throw new Error(`REFIT_CONTROLLERS names no folder with ${join(...path)}. See docs/conformance.md.`);
}

export async function startSite(variables: Record<string, string> = {}) {
  if (Object.keys(networkInterfaces()).some((name) => name !== 'lo'))
    throw new Error("Upstream's programs could reach the network. Use `npm run conformance`.");
  // No pod runs, so nothing would answer the webhooks that the components bring.
  const server = await startApiServer({ crds: 'none', admissionWebhooks: false });
  const folder = mkdtempSync(join(tmpdir(), 'refit-components-'));
  const env = {
    PATH: toolsPath,
    HOME: folder,
    XDG_CONFIG_HOME: folder,
    KUBECONFIG: server.kubeconfig,
    CLUSTERCTL_DISABLE_VERSIONCHECK: 'true',
    GOPROXY: 'off',
    ...variables,
  };
  const flags = ['--secure-port=0', '--leader-elect=false', `--controllers=${CONTROLLERS}`];
  const manager = spawn('kube-controller-manager', [...flags, `--kubeconfig=${server.kubeconfig}`], {
    env,
    stdio: 'ignore',
  });
  const ended = once(manager, 'close');
  const standingIn = (async () => {
    while (!manager.killed) await reportReady(server.api).then(() => sleep(500));
  })();

  const ownCommand = async (args: string[]) => {
    const { code, stdout, stderr } = await refit(args, { env, cwd: folder });
    if (code !== 0) throw new Error(`refit ${args[0]} exited with ${code}:\n${stdout.slice(-3000)}${stderr}`);
    return stdout;
  };
  return {
    ...server,
    folder,
    run: (program: string, args: string[]) => promisify(execFile)(program, args, { env, cwd: folder }),
    plan: async (args: string[]) =>
      JSON.parse(await ownCommand(['plan', ...args, '--out', 'plan.json', '-o', 'json'])),
    /** Applies the latest plan. */
    apply: (args: string[]) => ownCommand(['apply', 'plan.json', '--auto-approve', ...args]),
    async stop() {
      manager.kill('SIGKILL');
      await Promise.allSettled([ended, standingIn]);
      await server.stop();
      rmSync(folder, { recursive: true });
    },
  };
}

/** Stands in for the kubelet and the load balancer. */
async function reportReady(api: KubeApi): Promise<void> {
  const report = (object, status) =>
    api
      .write({ verb: 'patch', ref: refTo(object), patch: { status }, subresource: 'status' })
      .catch((error) => {
        if (!failedWith(error, 'not-found')) throw error;
      });
  for (const pod of await api.list({ group: '', kind: 'Pod' })) {
    if (hasCondition(pod, 'Ready', 'True')) continue;
    const ready = { type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() };
    await report(pod, { phase: 'Running', conditions: [ready] });
  }
  for (const service of await api.list({ group: '', kind: 'Service' })) {
    const { spec, status } = service;
    if (spec.type === 'LoadBalancer' && !status.loadBalancer.ingress)
      await report(service, { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } });
  }
}
