// A workload cluster's API over HTTP. A real API server for each cluster would cost more than all the controllers.
import { EventEmitter } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { KubeError } from '../../../../src/kube/api.js';
import { isType } from '../../../../src/kube/objects.js';
import type { MemoryApi } from '../../../../src/simulator/store/memory-api.js';
import { isNamespaced } from '../../../../src/simulator/store/served.js';
import { decodeObject } from './protobuf.js';

const KINDS = {
  '': 'Namespace Node Pod ConfigMap Secret PersistentVolume PersistentVolumeClaim',
  apps: 'DaemonSet Deployment',
  policy: 'PodDisruptionBudget',
  'rbac.authorization.k8s.io': 'ClusterRole ClusterRoleBinding Role RoleBinding',
  'storage.k8s.io': 'VolumeAttachment',
};
const CODES = { conflict: [409, 'Conflict'], 'not-found': [404, 'NotFound'], invalid: [422, 'Invalid'] };
const PATH = /^\/(?:api|apis\/([^/]+))\/v1(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?/;

const versionOf = (group: string) => (group ? `${group}/v1` : 'v1');
const resourcesOf = (group: string) =>
  KINDS[group].split(' ').map((kind) => ({
    kind,
    name: `${kind.toLowerCase()}s`,
    singularName: kind.toLowerCase(),
    namespaced: isNamespaced({ group, kind }),
    verbs: ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'],
  }));

function discovery(path: string): object | undefined {
  const groups = Object.keys(KINDS)
    .filter(Boolean)
    .map((name) => ({ name, versions: [{ groupVersion: versionOf(name), version: 'v1' }] }));
  if (path === '/' || path === '/readyz') return {};
  if (path === '/api') return { kind: 'APIVersions', versions: ['v1'] };
  if (path === '/apis') return { kind: 'APIGroupList', apiVersion: 'v1', groups };
  return groups.find(({ name }) => path === `/apis/${name}`);
}

export function serve(store: MemoryApi): Server {
  const changes = new EventEmitter().setMaxListeners(0);
  store.onChange((object, isGone) => changes.emit('change', object, isGone));

  /** Begins with all that there is, whichever version was asked for. A client takes that for updates. */
  function stream(type, query: URLSearchParams, response: ServerResponse): void {
    const send = (event: string, object: object) =>
      response.write(`${JSON.stringify({ type: event, object })}\n`);
    const listener = (object, isGone) =>
      isType(object, type) && send(isGone ? 'DELETED' : 'MODIFIED', object);
    response.flushHeaders();
    for (const object of store.objects(type)) send('ADDED', object);
    if (query.has('sendInitialEvents')) {
      const metadata = { resourceVersion: '1', annotations: { 'k8s.io/initial-events-end': 'true' } };
      send('BOOKMARK', { apiVersion: versionOf(type.group), kind: type.kind, metadata });
    }
    changes.on('change', listener);
    response.on('close', () => changes.off('change', listener));
  }

  async function answer(request: IncomingMessage, response: ServerResponse, url: URL) {
    const [path, group = '', namespace, plural, name] = PATH.exec(url.pathname) ?? [];
    if (!path || !(group in KINDS)) return discovery(url.pathname);
    const [apiVersion, resources] = [versionOf(group), resourcesOf(group)];
    if (!plural) return { kind: 'APIResourceList', groupVersion: apiVersion, resources };
    const kind = resources.find((resource) => resource.name === plural)?.kind;
    if (!kind) return undefined;
    const ref = { group, kind, namespace, name };

    if (request.method === 'GET') {
      if (name) return store.get(ref);
      if (url.searchParams.has('watch')) return stream(ref, url.searchParams, response) ?? response;
      const { labelSelector, fieldSelector } = Object.fromEntries(url.searchParams);
      const items = await store.list(ref, { namespace, labelSelector, fieldSelector });
      return { apiVersion, kind: `${kind}List`, metadata: { resourceVersion: '1' }, items };
    }
    if (request.method === 'DELETE') {
      await store.write({ verb: 'delete', ref });
      return { apiVersion: 'v1', kind: 'Status', status: 'Success' };
    }
    const bytes = await buffer(request);
    const body = request.headers['content-type'].includes('protobuf')
      ? decodeObject(bytes)
      : JSON.parse(`${bytes}`);
    const dryRun = url.searchParams.has('dryRun');
    if (request.method === 'PATCH') return store.write({ verb: 'patch', ref, patch: body, dryRun });
    return store.write({ verb: request.method === 'PUT' ? 'replace' : 'create', object: body, dryRun });
  }

  return createServer(async (request, response) => {
    const url = new URL(request.url, 'http://127.0.0.1');
    response.setHeader('Content-Type', 'application/json');
    try {
      const body = await answer(request, response, url);
      if (!body) throw new KubeError('not-found', `${url.pathname} does not exist.`);
      if (body !== response) response.end(JSON.stringify(body));
    } catch (error) {
      const [code, reason] = CODES[error.failure] ?? [500, 'InternalError'];
      const details = { name: url.pathname.split('/').at(-1) };
      const status = { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, details };
      response.writeHead(code).end(JSON.stringify({ ...status, message: error.message }));
    }
  });
}
