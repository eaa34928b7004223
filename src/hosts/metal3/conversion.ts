// Mirrors `api/v1beta1/conversion.go` in `cluster-api-provider-metal3`, for the fields that a file sets.
import { Metal3Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, refTo } from '../../kube/objects.js';
import { sortedBy } from '../../support/collections.js';
import { isObject, objectAt, objectsAt, valueAt, withValue } from '../../support/json.js';

const MACHINE = 'spec.template.spec';

/** Each field's path in v1beta1, and in v1beta2. */
const RENAMED: Record<string, [string, string][]> = {
  [Metal3Kind.machineTemplate.kind]: [[`${MACHINE}.image.format`, `${MACHINE}.image.diskFormat`]],
  [Metal3Kind.dataTemplate.kind]: ['ipAddresses', 'prefixes', 'gateways', 'dnsServers'].map((what) => [
    `spec.metaData.${what}FromIPPool`,
    `spec.metaData.${what}FromPool`,
  ]),
};

/** The object in the other API version, or undefined if refit cannot convert it. */
export function inVersion(object: KubeObject, version: string): KubeObject | undefined {
  const { group, version: own } = refTo(object);
  const isUpgrade = own === 'v1beta1' && version === 'v1beta2';
  if (group !== Metal3Kind.cluster.group || !(isUpgrade || (own === 'v1beta2' && version === 'v1beta1')))
    return undefined;
  const converted = { ...object, apiVersion: `${group}/${version}` };
  if (isType(object, Metal3Kind.cluster)) return isUpgrade ? upgradedCluster(converted) : undefined;
  return RENAMED[object.kind]?.reduce(
    (result, [old, next]) => (isUpgrade ? moved(result, old, next) : moved(result, next, old)),
    isUpgrade ? withoutDroppedFields(converted) : converted,
  );
}

function moved(object: KubeObject, from: string, to: string): KubeObject {
  const value = valueAt(object, from);
  return value === undefined ? object : withValue(withValue(object, from, undefined), to, value);
}

function withoutDroppedFields(object: KubeObject): KubeObject {
  if (isType(object, Metal3Kind.machineTemplate)) {
    const reference = objectAt(object, `${MACHINE}.dataTemplate`);
    if (!reference) return object;
    return withValue(object, `${MACHINE}.dataTemplate`, {
      name: reference.name,
      namespace: reference.namespace,
    });
  }
  // A bond's parameters become a list.
  return objectsAt(object, 'spec.networkData.links.bonds').reduce<KubeObject>(
    (result, { parameters }, index) => {
      if (!isObject(parameters)) return result;
      const list = Object.entries(parameters).map(([name, value]) => ({ name, value }));
      return withValue(result, `spec.networkData.links.bonds.${index}.parameters`, byName(list));
    },
    withValue(object, 'spec.templateReference', undefined),
  );
}

function upgradedCluster(object: KubeObject): KubeObject {
  const { noCloudProvider, failureDomains, ...spec } = objectAt(object, 'spec') ?? {};
  if (typeof noCloudProvider === 'boolean') spec.cloudProviderEnabled ??= !noCloudProvider;
  if (isObject(failureDomains)) {
    const domains = Object.entries(failureDomains).map(([name, domain]) => ({
      ...(isObject(domain) && domain),
      name,
    }));
    spec.failureDomains = byName(domains);
  }
  return { ...object, spec };
}

function byName<Item extends { name: string }>(items: Item[]): Item[] {
  return sortedBy(items, ({ name }) => name);
}
