import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { expand } from '../../src/inputs/variables.js';
import { parseYaml, sourceOf } from '../../src/inputs/yaml.js';
import { systemClock } from '../../src/support/clock.js';

export const PASSWORD = 'hunter2-the-bmc-password';

/** Fails any test that would leave this machine. */
export const noNetwork = {
  clock: systemClock,
  route(url) {
    throw new Error(`a test tried to reach ${url}`);
  },
};

const minorOf = (version) => Number(version.split('.')[1]);

function crd(group, kind, versions, storage) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, labels: { [`example.test/has-${versions[0]}`]: 'listed' } },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: versions.map((name) => ({ name, served: true, storage: name === storage, schema })),
    },
  };
}

function deployment(namespace, name, container) {
  const labels = { app: name };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name },
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  };
}

const namespace = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
const clusterRole = (name, verbs) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  metadata: { name },
  rules: [{ apiGroups: ['core.example.test'], resources: ['widgets'], verbs }],
});

/** Widgets move from v1alpha4 through v1beta1 to v1beta2, as Cluster API's own kinds did. */
function core(version, { webhook }) {
  const minor = minorOf(version);
  const versions = [minor < 11 && 'v1alpha4', 'v1beta1', minor >= 10 && 'v1beta2'].filter(Boolean);
  const hook = {
    name: 'widgets.core.example.test',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: webhook,
    rules: [
      {
        apiGroups: ['core.example.test'],
        apiVersions: ['*'],
        resources: ['widgets'],
        operations: ['CREATE', 'UPDATE'],
      },
    ],
  };
  return [
    namespace('capi-system'),
    crd('core.example.test', 'Widget', versions, minor < 11 ? 'v1beta1' : 'v1beta2'),
    clusterRole('capi-manager', minor < 11 ? ['get'] : ['get', 'list']),
    ...(minor < 11 ? [clusterRole('capi-retired', ['get'])] : []),
    deployment('capi-system', 'capi-controller-manager', {
      name: 'manager',
      image: `registry.example/cluster-api/controller:${version}`,
      args: ['--leader-elect', '--feature-gates=ClusterTopology=${CLUSTER_TOPOLOGY:=false}'],
    }),
    ...(webhook && minor >= 11
      ? [
          {
            apiVersion: 'admissionregistration.k8s.io/v1',
            kind: 'ValidatingWebhookConfiguration',
            metadata: { name: 'capi-validating' },
            webhooks: [hook],
          },
        ]
      : []),
  ];
}

function tinkerbell(version) {
  return [
    deployment('capt-system', 'capt-controller-manager', {
      name: 'manager',
      image: `registry.example/tinkerbell/capt:${version}`,
      args: ['--bmc-password=${BMC_PASSWORD}'],
      env: [{ name: 'BMC_PASSWORD', value: '${BMC_PASSWORD}' }],
    }),
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: 'capt-system', name: 'capt-credentials' },
      stringData: { password: '${BMC_PASSWORD}' },
    },
  ];
}

function certManager(version) {
  return [
    namespace('cert-manager'),
    crd('certificates.example.test', 'Seal', ['v1'], 'v1'),
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: 'kube-system', name: 'seals' },
      data: { version },
    },
    deployment('cert-manager', 'cert-manager', {
      name: 'controller',
      image: `registry.example/jetstack/controller:${version}`,
    }),
  ];
}

const series = (major, minors, newContractFrom) =>
  minors.map((minor) => ({ major, minor, contract: minor < newContractFrom ? 'v1beta1' : 'v1beta2' }));

const PROJECTS = {
  'cluster-api': {
    entry: { name: 'cluster-api', type: 'CoreProvider' },
    namespace: 'capi-system',
    components: core,
    versions: ['v1.6.3', 'v1.9.4', 'v1.9.11', 'v1.10.10', 'v1.11.2', 'v1.12.0-rc.1'],
    series: series(1, [6, 7, 8, 9, 10, 11, 12], 11),
  },
  'infrastructure-tinkerbell': {
    entry: { name: 'tinkerbell', type: 'InfrastructureProvider' },
    namespace: 'capt-system',
    components: tinkerbell,
    versions: ['v0.6.1', 'v0.6.4', 'v0.7.0'],
    series: series(0, [6, 7], 7),
  },
  'cert-manager': {
    namespace: 'cert-manager',
    components: certManager,
    versions: ['v1.14.4', 'v1.18.2', 'v1.19.1', 'v1.20.2'],
    series: [],
  },
};

const asYaml = (objects) => objects.map((object) => stringify(object, { lineWidth: 0 })).join('---\n');

/** A folder with a repository for each provider and for cert-manager, and a clusterctl.yaml that names them all. */
export function makeSite({ webhook = undefined, settings = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'refit-providers-'));
  const write = (path, text) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
    return join(folder, path);
  };
  for (const [label, project] of Object.entries(PROJECTS)) {
    const metadata = {
      apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
      kind: 'Metadata',
      releaseSeries: project.series,
    };
    for (const version of project.versions) {
      write(`${label}/${version}/components.yaml`, asYaml(project.components(version, { webhook })));
      write(`${label}/${version}/metadata.yaml`, stringify(metadata));
    }
  }
  const url = (label) => join(folder, label, 'latest', 'components.yaml');
  const providers = Object.entries(PROJECTS).flatMap(([label, { entry }]) =>
    entry ? { ...entry, url: url(label) } : [],
  );
  const configure = (more, name = 'clusterctl.yaml') =>
    write(
      name,
      stringify({
        providers,
        ...more,
        'cert-manager': { url: url('cert-manager'), ...more['cert-manager'] },
      }),
    );
  const config = configure(settings);
  const env = { HOME: folder, XDG_CONFIG_HOME: folder, BMC_PASSWORD: PASSWORD, CLUSTER_TOPOLOGY: 'true' };
  return {
    folder,
    config,
    env,
    write,
    configure,
    clusterctl: { path: config, env, network: noNetwork },
    remove: (path = '') => rmSync(join(folder, path), { recursive: true }),
  };
}

/** The objects that `clusterctl init` leaves behind for these versions, by label. */
export function installed(versions) {
  return Object.entries(versions).flatMap(([label, version]) => {
    const { entry, components, namespace: home } = PROJECTS[label];
    const { text } = expand(sourceOf(asYaml(components(version, {})), label), {
      BMC_PASSWORD: PASSWORD,
      CLUSTER_TOPOLOGY: 'true',
    });
    const objects = parseYaml(text, label);
    if (!objects.some(({ kind }) => kind === 'Namespace')) objects.unshift(namespace(home));
    if (entry) {
      objects.push({
        apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
        kind: 'Provider',
        metadata: { namespace: home, name: label },
        providerName: entry.name,
        type: entry.type,
        version,
      });
    }
    const labels = entry
      ? { 'cluster.x-k8s.io/provider': label }
      : { 'clusterctl.cluster.x-k8s.io/core': label };
    for (const object of objects) {
      object.metadata.labels = { ...object.metadata.labels, 'clusterctl.cluster.x-k8s.io': '', ...labels };
      if (!entry)
        object.metadata.annotations = { 'cert-manager.clusterctl.cluster.x-k8s.io/version': version };
      if (object.kind === 'Deployment')
        object.status = { replicas: 1, conditions: [{ type: 'Available', status: 'True' }] };
      if (object.kind === 'CustomResourceDefinition') {
        object.status = { storedVersions: [object.spec.versions.find(({ storage }) => storage).name] };
      }
    }
    return objects;
  });
}
