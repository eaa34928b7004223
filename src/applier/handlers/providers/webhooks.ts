import { failedWith, type KubeApi, type KubeWrite, type ServedType } from '../../../kube/api.js';
import { type KubeObject, refTo, typeKey } from '../../../kube/objects.js';
import { type JsonObject, objectsAt, textsAt } from '../../../support/json.js';
import { type Installation, isWebhookConfiguration } from './installation.js';

function covers(rule: JsonObject, { group, version, plural }: ServedType): boolean {
  const has = (field: string, value: string) =>
    textsAt(rule, field).some((item) => [value, '*', '*/*'].includes(item));
  return (
    textsAt(rule, 'apiGroups').includes(group) && has('apiVersions', version) && has('resources', plural)
  );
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
 * dry run for each kind that has one, and gives the error if it did not get through. A refusal is an answer.
 */
export async function silentWebhook(installation: Installation, components: KubeObject[], api: KubeApi) {
  const rules = components
    .filter(isWebhookConfiguration)
    .flatMap((configuration) => objectsAt(configuration, 'webhooks'))
    .flatMap((webhook) => objectsAt(webhook, 'rules'));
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
