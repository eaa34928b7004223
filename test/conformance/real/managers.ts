// Starts upstream's managers on an API server of their own, with their CRDs and webhooks.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import type { ClusterApiVersion } from '../../../src/api/versions.js';
import type { KubeApi } from '../../../src/kube/api.js';
import { KubeClient } from '../../../src/kube/client.js';
import { findTarget } from '../../../src/kube/kubeconfig.js';
import type { KubeObject } from '../../../src/kube/objects.js';
import { Transport } from '../../../src/kube/transport.js';
import { MINUTE } from '../../../src/support/duration.js';
import { withValue } from '../../../src/support/json.js';
import { testCrds } from '../../crds/definitions.js';
import { type ApiServer, freePorts, installCrds, startApiServer } from '../../support/api-server.js';
import { CLUSTER_API, missingFrom } from './programs.js';

interface Place {
  webhookPort: number;
  healthAddress: string;
  certificates: string;
  clusterApi: ClusterApiVersion;
}

export interface Manager {
  /** Its folder under REFIT_CONTROLLERS. */
  name: string;
  flags(place: Place): string[];
  /** For one that does not let it be chosen. */
  webhookPort?: number;
  /** Runs once the CRDs are in, before it starts. Gives more of its environment. */
  prepare?(api: KubeApi, certificates: string): Promise<Record<string, string>>;
}

/** One self-signed certificate serves every webhook and stand-in, and is every cluster's authority. */
export interface Certificate {
  cert: string;
  key: string;
}

export interface ManagementCluster extends ApiServer {
  /** The version in which Cluster API's objects are stored. */
  clusterApi: ClusterApiVersion;
  certificate: Certificate;
  /** Throws if a manager has ended. */
  assertRunning(): void;
}

/** `newerGates` are those that the releases which store v1beta1 do not know. */
export const clusterApiManagers = (featureGates = 'ClusterTopology=true', newerGates?: string): Manager[] =>
  CLUSTER_API.map((name) => ({
    name,
    flags: ({ webhookPort, healthAddress, certificates, clusterApi }) => [
      `--webhook-port=${webhookPort}`,
      `--webhook-cert-dir=${certificates}`,
      `--health-addr=${healthAddress}`,
      '--diagnostics-address=0',
      `--feature-gates=${featureGates}`,
      ...(newerGates && clusterApi === 'v1beta2' ? [`--feature-gates=${newerGates}`] : []),
      '--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields',
      '--v=0',
    ],
  }));

/** For a manager with no flag that says where its certificate is. Gives the folder to use as its TMPDIR. */
export function homeWith(certificates: string, name: string): string {
  const home = join(certificates, name);
  mkdirSync(join(home, 'k8s-webhook-server'), { recursive: true });
  symlinkSync(certificates, join(home, 'k8s-webhook-server', 'serving-certs'));
  return home;
}

