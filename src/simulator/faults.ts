import type { KubeApi } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';

interface LatentFaults {
  newerController?: boolean;
  doubleClaims?: boolean;
  rewrittenSets?: boolean;
  failingTopology?: { text: string; message: string };
  failingEksaPass?: { text: string; when: 'before-writing' | 'after-writing' };
}

/** The faults that are injected at present. The controllers read these. */
export class ActiveFaults {
  readonly deadBmcs = new Set<string>();
  /** By host, its BMC as it was when the login was refused. */
  readonly refusedLogins = new Map<string, KubeObject>();
  readonly deadHosts = new Set<string>();
  readonly badImages = new Set<string>();
  readonly unreadyImages = new Set<string>();
  /** The status of each failed Node's `Ready` condition. */
  readonly failedNodes = new Map<string, 'False' | 'Unknown'>();
  readonly slowHosts = new Map<string, number>();
  /** Faults that wake no controller, and show only when something else makes it act. */
  readonly latent: LatentFaults = {};
}

export type Faults = ReturnType<typeof faultInjector>;

/** Ways to inject faults. A host goes by its Hardware's name, or its Machine's where it has none. */
export function faultInjector(api: KubeApi, change: (edit: (faults: ActiveFaults) => void) => void) {
  const lurk = (fault: LatentFaults) => change(({ latent }) => Object.assign(latent, fault));
  return {
    /** The BMC stops answering, so the host can be neither netbooted nor powered off. */
    killBmc: (host: string) => change(({ deadBmcs }) => deadBmcs.add(host)),
    /** As `killBmc`, until the spec or the annotations of `bmc` change, as they do for a new address or login. */
    refuseLogin: (host: string, bmc: KubeObject) =>
      change(({ refusedLogins }) => refusedLogins.set(host, bmc)),
    /** The host's Workflow never starts. */
    neverBoot: (host: string) => change(({ deadHosts }) => deadHosts.add(host)),
    /** Hosts take an image whose URL contains this text, and then never join. */
    breakImage: (url: string) => change(({ badImages }) => badImages.add(url)),
    /** Hosts that take such an image join, and their Nodes never become ready, as when the CNI cannot run on it. */
    breakNetworking: (url: string) => change(({ unreadyImages }) => unreadyImages.add(url)),
    /** The host's kubelet says that its Node is not ready, until its Machine is replaced. */
    failNode: (host: string) => change(({ failedNodes }) => failedNodes.set(host, 'False')),
    /** The host's kubelet stops reporting, as when the host dies. Its Node's health is then unknown, never false. */
    silenceNode: (host: string) => change(({ failedNodes }) => failedNodes.set(host, 'Unknown')),
    /** Provisioning the host takes `factor` times as long. */
    slowHost: (host: string, factor: number) => change(({ slowHosts }) => slowHosts.set(host, factor)),
    /** EKS Anywhere's controller renders default workflows differently from its next pass on. */
    upgradeEksaController: () => lurk({ newerController: true }),
    /** From now on, groups that claim from one pool at the same instant are given the same host. */
    raceClaims: () => lurk({ doubleClaims: true }),
    /**
     * An admission policy gives every new MachineSet a failure domain, so none matches its MachineDeployment. That
     * makes one set after another, and deletes the Machines of the last before they join.
     */
    rewriteMachineSets: () => lurk({ rewrittenSets: true }),
    /** The topology controller reports this failure for a topology that contains `text`, as an external patch can make it. */
    failTopology: (text: string, message: string) => lurk({ failingTopology: { text, message } }),
    /**
     * EKS Anywhere's controller fails every pass over a spec that contains `text`, and says why only in its log. A missing
     * registry Secret does that before it writes the groups.
     */
    failEksaPass: (text: string, when: 'before-writing' | 'after-writing') =>
      lurk({ failingEksaPass: { text, when } }),

    /** Resizes a MachineDeployment as the cluster autoscaler would. */
    async autoscale(deployment: { namespace: string; name: string }, replicas: number): Promise<void> {
      const ref = { ...Kind.machineDeployment, ...deployment };
      await api.write({ verb: 'patch', ref, patch: { spec: { replicas } } });
    },

    /** Repairs every BMC, host, image and Node. A power-off Job that has failed stays failed. */
    repair: () =>
      change(({ latent: _kept, ...repairable }) => {
        for (const broken of Object.values(repairable)) broken.clear();
      }),
  };
}
