import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeApi } from '../../src/kube/api.js';
import { connect } from '../../src/kube/connect.js';
import { EKSA_NAMESPACE, Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { type ResourceType, refOf } from '../../src/kube/objects.js';
import { runControllers } from '../../src/simulator/run.js';
import { sum } from '../../src/support/collections.js';
import { SECOND } from '../../src/support/duration.js';
import { type ApiServer, startApiServer } from '../../test/support/api-server.js';
import { spawnRefit } from '../../test/support/cli.js';
import { type FleetSketch, filesOf, hostsOf, imageFor } from '../../test/support/fleet-files.js';
import { worldObjects } from '../../test/support/world.js';
import { convergedObjects, createAll, writeFleet } from './fleet.js';
import {
  atLeast,
  atMost,
  type Figure,
  inSeconds,
  median,
  medians,
  runRefit,
  timed,
  until,
} from './measure.js';
import { type Exchange, startProxy } from './wire.js';

async function withServer<Result>(work: (server: ApiServer) => Promise<Result>): Promise<Result> {
  const server = await startApiServer();
  return work(server).finally(server.stop);
}

async function savedPlan(files: string, { kubeconfig }: ApiServer): Promise<string> {
  const file = `${files}.plan.json`;
  await runRefit(['plan', '-f', files, '--out', file], { KUBECONFIG: kubeconfig });
  return file;
}

/** Starts an apply that `work` watches. None of these can finish, so it is killed afterwards. */
async function duringApply<Result>(
  plan: string,
  kubeconfig: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const args = ['apply', plan, '--auto-approve'];
  const { child, output, result } = spawnRefit(args, { env: { KUBECONFIG: kubeconfig } });
  const ended = result.then(() => Promise.reject(new Error(`The apply ended early.\n${output.stderr}`)));
  return Promise.race([work(), ended]).finally(() => child.kill('SIGKILL'));
}

const NEW_HOSTS = hostsOf({ rack: 1000 });
const HOST_KINDS = [Kind.secret, TinkerbellKind.bmc, TinkerbellKind.hardware];

async function countOf(api: KubeApi, types: ResourceType[]): Promise<number> {
  const lists = types.map((type) => api.list(type, { namespace: EKSA_NAMESPACE, metadataOnly: true }));
  return (await Promise.all(lists)).flat().length;
}

/** Hardware is written last and in name order, so nothing need be listed until the last name is there. */
async function allWritten(api: KubeApi): Promise<void> {
  const last = refOf(TinkerbellKind.hardware, EKSA_NAMESPACE, NEW_HOSTS[NEW_HOSTS.length - 1].name);
  await until(
    'the writes',
    async () =>
      (await api.get(last)) !== undefined &&
      (await countOf(api, [TinkerbellKind.hardware])) === NEW_HOSTS.length,
  );
}

/** Each run gets an empty server. refit's time ends at its last write, after which it would wait for the BMCs. */
export async function applyNewHosts(folder: string): Promise<Figure[]> {
  const files = writeFleet({ clusters: [], hosts: NEW_HOSTS }, join(folder, 'new-hosts'));
  const [namespace, ...items] = await worldObjects({ files });
  const manifest = `${files}.json`;
  writeFileSync(manifest, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));

  const onEmptyServer = (measure: (server: ApiServer) => Promise<number>) =>
    withServer(async (server) => {
      await createAll(server.api, [namespace]);
      const time = await measure(server);
      const written = await countOf(server.api, HOST_KINDS);
      if (written !== items.length) throw new Error(`${written} of ${items.length} objects were written.`);
      return time;
    });
  const withRefit = async (server: ApiServer) => {
    const plan = await savedPlan(files, server);
    return timed(() => duringApply(plan, server.kubeconfig, () => allWritten(server.api)));
  };
  const withKubectl = (server: ApiServer) =>
    timed(() => server.kubectl(['apply', '--server-side', '-f', manifest]));
  const [own, peer] = await medians(3, [() => onEmptyServer(withRefit), () => onEmptyServer(withKubectl)]);
  return [
    {
      what: 'apply, 1,000 new hosts, beside kubectl apply',
      measured: `${inSeconds(own)} to ${inSeconds(peer)}: ${(peer / own).toFixed(1)}x faster`,
      target: atLeast(peer / own, 1.5, 'x'),
    },
  ];
}

