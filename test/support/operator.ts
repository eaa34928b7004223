import { readFileSync } from 'node:fs';
import { applyPlan } from '../../src/applier/apply.js';
import type { ApplyEvent } from '../../src/applier/events.js';
import type { ApplyOptions } from '../../src/applier/options.js';
import type { InputFile } from '../../src/inputs/files.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import type { KubeApi, KubeWrite } from '../../src/kube/api.js';
import type { KubeObject } from '../../src/kube/objects.js';
import { groupsOf } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan, type PlannerOptions } from '../../src/planner/planner.js';
import type { Simulation } from '../../src/simulator/simulation.js';

export const POLL_INTERVAL = 10_000;

export function exampleFiles(folder: string, edit = (text: string) => text): InputFile[] {
  return ['cluster.yaml', 'hardware.csv'].map((file) => ({
    file,
    text: edit(readFileSync(`examples/${folder}/${file}`, 'utf8')),
  }));
}

/** Plans these files against a world in memory, and gives a way to apply that plan to it. */
export async function planOn(world: Simulation, files: InputFile[], options?: PlannerOptions) {
  const inputs = inputsFrom(files);
  const plan = makePlan(
    inputs.desired,
    await observeCluster(world.api, inputs, { replace: options?.replace }),
    options,
  );
  const events: ApplyEvent[] = [];
  const apply = (extra: Partial<ApplyOptions> = {}) =>
    applyPlan(plan, {
      api: world.api,
      clock: world.clock,
      secrets: inputs.secrets,
      pollInterval: POLL_INTERVAL,
      operator: 'tester',
      ...extra,
      onEvent(event) {
        events.push(event);
        extra.onEvent?.(event);
      },
    });
  return { plan, apply, events, secrets: inputs.secrets };
}

type Interceptor = <Result>(call: () => Promise<Result>, write?: KubeWrite) => Promise<Result>;

/** An API whose every request, to workload clusters too, goes through `around`. */
export function intercepting(api: KubeApi, around: Interceptor): KubeApi {
  return {
    list: (...request) => around(() => api.list(...request)),
    get: (...request) => around(() => api.get(...request)),
    async *pages(...request) {
      for await (const page of api.pages(...request)) yield await around(async () => page);
    },
    discover: () => around(() => api.discover()),
    workload: async (cluster) => intercepting(await around(() => api.workload(cluster)), around),
    write: (write) => around(() => api.write(write), write),
  };
}

const MARK =
  /^refit\.dev\/(hold|shield|leaving|wake|seal|steered|original|replacement|owed-.*)$|\/refit$|\/(paused|skip-remediation|managed-by-cli)$/;

/** Every annotation that pacing sets, with the upstream ones that go with them. */
export function marksIn(objects: readonly KubeObject[]): string[] {
  return objects.flatMap(({ kind, metadata }) =>
    Object.keys(metadata.annotations ?? {})
      .filter((name) => MARK.test(name))
      .map((name) => `${kind}/${metadata.name} ${name}`),
  );
}

/** What every group is and runs, whichever hosts and Machine names it has ended up with. */
export function shapeOf(objects: readonly KubeObject[]) {
  const { clusters, hosts } = readFleet(objects);
  const groups = [...clusters.values()].flatMap(groupsOf).map((group) => ({
    name: group.object.metadata.name,
    templates: [group.infrastructureTemplate?.name, group.bootstrapTemplate?.name],
    machines: group.machines.map(({ version, upToDate, healthy }) => ({ version, upToDate, healthy })),
  }));
  return { groups, hosts: [...hosts.keys()] };
}
