const release = (project: string, file: string) => `https://github.com/${project}/releases/latest/${file}`;

/**
 * The repositories that need no entry in `clusterctl.yaml`, by provider label.
 * Compare `cmd/clusterctl/client/config/providers_client.go` in Cluster API.
 */
export const BUILT_IN_URLS: ReadonlyMap<string, string> = new Map([
  ['cluster-api', release('kubernetes-sigs/cluster-api', 'core-components.yaml')],
  ['bootstrap-kubeadm', release('kubernetes-sigs/cluster-api', 'bootstrap-components.yaml')],
  ['control-plane-kubeadm', release('kubernetes-sigs/cluster-api', 'control-plane-components.yaml')],
  [
    'infrastructure-tinkerbell',
    release('tinkerbell/cluster-api-provider-tinkerbell', 'infrastructure-components.yaml'),
  ],
  [
    'infrastructure-metal3',
    release('metal3-io/cluster-api-provider-metal3', 'infrastructure-components.yaml'),
  ],
  ['ipam-metal3', release('metal3-io/ip-address-manager', 'ipam-components.yaml')],
  [
    'ipam-in-cluster',
    release('kubernetes-sigs/cluster-api-ipam-provider-in-cluster', 'ipam-components.yaml'),
  ],
  ['addon-helm', release('kubernetes-sigs/cluster-api-addon-provider-helm', 'addon-components.yaml')],
  ['cert-manager', release('cert-manager/cert-manager', 'cert-manager.yaml')],
]);
