import { Kind, KubeadmKind } from '../../../kube/kinds.js';
import { Annotation, Label } from '../../../kube/names.js';
import { type KubeObject, objectKey, refTo } from '../../../kube/objects.js';
import {
  applyMergePatch,
  type JsonObject,
  nested,
  objectAt,
  sameJson,
  valueAt,
} from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import { type Pass, Stall } from '../../engine/pass.js';
import { abandonedFields, patched } from '../../store/content.js';
import { pathsOf } from '../../upstream.js';
import { bootstrapTemplateOf, machineTemplateOf, referenceTo } from '../cluster-api/machines.js';
import { type Baselines, contentOf, patchBetween } from '../generated.js';
import {
  type Blueprint,
  type Member,
  metadataOf,
  nameOf,
  type Rendered,
  renderMember,
  templateInUse,
  type Use,
  WORKER_SORTS,
} from './blueprint.js';

/** Fields that a worker entry, or else its class, hands to its group, and where they land there. */
const HANDED_DOWN = {
  replicas: 'spec.replicas',
  strategy: 'spec.strategy',
  rollout: 'spec.rollout',
  failureDomain: 'spec.template.spec.failureDomain',
  nodeDrainTimeout: 'spec.template.spec.nodeDrainTimeout',
  'deletion.order': 'spec.deletion.order',
  'deletion.nodeDrainTimeoutSeconds': 'spec.template.spec.deletion.nodeDrainTimeoutSeconds',
};

/** Writes the objects of one Cluster's topology. */
export class Generator {
  readonly #blueprint: Blueprint;
  readonly #baselines: Baselines;
  readonly #pass: Pass;

  constructor(blueprint: Blueprint, baselines: Baselines, pass: Pass) {
    this.#blueprint = blueprint;
    this.#baselines = baselines;
    this.#pass = pass;
  }

