import * as z from 'zod';
import { SECOND } from '../support/duration.js';
import { isObject, type JsonObject } from '../support/json.js';
import {
  type KubeApi,
  KubeError,
  type KubeWrite,
  type ListOptions,
  type ReadOptions,
  type ServedType,
} from './api.js';
import { Discovery } from './discovery.js';
import { type Content, parseBody, statusOf, withoutSecrets } from './failures.js';
import { Kind } from './kinds.js';
import { embeddedTarget } from './kubeconfig.js';
import { type KubeObject, type ObjectRef, type ResourceType, refTo, typeKey } from './objects.js';
import { describeRef, listRequest, objectPath, writeRequest } from './requests.js';
import { PLAIN_TEXT, type Request, type Response, type RetryPolicy, Transport } from './transport.js';

export interface ClientOptions {
  /** Called once for each distinct warning from the server, such as a deprecated API or an unknown field. */
  onWarning?: (message: string) => void;
  /** Sends `fieldValidation=Strict`, so that the server rejects an unknown field instead of dropping it. */
  strictFields?: boolean;
}

/** Objects are passed on without being copied, because a list can hold thousands. */
const objectSchema = z.custom<JsonObject>(isObject);
const listSchema = z.object({
  metadata: z.object({ continue: z.string().optional() }).optional(),
  items: z.custom<JsonObject[]>((items) => Array.isArray(items) && items.every(isObject)).nullable(),
});

const textSchema = z.object({ text: z.string() });

/** See `util/secret/consts.go` in Cluster API. */
const kubeconfigSecretSchema = z.object({ data: z.object({ value: z.string() }) });

/** `list` keeps every page anyway, so it asks for larger ones, which is faster. */
const PAGE_SIZE = { list: 2500, pages: 500 };

/** One workload cluster that is down must not hold up work on the others. */
const WORKLOAD_RETRIES: RetryPolicy = { deadline: 5 * SECOND, pauses: [200] };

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

  credentialsExpiry(): Promise<number | undefined> {
    return this.#transport.credentialsExpiry();
  }

  discover(): Promise<ServedType[]> {
    return this.#discovery.all();
  }

  async metrics(): Promise<string> {
    // A refusal comes as JSON.
    const accept = `${PLAIN_TEXT},application/json`;
    const response = await this.#transport.send({ method: 'GET', path: '/metrics', accept });
    return parseBody(response, textSchema, { action: 'read /metrics' }).text;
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
    const body = parseBody(answer.response, objectSchema, { action: `read ${describeRef(ref)}` });
    return toObject(body, answer.served, options);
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
    const body = parseBody(answer.response, objectSchema, { action, ...answer.content });
    return write.verb === 'delete' ? undefined : toObject(body, answer.served, {});
  }

  async workload({ namespace, name }: { namespace: string; name: string }): Promise<KubeApi> {
    const ref = { ...Kind.secret, namespace, name: `${name}-kubeconfig` };
    const source = describeRef(ref);
    // Read at each use, because Cluster API renews the certificate in it.
    const kubeconfig = kubeconfigSecretSchema.safeParse(await this.get(ref)).data?.data.value;
    if (!kubeconfig)
      throw new KubeError('not-found', `Cannot reach cluster ${name}: no kubeconfig in ${source}.`);
    const known = this.#workloads.get(source);
    if (known?.kubeconfig === kubeconfig) return known.api;
    const target = embeddedTarget(Buffer.from(kubeconfig, 'base64').toString(), source);
    const api = new KubeClient(new Transport(target, WORKLOAD_RETRIES), this.#options);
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
      // When a continue token has expired, the server sends a new one that resumes at the same name in newer data.
      const renewed = response.status === 410 && statusOf(response).metadata?.continue;
      if (renewed && renewed !== token) {
        token = renewed;
        continue;
      }
      const { items, metadata } = parseBody(response, listSchema, attempt);
      yield (items ?? []).map((item) => toObject(item, served, options));
      token = metadata?.continue;
    } while (token);
  }

  /** Returns undefined if the kind is not served. If its path has gone since discovery, rediscovers it once. */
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
    const content = {
      kind: type.kind,
      sent: request.body,
      stored: await this.#storedObject(request, response),
    };
    for (const warning of response.warnings) this.#warn(withoutSecrets(warning, content));
    return { served, content, response };
  }

  /** The stored object, needed to mask secrets that a warning or a refusal quotes and the request did not carry. */
  async #storedObject(
    { method, path }: Request,
    { status, body }: Response,
  ): Promise<JsonObject | undefined> {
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

/** Only a 404 that names an object means that it does not exist. Any other is about the path, or from a proxy. */
function isMissingObject(response: Response): boolean {
  return response.status === 404 && Boolean(statusOf(response).details?.name);
}

/** Sets `apiVersion` and `kind`, which are missing in a built-in kind's list and generic in a metadata list. */
function toObject(item: JsonObject, { group, version, kind }: ServedType, options: ListOptions): KubeObject {
  const metadata = isObject(item.metadata) ? item.metadata : {};
  if (!options.managedFields && !options.managedFieldsOf) delete metadata.managedFields;
  const apiVersion = group === '' ? version : `${group}/${version}`;
  // The server has validated the metadata. Adding keys after a spread would be thirty times slower on Node 20.
  return Object.assign(item, { apiVersion, kind, metadata }) as KubeObject;
}
