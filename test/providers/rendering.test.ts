import { afterAll, describe, expect, it } from 'vitest';
import { placeComponents } from '../../src/applier/handlers/providers/placement.js';
import { settingsOf } from '../../src/model/provider-settings.js';
import { readClusterctlConfig } from '../../src/observe/clusterctl.js';
import { trimProviderObject } from '../../src/observe/providers.js';
import { fetchComponents } from '../../src/repository/components.js';
import { makeSite, PASSWORD } from './site.js';

const site = makeSite();
afterAll(() => site.remove());

const DIGEST = `sha256:${'ab'.repeat(32)}`;
const workload = (containers, initContainers = []) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'm', namespace: 'old' },
  spec: { template: { spec: { containers, initContainers } } },
});

async function render(objects, settings = {}, label = 'addon-x') {
  const text = objects.map((object) => `---\n${JSON.stringify(object)}\n`).join('');
  const url = site.write(`${label}/v1.0.0/c.yaml`, text);
  const providers = [{ name: 'x', type: 'AddonProvider', url }];
  const path = site.configure({ providers, 'cert-manager': { url }, ...settings });
  return fetchComponents(await readClusterctlConfig({ ...site.clusterctl, path }), label, 'v1.0.0');
}

describe('rendering', () => {
  it('merges image overrides field by field, the most specific winning, and keeps a digest', async () => {
    const images = {
      all: { repository: 'mirror.example/all', tag: 'any' },
      'addon-x': { repository: 'mirror.example/x/' },
      'addon-x/init': { tag: 'v9', name: 'setup' },
    };
    const objects = [
      workload([{ name: 'a', image: `r.example/deep/a:v1@${DIGEST}` }], [{ name: 'i', image: 'init' }]),
    ];
    const { release } = await render(objects, { images });
    expect(release.images).toEqual([`mirror.example/x/a:any@${DIGEST}`, 'mirror.example/x/setup:v9']);
    await expect(
      render(objects, { images: { all: { repository: 'https://mirror.example' } } }),
    ).rejects.toThrow('no scheme');
  });

  it("lists all missing variables, and leaves cert-manager's text alone", async () => {
    const objects = [
      workload([{ name: 'a', image: 'a', args: ['${B}', '${A}', '${C:=c}', '${BMC_PASSWORD}'] }]),
    ];
    expect((await render(objects)).release).toMatchObject({
      missingVariables: ['A', 'B'],
      variables: ['BMC_PASSWORD'],
    });
    expect((await render(objects, {}, 'cert-manager')).objects).toEqual(objects);
  });

  it('refuses a file that would replace a provider with nothing, or with two namespaces', async () => {
    const namespace = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    await expect(render([namespace('a')])).rejects.toThrow('no Deployment');
    await expect(render([namespace('a'), namespace('b'), workload([])])).rejects.toThrow(
      'one Namespace at most',
    );
    await expect(render([workload([]), { kind: 'Role' }])).rejects.toThrow('c.yaml:4: expected an object');
  });
});

describe('placing', () => {
  const object = (apiVersion, kind, content = {}) => ({
    apiVersion,
    kind,
    metadata: { name: 'n', namespace: 'old' },
    ...content,
  });
  const injected = { name: 'n', annotations: { 'cert-manager.io/inject-ca-from': 'old/serving' } };
  const clientConfig = { service: { name: 'hooks', namespace: 'old' } };
  const objects = [
    object('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', {
      subjects: [{ name: 'a', namespace: 'old' }, { name: 'group' }],
    }),
    object('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', {
      metadata: injected,
      webhooks: [{ clientConfig }],
    }),
    object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', {
      metadata: injected,
      spec: {
        group: 'x.test',
        names: { kind: 'Own' },
        scope: 'Cluster',
        conversion: { webhook: { clientConfig } },
      },
    }),
    object('x.test/v1', 'Own'),
    object('cert-manager.io/v1', 'ClusterIssuer'),
    object('cert-manager.io/v1', 'Certificate', {
      spec: { dnsNames: ['hooks.old.svc', 'hooks.old.svc.old.local'] },
    }),
  ];
  const served = [...objects.filter(({ kind }) => kind !== 'Own'), object('/v1', 'Namespace')].map(
    ({ apiVersion, kind }) => ({
      group: apiVersion.split('/')[0],
      kind,
      namespaced: kind === 'Certificate',
    }),
  );
  const placement = {
    title: 'x v1.0.0',
    namespace: 'new',
    relocate: true,
    labels: { l: '' },
    annotations: {},
  };

  it('moves every mention of the namespace, and takes scopes from discovery and the CRDs', () => {
    const placed = placeComponents(objects, placement, served);
    expect(placed.map(({ kind, metadata }) => [kind, metadata.namespace, metadata.labels.l])).toEqual([
      ['Namespace', undefined, ''],
      ['ClusterIssuer', undefined, ''],
      ['Certificate', 'new', ''],
      ['ClusterRoleBinding', undefined, ''],
      ['MutatingWebhookConfiguration', undefined, ''],
      ['CustomResourceDefinition', undefined, ''],
      ['Own', undefined, ''],
    ]);
    expect(placed[2].spec.dnsNames).toEqual(['hooks.new.svc', 'hooks.new.svc.old.local']);
    expect(placed[3].subjects).toEqual([{ name: 'a', namespace: 'new' }, { name: 'group' }]);
    expect(JSON.stringify(placed.slice(3))).not.toContain('old');
    expect(placed[5].metadata.annotations).toEqual({ 'cert-manager.io/inject-ca-from': 'new/serving' });
  });

  it('refuses a kind that the cluster lacks', () => {
    const without = served.filter(({ kind }) => kind !== 'Certificate');
    expect(() => placeComponents(objects, placement, without)).toThrow(
      'x v1.0.0 needs Certificate.cert-manager.io',
    );
  });
});

describe('settings', () => {
  const deployment = workload([
    {
      name: 'manager',
      image: 'm:v1',
      command: ['/manager', PASSWORD],
      args: [
        '--v=4',
        '--leader-elect',
        '--password',
        PASSWORD,
        `--url=${PASSWORD}`,
        '--pin=1234',
        '--feature-gates=A=true,B=false',
      ],
      env: [
        { name: 'ANY', value: PASSWORD },
        { name: 'ON', value: 'true' },
      ],
      resources: { limits: { memory: '1Gi' } },
    },
  ]);

  it('show only values that cannot be a secret', () => {
    expect(settingsOf(deployment)).toEqual({
      replicas: '1',
      'manager image': 'm:v1',
      'manager --arguments': '(hidden)',
      'manager --v': '4',
      'manager --leader-elect': 'true',
      'manager --password': '(hidden)',
      'manager --url': '(hidden)',
      'manager --pin': '(hidden)',
      'manager --feature-gates A': 'true',
      'manager --feature-gates B': 'false',
      'manager env ANY': '(hidden)',
      'manager env ON': 'true',
      'manager limits.memory': '1Gi',
    });
  });

  it('are all that a snapshot keeps of a Deployment', () => {
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': PASSWORD };
    const trimmed = trimProviderObject({ ...deployment, metadata: { name: 'm', uid: 'u', annotations } });
    expect(JSON.stringify(trimmed)).not.toContain(PASSWORD);
    expect(settingsOf(trimmed)).toEqual(settingsOf(deployment));
  });
});
