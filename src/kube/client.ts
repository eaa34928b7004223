import { SECOND } from '../support/duration.js';
import { type JsonObject, objectAt, objectsAt, textAt } from '../support/json.js';
import {
  type KubeApi,
  KubeError,
  type KubeWrite,
  type ListOptions,
  type ReadOptions,
  type ServedType,
} from './api.js';
import { Discovery } from './discovery.js';
import { bodyOf, type Content, withoutSecrets } from './failures.js';
import { Kind } from './kinds.js';
import { embeddedTarget } from './kubeconfig.js';
import { type KubeObject, type ObjectRef, type ResourceType, refTo, typeKey } from './objects.js';
import { describeRef, listRequest, objectPath, writeRequest } from './requests.js';
import { type Patience, type Request, type Response, Transport } from './transport.js';

export interface ClientOptions {
  /** Hears each distinct warning from the server once: a deprecated API, an unknown field, a webhook's advice. */
  onWarning?: (message: string) => void;
  /** Has the server refuse a field that its schema lacks, where it would drop it with a warning. */
  strictFields?: boolean;
}

/** A caller that wants everything is served fastest by few large pages. */
const PAGE_SIZE = { list: 2500, pages: 500 };

/** One workload cluster that is down must not hold up work on the others. */
const WORKLOAD_PATIENCE: Patience = { deadline: 5 * SECOND, pauses: [200] };

export class KubeClient implements KubeApi {
  readonly #transport: Transport;
  readonly #options: ClientOptions;
  readonly #discovery: Discovery;
  readonly #warned = new Set<string>();
  readonly #workloads = new Map<string, { kubeconfig: string; api: KubeApi }>();

  constructor(transport: Transport, options: ClientOptions) {
    this.#transport = transport;
    this.#options = options;
    this.#discovery = new Discovery(transport);
  }

  discover(): Promise<ServedType[]> {
    return this.#discovery.all();
  }

  async list(type: ResourceType, options: ListOptions = {}): Promise<KubeObject[]> {
    const pages: KubeObject[][] = [];
    for await (const page of this.#pages(type, options, PAGE_SIZE.list)) pages.push(page);
    return pages.flat();
  }

  pages(type: ResourceType, options: ListOptions = {}): AsyncIterable<KubeObject[]> {
    return this.#pages(type, options, PAGE_SIZE.pages);
  }

  async get(ref: ObjectRef, options: ReadOptions = {}): Promise<KubeObject | undefined> {
    const answer = await this.#send(ref, (type) => ({ method: 'GET', path: objectPath(type, ref) }));
    if (!answer || isMissingObject(answer.response)) return undefined;
    return toObject(bodyOf(answer.response, { action: `read ${describeRef(ref)}` }), answer.served, options);
  }

  async write(write: KubeWrite): Promise<KubeObject | undefined> {
    const ref = 'ref' in write ? write.ref : refTo(write.object);
    const action = `${write.verb} ${describeRef(ref)}`;
    const answer = await this.#send(ref, (type) =>
      writeRequest(type, ref, write, !!this.#options.strictFields),
    );
    if (write.verb === 'delete' && (!answer || isMissingObject(answer.response))) return undefined;
    if (!answer)
      throw new KubeError('not-found', `Cannot ${action}: the cluster has no kind ${typeKey(ref)}.`);
    const body = bodyOf(answer.response, { action, ...answer.content });
    return write.verb === 'delete' ? undefined : toObject(body, answer.served, {});
  }

  async workload({ namespace, name }: { namespace: string; name: string }): Promise<KubeApi> {
    const ref = { ...Kind.secret, namespace, name: `${name}-kubeconfig` };
    const source = describeRef(ref);
    // Read at each use, because Cluster API renews the certificate in it.
    const kubeconfig = textAt(await this.get(ref), 'data.value');
    if (!kubeconfig)
      throw new KubeError('not-found', `Cannot reach cluster ${name}: no kubeconfig in ${source}.`);
    const known = this.#workloads.get(source);
    if (known?.kubeconfig === kubeconfig) return known.api;
    const target = embeddedTarget(Buffer.from(kubeconfig, 'base64').toString(), source);
    const api = new KubeClient(new Transport(target, WORKLOAD_PATIENCE), this.#options);
    this.#workloads.set(source, { kubeconfig, api });
    return api;
  }

  async *#pages(type: ResourceType, options: ListOptions, size: number): AsyncIterable<KubeObject[]> {
    const attempt = { action: `list ${typeKey(type)}` };
    let token: string | undefined;
    do {
      const answer = await this.#send(type, (served) => listRequest(served, options, size, token));
      if (!answer) return;
      const { response, served } = answer;
      const next = textAt(response.body, 'metadata.continue');
      // An expired token is answered with a fresh one, which goes on from the same name in newer data.
      const expired = response.status === 410 && next !== undefined && next !== token;
      if (!expired)
        yield objectsAt(bodyOf(response, attempt), 'items').map((item) => toObject(item, served, options));
      token = next;
    } while (token);
  }

  /** Nothing when the server lacks the kind. A path that has gone since discovery is looked up once more. */
  async #send(
    type: ResourceType,
    requestFor: (served: ServedType) => Request,
    rediscovered = false,
  ): Promise<{ served: ServedType; content: Content; response: Response } | undefined> {
    const served = await this.#discovery.resolve(type);
    if (!served) return undefined;
    const request = requestFor(served);
    const response = await this.#transport.send(request);
    if (response.status === 404 && !isMissingObject(response) && !rediscovered) {
      this.#discovery.forget(type.group);
      return this.#send(type, requestFor, true);
    }
    const content = { kind: type.kind, sent: request.body, stored: await this.#quotable(request, response) };
    for (const warning of response.warnings) this.#warn(withoutSecrets(warning, content));
    return { served, content, response };
  }

  /** A warning or a refusal can quote parts of the object that the request did not carry. */
  async #quotable({ method, path }: Request, { status, body }: Response): Promise<JsonObject | undefined> {
    if (method === 'GET' || method === 'POST') return undefined;
    if (![400, 403, 422].includes(status)) return body;
    return (await this.#transport.send({ method: 'GET', path })).body;
  }

  #warn(message: string): void {
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    this.#options.onWarning?.(message);
  }
}

/** A 404 that names no object is about the path, or comes from a proxy, and proves nothing absent. */
function isMissingObject({ status, body }: Response): boolean {
  return status === 404 && textAt(body, 'details.name') !== undefined;
}

/** The items of a built-in list come without their kind, and those of a metadata list with another. */
function toObject(item: JsonObject, { group, version, kind }: ServedType, options: ReadOptions): KubeObject {
  const { managedFields, ...lean } = objectAt(item, 'metadata') ?? {};
  const metadata = options.managedFields && managedFields ? { ...lean, managedFields } : lean;
  const apiVersion = group === '' ? version : `${group}/${version}`;
  // The server has validated the metadata. Adding keys after a spread would be thirty times slower on Node 20.
  return Object.assign(item, { apiVersion, kind, metadata }) as KubeObject;
}
