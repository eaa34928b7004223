import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { stackOptionsFor } from '../../src/engine/stack.js';
import { plan, readPlan } from '../../src/index.js';
import { EksaKind, Kind, KubeadmKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { runControllers } from '../../src/simulator/run.js';
import { minimalCrd, testCrds } from '../crds/definitions.js';
import { installed, makeSite, PASSWORD } from '../providers/site.js';
import { crdsIn, writeChart } from '../stack/charts.js';
import { bundles, cluster, controllers, datacenter, NAMESPACE, versionIn } from '../stack/fixtures.js';
import { install } from '../stack/site.js';
import { hasServerTools, installCrds, startApiServer } from '../support/api-server.js';
import { refit } from '../support/cli.js';
import { exampleFiles } from '../support/operator.js';
import { realWorld } from '../support/world.js';
import { knowKubeconfig, operatorOf } from './operator.js';
import { Search } from './search.js';

const search = new Search();
const secret = (name) => search.plant(name);
const quoted = (name) => JSON.stringify(secret(name));
const proxy = (name) => `http://robot:${encodeURIComponent(secret(name))}@proxy.example:3128`;
const decoded = (text) => Buffer.from(text, 'base64').toString();
const edited = (files, from, to) => files.map(({ file, text }) => ({ file, text: text.replace(from, to) }));

/** Gives each row a BMC password of its own. That of cp-01 differs from one side to the other. */
function withPasswords(text, side) {
  return text.replace(/^([\w-]+)(,.*,)example-password/gm, (_, host, between) => {
    const password = secret(host === 'cp-01' ? `${side} BMC password of cp-01` : `BMC password of ${host}`);
    return `${host}${between}"${password.replaceAll('"', '""')}"`;
  });
}

/** From the cluster, from a snapshot, from kubectl's output and from the old files. */
async function planEveryWay(operator, world, kinds) {
  await operator.run('snapshot --out snapshot.json');
  await operator.plan('-f desired --current snapshot.json', 'from-snapshot.json');
  await operator.plan('-f desired --current current', 'from-files.json');
  const text = await world.kubectl(['get', '-A', '-o', 'yaml', `${CLUSTER_API},${kinds}`]);
  operator.write('dump', [{ file: 'all.yaml', text }]);
  await operator.plan('-f desired --current dump', 'from-kubectl.json');
  return operator.plan('-f desired');
}

const CLUSTER_API =
  'clusters.cluster.x-k8s.io,kubeadmcontrolplanes,machinedeployments,machinesets,machines.cluster.x-k8s.io,kubeadmconfigtemplates,tinkerbellclusters,tinkerbellmachines,tinkerbellmachinetemplates,hardware,machines.bmc.tinkerbell.org';

function eksAnywhereFiles(side) {
  const settings = `  licenseToken: ${quoted(`${side} licence token`)}
  proxyConfiguration:
    httpProxy: ${proxy('HTTP proxy password')}
    httpsProxy: ${proxy('HTTPS proxy password')}
  managementCluster:`;
  return exampleFiles(`upgrade/${side}`, (text) =>
    withPasswords(text, side)
      .replace('  managementCluster:', settings)
      .replace('  tinkerbellIP:', '  hookImagesURLPath: http://192.0.2.3/hook\n$&')
      .replace(
        'https://images',
        `https://robot:${encodeURIComponent(secret('image server password'))}@images`,
      )
      .replace(/ {4}- name: (general|storage)\n(?: {6}.*\n)+/g, '')
      .replace(/count: \d/g, 'count: 1'),
  );
}

async function eksAnywhere() {
  const registry = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: NAMESPACE, name: 'registry-credentials' },
    stringData: { password: secret('registry password') },
  };
  const [current, desired] = ['current', 'desired'].map(eksAnywhereFiles);
  const world = await realWorld({ files: current, objects: [registry], workload: true });
  onTestFinished(world.stop);
  knowKubeconfig(world.workload, search);
  const operator = operatorOf(world, search);
  const get = (kind, name, namespace = NAMESPACE) => world.api.get({ ...kind, namespace, name });
  const patch = (ref, spec) => world.api.write({ verb: 'patch', ref, patch: { spec } });
  for (const name of ['cp-01', 'cp-04']) {
    await patch(
      { ...TinkerbellKind.hardware, namespace: NAMESPACE, name },
      { userData: `#cloud-config\njoin: ${secret(`userData of ${name}`)}` },
    );
  }
  operator.write('current', current);
  operator.write('desired', desired);
  await planEveryWay(
    operator,
    world,
    'secrets,clusters.anywhere.eks.amazonaws.com,tinkerbelldatacenterconfigs,tinkerbellmachineconfigs,bundles,eksareleases',
  );
  await operator.run('verify plan.json');
  await operator.run('apply plan.json --rehearse --report rehearsal.html');

  const faults = [
    ['hardware.csv:2', /",00:00:5e:00:53:21/, '"x,00:00:5e:00:53:21'],
    ['hardware.csv:2', '198.51.100.21,admin,', ''],
    ['hardware.csv:2', /admin,(".*"),(00:00:5e:00:53:21)/, 'admin,$2,$1'],
    ['hardware.csv', /^hostname,.*\n/, ''],
    ['cluster.yaml:7', /licenseToken: "(.*)"/, 'licenseToken: "$1" x: ['],
    ['cluster.yaml:7', /licenseToken: "(.*)"/, 'licenseToken: *$1'],
    ['cluster.yaml:7', /licenseToken: "(.*)"/, 'licenseToken: |$1'],
  ];
  for (const [where, from, to] of faults) {
    operator.write('faulty', edited(desired, from, to));
    const [spec, hardwareCsv] = desired.map(({ file }) => join(operator.cwd, 'faulty', file));
    const error = await plan({ files: [spec], hardwareCsv, current: [spec], variables: {} }).catch(
      (thrown) => thrown,
    );
    expect(error.message).toContain(where);
    // As a library's caller would log it, with its causes.
    search.read(`the error at ${where}`, inspect(error, { depth: null }));
  }
  for (const line of [
    'plan -f faulty',
    'show desired/hardware.csv',
    'status --kubeconfig desired/hardware.csv',
  ])
    await operator.run(line, 1);

  const spec = { ...EksaKind.cluster, namespace: 'default', name: 'prod' };
  const before = (await world.api.get(spec)).spec.proxyConfiguration;
  await patch(spec, {
    proxyConfiguration: { httpProxy: proxy("a colleague's proxy password").replace('3128', '8080') },
  });
  expect(await operator.run('verify plan.json -o json', 4)).toContain('httpProxy');
  expect(await operator.run('apply plan.json --auto-approve', 4)).toContain('httpProxy');
  await patch(spec, { proxyConfiguration: before });
  await world.runUntilIdle();
  // If this BMC had answered all along, apply would watch it for over a minute after its password changes.
  world.faults.refuseLogin('cp-01', await get(TinkerbellKind.bmc, 'bmc-cp-01'));
  await world.runUntilIdle();
  await operator.plan('-f desired');

  const refusals = [
    {
      group: '',
      resource: 'secrets',
      namespace: NAMESPACE,
      name: 'bmc-cp-02-auth',
      when: "object.metadata.name.startsWith('bmc-')",
      quote: 'string(object.data.password)',
    },
    {
      ...spec,
      resource: 'clusters',
      when: "object.spec.kubernetesVersion == '1.34'",
      quote: "object.spec.licenseToken + ' ' + object.spec.proxyConfiguration.httpProxy",
    },
  ];
  for (const refusal of refusals) {
    await operator.refusing(refusal, async () =>
      expect(await operator.apply('plan.json', '', 1)).toMatch(/refused|will not have/),
    );
  }
  await operator.run('status');
  await operator.apply('plan.json', '--json');
  await operator.run('status -o json');

  expect((await world.api.get(spec)).spec).toMatchObject({
    licenseToken: secret('desired licence token'),
    proxyConfiguration: before,
  });
  expect(decoded((await get(Kind.secret, 'bmc-cp-01-auth')).data.password)).toBe(
    secret('desired BMC password of cp-01'),
  );
  expect(decoded((await get(Kind.secret, 'bmc-gpu-04-auth')).data.password)).toBe(
    secret('BMC password of gpu-04'),
  );
  await operator.run('plan -f desired --detailed-exitcode');
  await world.stop();
}

