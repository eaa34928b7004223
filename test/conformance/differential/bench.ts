// Asks the real controllers what they make of an edit, and then undoes it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeApi } from '../../../src/kube/api.js';
import { Kind, KubeadmKind } from '../../../src/kube/kinds.js';
import { Annotation } from '../../../src/kube/names.js';
import { isType, type KubeObject, keyOf, refTo } from '../../../src/kube/objects.js';
import { SECOND } from '../../../src/support/duration.js';
import { type JsonObject, sameJson } from '../../../src/support/json.js';
import type { Site } from '../backend.js';
import { unfinished } from '../real/rest.js';
import type { Mirror } from '../real/watch.js';
import { CONTROL_PLANE } from '../stage.js';
import { flux, type Writer, writeAll } from '../writers.js';
import { Baseline } from './baseline.js';
import type { Verdict } from './judge.js';

/** The controller that makes a cluster's groups from its Cluster, where the files do not hold them. */
export interface Generator {
  /** The annotation that stops it. */
  pause: string;
  /** The patch that makes it read a cluster's other objects again, since it does not watch them all. */
  nudge: JsonObject;
  /** A manifest as it must be written without Flux. */
  asWritten?(object: KubeObject): KubeObject;
  /** Whether it has written all that it will for the Cluster as that now is. */
  hasFinished(cluster: KubeObject, mirror: Mirror): boolean;
  failureOf(cluster: KubeObject): string | undefined;
  /** Whether it would keep the workers waiting for this change to the control plane. */
  waitsFor(controlPlane: KubeObject): boolean;
}

export interface Setup {
  site: Site;
  writer: Writer;
  mirror: Mirror;
  /** Of the mirror's objects, those that the files or the generator write, and the MachineSets. */
  objects(): KubeObject[];
  undo: KubeApi;
  generator?: Generator;
}

/** Controllers that say nothing for this long have failed without saying why. */
const SILENCE = 20 * SECOND;
export const WAKE = { metadata: { annotations: { 'example.com/wake': 'up' } } };
export const conditionOf = ({ status }: KubeObject, type: string) =>
  status?.conditions?.find((each) => each.type === type);
const isSeen = ({ metadata, status }: KubeObject) => status?.observedGeneration === metadata.generation;

function isRollingOut(group: KubeObject): boolean {
  const { status, observedGeneration } = conditionOf(group, 'RollingOut') ?? {};
  return status === 'True' && observedGeneration === group.metadata.generation;
}

export class Bench {
  readonly #setup: Setup;
  readonly #baseline: Baseline;
  readonly #clusterKey: string;
  /** By key, the resourceVersion that a write gave an object. The mirror is behind until it has those. */
  readonly #written = new Map<string, number>();

  constructor(setup: Setup) {
    this.#setup = setup;
    this.#baseline = new Baseline(setup.undo, setup.objects);
    this.#clusterKey = keyOf(setup.site.files.objects.find(({ kind }) => kind === 'Cluster'));
  }

