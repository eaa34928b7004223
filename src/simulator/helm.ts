import { gzipSync } from 'node:zlib';
import { chartName, type Helm, type Installation } from '../helm/helm.js';
import type { KubeApi } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, keyOf, refTo } from '../kube/objects.js';
import type { HelmRelease, Snapshot } from '../model/snapshot.js';
import { HelmAnnotation, isKept, releaseOf, STACK_CRDS, StackRelease } from '../model/stack.js';
import { objectsIn, readRelease } from '../observe/helm-releases.js';
import type { ReleaseId } from '../plan/steps/stack.js';
import type { Clock } from '../support/clock.js';
import { RefitError } from '../support/errors.js';
import { patched } from './store/content.js';

/** The objects that a chart renders to. */
type Renderer = (installation: Installation) => KubeObject[];

/**
 * Keeps releases in Secrets, and follows helm's rules for what it owns, keeps and deletes. Like helm, it records a
 * revision as pending before it changes anything, and refuses to upgrade a release that was left pending.
 */
export class StandInHelm implements Helm {
  readonly #api: KubeApi;
  readonly #clock: Clock;
  readonly #render: Renderer;

  constructor(api: KubeApi, clock: Clock, render: Renderer) {
    this.#api = api;
    this.#clock = clock;
    this.#render = render;
  }

  async render(installation: Installation): Promise<string> {
    return manifestOf(this.#render(installation));
  }

  async upgrade(installation: Installation): Promise<void> {
    const { release: id, chart, values } = installation;
    const previous = await readRelease(this.#api, id);
    if (previous && !['deployed', 'failed'].includes(previous.status)) {
      throw new RefitError('step-failed', `helm could not install ${id.name}: it is ${previous.status}`);
    }
    const objects = this.#render(installation);
    for (const object of objects) await this.#requireOwnership(object, id);

    const revision = revisionOf(previous?.record) + 1;
    const release = { ...id, chart: chartName(chart), version: chart.version, values };
    const record = (status: string) => this.store({ ...release, status }, objects, revision);
    await record(previous ? 'pending-upgrade' : 'pending-install');
    for (const object of objects) await this.#put(ownedBy(id, object));
    const staying = new Set(objects.map(keyOf));
    for (const object of objectsIn(previous?.manifest ?? '').filter((old) => !staying.has(keyOf(old)))) {
      if (!isKept(await this.#api.get(refTo(object)))) await this.#delete(object);
    }
    await record('deployed');
  }

  async uninstall(id: ReleaseId): Promise<void> {
    const release = await readRelease(this.#api, id);
    if (!release) throw new RefitError('step-failed', `helm could not uninstall ${id.name}: not found`);
    const objects = objectsIn(release.manifest);
    const latest = release.record;
    await this.store({ ...release, status: 'uninstalling' }, objects, revisionOf(latest));
    for (const object of objects.filter((each) => !isKept(each))) await this.#delete(object);

    const labelSelector = `owner=helm,name=${id.name}`;
    const history = await this.#api.list(Kind.secret, { namespace: id.namespace, labelSelector });
    for (const record of [...history.filter((each) => keyOf(each) !== keyOf(latest)), latest]) {
      await this.#delete(record);
    }
  }

  /** Writes one revision's Secret, and nothing else. */
  async store(release: HelmRelease, objects: KubeObject[], revision = 1): Promise<void> {
    const { name, namespace, chart, version, status, values } = release;
    const content = {
      name,
      namespace,
      version: revision,
      info: { status, last_deployed: new Date(this.#clock.now()).toISOString() },
      chart: { metadata: { name: chart, version } },
      config: values,
      manifest: manifestOf(objects),
    };
    const stored = gzipSync(JSON.stringify(content)).toString('base64');
    const labels = { owner: 'helm', name, status, version: String(revision) };
    await this.#put({
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'helm.sh/release.v1',
      metadata: { namespace, name: `sh.helm.release.v1.${name}.v${revision}`, labels },
      data: { release: Buffer.from(stored).toString('base64') },
    });
  }

  async #requireOwnership(object: KubeObject, id: ReleaseId): Promise<void> {
    const live = await this.#api.get(refTo(object));
    const namespace = live?.metadata.annotations?.[HelmAnnotation.namespace];
    if (!live || (releaseOf(live) === id.name && namespace === id.namespace)) return;
    const message = `helm could not install ${id.name}: ${object.metadata.name} belongs to another release`;
    throw new RefitError('step-failed', message);
  }

  async #put(object: KubeObject): Promise<void> {
    const ref = refTo(object);
    const exists = await this.#api.get(ref);
    await this.#api.write(exists ? { verb: 'patch', ref, patch: object } : { verb: 'create', object });
  }

  async #delete(object: KubeObject): Promise<void> {
    await this.#api.write({ verb: 'delete', ref: refTo(object) });
  }
}

const revisionOf = (record: KubeObject | undefined) => Number(record?.metadata.labels?.version ?? 0);

function manifestOf(objects: KubeObject[]): string {
  return objects.map((object) => `---\n${JSON.stringify(object)}\n`).join('');
}

function ownedBy({ name, namespace }: ReleaseId, object: KubeObject): KubeObject {
  const annotations = { [HelmAnnotation.release]: name, [HelmAnnotation.namespace]: namespace };
  return patched(object, { metadata: { annotations } });
}

function asRendered({ apiVersion, kind, metadata, spec }: KubeObject, keep: boolean): KubeObject {
  const annotations = keep ? { [HelmAnnotation.policy]: 'keep' } : undefined;
  return { apiVersion, kind, metadata: { name: metadata.name, annotations }, spec };
}

/**
 * Gives a simulation the snapshot's releases. No chart is fetched, so each is assumed to hold the CRDs that its
 * release owns or is to adopt, under the keep policy, as upstream's do.
 */
export async function rehearsalStack(
  { api, clock }: { api: KubeApi; clock: Clock },
  snapshot: Pick<Snapshot, 'objects' | 'helmReleases'>,
): Promise<{ helm: Helm }> {
  const crds = snapshot.objects.filter((object) => isType(object, Kind.crd));
  const crdsOf = (name: string) => crds.filter((crd) => releaseOf(crd) === name);
  const inherited = crdsOf(StackRelease.legacy).filter((crd) => STACK_CRDS.includes(crd.metadata.name));
  const helm = new StandInHelm(api, clock, ({ release: { name } }) =>
    [...crdsOf(name), ...(name === StackRelease.crds ? inherited : [])].map((crd) => asRendered(crd, true)),
  );
  for (const release of snapshot.helmReleases ?? []) {
    const manifest = crdsOf(release.name).map((crd) => asRendered(crd, isKept(crd)));
    await helm.store(release, manifest);
  }
  return { helm };
}
