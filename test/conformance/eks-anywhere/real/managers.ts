// Starts EKS Anywhere's controller, its own build of Cluster API, and Tinkerbell's provider.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { EKSA_NAMESPACE, Kind, TinkerbellKind } from '../../../../src/kube/kinds.js';
import type { KubeObject } from '../../../../src/kube/objects.js';
import {
  clusterApiManagers,
  homeWith,
  type ManagementCluster,
  type Manager,
  startManagers,
} from '../../real/managers.js';
import { CLUSTER_API_KINDS } from '../../real/rest.js';
import { type Mirror, watch } from '../../real/watch.js';
import { HOOK_IMAGES, RELEASES } from '../starts.js';

export interface EksAnywhere extends ManagementCluster {
  /** Every cluster's Machines and hosts. */
  system: Mirror;
}

const inSystem = (name: string) => ({ namespace: EKSA_NAMESPACE, name });

/** Without it, the controller loads no reconciler for Tinkerbell. */
const PROVIDER = {
  apiVersion: `${Kind.provider.group}/v1alpha3`,
  kind: Kind.provider.kind,
  metadata: inSystem('infrastructure-tinkerbell'),
  providerName: 'tinkerbell',
  type: 'InfrastructureProvider',
  version: 'v0.6.6',
};

const VERSIONS = RELEASES.flatMap(
  ({ status }) => status?.components[0].assets[0].image.uri.split(':')[1] ?? [],
);
const UPGRADERS = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: inSystem('in-place-upgrade'),
  data: Object.fromEntries(VERSIONS.map((version) => [version, `registry.example/upgrader:${version}`])),
};

const controller: Manager = {
  name: 'eks-anywhere',
  webhookPort: 9443,
  flags: ({ healthAddress }) => [`--health-probe-bind-address=${healthAddress}`, '--diagnostics-address=0'],
  async prepare(api, certificates) {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: EKSA_NAMESPACE } };
    for (const object of [namespace, PROVIDER, UPGRADERS, ...RELEASES] as KubeObject[])
      await api.write({ verb: 'create', object });
    const home = homeWith(certificates, 'eks-anywhere');
    // It renders Cilium's chart with helm. This one renders nothing.
    writeFileSync(join(home, 'helm'), '#!/bin/sh\n', { mode: 0o755 });
    return { TMPDIR: home, PATH: home, API_SERVER_EXTRA_ARGS_ENABLED: 'true' };
  },
};

const tinkerbell: Manager = {
  name: 'tinkerbell',
  flags: ({ webhookPort, healthAddress, certificates }) => [
    `--webhook-port=${webhookPort}`,
    `--webhook-cert-dir=${certificates}`,
    `--health-addr=${healthAddress}`,
    '--metrics-bind-addr=0',
    '--tinkerbellmachine-concurrency=1',
  ],
};

export async function startEksAnywhere(): Promise<EksAnywhere> {
  const managers = [...clusterApiManagers('MachineSetPreflightChecks=false'), tinkerbell, controller];
  const server = await startManagers(managers, join(process.env.REFIT_CONTROLLERS, 'eks-anywhere'));
  const over = new AbortController();
  const { machine, hardware, workflow, bmc, bmcJob } = TinkerbellKind;
  const kinds = [...CLUSTER_API_KINDS, machine, hardware, workflow, bmc, bmcJob];
  const system = (await watch(server, EKSA_NAMESPACE, kinds, over.signal)).setMaxListeners(0);
  const { hostname: host, port } = new URL(HOOK_IMAGES);
  const hookImages = createServer((_request, response) => response.end());
  await once(hookImages.listen({ host, port, signal: over.signal }), 'listening');
  return {
    ...server,
    system,
    async stop() {
      over.abort();
      await server.stop();
    },
  };
}
