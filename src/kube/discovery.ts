import { type JsonObject, objectsAt, textAt, textsAt } from '../support/json.js';
import { KubeError, type ServedType } from './api.js';
import { bodyOf } from './failures.js';
import { type ResourceType, typeKey } from './objects.js';
import type { Transport } from './transport.js';

const ATTEMPT = { action: 'ask the API server what it serves' };
const CLUSTER_API_GROUP = /(^|\.)cluster\.x-k8s\.io$/;

export function versionPath({ group, version }: { group: string; version: string }): string {
  return group === '' ? `/api/${version}` : `/apis/${encodeURIComponent(group)}/${version}`;
}

/**
 * Finds where a kind is served. Only what was found is remembered, so a new CRD is seen at once. Groups are
 * read one by one, which keeps a miss small and a broken aggregated API out of everyone else's way.
 */
export class Discovery {
  readonly #transport: Transport;
  readonly #groups = new Map<string, ServedType[]>();
  readonly #storageVersions = new Map<string, string | undefined>();
  readonly #underWay = new Map<string, Promise<void>>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Nothing when the kind is unknown. A known kind in a version that is not served is an error. */
  async resolve(type: ResourceType): Promise<ServedType | undefined> {
    const known = () => this.#groups.get(type.group)?.filter(({ kind }) => kind === type.kind) ?? [];
    const wanted = ({ version }: ServedType) => version === (type.version ?? version);
    if (!known().some(wanted)) await this.#shared(`group ${type.group}`, () => this.#readGroup(type.group));

    const served = known();
    const [first, ...others] = served.filter(wanted);
    if (!first && served.length > 0) {
      const versions = served.map(({ version }) => version).join(', ');
      throw new KubeError(
        'not-found',
        `The cluster serves ${typeKey(type)} as ${versions}, not ${type.version}.`,
      );
    }
    if (!first || others.length === 0 || !CLUSTER_API_GROUP.test(type.group)) return first;
    const stored = await this.#storageVersion(first);
    return others.find(({ version }) => version === stored) ?? first;
  }

  forget(group: string): void {
    this.#groups.delete(group);
    this.#storageVersions.clear();
  }

  /** Every kind in every version, each group's preferred version first. */
  async all(): Promise<ServedType[]> {
    await this.#awaitReadiness();
    const groups = objectsAt(await this.#read('/apis'), 'groups');
    const types = await Promise.all([
      this.#readVersions('', ['v1']),
      ...groups.map((group) => this.#readVersions(textAt(group, 'name') ?? '', versionsOf(group), 503)),
    ]);
    this.#groups.clear();
    this.#storageVersions.clear();
    for (const served of types) if (served[0]) this.#groups.set(served[0].group, served);
    return types.flat();
  }

  async #readGroup(group: string): Promise<void> {
    await this.#awaitReadiness();
    const versions =
      group === '' ? ['v1'] : versionsOf(await this.#read(`/apis/${encodeURIComponent(group)}`, 404));
    this.#groups.set(group, await this.#readVersions(group, versions));
  }

  /** A server that is starting knows no custom kind yet, and "no such kind" would be read as "no machines". */
  #awaitReadiness(): Promise<void> {
    return this.#shared('readiness', async () => {
      const { status } = await this.#transport.send({ method: 'GET', path: '/readyz' });
      if (status >= 500) throw new KubeError('unavailable', `The API server is not ready (HTTP ${status}).`);
    });
  }

  async #readVersions(group: string, versions: string[], ...ignored: number[]): Promise<ServedType[]> {
    const read = async (version: string) => {
      // Every API server has the core group, so whatever lacks it is not one.
      const list = await this.#read(
        versionPath({ group, version }),
        ...(group === '' ? [] : [404, ...ignored]),
      );
      return objectsAt(list, 'resources').map((resource) => ({
        group,
        version,
        kind: textAt(resource, 'kind') ?? '',
        plural: textAt(resource, 'name') ?? '',
        namespaced: resource.namespaced === true,
        verbs: textsAt(resource, 'verbs'),
      }));
    };
    return (await Promise.all(versions.map(read))).flat().filter(({ plural }) => !plural.includes('/'));
  }

  /** Cluster API may serve a newer version than its controllers use, and conversion loses fields. */
  async #storageVersion({ group, plural }: ServedType): Promise<string | undefined> {
    const name = `${plural}.${group}`;
    if (!this.#storageVersions.has(name)) {
      await this.#shared(`definition ${name}`, async () => {
        const crd = await this.#read(
          `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`,
          403,
          404,
        );
        const stored = objectsAt(crd, 'spec.versions').find(({ storage }) => storage);
        this.#storageVersions.set(name, textAt(stored, 'name'));
      });
    }
    return this.#storageVersions.get(name);
  }

  async #read(path: string, ...ignored: number[]): Promise<JsonObject | undefined> {
    const response = await this.#transport.send({ method: 'GET', path });
    return ignored.includes(response.status) ? undefined : bodyOf(response, ATTEMPT);
  }

  /** Callers that ask the same thing at the same time share one request. */
  #shared(key: string, work: () => Promise<void>): Promise<void> {
    const pending = this.#underWay.get(key) ?? work().finally(() => this.#underWay.delete(key));
    this.#underWay.set(key, pending);
    return pending;
  }
}

/** The server lists a group's versions in order of preference. */
function versionsOf(group: JsonObject | undefined): string[] {
  return objectsAt(group, 'versions').flatMap((entry) => textAt(entry, 'version') ?? []);
}
