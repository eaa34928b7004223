import { type ApplyResult, applyPlan } from '../../src/applier/apply.js';
import type { ApplyOptions } from '../../src/applier/options.js';
import { verifyPlan } from '../../src/applier/verify.js';
import type { KubeWrite } from '../../src/kube/api.js';
import { EksaKind, Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { conditionOf, isType, type KubeObject } from '../../src/kube/objects.js';
import { groupsOf } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import { observeCluster } from '../../src/observe/cluster.js';
import type { Plan } from '../../src/plan/plan.js';
import { makePlan } from '../../src/planner/planner.js';
import { hasNode, hostOf, isDeleting } from '../../src/simulator/controllers/cluster-api/machines.js';
import { MINUTE } from '../../src/support/duration.js';
import { intercepting } from '../support/operator.js';
import type { Site } from './backend.js';
import { type Files, inputsOf } from './files.js';
import type { Action, Fault, Moment, Stall } from './scenario.js';
import { flux, kubectl, writeAll } from './writers.js';

export interface GroupState {
  /** `namespace/name` of its object, as in the log. */
  key: string;
  size?: number;
  infrastructure?: string;
  bootstrap?: string;
  /** The oldest first. */
  machines: KubeObject[];
}

export const CONTROL_PLANE = 'control-plane';

const PACED_KINDS = [
  EksaKind.cluster,
  Kind.cluster,
  KubeadmKind.controlPlane,
  Kind.machineDeployment,
  Kind.machineSet,
  Kind.machinePool,
  Kind.machine,
];

const WRITE_MOMENTS: Record<Extract<Moment, string>, RegExp> = {
  braked: /"pre-drain\.[^"]+":"/,
  held: /"cluster\.x-k8s\.io\/paused":"/,
  'spec written': /"spec":/,
  released: /"cluster\.x-k8s\.io\/paused":null/,
  'brake lifted': /"pre-drain\.[^"]+":null/,
};

class Killed extends Error {}

const newRun = () => ({ park: new AbortController(), leave: new AbortController(), isKilled: false });

/** An operator at a site: the files in Git, the last plan, and what has been seen since the act began. */
export class Stage {
  readonly site: Site;
  readonly isFlux: boolean;
  files: Files;
  plan: Plan;
  /** One for each act so far. */
  readonly plans: Plan[] = [];
  /** The groups as they were when the act began. */
  before = new Map<string, GroupState>();
  /** Hosts for which a run has asked its gate, which is the last check before a drain. */
  readonly gated = new Set<string>();
  /** Hosts whose Nodes were made to fail. */
  readonly failed = new Set<string>();
  /** Those that have yet to strike. */
  faults: Fault[] = [];
  #patches: string[] = [];
  #run = newRun();

  constructor(site: Site, isFlux = false) {
    this.site = site;
    this.isFlux = isFlux;
    this.files = site.files;
  }

  async begin(faults: Fault[] = []): Promise<void> {
    this.before = await this.groups();
    this.site.log.reset();
    this.gated.clear();
    this.failed.clear();
    this.#patches = [];
    this.faults = faults.filter(({ at }) => at);
    const early = faults.filter(({ at }) => !at);
    for (const fault of early) await this.#strike(fault.do);
    if (early.length > 0) await this.site.clock.sleep(3 * this.site.pace.pollInterval);
  }

  /** The clusters, their groups and their Machines. */
  async objects(): Promise<KubeObject[]> {
    return (await Promise.all(PACED_KINDS.map((type) => this.site.api.list(type)))).flat();
  }

  /** By name. */
  async groups(): Promise<Map<string, GroupState>> {
    const clusters = [...readFleet(await this.objects()).clusters.values()];
    const created = ({ metadata }: KubeObject) => Date.parse(metadata.creationTimestamp);
    const states = clusters.flatMap((cluster) =>
      groupsOf(cluster).map((group) => {
        const { namespace, name } = group.object.metadata;
        const state = {
          key: `${namespace}/${name}`,
          size: group.object.spec.replicas,
          infrastructure: group.infrastructureTemplate?.name,
          bootstrap: group.bootstrapTemplate?.name,
          machines: group.machines.map(({ object }) => object).sort((a, b) => created(a) - created(b)),
        };
        return [group === cluster.controlPlane ? CONTROL_PLANE : group.name, state] as const;
      }),
    );
    return new Map(states);
  }