/** The control plane changes in nothing but a secret. */
function clusterApiFiles(side) {
  const files = (indent, content) => `${indent}files: [{ path: /etc/site.conf, content: ${content} }]\n`;
  return exampleFiles('cluster-api/current', (text) =>
    withPasswords(text, side)
      .replace(
        '  kubeadmConfigSpec:\n',
        `$&${files('    ', quoted(`${side} control plane file`))}    preKubeadmCommands: ['enrol \${SITE_LOGIN}']\n`,
      )
      .replace(/^ {6}joinConfiguration:\n/m, `${files('      ', quoted(`${side} worker file`))}$&`)
      .replace(/replicas: \d/g, 'replicas: 1')
      .replace('"110"', side === 'desired' ? '"200"' : '$&'),
  );
}

async function clusterApi() {
  const variables = {
    SITE_LOGIN: search.know('template variable', secret('template variable').slice(0, 16)),
  };
  const [current, desired] = ['current', 'desired'].map(clusterApiFiles);
  const world = await realWorld({ files: current, variables });
  onTestFinished(world.stop);
  const operator = operatorOf(world, search, variables);
  operator.write('current', current);
  operator.write('desired', desired);
  const made = await planEveryWay(operator, world, 'secrets');
  const { metadata } = await world.api.get(made.bindings.key);
  search.know(`the key, in ${metadata.name}`, metadata.uid);
  expect(metadata.name).toBe('machines.cluster.x-k8s.io');

  const env = { KUBECONFIG: world.kubeconfig, ...variables };
  const reveal = (flags) => refit(`plan -f desired --reveal ${flags}`.split(' '), { cwd: operator.cwd, env });
  expect((await reveal('--out revealed.json')).stdout).toContain(secret('desired worker file').slice(0, 16));
  expect(await readPlan(join(operator.cwd, 'revealed.json'))).toEqual(made);
  expect(await reveal('-o json')).toMatchObject({ code: 1, stdout: '' });

  operator.write(
    'desired',
    edited(desired, quoted('desired worker file'), quoted('file edited after approval')),
  );
  for (const line of ['verify plan.json', 'apply plan.json --auto-approve'])
    expect(await operator.run(line, 4)).toContain('files[/etc/site.conf].content');
  operator.write('kept', desired);
  await operator.run('verify plan.json -f kept');
  operator.write('desired', desired);
  await operator.run('plan -f desired --no-variables --out raw.json');
  expect(await operator.run('verify raw.json')).toContain('The plan still holds, with');
  const unset = await refit(['verify', 'plan.json'], {
    cwd: operator.cwd,
    env: { KUBECONFIG: world.kubeconfig },
  });
  expect(unset.stderr).toContain('no value for 1 variable: SITE_LOGIN');
  const pinned = { name: 'edge-control-plane', namespace: 'metal', resource: 'kubeadmcontrolplanes' };
  const quote =
    'object.spec.kubeadmConfigSpec.preKubeadmCommands[0] + object.spec.kubeadmConfigSpec.files[0].content';
  await operator.refusing(
    { ...KubeadmKind.controlPlane, ...pinned, when: 'object.spec != oldObject.spec', quote },
    async () => expect(await operator.run('verify plan.json', 4)).toContain('will not have'),
  );
  await operator.apply('plan.json', '--json');

  const { spec } = await world.api.get({
    ...KubeadmKind.controlPlane,
    namespace: 'metal',
    name: 'edge-control-plane',
  });
  expect(spec.kubeadmConfigSpec).toMatchObject({
    files: [{ content: secret('desired control plane file') }],
    preKubeadmCommands: [`enrol ${variables.SITE_LOGIN}`],
  });
  const [workers] = await world.api.list(Kind.machineDeployment);
  const { name } = workers.spec.template.spec.bootstrap.configRef;
  const template = await world.api.get({ ...KubeadmKind.bootstrapTemplate, namespace: 'metal', name });
  expect(template.spec.template.spec.files).toMatchObject([{ content: secret('desired worker file') }]);
  await operator.run('plan -f desired --detailed-exitcode');
  await world.stop();
}