  /** The object that a template stands for, such as a DockerCluster for a DockerClusterTemplate. */
  instantiate({ template, content }: Rendered, name: string): Promise<KubeObject> {
    return this.#pass.create({
      ...this.#blank(template.apiVersion, template.kind.replace(/Template$/, ''), name),
      spec: content,
    });
  }

  async controlPlane(version: string): Promise<KubeObject> {
    const member = this.#blueprint.controlPlane;
    const { template, content } = this.#required(member, 'kubeadm', version);
    const { live, entry } = member;
    const object =
      live ??
      this.#blank(template.apiVersion, template.kind.replace(/Template$/, ''), this.#nameOf(member, 'group'));
    const machine = await this.#rotated(member, 'machine', version);
    const present = objectAt(live, 'spec') ?? {};
    const spec = patchBetween(present, this.#baselines.get(live?.metadata.uid) ?? {}, content);
    const forced = applyMergePatch(
      { spec: { version, replicas: entry.replicas, rollout: entry.rollout } },
      machine ? nested(pathsOf(object).controlPlaneTemplate, referenceTo(machine, object)) : {},
    );
    const written = await this.#force(patched(object, { spec }), forced);
    this.#baselines.set(written.metadata.uid, content);
    return written;
  }

  async worker(member: Member, version: string): Promise<void> {
    const { cluster } = this.#blueprint;
    const { list = 'machineDeployments', entry, defaults, live } = member;
    const { kind } = WORKER_SORTS[list].type;
    const clusterName = cluster.metadata.name;
    const object = live ?? this.#blank(cluster.apiVersion, kind, this.#nameOf(member, 'group'));
    const { metadata, matchLabels } = metadataOf(this.#blueprint, member);
    const isPool = list === 'machinePools';
    const referenceFor = async (use: Use) => {
      const target = await (isPool
        ? this.#poolPart(member, use, version)
        : this.#rotated(member, use, version));
      return target && referenceTo(target, object);
    };
    const machine = {
      clusterName,
      version,
      infrastructureRef: await referenceFor('machine'),
      bootstrap: { configRef: await referenceFor('kubeadm') },
    };
    const selector = isPool || live ? objectAt(live, 'spec.selector') : { matchLabels };
    const handed = Object.entries(HANDED_DOWN).map(([field, path]) => {
      const value = valueAt(entry, field) ?? valueAt(defaults, field);
      return value === undefined ? {} : nested(path, value);
    });
    const own = { metadata, spec: { clusterName, selector, template: { metadata, spec: machine } } };
    await this.#force(object, handed.reduce(applyMergePatch, own));
  }

  /** Deletes the generated templates that nothing is built from any longer. */
  async sweep(): Promise<void> {
    const id = refTo(this.#blueprint.cluster);
    const users = [KubeadmKind.controlPlane, Kind.machineDeployment, Kind.machineSet].flatMap((type) =>
      this.#pass.find(Index.inCluster(type, id)),
    );
    const inUse = users
      .flatMap((user) => [machineTemplateOf(user), bootstrapTemplateOf(user)])
      .filter((ref) => ref !== undefined);
    const kept = new Set(inUse.map(objectKey));
    for (const index of new Set(inUse.map((ref) => Index.inCluster(ref, id)))) {
      for (const template of this.#pass.find(index)) {
        const unused =
          Label.topologyOwned in (template.metadata.labels ?? {}) && !kept.has(objectKey(refTo(template)));
        if (unused) await this.#pass.delete(template);
      }
    }
  }

  /** A change of content makes a new template under a new name, even when it goes back to an earlier one. */
  async #rotated(member: Member, use: Use, version: string): Promise<KubeObject | undefined> {
    const rendered = renderMember(this.#blueprint, member, use, version, this.#pass);
    if (!rendered) return undefined;
    const { template, content } = rendered;
    const current = this.#pass.get(templateInUse(member, use));
    const metadata = objectAt(template, 'spec.template.metadata');
    const isSame =
      current?.kind === template.kind &&
      sameJson(objectAt(current, 'spec.template.metadata') ?? {}, metadata ?? {}) &&
      sameJson(contentOf(current, this.#baselines), content);
    if (isSame) return current;
    const name = this.#nameOf({ ...member, live: undefined }, use);
    const blank = this.#blank(template.apiVersion, template.kind, name);
    const { [Annotation.lastApplied]: _lastApplied, ...annotations } = template.metadata.annotations ?? {};
    const created = await this.#pass.create({
      ...blank,
      metadata: {
        ...blank.metadata,
        annotations: { ...annotations, [Annotation.clonedFrom]: template.metadata.name },
      },
      spec: { template: { metadata, spec: content } },
    });
    this.#baselines.set(created.metadata.uid, content);
    return created;
  }

  /** A pool has objects of its own in place of templates, and keeps them. */
  async #poolPart(member: Member, use: Use, version: string): Promise<KubeObject> {
    return (
      this.#pass.get(templateInUse(member, use)) ??
      this.instantiate(this.#required(member, use, version), this.#nameOf(member, use))
    );
  }

  #required(member: Member, use: Use, version: string): Rendered {
    const rendered = renderMember(this.#blueprint, member, use, version, this.#pass);
    if (!rendered) throw new Stall(`the class names no ${use} template for ${member.name}`);
    return rendered;
  }

  /** Like a forced apply: it reverts edits to these fields, drops those it no longer sets, and leaves the rest. */
  async #force(object: KubeObject, fields: JsonObject): Promise<KubeObject> {
    const note = `fields of ${objectKey(refTo(object))}`;
    const before: JsonObject = JSON.parse(String(this.#pass.notes.get(note) ?? '{}'));
    const written = await this.#pass.put(
      patched(patched(object, abandonedFields(object, before, fields)), fields),
    );
    this.#pass.notes.set(note, JSON.stringify(fields));
    return written;
  }

  #nameOf(member: Member, part: Use | 'group'): string {
    return nameOf(this.#blueprint, member, part, this.#pass);
  }

  #blank(apiVersion: string, kind: string, name: string): KubeObject {
    const { name: cluster, namespace } = this.#blueprint.cluster.metadata;
    return {
      apiVersion,
      kind,
      metadata: { name, namespace, labels: { [Label.cluster]: cluster, [Label.topologyOwned]: '' } },
    };
  }
}
