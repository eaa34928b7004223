import { list, type Parsed, texts, view } from '../../../api/view.js';
import { failedWith, type KubeApi, type KubeWrite, type ServedType } from '../../../kube/api.js';
import { type KubeObject, refTo, typeKey } from '../../../kube/objects.js';
import { type Installation, isWebhookConfiguration } from './installation.js';

const RULE = { groups: texts('apiGroups'), versions: texts('apiVersions'), resources: texts('resources') };
const configurationView = view({ webhooks: list('webhooks', { rules: list('rules', RULE) }) });

function covers({ groups, versions, resources }: Parsed<typeof RULE>, type: ServedType): boolean {
  const has = (items: string[], value: string) => items.some((item) => [value, '*', '*/*'].includes(item));
  return groups.includes(type.group) && has(versions, type.version) && has(resources, type.plural);
}

/** An object that exists passes its schema, and so reaches the validating webhooks too. */
async function probeOf(type: ServedType, namespace: string, api: KubeApi): Promise<KubeWrite> {
  const { group, version, kind } = type;
  for await (const [existing] of api.pages({ group, version, kind }, { metadataOnly: true })) {
    if (existing) return { verb: 'patch', ref: refTo(existing), patch: {} };
  }
  const metadata = { name: 'refit-probe', namespace: type.namespaced ? namespace : undefined };
  return { verb: 'create', object: { apiVersion: group ? `${group}/${version}` : version, kind, metadata } };
}

/**
 * A pod is available before its certificate is trusted, so only a request shows that a webhook answers. Sends a
 * dry run for each kind that has one, and returns the error if it did not get through. A rejection counts as an answer.
 */
export async function probeWebhooks(
  installation: Pick<Installation, 'namespace'>,
  components: KubeObject[],
  api: KubeApi,
) {
  const rules = components
    .filter(isWebhookConfiguration)
    .flatMap((configuration) => configurationView.read(configuration).webhooks)
    .flatMap((webhook) => webhook.rules);
  const guarded = (await api.discover()).filter((type) => rules.some((rule) => covers(rule, type)));
  const oneVersionEach = new Map(guarded.toReversed().map((type) => [typeKey(type), type]));
  for (const type of oneVersionEach.values()) {
    try {
      await api.write({ ...(await probeOf(type, installation.namespace, api)), dryRun: true });
    } catch (error) {
      if (failedWith(error, 'unavailable', 'not-found', 'conflict')) return error.message;
      if (!failedWith(error, 'invalid')) throw error;
    }
  }
  return undefined;
}