  get #cluster(): KubeObject {
    return this.#setup.objects().find((object) => keyOf(object) === this.#clusterKey);
  }

  get #controlPlane(): KubeObject {
    return this.#setup.mirror.all(KubeadmKind.controlPlane)[0];
  }

  /** Writes the objects that differ from the site's files. */
  async try(objects: KubeObject[]): Promise<Verdict> {
    const { site, writer, generator } = this.#setup;
    const api = { ...site.api, write: (write) => this.#noting(site.api.write(write)) };
    for (const object of objects.filter((each) => !site.files.objects.some((old) => sameJson(old, each)))) {
      const written = (writer !== flux && generator?.asWritten?.(object)) || object;
      const [refused] = await writeAll([written], writer, { ...site, api });
      if (refused) return { refused, rolled: [], sizes: {} };
    }
    await this.#until(() => true);
    if (this.#cluster.spec.paused) return { stalled: 'paused', rolled: [], sizes: {} };
    return this.#observe();
  }

  async #observe(): Promise<Verdict> {
    const { mirror, generator } = this.#setup;
    const stall = (stalled: string) => ({ stalled, rolled: [], sizes: {} });
    let rollsControlPlane: boolean;
    if (generator) {
      await this.#until(() => mirror.all(Kind.clusterClass).every(isSeen));
      await this.#patch(this.#cluster, generator.nudge);
      const hasEnded = () =>
        generator.hasFinished(this.#cluster, mirror) || generator.failureOf(this.#cluster);
      await this.#until(
        () => hasEnded() || (this.#movesControlPlane() && generator.waitsFor(this.#controlPlane)),
      );
      if (!hasEnded() && this.#movesControlPlane()) {
        rollsControlPlane = isRollingOut(this.#controlPlane);
        // An edit to two objects can reach the control plane in two writes.
        for (let writes = 0; writes < 2 && !hasEnded(); writes++) {
          await this.#finishControlPlane();
          await this.#until(() => hasEnded() || !isSeen(this.#controlPlane));
        }
      }
      if (!generator.hasFinished(this.#cluster, mirror))
        return stall(generator.failureOf(this.#cluster) ?? 'the Cluster was never reconciled');
      // The mirror may have seen the Cluster's status before the groups' specs.
      await this.#catchUp();
    }
    const groups = () => mirror.all(Kind.machineDeployment).filter((group) => this.#isKept(group));
    const silent = () =>
      [
        ...(this.#movesControlPlane() ? [] : [this.#controlPlane]),
        ...groups().filter((group) => !isRollingOut(group)),
        ...(generator ? [] : [this.#cluster]),
      ].filter((object) => !isSeen(object));
    if (!(await this.#until(() => silent().length === 0)))
      return stall(`no pass ended for ${silent().map(keyOf)}`);
    rollsControlPlane ??= isRollingOut(this.#controlPlane);
    // A pass that ends has not tried to make a MachineSet. A group that goes to 0 has no Machine to replace.
    const rolled = groups().filter((group) => !isSeen(group) && group.spec.replicas > 0);
    return {
      rolled: [...(rollsControlPlane ? [CONTROL_PLANE] : []), ...rolled.map((group) => this.#nameOf(group))],
      sizes: this.#sizes(),
    };
  }

  #isKept(group: KubeObject): boolean {
    return this.#baseline.get(keyOf(group)) !== undefined && !group.metadata.deletionTimestamp;
  }

  /** Its controller has tried to build or delete a Machine. That fails, so it never reports the generation as observed. */
  #movesControlPlane(): boolean {
    const { metadata, spec, status } = this.#controlPlane;
    const hasAnswered =
      conditionOf(this.#controlPlane, 'RollingOut').observedGeneration === metadata.generation;
    return hasAnswered && (isRollingOut(this.#controlPlane) || spec.replicas !== status.replicas);
  }

  /** Stops the control plane's controller, and reports in its place that all is done. */
  async #finishControlPlane(): Promise<void> {
    await this.#patch(this.#controlPlane, { metadata: { annotations: { [Annotation.paused]: 'true' } } });
    await this.#until(() => conditionOf(this.#controlPlane, 'Paused')?.status === 'True');
    const { metadata, spec } = this.#controlPlane;
    const { conditions } = this.#baseline.get(keyOf(this.#controlPlane)).status;
    const status = { version: spec.version, observedGeneration: metadata.generation, conditions };
    await this.#patch(this.#controlPlane, { status }, 'status');
    await this.#patch(this.#cluster, { metadata: { annotations: { 'example.com/wake': 'again' } } });
  }

  #nameOf(group: KubeObject): string {
    if (isType(group, KubeadmKind.controlPlane)) return CONTROL_PLANE;
    const { name, labels } = group.metadata;
    const inTopology = labels?.['topology.cluster.x-k8s.io/deployment-name'];
    return inTopology ?? (this.#setup.generator ? name.replace(`${group.spec.clusterName}-`, '') : name);
  }

  #sizes(): Record<string, number> {
    const sizeOf = (group?: KubeObject) =>
      group && !group.metadata.deletionTimestamp ? group.spec.replicas : 0;
    const resized = [this.#controlPlane, ...this.#setup.mirror.all(Kind.machineDeployment)].filter(
      (group) => sizeOf(group) !== sizeOf(this.#baseline.get(keyOf(group))),
    );
    return Object.fromEntries(resized.map((group) => [this.#nameOf(group), sizeOf(group)]));
  }

  async undo(): Promise<void> {
    const { site, mirror, generator } = this.#setup;
    const isCluster = (object: KubeObject) => keyOf(object) === this.#clusterKey;
    const isInFiles = (object: KubeObject) =>
      site.files.objects.some((file) => keyOf(file) === keyOf(object));
    const isAtRest = () =>
      unfinished(mirror).length === 0 &&
      ![this.#controlPlane, ...mirror.all(Kind.machineDeployment)].some(isRollingOut) &&
      (!generator || (generator.hasFinished(this.#cluster, mirror) && !generator.failureOf(this.#cluster)));
    await this.#until(() => true);
    for (let attempt = 0; attempt < 12; attempt++) {
      const strays = this.#baseline.strays();
      if (strays.length === 0 && isAtRest()) return;
      // Its controller does not watch every field of the Cluster that can stop it.
      if (strays.length === 0 && attempt > 0) await this.#patch(this.#controlPlane, WAKE);
      const pauses = generator && !strays.every(isInFiles);
      if (pauses)
        await this.#patch(this.#cluster, { metadata: { annotations: { [generator.pause]: 'true' } } });
      for (const stray of strays.filter((each) => !isCluster(each))) await this.#baseline.restore(stray);
      await this.#catchUp();
      if (pauses) {
        await this.#until(
          () => isSeen(this.#controlPlane) && mirror.all(Kind.machineDeployment).every(isSeen),
        );
        if (!this.#baseline.strays().every(isCluster)) continue;
      }
      if (pauses || strays.some(isCluster)) await this.#baseline.restore(this.#cluster);
      await this.#catchUp();
      await this.#until(() => isAtRest() || this.#baseline.strays().length > 0);
    }
    throw new Error(
      `The edit was not undone: ${[...this.#baseline.strays().map(keyOf), ...unfinished(mirror), generator?.failureOf(this.#cluster)]}`,
    );
  }

  #patch(object: KubeObject, patch: JsonObject, subresource?: 'status') {
    return this.#noting(this.#setup.undo.write({ verb: 'patch', ref: refTo(object), patch, subresource }));
  }

  async #noting(write: Promise<KubeObject>): Promise<KubeObject> {
    const object = await write;
    this.#written.set(keyOf(object), Number(object.metadata.resourceVersion));
    return object;
  }

  /** Gives the watches a moment to bring what others have just written. */
  #catchUp(): Promise<void> {
    return sleep(400);
  }

  /** Whether it came true, once the mirror had this bench's writes, before everything fell silent. */
  async #until(isMet: () => unknown): Promise<boolean> {
    const began = Date.now();
    const isCurrent = () => {
      const versions = new Map(
        this.#setup.objects().map((each) => [keyOf(each), each.metadata.resourceVersion]),
      );
      return [...this.#written].every(([key, version]) => Number(versions.get(key)) >= version);
    };
    while (!(isCurrent() && isMet())) {
      const now = Date.now();
      if (now > Math.max(began, this.#setup.mirror.lastChange) + SILENCE || now > began + 4 * SILENCE)
        return false;
      await sleep(200);
    }
    this.#written.clear();
    return true;
  }
}
