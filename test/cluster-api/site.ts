import { readdirSync, readFileSync } from 'node:fs';
import { parseAllDocuments, stringify } from 'yaml';
import { inGeneration } from '../../src/api/conversion.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { planClusterApi } from '../../src/managers/cluster-api/planner.js';
import { planClusterClass } from '../../src/managers/cluster-class/planner.js';
import { readFleet } from '../../src/model/fleet.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { DEFAULT_POLICY } from '../../src/plan/policy.js';

export const GENERATIONS = ['v1beta1', 'v1beta2'] as const;

/** One side of an example, as objects that a test can edit. */
export class Site {
  objects;
  csv;

  constructor(example, side = 'current') {
    const folder = new URL(`../../examples/${example}/${side}/`, import.meta.url);
    const read = (extension) =>
      readdirSync(folder)
        .filter((name) => name.endsWith(extension))
        .map((name) => readFileSync(new URL(name, folder), 'utf8'));
    this.objects = read('.yaml').flatMap((text) => parseAllDocuments(text).map((each) => each.toJS()));
    [this.csv] = read('.csv');
  }

  /** The first of that kind, unless it is named. */
  get(kind, name?) {
    return this.objects.find(
      (each) => each.kind === kind && (name ?? each.metadata.name) === each.metadata.name,
    );
  }

  copy(kind, name, newName) {
    const copy = structuredClone(this.get(kind, name));
    copy.metadata.name = newName;
    this.objects.push(copy);
    return copy;
  }

  drop(kind, name?) {
    const dropped = this.get(kind, name);
    this.objects = this.objects.filter((each) => each !== dropped);
  }

  in(generation) {
    this.objects = this.objects.map((each) => inGeneration(each, generation));
    return this;
  }

  edit(...edits) {
    for (const edit of edits) edit?.(this);
    return this;
  }

  get yaml() {
    return this.objects.map((each) => stringify(each, { aliasDuplicateObjects: false })).join('---\n');
  }

  get files() {
    return [
      { file: 'site.yaml', text: this.yaml },
      ...(this.csv ? [{ file: 'hardware.csv', text: this.csv }] : []),
    ];
  }

  get inputs() {
    return inputsFrom(this.files);
  }
}

/** Plans `edit` to an example. `both` edits the old and the new files, `old` the old ones, `live` the snapshot. */
export function planEdit(example, edit?, { both, old, live, generation, ...options } = {}) {
  const desired = new Site(example).edit(both, edit);
  const { inputs } = desired;
  const snapshot = JSON.parse(
    JSON.stringify(snapshotFrom(new Site(example).edit(both, old).in(generation).inputs, inputs)),
  );
  const all = (kind) => snapshot.objects.filter((each) => each.kind === kind);
  live?.({
    snapshot,
    all,
    get: (kind, name) => all(kind).find((each) => !name || each.metadata.name === name),
  });
  const context = {
    desired: inputs.desired,
    snapshot,
    fleet: readFleet(snapshot.objects),
    policy: DEFAULT_POLICY,
    pruneHardware: false,
    allowCreate: false,
    ...options,
  };
  const parts = [planClusterApi(context), planClusterClass(context)];
  const [clusters, steps, findings] = ['clusters', 'steps', 'findings'].map((key) =>
    parts.flatMap((part) => part[key]),
  );
  const roundsOf = (name?) => clusters.find((cluster) => !name || cluster.name === name)?.rounds ?? [];
  return {
    clusters,
    steps,
    findings,
    roundsOf,
    errors: findings.filter(({ severity }) => severity === 'error').map(({ code }) => code),
    codes: findings.map(({ code }) => code),
    /** Who rolls, as `{web: 'certain'}`. */
    rolls: (name?) =>
      Object.fromEntries(
        roundsOf(name)
          .flatMap(({ groups }) => groups.filter(({ roll }) => roll))
          .map(({ target, roll }) => [target.group ?? 'control plane', roll.certainty]),
      ),
    lineOf: (finding) => desired.yaml.split('\n')[finding.location.line - 1].trim(),
  };
}

export const controlPlane = (site) => site.get('KubeadmControlPlane').spec;
export const workers = (site) => site.get('MachineDeployment').spec;
export const workerTemplate = (site) =>
  site.get('TinkerbellMachineTemplate', 'edge-workers').spec.template.spec;
export const bootstrap = (site) => site.get('KubeadmConfigTemplate').spec.template.spec;
export const topology = (site, name = 'staging') => site.get('Cluster', name).spec.topology;
export const classSpec = (site) => site.get('ClusterClass').spec;

/** An edit that assigns fields to a part of the site. */
export const set = (part, fields) => (site) => Object.assign(part(site), structuredClone(fields));

export const upgradeTo = (version) => (site) => {
  controlPlane(site).version = version;
  workers(site).template.spec.version = version;
};

export const addGroup = (name, replicas) => (site) => {
  const { spec } = site.copy('MachineDeployment', 'edge-workers', name);
  spec.replicas = replicas;
  spec.selector.matchLabels.pool = name;
  spec.template.metadata.labels.pool = name;
};

/** A second class, `next`, with a machine template of its own for the workers. */
export function addClass(site) {
  site.copy('DockerMachineTemplate', 'standard-general', 'next-general').spec.template.spec.preLoadImages = [
    'other:1',
  ];
  site.copy(
    'ClusterClass',
    'standard',
    'next',
  ).spec.workers.machineDeployments[0].infrastructure.templateRef.name = 'next-general';
}
