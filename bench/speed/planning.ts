import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EksaKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { isType, type KubeObject, refTo } from '../../src/kube/objects.js';
import { Objects } from '../../src/model/objects.js';
import { sum } from '../../src/support/collections.js';
import type { ApiServer } from '../../test/support/api-server.js';
import { convergedObjects, fleetOf, HOSTS_PER_CLUSTER, serverHolding, writeFleet } from './fleet.js';
import { atLeast, atMost, type Figure, inSeconds, median, race, run, runRefit } from './measure.js';
import { download, type Exchange, startProxy } from './wire.js';

/** A converged fleet on a server of its own, and the files that describe it. */
export interface Site {
  server: ApiServer;
  clusters: number;
  files: string;
  /** The hosts and the specs as kubectl takes them, in JSON, which it reads fastest. */
  manifest: string;
}

const FROM_FILES = [
  TinkerbellKind.hardware,
  TinkerbellKind.bmc,
  EksaKind.cluster,
  EksaKind.datacenterConfig,
  EksaKind.machineConfig,
];

const isFromFiles = (object: KubeObject) =>
  FROM_FILES.some((type) => isType(object, type)) || object.type === 'kubernetes.io/basic-auth';

export async function openSite(hosts: number, folder: string): Promise<Site> {
  const files = writeFleet(fleetOf(hosts), join(folder, `fleet-${hosts}`));
  const objects = await convergedObjects(hosts);
  const server = await serverHolding(objects);
  // As stored, or the defaults in a CRD's schema would show as differences.
  const stored = new Objects((await Promise.all(FROM_FILES.map((type) => server.api.list(type)))).flat());
  const items = objects
    .filter(isFromFiles)
    .map(({ status: _status, ...object }) => ({ ...object, spec: stored.get(refTo(object))?.spec }));
  const manifest = `${files}.json`;
  writeFileSync(manifest, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  return { server, clusters: hosts / HOSTS_PER_CLUSTER, files, manifest };
}

/** With `--detailed-exitcode`, a plan that finds changes fails the run. */
function plan({ server, files }: Site, env = {}) {
  return runRefit(['plan', '-f', files, '--detailed-exitcode'], { KUBECONFIG: server.kubeconfig, ...env });
}

function kubectl({ server }: Site, ...args: string[]): Promise<void> {
  return run('kubectl', args, { KUBECONFIG: server.kubeconfig, KUBECACHEDIR: `${server.kubeconfig}.cache` });
}

async function requestsOfPlan(site: Site): Promise<Exchange[]> {
  const proxy = await startProxy(site.server);
  await plan(site, { KUBECONFIG: proxy.kubeconfig }).finally(proxy.stop);
  return proxy.exchanges;
}

export async function planBesideDiff(site: Site): Promise<Figure[]> {
  const [own, peer] = await race(5, [
    () => plan(site),
    () => kubectl(site, 'diff', '--server-side', '-f', site.manifest),
  ]);
  return [
    {
      what: 'plan, 1,000 hosts, beside kubectl diff',
      measured: `${inSeconds(own)} to ${inSeconds(peer)}: ${(peer / own).toFixed(1)}x faster`,
      target: atLeast(peer / own, 12, 'x'),
    },
  ];
}

function withoutPaging({ url }: Exchange): string {
  const rest = [...url.searchParams].filter(([name]) => name !== 'limit');
  return `${url.pathname}?${new URLSearchParams(rest)}`;
}

const isFirstPage = ({ url }: Exchange) => !url.searchParams.has('continue');

/** Asking what the server serves is repeated a few times more or less, as the lists happen to overlap. */
const isDiscovery = ({ url }: Exchange) => /^\/(readyz|api\/v1|apis(\/[^/]+){0,2})$/.test(url.pathname);

const REPORT_USAGE = `process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))`;

export async function planAtScale(small: Site, large: Site): Promise<Figure[]> {
  const lists = (await requestsOfPlan(large)).filter(({ url }) => url.searchParams.has('limit'));
  const paths = lists.filter(isFirstPage).map(withoutPaging);
  const usages: NodeJS.ResourceUsage[] = [];
  const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(REPORT_USAGE)}`;
  const [own, tenth, peer, floor] = await race(3, [
    async () => usages.push(JSON.parse((await plan(large, { NODE_OPTIONS })).stderr)),
    () => plan(small),
    async () => {
      for (const path of paths) await kubectl(large, 'get', '--raw', path);
    },
    () => download(large.server, paths),
  ]);
  const megabytes = (Math.max(...usages.map(({ maxRSS }) => maxRSS)) * 1024) / 1e6;
  const cpu = median(usages.map(({ userCPUTime, systemCPUTime }) => (userCPUTime + systemCPUTime) / 1000));
  const beside = (other: number) => `${inSeconds(own)} to ${inSeconds(other)}: ${(own / other).toFixed(1)}x`;
  return [
    {
      what: `plan, 10,000 hosts, beside ${paths.length} bare lists`,
      measured: beside(peer),
      target: atMost(own / peer, 2, 'x'),
    },
    { what: '  beside those lists fetched all at once', measured: beside(floor) },
    { what: '  beside 1,000 hosts', measured: beside(tenth), target: atMost(own / tenth, 12, 'x') },
    { what: '  peak memory', measured: `${megabytes.toFixed(0)} MB`, target: atMost(megabytes, 800, ' MB') },
    { what: '  CPU time', measured: inSeconds(cpu) },
  ];
}

export async function planRequests(small: Site, large: Site): Promise<Figure[]> {
  const [few, many] = [await requestsOfPlan(small), await requestsOfPlan(large)];
  const isCounted = (exchange: Exchange) => isFirstPage(exchange) && !isDiscovery(exchange);
  const [before, after] = [few, many].map((exchanges) => exchanges.filter(isCounted).length);
  const megabytes = (exchanges: Exchange[]) => (sum(exchanges.map(({ bytes }) => bytes)) / 1e6).toFixed(0);
  return [
    {
      what: 'requests of plan, less discovery and pages',
      measured: `${before} at 1,000 hosts, ${after} at 10,000`,
      target: {
        text: 'at most 1 more per cluster',
        isMet: after - before <= large.clusters - small.clusters,
      },
    },
    {
      what: '  with them',
      measured: `${few.length} for ${megabytes(few)} MB, ${many.length} for ${megabytes(many)} MB`,
    },
  ];
}
