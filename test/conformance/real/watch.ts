import { EventEmitter, once, setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { versionPath } from '../../../src/kube/discovery.js';
import { type KubeObject, type ResourceType, typeKey } from '../../../src/kube/objects.js';
import type { ApiServer } from '../../support/api-server.js';

/** One namespace's objects of the watched kinds. It emits `change` with an object's old and new state. */
export class Mirror extends EventEmitter {
  readonly #byType = new Map<string, Map<string, KubeObject>>();
  lastChange = Date.now();

  all(type: ResourceType): KubeObject[] {
    return [...(this.#byType.get(typeKey(type))?.values() ?? [])];
  }

  get(type: ResourceType, name: string): KubeObject | undefined {
    return this.#byType.get(typeKey(type))?.get(name);
  }

  see(type: ResourceType, object: KubeObject, isGone: boolean): void {
    const objects = this.#byType.get(typeKey(type)) ?? new Map();
    const before = objects.get(object.metadata.name);
    this.#byType.set(typeKey(type), objects);
    if (isGone) objects.delete(object.metadata.name);
    else objects.set(object.metadata.name, object);
    this.lastChange = Date.now();
    this.emit('change', before, isGone ? undefined : object);
  }
}

/** Watches these kinds in one namespace until the signal. */
export async function watch(
  server: ApiServer,
  namespace: string,
  types: ResourceType[],
  signal: AbortSignal,
): Promise<Mirror> {
  const { clusters, users } = JSON.parse(readFileSync(server.kubeconfig, 'utf8'));
  const { server: address, 'certificate-authority-data': authority } = clusters[0].cluster;
  const ca = Buffer.from(authority, 'base64');
  const headers = { Authorization: `Bearer ${users[0].user.token}` };
  const served = await server.api.discover();
  const mirror = new Mirror();

  /** Begins with all that there is. The server turns watches away while it starts, and drops those that lag. */
  async function follow(type: ResourceType): Promise<void> {
    const found = served.find((each) => typeKey(each) === typeKey(type));
    const url = `${address}${versionPath(found)}/namespaces/${namespace}/${found.plural}?watch&resourceVersion=`;
    for (let version = '0'; ; await sleep(500)) {
      const [response] = await once(get(url + version, { ca, headers, signal, agent: false }), 'response');
      for await (const line of createInterface({ input: response })) {
        if (response.statusCode === 429) continue;
        const { type: event, object } = JSON.parse(line);
        if (!object || event === 'ERROR') throw new Error(`Cannot watch ${typeKey(type)}: ${line}`);
        version = object.metadata.resourceVersion;
        mirror.see(type, object, event === 'DELETED');
      }
    }
  }

  setMaxListeners(0, signal);
  for (const type of types) follow(type).catch((error) => signal.aborted || mirror.emit('error', error));
  return mirror;
}
