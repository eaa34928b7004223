// The control planes other than kubeadm's. They are not among `KNOWN_KINDS`, so free text in them stays hidden.
const controlPlane = (kind: string) => ({ group: 'controlplane.cluster.x-k8s.io', kind });
const bootstrap = (kind: string) => ({ group: 'bootstrap.cluster.x-k8s.io', kind });

export const Rke2Kind = {
  controlPlane: controlPlane('RKE2ControlPlane'),
  bootstrapTemplate: bootstrap('RKE2ConfigTemplate'),
};

export const K3sKind = {
  controlPlane: controlPlane('KThreesControlPlane'),
  bootstrapTemplate: bootstrap('KThreesConfigTemplate'),
};

export const TalosKind = {
  controlPlane: controlPlane('TalosControlPlane'),
  bootstrapTemplate: bootstrap('TalosConfigTemplate'),
  config: bootstrap('TalosConfig'),
};

export const K0sKind = {
  controlPlane: controlPlane('K0sControlPlane'),
  bootstrapTemplate: bootstrap('K0sWorkerConfigTemplate'),
};

/** These run as pods. */
export const HostedKind = {
  kamaji: controlPlane('KamajiControlPlane'),
  k0smotron: controlPlane('K0smotronControlPlane'),
};
