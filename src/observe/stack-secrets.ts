import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { EksaKind } from '../kube/kinds.js';
import { type KubeObject, keyOf } from '../kube/objects.js';
import { MIRROR_LOGIN } from '../managers/eks-anywhere/objects.js';
import { datacenterOf, runsStack } from '../model/stack-objects.js';
import type { SecretSource } from '../secrets/redact.js';
import { isDefined } from '../support/collections.js';
import { textAt } from '../support/json.js';

/**
 * Reads the current, unredacted values of the stack's kernel arguments and URLs that can hold a secret. The files
 * win over the cluster. A value whose source is missing or forbidden is left out.
 */
export async function readStackSecrets(api: KubeReader, files?: SecretSource): Promise<string[]> {
  const cluster = (await unlessForbidden(api.list(EksaKind.cluster), () => [])).find(runsStack);
  const datacenter = cluster && (await unlessForbidden(api.get(datacenterOf(cluster)), () => undefined));
  const login = await unlessForbidden(api.get(MIRROR_LOGIN), () => undefined);

  const field = (object: KubeObject | undefined, path: string) =>
    object && (files?.(keyOf(object), path) ?? textAt(object, path));
  const decoded = (path: string) => Buffer.from(textAt(login, path) ?? '', 'base64').toString();
  const argument = (name: string, value?: string) => (value ? `${name}=${value}` : undefined);
  return [
    argument('registry_username', decoded('data.username')),
    argument('registry_password', decoded('data.password')),
    argument('HTTP_PROXY', field(cluster, 'spec.proxyConfiguration.httpProxy')),
    argument('HTTPS_PROXY', field(cluster, 'spec.proxyConfiguration.httpsProxy')),
    field(datacenter, 'spec.hookImagesURLPath'),
    field(datacenter, 'spec.hookIsoURL'),
  ].filter(isDefined);
}