async function providersAndStack() {
  const server = await startApiServer({ crds: 'none' });
  onTestFinished(() => server.stop());
  await providers(server);
  await stack(server);
}

async function providers(server) {
  const { api } = server;
  const site = makeSite();
  onTestFinished(() => site.remove());
  const BMC_PASSWORD = search.know('new provider variable', secret('new provider variable').slice(0, 16));
  search.know('old provider variable', PASSWORD);
  const operator = operatorOf(server, search, {
    ...site.env,
    BMC_PASSWORD,
    GITHUB_TOKEN: secret('GitHub token'),
  });
  const objects = installed({
    'cluster-api': 'v1.11.2',
    'infrastructure-tinkerbell': 'v0.6.1',
    'cert-manager': 'v1.19.1',
  });
  const isCrd = ({ kind }) => kind === Kind.crd.kind;
  const ofClusterApi = testCrds('v1beta2', {}).filter(({ metadata }) => metadata.name.endsWith('.x-k8s.io'));
  await installCrds(api, [...ofClusterApi, ...objects.filter(isCrd)]);
  // kubectl leaves a second copy of each secret, in an annotation.
  const items = objects.filter((object) => !isCrd(object));
  await server.kubectl(['apply', '-f', '-'], {
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });
  const controllers = await runControllers(api, { minutesPerHost: 0.01 });
  try {
    await controllers.runUntilIdle();
    await operator.plan(`--infrastructure tinkerbell:v0.7.0 --config ${site.config}`);
    const env = { ...site.env, KUBECONFIG: server.kubeconfig, BMC_PASSWORD: 'edited after approval' };
    const line = ['apply', 'plan.json', '--auto-approve', '--config', site.config];
    expect(await refit(line, { cwd: operator.cwd, env })).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('BMC_PASSWORD has another value'),
    });
    await operator.apply('plan.json', `--config ${site.config}`);
  } finally {
    await controllers.stop();
  }
  const credentials = await api.get({ ...Kind.secret, namespace: 'capt-system', name: 'capt-credentials' });
  expect(decoded(credentials.data.password)).toBe(BMC_PASSWORD);
}

