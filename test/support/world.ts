import { readFileSync } from 'node:fs';
import { generationOf, inGeneration } from '../../src/api/conversion.js';
import type { ClusterApiVersion } from '../../src/api/versions.js';
import { inventoryOfRows } from '../../src/hosts/registry.js';
import type { InputFile } from '../../src/inputs/files.js';
import { type InputOptions, type Inputs, inputsFrom, readInputs } from '../../src/inputs/inputs.js';
import { connect } from '../../src/kube/connect.js';
import { EKSA_NAMESPACE, Kind } from '../../src/kube/kinds.js';
import { Annotation } from '../../src/kube/names.js';
import { isType, type KubeObject } from '../../src/kube/objects.js';
import { Objects } from '../../src/model/objects.js';
import { REDACTED } from '../../src/secrets/placeholders.js';
import { documentSource, hostSource } from '../../src/secrets/redact.js';
import type { Log } from '../../src/simulator/log.js';
import { type RunningControllers, runControllers } from '../../src/simulator/run.js';
import { type Simulation, type SimulationOptions, simulate } from '../../src/simulator/simulation.js';
import { mapTexts } from '../../src/support/fields.js';
import { type ApiServer, startApiServer } from './api-server.js';
import { type SeedOptions, seedObjects } from './seed.js';

export interface WorldOptions extends ControllerOptions, InputOptions, Partial<SeedOptions> {
  /** A file or folder, several of them, or texts: specs or manifests, and a hardware CSV. */
  files: string | string[] | InputFile[];
  /** Further objects for the management cluster. */
  objects?: KubeObject[];
}

export interface RealWorld extends ApiServer, Omit<RunningControllers, 'stop'> {
  /** The server behind the kubeconfig Secret of the cluster that `workload` names, or of every cluster if it is true. Unless it is given, that is the management server. False: there is none. */
  workload?: ApiServer;
}

function read({ files, variables }: WorldOptions): Promise<Inputs> | Inputs {
  const given = [files].flat();
  return given.every((file) => typeof file === 'string')
    ? readInputs(given, { variables })
    : inputsFrom(given as InputFile[], { variables });
}

/** As `kubectl apply` leaves a Cluster API manifest, on a server that stores this generation. */
function asApplied(object: KubeObject, clusterApi: ClusterApiVersion): KubeObject {
  if (!object.apiVersion.includes('cluster.x-k8s.io/')) return object;
  const annotations = { ...object.metadata.annotations, [Annotation.lastApplied]: JSON.stringify(object) };
  const stored = generationOf(object) ? inGeneration(object, clusterApi) : object;
  return { ...stored, metadata: { ...stored.metadata, annotations } };
}

/** An export has no BMC password, and a server refuses such a Secret without one. */
const ANY_LOGIN = { username: btoa('admin'), password: btoa('simulated') };

/** The objects that the files stand for, with their real secrets in them. */
export async function worldObjects(options: WorldOptions): Promise<KubeObject[]> {
  const { clusterApi = 'v1beta2', objects = [] } = options;
  const { desired, secrets } = await read(options);
  const revealed = (object: KubeObject, source: string) =>
    mapTexts(object, (text, path) => (text.includes(REDACTED) ? (secrets(source, path) ?? text) : text));
  const documents = desired.documents
    .filter(({ object }) => !object.apiVersion.startsWith('refit.dev/'))
    .map(({ object }) => asApplied(revealed(object, documentSource(object)), clusterApi));
  const namespace =
    documents.find((object) => isType(object, Kind.cluster))?.metadata.namespace ?? EKSA_NAMESPACE;
  const hosts = (desired.hosts ?? []).flatMap((row) =>
    inventoryOfRows(new Objects(documents))
      .objectsOfRow(
        { ...row, credentials: row.credentials?.password ? row.credentials : ANY_LOGIN },
        namespace,
      )
      .map((object) => revealed(object, hostSource(row.hostname))),
  );
  return seedObjects([...hosts, ...objects, ...documents], { ...options, clusterApi });
}

function assertGrown(idle: boolean, log: Log): void {
  if (!idle) throw new Error(`The world did not converge: ${JSON.stringify([...log.errors])}`);
  log.reset();
}

/** Converged clusters in memory, on a virtual clock. The log starts empty. */
export async function memoryWorld(options: WorldOptions & SimulationOptions): Promise<Simulation> {
  const simulation = await simulate(await worldObjects(options), { strictNamespaces: true, ...options });
  assertGrown(await simulation.runUntilIdle(), simulation.log);
  return simulation;
}

/** Converged clusters on a real API server, where a host takes 0.2 s. The log starts empty. Call `stop` when done. */
export async function realWorld(
  options: WorldOptions & { workload?: boolean | string; extraApis?: string[] },
): Promise<RealWorld> {
  const objects = await worldObjects(options);
  const started: { stop(): Promise<void> }[] = [];
  const keep = <Part extends (typeof started)[number]>(part: Part) => {
    started.unshift(part);
    return part;
  };
  const stop = async () => {
    const [controllers, ...servers] = started.splice(0);
    await controllers?.stop().finally(() => Promise.all(servers.map((server) => server.stop())));
  };
  try {
    const inUse = objects.map(({ kind }) => kind);
    const server = keep(
      await startApiServer({ crds: options.clusterApi, inUse, extraApis: options.extraApis }),
    );
    const workload = options.workload ? keep(await startApiServer({ crds: 'none' })) : undefined;
    for (const object of objects) await server.api.write({ verb: 'create', object });
    const api = await connect({
      kubeconfig: server.kubeconfig,
      strictFields: Boolean(process.env.REFIT_UPSTREAM),
    });
    const workloadKubeconfig = (cluster: string) =>
      options.workload === undefined || [true, cluster].includes(options.workload)
        ? readFileSync((workload ?? server).kubeconfig, 'utf8')
        : undefined;
    const controllers = keep(
      await runControllers(api, { minutesPerHost: 0.2 / 60, ...options, workloadKubeconfig }),
    );
    assertGrown(await controllers.runUntilIdle(), controllers.log);
    return { ...server, ...controllers, workload, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
