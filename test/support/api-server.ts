import { execFile, spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { ClusterApiVersion } from '../../src/api/versions.js';
import type { KubeApi } from '../../src/kube/api.js';
import { connect } from '../../src/kube/connect.js';
import type { KubeObject } from '../../src/kube/objects.js';
import { textAt } from '../../src/support/json.js';
import { testCrds } from '../crds/definitions.js';
import { installTools, toolsPath } from './tools.js';

export { hasServerTools } from './tools.js';

export interface ApiServerOptions {
  crds?: ClusterApiVersion | 'none';
  /** The kinds that it will hold, where some are an unusual provider's. */
  inUse?: string[];
  /** False for webhook configurations that name Services which nothing serves. */
  admissionWebhooks?: boolean;
  /** API versions to serve that are off by default, such as `networking.k8s.io/v1beta1`. */
  extraApis?: string[];
}

export interface ApiServer {
  /** An administrator's client. With upstream's CRDs it refuses fields that they lack. */
  api: KubeApi;
  /** The path of an administrator's kubeconfig. It names no other file, so it also fits a kubeconfig Secret. */
  kubeconfig: string;
  /** Gives what kubectl printed, and throws when it fails. */
  kubectl(args: string[], options?: { input?: string }): Promise<string>;
  /** Makes a service account in `default` with these cluster-wide RBAC rules, and gives its kubeconfig's path. */
  kubeconfigFor(name: string, rules: object[]): Promise<string>;
  /** Kills the API server and starts it on the same port and data, after `whileDown` if that is given. */
  restart(whileDown?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

/** A real etcd and kube-apiserver on loopback, with RBAC and without controllers. */
export async function startApiServer(options: ApiServerOptions = {}): Promise<ApiServer> {
  const { crds = 'v1beta2', admissionWebhooks = true, extraApis = [] } = options;
  installTools();
  const folder = mkdtempSync(join(tmpdir(), 'refit-server-'));
  const [port, etcdPort, peerPort] = await freePorts(3);
  const site = {
    folder,
    port,
    etcdUrl: `http://127.0.0.1:${etcdPort}`,
    token: randomUUID(),
    admissionWebhooks,
    extraApis,
  };
  writeCredentials(site);

  const etcd = launch('etcd', etcdFlags(site, `http://127.0.0.1:${peerPort}`));
  let server = launch('kube-apiserver', serverFlags(site));
  const ready = () =>
    until('the API server', () => {
      etcd.assertRunning();
      server.assertRunning();
      return isReady(site);
    });
  const stop = async () => {
    await Promise.all([server.kill(), etcd.kill()]);
    rmSync(folder, { recursive: true, force: true });
  };

  try {
    const definitions = crds === 'none' ? [] : testCrds(crds, { inUse: options.inUse ?? [] });
    await ready();
    const kubeconfig = writeKubeconfig(site, 'admin', site.token);
    const api = await connect({ kubeconfig, strictFields: Boolean(process.env.REFIT_UPSTREAM) });
    await installCrds(api, definitions);

    const kubectl: ApiServer['kubectl'] = async (args, { input } = {}) => {
      const env = {
        ...process.env,
        PATH: toolsPath,
        KUBECONFIG: kubeconfig,
        KUBECACHEDIR: join(folder, 'cache'),
      };
      const running = promisify(execFile)('kubectl', args, { env, maxBuffer: 2 ** 28 });
      running.child.stdin?.end(input);
      return (await running).stdout;
    };
    return {
      api,
      kubeconfig,
      kubectl,
      stop,
      async kubeconfigFor(name, rules) {
        for (const object of accountWith(name, rules)) await api.write({ verb: 'apply', object });
        return writeKubeconfig(site, name, (await kubectl(['create', 'token', name])).trim());
      },
      async restart(whileDown) {
        await server.kill();
        try {
          await whileDown?.();
        } finally {
          server = launch('kube-apiserver', serverFlags(site));
          await ready();
        }
      },
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Ends when the server serves every one of them. */
export async function installCrds(api: KubeApi, crds: KubeObject[]): Promise<void> {
  await Promise.all(crds.map((object) => api.write({ verb: 'create', object })));
  await until('the CRDs', async () => {
    const served = new Set((await api.discover()).map(({ group, kind }) => `${group}/${kind}`));
    return crds.every((crd) => served.has(`${textAt(crd, 'spec.group')}/${textAt(crd, 'spec.names.kind')}`));
  });
}

type Site = {
  folder: string;
  port: number;
  etcdUrl: string;
  token: string;
  admissionWebhooks: boolean;
  extraApis: string[];
};

function etcdFlags({ folder, etcdUrl }: Site, peerUrl: string) {
  return {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    'unsafe-no-fsync': true,
  };
}

function serverFlags({ folder, port, etcdUrl, admissionWebhooks, extraApis }: Site) {
  // Each of these waits for a controller that does not run here.
  const disabled = ['ServiceAccount', 'TaintNodesByCondition', 'StorageObjectInUseProtection'];
  if (!admissionWebhooks) disabled.push('MutatingAdmissionWebhook', 'ValidatingAdmissionWebhook');
  return {
    'etcd-servers': etcdUrl,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'cert-dir': folder,
    'token-auth-file': join(folder, 'tokens.csv'),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': join(folder, 'accounts.key'),
    'service-account-signing-key-file': join(folder, 'accounts.key'),
    'service-cluster-ip-range': '10.96.0.0/16',
    'allow-privileged': true,
    'enable-priority-and-fairness': false,
    'runtime-config': extraApis.join(),
    'disable-admission-plugins': disabled.join(),
  };
}

function writeCredentials({ folder, token }: Site): void {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(join(folder, 'accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  writeFileSync(join(folder, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
}

function writeKubeconfig({ folder, port }: Site, name: string, token: string): string {
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    'certificate-authority-data': readFileSync(join(folder, 'apiserver.crt'), 'base64'),
  };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'local',
    contexts: [{ name: 'local', context: { cluster: 'local', user: name } }],
    clusters: [{ name: 'local', cluster }],
    users: [{ name, user: { token } }],
  };
  const file = join(folder, `${name}.kubeconfig`);
  writeFileSync(file, JSON.stringify(config, null, 2), { mode: 0o600 });
  return file;
}

function accountWith(name: string, rules: object[]) {
  const apiGroup = 'rbac.authorization.k8s.io';
  const rbac = { apiVersion: `${apiGroup}/v1`, metadata: { name } };
  const subjects = [{ kind: 'ServiceAccount', namespace: 'default', name }];
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'default', name } },
    { ...rbac, kind: 'ClusterRole', rules },
    { ...rbac, kind: 'ClusterRoleBinding', subjects, roleRef: { apiGroup, kind: 'ClusterRole', name } },
  ] as KubeObject[];
}

function launch(program: string, flags: Record<string, unknown>) {
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  // etcd 3.4 refuses to start on Arm unless it is told the architecture.
  // Short-lived servers are better off collecting garbage seldom.
  const env = { PATH: toolsPath, ETCD_UNSUPPORTED_ARCH: process.arch, GOGC: '400' };
  const child = spawn(program, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (text) => {
    log = `${log}${text}`.slice(-4000);
  });
  const signal = () => child.kill('SIGKILL');
  process.on('exit', signal);
  const ended = once(child, 'close').finally(() => process.off('exit', signal));
  return {
    assertRunning() {
      if (child.exitCode !== null || child.signalCode !== null) throw new Error(`${program} ended:\n${log}`);
    },
    async kill() {
      signal();
      await ended;
    },
  };
}

export async function freePorts(amount: number): Promise<number[]> {
  const listeners = Array.from({ length: amount }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  const ports = listeners.map((listener) => (listener.address() as AddressInfo).port);
  await Promise.all(listeners.map((listener) => once(listener.close(), 'close')));
  return ports;
}

/** The namespaces that every cluster has are made a moment after the server calls itself ready. */
async function isReady({ folder, port, token }: Site): Promise<boolean> {
  const certificate = join(folder, 'apiserver.crt');
  if (!existsSync(certificate)) return false;
  const options = {
    ca: readFileSync(certificate),
    headers: { Authorization: `Bearer ${token}` },
    agent: false,
  };
  const answers = (path: string) =>
    new Promise<boolean>((resolve) => {
      const request = get(`https://127.0.0.1:${port}${path}`, options, (response) =>
        resolve(response.resume().statusCode === 200),
      );
      request.on('error', () => resolve(false));
    });
  return (await answers('/readyz')) && answers('/api/v1/namespaces/default');
}

async function until(subject: string, check: () => Promise<boolean>): Promise<void> {
  const end = Date.now() + 180_000;
  while (!(await check())) {
    if (Date.now() > end) throw new Error(`Gave up waiting for ${subject}.`);
    await sleep(150);
  }
}