async function stack(server) {
  const { api, kubeconfig } = server;
  const operator = operatorOf(server, search, {
    REGISTRY_USERNAME: 'robot',
    REGISTRY_PASSWORD: secret('mirror password'),
  });
  const kinds = ['Cluster', 'TinkerbellDatacenterConfig', 'Bundles', 'EKSARelease'];
  await installCrds(
    api,
    kinds.map((kind) => minimalCrd('anywhere.eks.amazonaws.com', 'v1alpha1', kind)),
  );
  const management = cluster({
    registryMirrorConfiguration: { endpoint: 'mirror.example', authenticate: true },
    proxyConfiguration: {
      httpProxy: proxy('stack proxy password'),
      httpsProxy: proxy('stack proxy password'),
    },
  });
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } };
  for (const object of [namespace, management, datacenter(), ...controllers(bundles(90))])
    await api.write({ verb: 'create', object });

  const { helm } = await stackOptionsFor({ kubeconfig, chartDirectory: operator.cwd });
  const chart = (name, number) =>
    writeChart(operator.cwd, name, versionIn(number), crdsIn(name, versionIn(number)));
  const own = {
    database: { password: secret('helm value') },
    env: [{ name: 'API_TOKEN', value: secret('helm environment') }],
  };
  for (const name of ['tinkerbell-crds', 'stack']) {
    for (const number of [90, 91]) chart(name, number);
    await install(helm, name, 90, own);
  }
  for (const { metadata, data } of await api.list(Kind.secret, { labelSelector: 'owner=helm' })) {
    search.know(`the record of ${metadata.name}`, atob(data.release).slice(400, 440));
  }
  operator.write('.', [{ file: 'bundles.json', text: JSON.stringify(bundles(91)) }]);
  await operator.run('snapshot --out snapshot.json');
  await operator.plan('-f bundles.json --current snapshot.json');
  await operator.plan('-f bundles.json');

  writeChart(operator.cwd, 'stack', versionIn(91), [
    { x: '{{ fail (print `will not have ` .Values.database.password (toJson .Values)) }}' },
  ]);
  expect(await operator.run('apply plan.json --auto-approve --chart-dir .', 1)).toContain('will not have');
  chart('stack', 91);
  await operator.apply('plan.json', '--chart-dir . --json');
  const values = JSON.parse(
    (await api.get({ ...Kind.configMap, namespace: NAMESPACE, name: 'stack' })).data.values,
  );
  expect(values).toMatchObject(own);
  for (const text of [
    `registry_password=${secret('mirror password')}`,
    `HTTP_PROXY=${proxy('stack proxy password')}`,
  ]) {
    expect(JSON.stringify(values)).toContain(JSON.stringify(text));
  }
}

test.skipIf(!hasServerTools)(
  'secrets reach the cluster, and nothing that refit prints, saves or records',
  { timeout: 900_000 },
  async () => {
    // Side by side, since each mostly waits. All must end before a failure stops their servers.
    const scenes = [eksAnywhere(), clusterApi(), providersAndStack()];
    await Promise.allSettled(scenes);
    await Promise.all(scenes);
    expect(search.leaks()).toEqual([]);
    // The search did see into the journals, and did meet the marks of a run.
    const found = (source, part) =>
      [...search.texts].some(([text, where]) => where.includes(source) && text.includes(part));
    expect([found('ConfigMap/journal', 'will not have'), found('the metadata of', 'refit.dev/hold')]).toEqual(
      [true, true],
    );
  },
);

const hashed = (algorithm) => (text) => createHash(algorithm).update(text).digest('hex');
const encodedAfter = (lead) => (text) => Buffer.from(`${lead}${text}@host`).toString('base64');

test.each([
  ['plain', (text) => text],
  ['in part', (text) => text.replace('<', '&lt;')],
  ['URL-encoded', encodeURIComponent],
  ['JSON-escaped', JSON.stringify],
  ['base64 at 0', encodedAfter('me:')],
  ['base64 at 1', encodedAfter('you:')],
  ['base64 at 2', encodedAfter('root:')],
  ['md5', hashed('md5')],
  ['sha1', hashed('sha1')],
  ['sha256', hashed('sha256')],
])('the search finds a secret that is %s', (form, encode) => {
  const trial = new Search();
  trial.read('a clean log', encode(trial.plant('token').toUpperCase()));
  expect(trial.leaks()).toEqual([]);
  trial.read('a log', `before ${encode(trial.plant('token'))} after`);
  expect(trial.leaks()).toContain(`token, ${form}, in a log`);
});
