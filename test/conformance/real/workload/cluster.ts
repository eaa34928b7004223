import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { Kind } from '../../../../src/kube/kinds.js';
import { isType, type KubeObject, refTo } from '../../../../src/kube/objects.js';
import { MemoryApi } from '../../../../src/simulator/store/memory-api.js';
import type { Certificate } from '../managers.js';
import { serve } from './api.js';
import { Etcd } from './etcd.js';
import { acceptPortForward } from './port-forward.js';

export type Readiness = 'True' | 'False' | 'Unknown';

export interface Kubelet {
  name: string;
  providerID: string;
  version: string;
  isControlPlane: boolean;
  taints?: object[];
}

const STATIC_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const CONTROL_PLANE_ROLE = 'node-role.kubernetes.io/control-plane';

const inSystem = (apiVersion: string, kind: string, name: string, content: object) =>
  ({ apiVersion, kind, metadata: { namespace: 'kube-system', name }, ...content }) as KubeObject;

/** What Cluster API sees of the cluster on the hosts: Nodes, static Pods, kubeadm's objects and etcd's members. */
export class WorkloadCluster {
  readonly store = new MemoryApi({ anyNamespace: true });
  readonly #etcd: Etcd;
  readonly #server: Server = serve(this.store);
  readonly #readiness = new Map<string, Readiness>();

  constructor(certificate: Certificate) {
    this.#etcd = new Etcd(certificate);
    this.#server.on('upgrade', ({ url, headers }, socket: Socket) => {
      socket.on('error', () => socket.destroy());
      const node = /\/pods\/(?:etcd|kube-apiserver)-([^/]+)\/portforward/.exec(url)?.[1];
      const answers = ['True', 'False'].includes(this.#readiness.get(node));
      // The client tries a WebSocket first.
      if (answers && headers.upgrade.startsWith('SPDY'))
        this.#etcd.server.emit('connection', acceptPortForward(socket));
      else socket.end('HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n');
    });
    this.store.onChange((object, isGone) => {
      if (!isGone || !isType(object, Kind.node)) return;
      this.#readiness.delete(object.metadata.name);
      for (const pod of this.#podsOn(object.metadata.name))
        this.store.write({ verb: 'delete', ref: refTo(pod) });
    });
  }

  /** Gives its kubeconfig. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    const server = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    return stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'workload',
      contexts: [{ name: 'workload', context: { cluster: 'workload', user: 'admin' } }],
      clusters: [{ name: 'workload', cluster: { server } }],
      users: [{ name: 'admin', user: {} }],
    });
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  /** Leaves what `kubeadm init` would, if this bootstrap data runs it. */
  initialize(cloudConfig: string): void {
    const file = parse(cloudConfig).write_files.find(({ path }) => path === '/run/kubeadm/kubeadm.yaml');
    if (!file) return;
    const given = parseAllDocuments(file.content)
      .map((document) => document.toJS())
      .find((document) => document?.kind === 'ClusterConfiguration');
    const settings = { imageRepository: 'registry.k8s.io', ...given };
    const image = `${settings.imageRepository}/kube-proxy:${settings.kubernetesVersion}`;
    const template = { spec: { containers: [{ name: 'kube-proxy', image }] } };
    this.store.load([
      inSystem('v1', 'ConfigMap', 'kubeadm-config', { data: { ClusterConfiguration: stringify(settings) } }),
      inSystem('v1', 'ConfigMap', 'kubelet-config', { data: { kubelet: 'kind: KubeletConfiguration\n' } }),
      inSystem('apps/v1', 'DaemonSet', 'kube-proxy', { spec: { template } }),
    ]);
  }

  register({ name, providerID, version, isControlPlane, taints }: Kubelet, ready: Readiness): void {
    const labels = { 'kubernetes.io/hostname': name, ...(isControlPlane && { [CONTROL_PLANE_ROLE]: '' }) };
    const usualTaints = isControlPlane ? [{ key: CONTROL_PLANE_ROLE, effect: 'NoSchedule' }] : [];
    const pods = (isControlPlane ? STATIC_PODS : []).map((component) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {
        namespace: 'kube-system',
        name: `${component}-${name}`,
        labels: { component, tier: 'control-plane' },
        annotations: { 'kubernetes.io/config.mirror': component },
      },
      spec: { nodeName: name },
      status: podStatus(ready),
    }));
    const node = {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, labels },
      spec: { providerID, taints: taints ?? usualTaints },
      status: { conditions: nodeConditions(ready), nodeInfo: { kubeletVersion: version } },
    };
    if (isControlPlane) this.#etcd.join(name);
    this.#readiness.set(name, ready);
    this.store.load([...pods, node]);
  }

  async report(name: string, ready: Readiness): Promise<void> {
    if ((this.#readiness.get(name) ?? ready) === ready) return;
    this.#readiness.set(name, ready);
    const patch = (ref, status) =>
      this.store.write({ verb: 'patch', ref, patch: { status }, subresource: 'status' });
    await Promise.all([
      ...this.#podsOn(name).map((pod) => patch(refTo(pod), podStatus(ready))),
      patch({ ...Kind.node, name }, { conditions: nodeConditions(ready) }),
    ]);
  }

  #podsOn(node: string): KubeObject[] {
    return this.store.objects(Kind.pod).filter(({ spec }) => spec.nodeName === node);
  }
}

function podStatus(ready: Readiness) {
  return { phase: 'Running', conditions: [{ type: 'Ready', status: ready === 'True' ? 'True' : 'False' }] };
}

function nodeConditions(ready: Readiness) {
  const lastTransitionTime = new Date().toISOString();
  const calm = ready === 'Unknown' ? ready : 'False';
  return [
    { type: 'Ready', status: ready, lastTransitionTime },
    ...['Memory', 'Disk', 'PID'].map((sort) => ({
      type: `${sort}Pressure`,
      status: calm,
      lastTransitionTime,
    })),
  ];
}