const WORKERS = 12;
const REPLACEMENTS_WATCHED = 10;
const TURNS_HEARD = 10;

function rollingFleet(image: string): FleetSketch {
  return {
    clusters: [{ name: 'prod', groups: [{ name: 'general', count: WORKERS, image }] }],
    hosts: hostsOf({ cp: 4, general: WORKERS + 1 }),
  };
}

/** Controllers that note when they mark each Machine for deletion. From then on it waits for refit. */
async function notingControllers({ kubeconfig }: ApiServer) {
  const api = await connect({ kubeconfig });
  const write = api.write.bind(api);
  const marked: { name: string; at: number }[] = [];
  api.write = ((request) => {
    if (request.verb === 'delete' && request.ref.kind === Kind.machine.kind)
      marked.push({ name: request.ref.name, at: Date.now() });
    return write(request);
  }) satisfies KubeApi['write'];
  // The cluster manages itself, so each drain's check for local data is part of what is timed.
  const workloadKubeconfig = () => readFileSync(kubeconfig, 'utf8');
  return { marked, ...(await runControllers(api, { minutesPerHost: 1 / 60, workloadKubeconfig })) };
}

/** What a waiting apply asks for in one turn. Each turn lists the cluster's MachineDeployments once. */
async function loadPerTurn(exchanges: Exchange[]) {
  const start = exchanges.length;
  const turns = () =>
    exchanges.flatMap(({ url }, index) =>
      index >= start && url.pathname.endsWith('/machinedeployments') ? index : [],
    );
  await until('further turns', () => turns().length > TURNS_HEARD + 1);
  // The first may still hold the end of some work.
  const [, first, ...later] = turns();
  const heard = exchanges.slice(first, later[TURNS_HEARD - 1]);
  return { requests: heard.length / TURNS_HEARD, bytes: sum(heard.map(({ bytes }) => bytes)) / TURNS_HEARD };
}

/** Rolls a worker group for a while, then stops the controllers, so that refit is left waiting. */
export function waitOnRollout(folder: string): Promise<Figure[]> {
  return withServer(async (server) => {
    await createAll(server.api, await worldObjects({ files: filesOf(rollingFleet(imageFor('1.33'))) }));
    const controllers = await notingControllers(server);
    await controllers.runUntilIdle();
    const rebuilt = rollingFleet(imageFor('1.33').replace('.gz', '-rebuilt.gz'));
    const plan = await savedPlan(writeFleet(rebuilt, join(folder, 'rollout')), server);
    const { kubeconfig, exchanges, stop } = await startProxy(server);

    const reactions = () =>
      controllers.marked.flatMap(({ name, at }) => {
        const release = exchanges.find(
          (each) =>
            each.method === 'PATCH' && each.at >= at && each.url.pathname.endsWith(`/machines/${name}`),
        );
        return release ? release.at - at : [];
      });
    return duringApply(plan, kubeconfig, async () => {
      await until('the rollout', () => reactions().length >= REPLACEMENTS_WATCHED);
      await controllers.stop();
      const [first, ...others] = reactions();
      const alone = await loadPerTurn(exchanges);
      const bystanders = await convergedObjects(1000);
      await createAll(
        server.api,
        bystanders.filter(({ metadata }) => metadata.name.includes('site-')),
      );
      return rolloutFigures(first, others, [alone, await loadPerTurn(exchanges)]);
    }).finally(stop);
  });
}

function rolloutFigures(
  first: number,
  others: number[],
  loads: { requests: number; bytes: number }[],
): Figure[] {
  const slowest = Math.max(...others);
  const [alone, crowded] = loads;
  const growth = Math.max(crowded.requests / alone.requests, crowded.bytes / alone.bytes);
  return [
    {
      what: 'rollout, time to let a waiting host go',
      measured: `median ${inSeconds(median(others))}, slowest of ${others.length} ${inSeconds(slowest)}`,
      target: atMost(slowest / SECOND, 2, ' s'),
    },
    { what: '  the first, once its successor is proven', measured: inSeconds(first) },
    {
      what: '  a turn, alone and among 1,000 other hosts',
      measured: loads
        .map(({ requests, bytes }) => `${requests.toFixed(1)} requests for ${(bytes / 1000).toFixed(0)} kB`)
        .join(', '),
      // The lock is renewed in some turns and not in others.
      target: { text: 'the same, within 5%', isMet: growth <= 1.05 },
    },
  ];
}
