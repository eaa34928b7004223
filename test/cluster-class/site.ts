import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { classSpec, planEdit, Site, topology } from '../cluster-api/site.js';

const withoutShop = (site) => site.drop('Cluster', 'shop');

/** The example's class with one cluster, `staging`: a control plane of one, `web` of two and `batch` of one. */
export const staging = (...edits) => new Site('cluster-class').edit(withoutShop, ...edits);

export const all =
  (...edits) =>
  (site) =>
    site.edit(...edits);

export const plan = (edit?, { both, ...options } = {}) =>
  planEdit('cluster-class', edit, { ...options, both: all(withoutShop, both) });

/** The whole plan from old and new files, between which hidden text can be compared. */
export function planFromFiles(edit, both) {
  const { inputs } = staging(both, edit);
  return makePlan(inputs.desired, snapshotFrom(staging(both).inputs, inputs));
}

/** Who rolls, as `{web: 'certain'}`. */
export const rollsOf = ({ steps }) =>
  Object.fromEntries(
    steps
      .filter(({ kind }) => kind === 'nodes.rollout')
      .map(({ group, certainty }) => [group ?? 'control plane', certainty]),
  );

export const entry = (index) => (site) => topology(site).workers.machineDeployments[index];
export const workerClass = (site) => classSpec(site).workers.machineDeployments[0];
export const clusterMetadata = (site) => site.get('Cluster').metadata;

const FOR_WORKERS = { machineDeploymentClass: { names: ['general'] } };
const TARGETS = {
  bootstrap: ['KubeadmConfigTemplate', FOR_WORKERS],
  machines: ['DockerMachineTemplate', FOR_WORKERS],
  controlPlane: ['KubeadmControlPlaneTemplate', { controlPlane: true }],
};

/** Adds a patch of one operation, whose path is under `/spec/template/spec`. `add` is the default. */
export const patching =
  (target, path, operation, fields = {}) =>
  (site) => {
    const [kind, matchResources] = TARGETS[target];
    const selector = { apiVersion: site.get(kind).apiVersion, kind, matchResources };
    const jsonPatches = [{ op: 'add', path: `/spec/template/spec/${path}`, ...operation }];
    const { patches } = classSpec(site);
    const name = `extra-${patches.length}`;
    patches.push(structuredClone({ name, definitions: [{ selector, jsonPatches }], ...fields }));
  };

export const fromVariable = (variable) => ({ valueFrom: { variable } });
export const fromTemplate = (template) => ({ valueFrom: { template } });

export const define = (name, openAPIV3Schema) => (site) =>
  classSpec(site).variables.push(structuredClone({ name, schema: { openAPIV3Schema } }));

export const give = (name, value) => (site) => {
  topology(site).variables = [...(topology(site).variables ?? []), { name, value }];
};

export const SCHEDULER = 'kubeadmConfigSpec/clusterConfiguration/scheduler/extraArgs';
export const missingParent = patching('controlPlane', SCHEDULER, { value: [{ name: 'v', value: '2' }] });