  async stall(): Promise<Stall | undefined> {
    const objects = await this.objects();
    const [eksa, cluster] = [EksaKind.cluster, Kind.cluster].map((type) =>
      objects.find((each) => isType(each, type)),
    );
    if (eksa?.status.failureReason) return eksa.status.failureReason;
    if (conditionOf(cluster, 'TopologyReconciled')?.reason?.endsWith('ReconcileFailed'))
      return 'ReconcileFailed';
    if (objects.some((object) => isType(object, Kind.machine) && !hasNode(object))) return 'no Node';
    return eksa?.status.reconciledGeneration === eksa?.metadata.generation ? undefined : 'silent';
  }

  async makePlan(files = this.files, names: string[] = [], pruneHardware = false): Promise<Plan> {
    const inputs = inputsOf(files);
    const replace = await Promise.all(
      names.map((name) => (this.before.has(name) ? this.oldHostOf(name) : name)),
    );
    return makePlan(inputs.desired, await observeCluster(this.site.api, inputs, { replace }), {
      replace,
      pruneHardware,
    });
  }

  verify(files = this.files) {
    const { api, clock } = this.site;
    return verifyPlan(this.plan, { api, clock, secrets: inputsOf(files).secrets, dryRun: true });
  }

  /** Writes the files as Flux or kubectl would, and gives the server's refusals. */
  write(files = this.files, dryRun = false): Promise<string[]> {
    return writeAll(files.objects, this.isFlux ? flux : kubectl, this.site, dryRun);
  }

  /** Applies the plan, and again after each kill. Under Flux, it merges when refit says that this is safe. */
  async apply(options: Partial<ApplyOptions> = {}): Promise<ApplyResult> {
    const { api, clock, pace } = this.site;
    const run = newRun();
    this.#run = run;
    const merges = this.isFlux && options.mergeTimeout === undefined;
    let mayMerge = false;
    let turn = Promise.resolve();
    const interfere = async () => {
      if (mayMerge) {
        mayMerge = false;
        const [refusal] = await this.write();
        if (refusal) throw new Error(refusal);
      }
      while (!run.isKilled && this.faults.length > 0 && this.#hasCome(this.faults[0].at))
        await this.#strike(this.faults.shift().do);
    };
    const watched = intercepting(api, async (call, write) => {
      turn = turn.then(interfere);
      await turn;
      if (run.isKilled) throw new Killed();
      const result = await call();
      if (write) this.#note(write);
      return result;
    });
    const result = await applyPlan(this.plan, {
      api: watched,
      clock,
      secrets: inputsOf(this.files).secrets,
      operator: 'tester',
      pollInterval: pace.pollInterval,
      hostTimeout: pace.hostTimeout,
      lockTimeout: 5 * MINUTE,
      park: run.park.signal,
      leave: run.leave.signal,
      gate: async ({ host }) => ({ passed: Boolean(run.isKilled || this.gated.add(host)) }),
      onEvent: (event) => {
        mayMerge ||= merges && event.type === 'notice' && event.message.includes('It is safe to merge');
      },
      ...options,
    }).catch((error) => {
      if (!run.isKilled) throw error;
    });
    if (!run.isKilled) return result as ApplyResult;
    await clock.sleep(pace.unattended);
    return this.apply(options);
  }

  #note(write: KubeWrite): void {
    if (write.verb === 'patch' && !write.dryRun && write.ref.kind !== 'Lease')
      this.#patches.push(JSON.stringify(write.patch));
  }

  #hasCome(moment: Moment): boolean {
    if (typeof moment === 'string') return this.#patches.some((patch) => WRITE_MOMENTS[moment].test(patch));
    const { key } = this.before.get(moment.group);
    return this.site.log.events.some(({ group, type }) => group === key && type === moment.event);
  }

  async #strike(action: Action): Promise<void> {
    const { faults } = this.site;
    if (action === 'kill') this.#run.isKilled = true;
    else if (action === 'park' || action === 'leave') this.#run[action].abort();
    else if (action === 'repair') faults.repair();
    else if (typeof action === 'function') await action(this);
    else if ('breakImage' in action) faults.breakImage(action.breakImage);
    else {
      const [[fault, name]] = Object.entries(action);
      const host = this.before.has(name) ? await this.oldHostOf(name) : name;
      if (fault !== 'killBmc') this.failed.add(host);
      faults[fault](host);
    }
  }

  /** The host of the newest Machine that the group had before the act, and that is not being deleted. */
  async oldHostOf(group: string): Promise<string> {
    const old = new Set(this.before.get(group).machines.map(({ metadata }) => metadata.uid));
    const { machines } = (await this.groups()).get(group);
    return hostOf(machines.findLast((machine) => old.has(machine.metadata.uid) && !isDeleting(machine)));
  }
}
