import type { KubeApi } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';

/** What is wrong with the world at present, as the controllers see it. */
export class Troubles {
  readonly deadBmcs = new Set<string>();
  readonly deadHosts = new Set<string>();
  readonly badImages = new Set<string>();
  readonly unreadyImages = new Set<string>();
  /** The status of each failed Node's `Ready` condition. */
  readonly failedNodes = new Map<string, 'False' | 'Unknown'>();
  readonly slowHosts = new Map<string, number>();
  newerController = false;
  doubleClaims = false;
}

/** Ways to make the world misbehave. A host goes by its Hardware's name, or its Machine's where it has none. */
export class Faults {
  readonly #api: KubeApi;
  readonly #change: (edit: (troubles: Troubles) => void) => void;

  constructor(api: KubeApi, change: (edit: (troubles: Troubles) => void) => void) {
    this.#api = api;
    this.#change = change;
  }

  /** The BMC stops answering, so the host can be neither netbooted nor powered off. */
  killBmc(host: string): void {
    this.#change(({ deadBmcs }) => deadBmcs.add(host));
  }

  /** The host's Workflow never starts. */
  neverBoot(host: string): void {
    this.#change(({ deadHosts }) => deadHosts.add(host));
  }

  /** Hosts take an image whose URL contains this text, and then never join. */
  breakImage(url: string): void {
    this.#change(({ badImages }) => badImages.add(url));
  }

  /** Hosts that take such an image join, and their Nodes never become ready, as when the CNI cannot run on it. */
  breakNetworking(url: string): void {
    this.#change(({ unreadyImages }) => unreadyImages.add(url));
  }

  /** The host's kubelet says that its Node is not ready, until its Machine is replaced. */
  failNode(host: string): void {
    this.#change(({ failedNodes }) => failedNodes.set(host, 'False'));
  }

  /** The host's kubelet falls silent, as when the host dies. Its Node's health is then unknown, and never false. */
  silenceNode(host: string): void {
    this.#change(({ failedNodes }) => failedNodes.set(host, 'Unknown'));
  }

  /** Provisioning the host takes `factor` times as long. */
  slowHost(host: string, factor: number): void {
    this.#change(({ slowHosts }) => slowHosts.set(host, factor));
  }

  /** EKS Anywhere's controller renders default workflows differently from its next pass on. */
  upgradeEksaController(): void {
    this.#change((troubles) => {
      troubles.newerController = true;
    });
  }

  /** From now on, groups that claim from one pool at the same instant are given the same host. */
  raceClaims(): void {
    this.#change((troubles) => {
      troubles.doubleClaims = true;
    });
  }

  /** Resizes a MachineDeployment as the cluster autoscaler would. */
  async autoscale(deployment: { namespace: string; name: string }, replicas: number): Promise<void> {
    const ref = { ...Kind.machineDeployment, ...deployment };
    await this.#api.write({ verb: 'patch', ref, patch: { spec: { replicas } } });
  }

  /** Repairs every BMC, host, image and Node. A power-off Job that has failed stays failed. */
  repair(): void {
    this.#change(({ deadBmcs, deadHosts, badImages, unreadyImages, failedNodes, slowHosts }) => {
      for (const broken of [deadBmcs, deadHosts, badImages, unreadyImages, failedNodes, slowHosts])
        broken.clear();
    });
  }
}
