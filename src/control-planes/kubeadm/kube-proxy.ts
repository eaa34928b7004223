import { formatImage, parseImage } from '../../support/image.js';
import { type Intent, repositoryOf, SKIP_KUBE_PROXY, Wedge } from './intent.js';

const WAY_OUT = `Give DaemonSet kube-proxy a plain tag, or annotate the control plane with ${SKIP_KUBE_PROXY}.`;

/** The image that the controller sets once every control-plane Machine is up to date. */
export function proxyImageAfter(present: string | undefined, intent: Intent): string | undefined | Wedge {
  if (intent.skipsProxy || present === undefined) return present;
  const image = parseImage(present);
  if (!image || image.digest) {
    const fault = image ? 'is pinned by digest' : 'is not a valid image name';
    return new Wedge(
      `The kube-proxy image "${present}" ${fault}, so it cannot be given a new tag. ${WAY_OUT}`,
    );
  }
  const repository = repositoryOf(intent)?.replace(/\/+$/, '') ?? image.repository;
  const next = formatImage({ repository, name: image.name, tag: intent.version.replace(/[^\w.-]/g, '_') });
  return parseImage(next)
    ? next
    : new Wedge(`kube-proxy would get "${next}", which is not a valid image name. Correct imageRepository.`);
}
