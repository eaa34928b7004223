import { createHash, generateKeyPairSync, sign } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { gatherReleaseInputs } from '../../src/engine/release.js';
import { chartName } from '../../src/helm/helm.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan } from '../../src/planner/planner.js';
import { SIGNATURE, signedText } from '../../src/repository/release/signature.js';
import { StandInHelm } from '../../src/simulator/helm.js';
import { applyMergePatch } from '../../src/support/json.js';
import { minimalCrd } from '../crds/definitions.js';
import { noNetwork } from '../providers/site.js';
import { crdsIn } from '../stack/charts.js';
import { bundles as stackBundles } from '../stack/fixtures.js';
import { install } from '../stack/site.js';
import { filesOf, hostsOf } from '../support/fleet-files.js';
import { releaseObjects } from '../support/seed.js';
import { memoryWorld } from '../support/world.js';

/** By version, the number of its Bundles. From 100 the stack's chart is `tinkerbell`. */
const NUMBERS = { 'v0.20.4': 60, 'v0.21.0': 70, 'v0.24.6': 90, 'v0.24.7': 95, 'v0.25.0': 100 };
export const [OLD, NEW] = ['v0.24.6', 'v0.25.0'];

const keys = generateKeyPairSync('ec', { namedCurve: 'P-256' });
export const publicKey = keys.publicKey.export({ type: 'spki', format: 'der' }).toString('base64');

const EKSA = 'anywhere.eks.amazonaws.com';
const object = (apiVersion, kind, namespace, name, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { namespace, name },
  ...rest,
});

function deployment(namespace, name, container) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'manager', ...container }] } };
  return object('apps/v1', 'Deployment', namespace, name, {
    spec: { replicas: 1, selector: { matchLabels: labels }, template },
  });
}

/** By its key in the Bundles: its label, its namespace, and its image's name. */
const PARTS = {
  certManager: ['cert-manager', 'cert-manager', 'cert-manager-controller'],
  clusterAPI: ['cluster-api', 'capi-system', 'cluster-api-controller', 'CoreProvider', 'cluster-api'],
  bootstrap: [
    'bootstrap-kubeadm',
    'capi-kubeadm-bootstrap-system',
    'kubeadm-bootstrap-controller',
    'BootstrapProvider',
    'kubeadm',
  ],
  controlPlane: ['control-plane-kubeadm'],
  etcdadmBootstrap: ['bootstrap-etcdadm-bootstrap'],
  etcdadmController: ['bootstrap-etcdadm-controller'],
  tinkerbell: ['infrastructure-tinkerbell'],
};
const INSTALLED = Object.values(PARTS).filter(([, namespace]) => namespace);

const partVersion = (release) => `v1.${release.split('.')[1]}.0+${NUMBERS[release]}`;
const builtImage = (name, release) => `registry.example/eksa/${name}:${release}-eks-a-${NUMBERS[release]}`;

function componentsOf(
  [label, namespace = 'unused', name = label],
  image = `upstream.example/${name}:dev`,
  ttl = '${KUBEADM_BOOTSTRAP_TOKEN_TTL:=15m}',
  topology = '${CLUSTER_TOPOLOGY:=false}',
) {
  const args =
    {
      'bootstrap-kubeadm': [`--bootstrap-ttl=${ttl}`],
      'cluster-api': [`--feature-gates=ClusterTopology=${topology},RuntimeSDK=false`],
    }[label] ?? [];
  return [
    object('v1', 'Namespace', undefined, namespace),
    deployment(namespace, `${label}-manager`, { image, args }),
  ];
}

function controllerOf(release, env = []) {
  const fields = release === NEW ? { kept: {}, added: {} } : { kept: {}, dropped: {} };
  const crd = minimalCrd(EKSA, 'v1alpha1', 'SnowIPPool');
  const properties = Object.fromEntries(Object.keys(fields).map((name) => [name, { type: 'string' }]));
  crd.spec.versions[0].schema = {
    openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } },
  };
  return [
    object('v1', 'Namespace', undefined, 'eksa-system'),
    deployment('eksa-system', 'eksa-controller-manager', { image: builtImage('controller', release), env }),
    crd,
  ];
}

