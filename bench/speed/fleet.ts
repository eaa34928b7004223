import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { KubeApi } from '../../src/kube/api.js';
import { EksaKind, Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { isType, type KubeObject } from '../../src/kube/objects.js';
import { textAt } from '../../src/support/json.js';
import { testCrds } from '../../test/crds/definitions.js';
import { type ApiServer, installCrds, startApiServer } from '../../test/support/api-server.js';
import { type FleetSketch, filesOf, hostsOf, inputsOf } from '../../test/support/fleet-files.js';
import { memoryWorld } from '../../test/support/world.js';

export const HOSTS_PER_CLUSTER = 50;

const siteName = (index: number) => `site-${String(index).padStart(3, '0')}`;

/** The first cluster manages the others. Each has 46 nodes in three groups, and 4 spares. */
export function fleetOf(hosts: number): FleetSketch {
  const names = Array.from({ length: hosts / HOSTS_PER_CLUSTER }, (_, index) => siteName(index));
  return {
    clusters: names.map((name) => ({
      name,
      manager: siteName(0),
      controlPlane: { pool: `${name}-cp` },
      groups: [
        { name: 'general', count: 30, pool: `${name}-general` },
        { name: 'gpu', count: 13, pool: `${name}-gpu` },
      ],
    })),
    hosts: names.flatMap((name) =>
      hostsOf({ [`${name}-cp`]: 4, [`${name}-general`]: 32, [`${name}-gpu`]: 14 }),
    ),
  };
}

export function writeFleet(fleet: FleetSketch, folder: string): string {
  mkdirSync(folder, { recursive: true });
  for (const { file, text } of filesOf(fleet)) writeFileSync(join(folder, file), text);
  return folder;
}

/** What tells each cluster from the others, in the same order for all: its name and its addresses. */
function particularsOf(fleet: FleetSketch): string[][] {
  const { documents, hosts = [] } = inputsOf(fleet).desired;
  return documents
    .filter(({ object }) => isType(object, EksaKind.cluster))
    .map(({ object }, index) => [
      object.metadata.name,
      textAt(object, 'spec.controlPlaneConfiguration.endpoint.host') ?? '',
      ...hosts
        .slice(index * HOSTS_PER_CLUSTER, (index + 1) * HOSTS_PER_CLUSTER)
        .flatMap(({ ip, bmcIp = '', mac }) => [ip, bmcIp, mac]),
    ]);
}

const PARTICULAR = /site-\d{3}|\d+(?:\.\d+){3}|(?:[\da-f]{2}:){5}[\da-f]{2}/g;

/** The fleet as its controllers leave it. The simulator grows two clusters, and the rest copy the second. */
export async function convergedObjects(hosts: number): Promise<KubeObject[]> {
  const world = await memoryWorld({ files: filesOf(fleetOf(2 * HOSTS_PER_CLUSTER)) });
  const grown = world.api
    .objects()
    .filter((object) => !isType(object, TinkerbellKind.workflow))
    .filter((object) => !['default', 'kube-system'].includes(object.metadata.name))
    .map(asNew);
  const pattern = JSON.stringify(grown.filter(({ metadata }) => metadata.name.includes(siteName(1))));
  const [, original = [], ...others] = particularsOf(fleetOf(hosts));
  const copies = others.flatMap((own): KubeObject[] =>
    JSON.parse(pattern.replace(PARTICULAR, (text) => own[original.indexOf(text)] ?? text)),
  );
  return [...grown, ...copies];
}

/** A server starts every object at generation 1, and gives it the rest of its bookkeeping. */
function asNew({ metadata, ...content }: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata;
  const object = {
    ...content,
    metadata: { name, namespace, labels, annotations, finalizers, ownerReferences },
  };
  return JSON.parse(JSON.stringify(object, (key, value) => (key === 'observedGeneration' ? 1 : value)));
}

export async function createAll(api: KubeApi, objects: KubeObject[]): Promise<void> {
  const create = (object: KubeObject) => api.write({ verb: 'create', object });
  const isNamespace = (object: KubeObject) => isType(object, Kind.namespace);
  await Promise.all(objects.filter(isNamespace).map(create));
  await pLimit(24).map(
    objects.filter((object) => !isNamespace(object)),
    async (object) => void (await create(object)),
  );
}

/** Its CRDs have no status subresource, so that one write stores an object with its status. */
export async function serverHolding(objects: KubeObject[]): Promise<ApiServer> {
  const server = await startApiServer({ crds: 'none' });
  const crds = JSON.stringify(testCrds('v1beta2'), (key, value) =>
    key === 'subresources' ? undefined : value,
  );
  await installCrds(server.api, JSON.parse(crds));
  await createAll(server.api, objects);
  return server;
}
