import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { planEksAnywhere } from '../../src/managers/eks-anywhere/planner.js';
import { readFleet } from '../../src/model/fleet.js';
import { describeSelector } from '../../src/model/selector.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { DEFAULT_POLICY } from '../../src/plan/policy.js';
import { diffFields } from '../../src/support/fields.js';

const example = (name) =>
  readFileSync(new URL(`../../examples/upgrade/current/${name}`, import.meta.url), 'utf8');
export const CLUSTER_YAML = example('cluster.yaml');
export const HARDWARE = { file: 'hardware.csv', text: example('hardware.csv') };
const DOCUMENTS = parseAllDocuments(CLUSTER_YAML).map((document) => document.toJS());
const API_VERSION = 'anywhere.eks.amazonaws.com/v1alpha1';

export const imageFor = (minor) =>
  `https://images.example.com/ubuntu-2404-kube-${minor.replace('.', '-')}.gz`;

export const kubelet = (settings) => ({
  kubeletConfiguration: { kind: 'KubeletConfiguration', ...settings },
});

export const workflow = (image, action = 'registry.example.com/image2disk') => ({
  template: {
    name: 'custom',
    version: '0.1',
    global_timeout: 6000,
    tasks: [
      {
        name: 'install',
        worker: '{{.device_1}}',
        actions: [{ name: 'stream', image: action, timeout: 600, environment: { IMG_URL: image } }],
      },
    ],
  },
});

/** The example cluster's documents, with short ways to edit them. */
function filesOf(documents) {
  const find = (kind, name) => documents.find((one) => one.kind === kind && one.metadata.name === name);
  const cluster = find('Cluster', 'prod').spec;
  const files = {
    documents,
    find,
    cluster,
    controlPlane: cluster.controlPlaneConfiguration,
    datacenter: find('TinkerbellDatacenterConfig', 'prod').spec,
    group: (name) => cluster.workerNodeGroupConfigurations.find((group) => group.name === name),
    machine: (name) => find('TinkerbellMachineConfig', `prod-${name}`).spec,
    machines: () =>
      documents.filter(({ kind }) => kind === 'TinkerbellMachineConfig').map(({ spec }) => spec),
    add: (kind, name, spec) => documents.push({ apiVersion: API_VERSION, kind, metadata: { name }, spec }),
    drop: (kind, name) => documents.splice(documents.indexOf(find(kind, name)), 1),
    addGroup(name, count, machine = 'general') {
      const machineGroupRef = { kind: 'TinkerbellMachineConfig', name: `prod-${machine}` };
      cluster.workerNodeGroupConfigurations.push({ name, count, machineGroupRef });
    },
    keepGroups(...names) {
      cluster.workerNodeGroupConfigurations = cluster.workerNodeGroupConfigurations.filter(({ name }) =>
        names.includes(name),
      );
    },
    /** Moves the image from the datacenter to every machine config. */
    imagePerMachine() {
      for (const machine of files.machines()) machine.osImageURL = files.datacenter.osImageURL;
      delete files.datacenter.osImageURL;
    },
    upgrade(minor, ...except) {
      cluster.kubernetesVersion = minor;
      const kept = except.map(files.machine);
      for (const spec of [files.datacenter, ...files.machines()]) {
        if (spec.osImageURL && !kept.includes(spec)) spec.osImageURL = imageFor(minor);
      }
    },
    newImage() {
      files.datacenter.osImageURL = files.datacenter.osImageURL.replace('.gz', '-b.gz');
    },
    useWorkflow(machine, name, spec = workflow(imageFor('1.33'))) {
      files.machine(machine).templateRef = { kind: 'TinkerbellTemplateConfig', name };
      files.add('TinkerbellTemplateConfig', name, spec);
    },
    inPlace() {
      for (const group of [files.controlPlane, ...cluster.workerNodeGroupConfigurations]) {
        group.upgradeRolloutStrategy = { type: 'InPlace' };
      }
    },
    /** Installs an EKS Anywhere release with these Kubernetes versions. */
    install(version, patches) {
      const name = `bundles-${version}`;
      const versionsBundles = patches.map((kubeVersion) => {
        const minor = kubeVersion.slice(1, 5);
        const channel = minor.replace('.', '-');
        return { kubeVersion: minor, eksD: { kubeVersion, channel, name: `kubernetes-${channel}-eks-9` } };
      });
      const installed = (kind, name, spec) => ({
        apiVersion: API_VERSION,
        kind,
        metadata: { name, namespace: 'eksa-system' },
        spec,
      });
      documents.push(
        installed('Bundles', name, { versionsBundles }),
        installed('EKSARelease', `eksa-${version.replaceAll('.', '-')}`, {
          bundlesRef: { name, namespace: 'eksa-system' },
        }),
      );
    },
  };
  return files;
}

