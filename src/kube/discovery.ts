import * as z from 'zod';
import { KubeError, type ServedType } from './api.js';
import { parseBody } from './failures.js';
import { type ResourceType, typeKey } from './objects.js';
import type { Transport } from './transport.js';

const ATTEMPT = { action: 'ask the API server what it serves' };
const CLUSTER_API_GROUP = /(^|\.)cluster\.x-k8s\.io$/;

/** Go writes an empty list as `null`, and an aggregated API server may leave it out. */
const list = <Item>(item: z.ZodType<Item>) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

/** The server lists a group's versions in order of preference. */
const groupSchema = z.object({
  name: z.string(),
  versions: list(z.object({ version: z.string() }).transform(({ version }) => version)),
});
const groupListSchema = z.object({ groups: list(groupSchema) });
const resourceListSchema = z.object({
  resources: list(
    z.object({
      name: z.string(),
      kind: z.string().default(''),
      namespaced: z.boolean().default(false),
      verbs: list(z.string()),
    }),
  ),
});
const crdSchema = z.object({
  spec: z.object({ versions: list(z.object({ name: z.string(), storage: z.boolean() })) }),
});

export function versionPath({ group, version }: { group: string; version: string }): string {
  return group === '' ? `/api/${version}` : `/apis/${encodeURIComponent(group)}/${version}`;
}

/**
 * Finds where a kind is served. Misses are not cached, so a new CRD is seen at once. Each group is read
 * separately, so a miss is cheap and a broken aggregated API does not affect the other groups.
 */
export class Discovery {
  readonly #transport: Transport;
  readonly #groups = new Map<string, ServedType[]>();
  readonly #storageVersions = new Map<string, string | undefined>();
  readonly #inFlight = new Map<string, Promise<unknown>>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Returns undefined for an unknown kind. Throws if the kind is served, but not in the version asked for. */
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
    await this.#requireReady();
    const groups = await this.#listGroups();
    const types = await Promise.all([
      this.#readVersions('', ['v1']),
      ...groups.map(({ name, versions }) => this.#readVersions(name, versions, 503)),
    ]);
    this.#groups.clear();
    this.#storageVersions.clear();
    for (const served of types) if (served[0]) this.#groups.set(served[0].group, served);
    return types.flat();
  }

  async #readGroup(group: string): Promise<void> {
    await this.#requireReady();
    const versions =
      group === '' ? ['v1'] : (await this.#listGroups()).find(({ name }) => name === group)?.versions;
    this.#groups.set(group, await this.#readVersions(group, versions ?? []));
  }

  #listGroups() {
    return this.#shared('groups', async () => (await this.#read('/apis', groupListSchema))?.groups ?? []);
  }

  /** Throws while the server is starting. It serves no CRDs yet, which would look like a cluster without Machines. */
  #requireReady(): Promise<void> {
    return this.#shared('readiness', async () => {
      const { status } = await this.#transport.send({ method: 'GET', path: '/readyz' });
      if (status >= 500) throw new KubeError('unavailable', `The API server is not ready (HTTP ${status}).`);
    });
  }

  async #readVersions(group: string, versions: string[], ...ignored: number[]): Promise<ServedType[]> {
    const read = async (version: string) => {
      // Every API server has the core group, so failing to read that one is always an error.
      const tolerated = group === '' ? [] : [404, ...ignored];
      const body = await this.#read(versionPath({ group, version }), resourceListSchema, ...tolerated);
      return body?.resources.map(({ name, ...rest }) => ({ group, version, plural: name, ...rest })) ?? [];
    };
    return (await Promise.all(versions.map(read))).flat().filter(({ plural }) => !plural.includes('/'));
  }

  /** Cluster API kinds are read in their storage version, because conversion to another one loses fields. */
  async #storageVersion({ group, plural }: ServedType): Promise<string | undefined> {
    const name = `${plural}.${group}`;
    if (!this.#storageVersions.has(name)) {
      await this.#shared(`definition ${name}`, async () => {
        const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`;
        const crd = await this.#read(path, crdSchema, 403, 404);
        this.#storageVersions.set(name, crd?.spec.versions.find(({ storage }) => storage)?.name);
      });
    }
    return this.#storageVersions.get(name);
  }

  /** Returns undefined if the response has one of the `ignored` status codes. */
  async #read<Body>(path: string, schema: z.ZodType<Body>, ...ignored: number[]): Promise<Body | undefined> {
    const response = await this.#transport.send({ method: 'GET', path });
    return ignored.includes(response.status) ? undefined : parseBody(response, schema, ATTEMPT);
  }

  /** Callers that ask the same thing at the same time share one request. */
  #shared<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const pending = this.#inFlight.get(key) ?? work().finally(() => this.#inFlight.delete(key));
    this.#inFlight.set(key, pending);
    // A key stands for one question, and so for one type of answer.
    return pending as Promise<Result>;
  }
}
