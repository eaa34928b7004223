import type { KubeApi } from '../../../src/kube/api.js';
import { keyOf, typeKey } from '../../../src/kube/objects.js';
import { Mark } from '../../../src/model/marks.js';
import { observeStack } from '../../../src/observe/stack.js';
import { uniqueBy } from '../../../src/support/collections.js';
import { diffFields } from '../../../src/support/fields.js';

/** Kinds that Kubernetes makes or names by itself. */
const GENERATED =
  /^(Event|Lease|Pod|ReplicaSet|ControllerRevision|Endpoints|EndpointSlice|IPAddress|ComponentStatus)$/;
/** Fields that differ between any two servers. */
const ASSIGNED = /^(uid|resourceVersion|creationTimestamp|generation|clusterIPs?|(healthCheckN|n)odePort)$/;

/** What the API server says of itself, and refit's journal. */
const NOT_COMPARED = /\/default\/kubernetes$|\/extension-apiserver-authentication$|\/refit-system(\/|$)/;

/** Its records hold times, so the releases are compared instead. */
const isHelmRecord = ({ type }) => type === 'helm.sh/release.v1';

function comparable({ status, ...object }) {
  const copy = JSON.parse(JSON.stringify(object), (key, value) => {
    // In a schema, a property may have one of those names.
    return ASSIGNED.test(key) && value?.type === undefined ? undefined : value;
  });
  // refit leaves this, so that it writes no component twice.
  const { [Mark.release]: _, ...annotations } = copy.metadata.annotations ?? {};
  return { ...copy, metadata: { ...copy.metadata, annotations }, storedVersions: status?.storedVersions };
}

async function contents(api: KubeApi) {
  const types = uniqueBy(await api.discover(), typeKey).filter(
    ({ kind, verbs }) => verbs.includes('list') && !GENERATED.test(kind),
  );
  const lists = await Promise.all(types.map(({ group, kind }) => api.list({ group, kind })));
  const objects = lists.flat().filter((object) => !isHelmRecord(object) && !NOT_COMPARED.test(keyOf(object)));
  const { helmReleases } = await observeStack(api);
  return new Map([
    ...objects.map((object) => [keyOf(object), comparable(object)]),
    ...helmReleases.map((release) => [`release ${release.namespace}/${release.name}`, release]),
  ]);
}

const shown = (value) => JSON.stringify(value)?.slice(0, 200) ?? 'nothing';

/** One line for each object or field in which the two clusters differ. */
export async function differences(theirs: KubeApi, ours: KubeApi): Promise<string[]> {
  const [upstream, refit] = await Promise.all([contents(theirs), contents(ours)]);
  return [...new Set([...upstream.keys(), ...refit.keys()])].sort().flatMap((key) => {
    if (!refit.has(key)) return `${key}: only upstream leaves it`;
    if (!upstream.has(key)) return `${key}: only refit leaves it`;
    return diffFields(upstream.get(key), refit.get(key)).map(
      ({ path, before, after }) => `${key} ${path}: upstream leaves ${shown(before)}, refit ${shown(after)}`,
    );
  });
}