/** The project's minimal CRDs stand in for the kinds that no manager brings. */
export async function startManagers(
  managers: Manager[],
  root = process.env.REFIT_CONTROLLERS,
): Promise<ManagementCluster> {
  const missing = missingFrom(
    root,
    managers.map(({ name }) => name),
  );
  if (missing) throw new Error(missing);
  if (Object.keys(networkInterfaces()).some((name) => name !== 'lo'))
    throw new Error("Upstream's webhooks would listen on every interface. Use `npm run conformance`.");

  const folder = mkdtempSync(join(tmpdir(), 'refit-managers-'));
  const certificate = makeCertificate(folder);
  const started = await startApiServer({ crds: 'none' });
  const server = { ...started, api: await patientClient(started.kubeconfig) };
  const running: ReturnType<typeof launch>[] = [];
  const stop = async () => {
    await Promise.all(running.map(({ kill }) => kill()));
    await server.stop();
    rmSync(folder, { recursive: true });
  };
  const assertRunning = () => {
    for (const manager of running) manager.assertRunning();
  };

  try {
    const ports = await freePorts(2 * managers.length);
    const placed = managers.map((manager) => ({
      ...manager,
      home: join(root, manager.name),
      webhookPort: manager.webhookPort ?? ports.pop(),
      healthAddress: `127.0.0.1:${ports.pop()}`,
      certificates: folder,
    }));
    const reach = (port: number, path: string) => ({
      url: `https://127.0.0.1:${port}${path}`,
      caBundle: Buffer.from(certificate.cert).toString('base64'),
    });

    const crds = placed.flatMap(({ home, webhookPort }) =>
      readdirSync(join(home, 'crds'))
        .flatMap((file) => readManifests(join(home, 'crds', file)))
        .map((crd) => withConversion(crd, reach(webhookPort, '/convert'))),
    );
    const named = (name: string) => crds.find(({ metadata }) => metadata.name === name);
    const clusterApi = named('clusters.cluster.x-k8s.io').spec.versions.find(({ storage }) => storage).name;
    const standIns = testCrds(clusterApi)
      .filter(({ metadata }) => !named(metadata.name))
      .map(withSpec);
    await installCrds(server.api, [...crds, ...standIns].map(withContract));

    for (const manager of placed) {
      const env = { KUBECONFIG: server.kubeconfig, ...(await manager.prepare?.(server.api, folder)) };
      running.push(launch({ ...manager, clusterApi }, env, folder));
    }
    for (const { name, home, webhookPort, healthAddress } of placed) {
      while (!(await isReady(healthAddress))) await sleep(300).then(assertRunning);
      for (const { kind, apiVersion, webhooks } of readManifests(join(home, 'webhooks.yaml'))) {
        const direct = webhooks.map((webhook) => ({
          ...webhook,
          clientConfig: reach(webhookPort, webhook.clientConfig.service.path),
          timeoutSeconds: 30,
        }));
        await server.api.write({
          verb: 'create',
          object: { apiVersion, kind, metadata: { name }, webhooks: direct },
        });
      }
    }
    return { ...server, clusterApi, certificate, assertRunning, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** On a busy machine an answer can take longer than refit would wait. */
async function patientClient(kubeconfig: string): Promise<KubeApi> {
  const retries = { deadline: 2 * MINUTE, pauses: [100, 400, 1000, 2000, 4000] };
  return new KubeClient(new Transport(await findTarget({ kubeconfig }), retries), {});
}

/** KubeadmControlPlane looks for this common name when it reads a node's certificate. */
function makeCertificate(folder: string): Certificate {
  const [cert, key] = ['tls.crt', 'tls.key'].map((file) => join(folder, file));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365';
  const names = '-subj /CN=kube-apiserver -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...`${request} ${names}`.split(' '), '-out', cert, '-keyout', key], {
    stdio: 'pipe',
  });
  return { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
}

function readManifests(file: string) {
  const reviver = (key, value) => (key === 'description' && typeof value === 'string' ? undefined : value);
  return parseAllDocuments(readFileSync(file, 'utf8'))
    .map((document) => document.toJS({ reviver }))
    .filter(Boolean);
}

/** Only controllers write these, and the server would have every one of their changes converted to each version. */
const BUSIEST = /^(Machine|MachineSet|KubeadmConfig)$/;

function withConversion(crd, clientConfig: object) {
  const isBusy = BUSIEST.test(crd.spec.names.kind);
  const versions = crd.spec.versions.filter(({ served, storage }) => storage || (served && !isBusy));
  if (versions.length === 1) return { ...crd, spec: { ...crd.spec, versions } };
  const conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
  return { ...crd, spec: { ...crd.spec, versions, conversion } };
}

/** Every provider's CRD describes a spec, which is how refit learns the versions that are served. */
function withSpec(crd) {
  const spec = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const versions = crd.spec.versions.map((version) =>
    withValue(version, 'schema.openAPIV3Schema.properties', { spec }),
  );
  return { ...crd, spec: { ...crd.spec, versions } };
}

/** These labels tell Cluster API which version of a provider's kind keeps which contract. */
function withContract({ apiVersion, kind, metadata, spec }): KubeObject {
  const contracts = spec.versions
    .filter(({ name }) => name.startsWith('v1beta'))
    .map(({ name }) => [`cluster.x-k8s.io/${name}`, name]);
  return { apiVersion, kind, metadata: { name: metadata.name, labels: Object.fromEntries(contracts) }, spec };
}

const isReady = (address: string) =>
  fetch(`http://${address}/readyz`).then(
    ({ ok }) => ok,
    () => false,
  );

function launch(manager, env: Record<string, string>, scratch: string) {
  const logs = process.env.REFIT_CONTROLLER_LOGS ?? scratch;
  mkdirSync(logs, { recursive: true });
  const log = join(logs, `${manager.name}.log`);
  const child = spawn(join(manager.home, 'manager'), manager.flags(manager), {
    env: { GOGC: '400', ...env },
    stdio: ['ignore', 'ignore', openSync(log, 'w')],
  });
  const ended = once(child, 'close');
  return {
    assertRunning() {
      if (child.exitCode !== null || child.signalCode !== null)
        throw new Error(`${manager.name} ended:\n${readFileSync(log, 'utf8').slice(-4000)}`);
    },
    async kill() {
      child.kill('SIGKILL');
      await ended;
    },
  };
}
