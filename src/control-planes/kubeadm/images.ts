import type { KubeObject } from '../../kube/objects.js';
import { intentOf, repositoryOf, tagOf } from './intent.js';
import { readSettings } from './views.js';

const DEFAULT_REPOSITORY = 'registry.k8s.io';
const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

/**
 * Those that have Kubernetes's version. The tags of etcd, CoreDNS and pause are compiled into kubeadm. See
 * `GetControlPlaneImages` in `cmd/kubeadm/app/images/images.go`.
 */
export function imagesOf(controlPlane: KubeObject, version: string, isComplete: boolean): string[] {
  const intent = intentOf(controlPlane, { version });
  const isRepositoryKnown = isComplete || readSettings(intent.settings).imageRepository !== undefined;
  if (intent.patch === undefined || !isRepositoryKnown) return [];
  const repository = (repositoryOf(intent) || DEFAULT_REPOSITORY).replace(/\/+$/, '');
  return [...COMPONENTS, ...(intent.skipsProxy ? [] : ['kube-proxy'])].map(
    (name) => `${repository}/${name}:${tagOf(intent)}`,
  );
}