/**
 * Plans an edit of the example cluster. `given` shapes both sides, `stored` only the old files, `edit` only
 * the new ones, and `live` the objects that the cluster is then found to hold.
 */
export function plan({ given, stored, edit, live, text, hopImages = [] }) {
  return planTexts(clusterFile(given, stored), text ?? clusterFile(given, edit), { live, hopImages });
}

/** The example's cluster file after these edits. */
export function clusterFile(...edits) {
  const documents = structuredClone(DOCUMENTS);
  for (const edit of edits) edit?.(filesOf(documents));
  return documents.map((one) => JSON.stringify(one)).join('\n---\n');
}

export function planTexts(currentText, desiredText, { live = undefined, hopImages = [] } = {}) {
  const inputs = inputsFrom([{ file: 'cluster.yaml', text: desiredText }]);
  const snapshot = snapshotFrom(inputsFrom([{ file: 'old.yaml', text: currentText }, HARDWARE]), inputs);
  if (live) {
    snapshot.assumed = false;
    snapshot.objects = JSON.parse(JSON.stringify(snapshot.objects));
    const get = (kind, name) =>
      snapshot.objects.find((one) => one.kind === kind && one.metadata.name === name);
    live(get, snapshot.objects);
  }
  const fleet = readFleet(snapshot.objects);
  const policy = { ...DEFAULT_POLICY, hopImages };
  const { clusters, findings } = planEksAnywhere({
    desired: inputs.desired,
    snapshot,
    fleet,
    policy,
    pruneHardware: false,
    allowCreate: false,
  });
  const rounds = clusters[0]?.rounds ?? [];
  const ofSeverity = (wanted) => findings.filter(({ severity }) => severity === wanted);
  return {
    clusters,
    findings,
    rounds,
    errors: ofSeverity('error'),
    errorCodes: ofSeverity('error').map(({ code }) => code),
    warningCodes: ofSeverity('warning').map(({ code }) => code),
    gate(round = 0) {
      const demands = rounds[round].gate([...fleet.hosts.values()].filter(({ owner }) => !owner));
      return Object.fromEntries(demands.map(({ selector, needed }) => [describeSelector(selector), needed]));
    },
  };
}

const label = ({ target }) => target.group ?? 'cp';
const byGroup = (round, describe) =>
  Object.fromEntries(
    round.groups.map((group) => [label(group), describe(group)]).filter(([, value]) => value),
  );

export const groupIn = (round, name) => round.groups.find((group) => label(group) === name);

/** `{gpu: 'roll machine bootstrap?'}`: what happens to each group that something happens to. `?` is possible. */
export function outcome(round) {
  const mark = (word, { certainty }) => (certainty === 'possible' ? `${word}?` : word);
  return byGroup(round, ({ roll, templates, replicas }) =>
    [
      replicas.from !== replicas.to && `${replicas.from}>${replicas.to}`,
      roll && mark('roll', roll),
      ...templates.map((one) =>
        mark(one.templateKind === 'KubeadmConfigTemplate' ? 'bootstrap' : 'machine', one),
      ),
    ]
      .filter(Boolean)
      .join(' '),
  );
}

export const everyGroup = (controlPlane, workers = controlPlane) => ({
  cp: controlPlane,
  general: workers,
  gpu: workers,
  storage: workers,
});

/** Each written field, as `Cluster/prod spec.kubernetesVersion`, with its new value. */
export function written(round) {
  return Object.fromEntries(
    round.writes.flatMap(({ object, before, after }) =>
      diffFields(before ?? {}, after).map(({ path, after }) => [
        `${object.kind}/${object.name} ${path}`,
        after,
      ]),
    ),
  );
}