/** By path, what `eksctl anywhere download artifacts` would make of a small made-up release. */
export function releaseFiles(release, { base = 'downloads', edit = {}, more = {} } = {}) {
  const number = NUMBERS[release];
  const [{ spec, ...head }, , ...distributions] = releaseObjects(release, number, ['1.33', '1.34']);
  const files = {};
  const add = (path, objects) => {
    files[path] = more[path] ?? objects.map((each) => stringify(each, { lineWidth: 0 })).join('---\n');
    return `${base}/${path}`;
  };
  const parts = Object.entries(PARTS).map(([key, part]) => {
    const components = { uri: add(`1.33/${part[0]}/components.yaml`, componentsOf(part)) };
    const controller = { uri: builtImage(part[2] ?? part[0], release) };
    const file = key === 'certManager' ? { manifest: components } : { components };
    return [key, { version: partVersion(release), ...file, ...(key !== 'tinkerbell' && { controller }) }];
  });
  const eksa = { components: { uri: add('1.33/controller/eksa-components.yaml', controllerOf(release)) } };
  const management = [
    stackBundles(number, release).spec.versionsBundles[0],
    Object.fromEntries(parts),
    { eksa },
  ];
  const versionsBundles = spec.versionsBundles.map((entry, index) => {
    const { kubeVersion: minor, eksD } = entry;
    const addresses = {
      components: add(`${minor}/eks-distro/crd.yaml`, [
        minimalCrd('distro.eks.amazonaws.com', 'v1alpha1', 'Release', false),
      ]),
      manifestUrl: add(`${minor}/eks-distro/${eksD.name}.yaml`, [distributions[index]]),
    };
    const upgrader = { upgrader: { uri: builtImage('upgrader', release) } };
    return [...management, { eksD: addresses, upgrader }].reduce(applyMergePatch, entry);
  });
  const bundles = { ...head, metadata: { name: head.metadata.name }, spec: { ...spec, versionsBundles } };
  const signature = sign('sha256', Buffer.from(signedText(bundles)), keys.privateKey).toString('base64');
  bundles.metadata.annotations = { [SIGNATURE]: signature };
  const bundleManifestUrl = add('bundle-release.yaml', [applyMergePatch(bundles, edit)]);
  const releases = Object.keys(NUMBERS).map((version) => ({
    version,
    bundleManifestUrl,
    date: '2026-01-01',
    gitCommit: 'c0ffee',
  }));
  add('manifest.yaml', [{ apiVersion: `${EKSA}/v1alpha1`, kind: 'Release', spec: { releases } }]);
  return { files, bundles };
}

export function writeRelease(parent, release, options = {}) {
  const folder = join(
    parent,
    createHash('sha256')
      .update(JSON.stringify([release, options]))
      .digest('hex')
      .slice(0, 8),
  );
  for (const [path, text] of Object.entries(releaseFiles(release, options).files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

/** What upstream's CLI leaves of a release's management components. */
export function installedObjects(release, controllerEnv = []) {
  const version = partVersion(release);
  const parts = INSTALLED.flatMap((part) => {
    const [label, namespace, image, type, providerName] = part;
    const objects = componentsOf(part, builtImage(image, release), '120m', 'false');
    if (type)
      objects.push(
        object('clusterctl.cluster.x-k8s.io/v1alpha3', 'Provider', namespace, label, {
          providerName,
          type,
          version,
        }),
      );
    const metadata = {
      labels: {
        'clusterctl.cluster.x-k8s.io': '',
        [type ? 'cluster.x-k8s.io/provider' : 'clusterctl.cluster.x-k8s.io/core']: label,
      },
      ...(!type && { annotations: { 'cert-manager.clusterctl.cluster.x-k8s.io/version': version } }),
    };
    return objects.map((each) => applyMergePatch(each, { metadata }));
  });
  return [...parts, ...controllerOf(release, controllerEnv)];
}

/** A management cluster and a workload cluster, each at the release that is given for it. */
export function siteFiles({ mgmt = OLD, edge = OLD } = {}) {
  const clusters = [
    { name: 'mgmt', manager: 'mgmt', controlPlane: { count: 1 }, groups: [] },
    { name: 'edge', controlPlane: { count: 1, pool: 'edge' }, groups: [] },
  ].filter(({ name }) => name === 'mgmt' || edge);
  return filesOf({ clusters, hosts: hostsOf({ cp: 2, edge: 2 }) }).map(({ file, text }) => ({
    file,
    text: text.replace(
      /^ {2}kubernetesVersion:/m,
      `  eksaVersion: ${file === 'mgmt.yaml' ? mgmt : edge}\n$&`,
    ),
  }));
}

export async function site(
  directory,
  { files = siteFiles(), hasStack = true, objects = installedObjects(OLD) } = {},
) {
  const world = await memoryWorld({
    files,
    objects: [...objects, stackBundles(NUMBERS[OLD], OLD)],
    minutesPerHost: 1,
  });
  const helmFor = (api) =>
    new StandInHelm(api, world.clock, ({ chart }) => crdsIn(chartName(chart), chart.version));
  if (hasStack)
    for (const name of ['tinkerbell-crds', 'stack']) await install(helmFor(world.api), name, NUMBERS[OLD]);
  const options = (api) => ({
    helm: helmFor(api),
    releaseDirectory: directory,
    backupDirectory: join(directory, 'backups'),
  });
  return {
    world,
    options,
    planFor: (request = {}, given = []) => planRelease(world.api, { directory, ...request }, given),
  };
}

export async function planRelease(api, request, files = []) {
  const inputs = inputsFrom(files);
  const snapshot = await observeCluster(api, inputs, { providers: true });
  const release = await gatherReleaseInputs(
    { version: NEW, publicKey, network: noNetwork, ...request },
    snapshot,
    api,
  );
  return makePlan(inputs.desired, snapshot, { release });
}
