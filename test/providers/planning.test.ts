import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { providerRequestFrom } from '../../src/cli/provider-options.js';
import { gatherProviderInputs, providers } from '../../src/engine/providers.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { readFleet } from '../../src/model/fleet.js';
import { providerRequestOf } from '../../src/model/provider-request.js';
import { readClusterctlConfig } from '../../src/observe/clusterctl.js';
import { trimProviderObject } from '../../src/observe/providers.js';
import { anyStepSchema } from '../../src/plan/step.js';
import { certManagerFor } from '../../src/planner/providers/cert-manager.js';
import { planProviders } from '../../src/planner/providers/index.js';
import { pathTo } from '../../src/planner/providers/versions.js';
import { renderOffers } from '../../src/render/offers.js';
import { installed, makeSite, PASSWORD } from './site.js';

let site;
beforeEach(() => {
  site = makeSite();
});
afterEach(() => site.remove());

const usual = (more = {}) =>
  installed({ 'cluster-api': 'v1.9.4', 'infrastructure-tinkerbell': 'v0.6.1', ...more });
const find = (objects, kind, name) =>
  objects.find((object) => object.kind === kind && object.metadata.name.startsWith(name));
const CORE = { core: ['cluster-api:v1.11.2'] };

async function plan(flags, all = usual(), { yaml = '', unreadable = [], isLive = true, ...clusterctl } = {}) {
  const objects = all.map(trimProviderObject);
  const snapshot = { objects, unreadable, identity: isLive ? 'uid' : undefined };
  const request = providerRequestOf(
    inputsFrom([{ file: 'p.yaml', text: yaml }]).desired,
    providerRequestFrom(flags),
  );
  const config = await readClusterctlConfig({ ...site.clusterctl, ...clusterctl });
  const inputs = await gatherProviderInputs(request, snapshot, config);
  const { steps, findings } = planProviders({ snapshot, fleet: readFleet(objects) }, inputs);
  return {
    steps: steps.map((step) => anyStepSchema.parse(step)),
    findings,
    errors: findings.filter(({ severity }) => severity === 'error').map(({ code }) => code),
    message: (code) => findings.find((finding) => finding.code === code)?.message,
    hops: steps.flatMap((step) => step.providers?.map(({ name, to }) => `${name} ${to}`).join(', ') ?? []),
  };
}

describe('choosing versions', () => {
  it('takes the highest release that fits the contract, never a pre-release', async () => {
    expect((await plan({ contract: 'v1beta1' })).hops).toEqual(['cluster-api v1.10.10, tinkerbell v0.6.4']);
    expect((await plan({ contract: 'v1beta2' })).hops).toEqual(['cluster-api v1.11.2, tinkerbell v0.7.0']);
  });

  it('installs a pre-release that is named, with or without its v', async () => {
    expect((await plan({ core: ['cluster-api:1.12.0-rc.1'] })).hops).toEqual(['cluster-api v1.12.0-rc.1']);
  });

  it('adds hops past three minors, and moves the others with the last', async () => {
    const { hops, steps } = await plan(
      { contract: 'v1beta2' },
      usual({ 'cluster-api': 'v1.6.3', 'cert-manager': 'v1.14.4' }),
    );
    expect(hops).toEqual(['cluster-api v1.9.11', 'cluster-api v1.11.2, tinkerbell v0.7.0']);
    expect(steps.map(({ id, needs }) => [id, needs])).toEqual([
      ['cert-manager/v1.18.2', []],
      ['providers/hop-1', ['cert-manager/v1.18.2']],
      ['providers/upgrade', ['providers/hop-1']],
    ]);
  });

  it('blocks a jump for which the repository has no stepping stone', async () => {
    for (const version of ['v1.9.4', 'v1.9.11']) site.remove(`cluster-api/${version}`);
    expect((await plan(CORE, usual({ 'cluster-api': 'v1.6.3' }))).errors).toEqual(['provider-hop-missing']);
  });

  it('crosses a major only from one series to the next', () => {
    const versions = ['v1.10.0', 'v1.12.1', 'v1.14.2', 'v2.0.3', 'v2.2.0'];
    const series = versions.map((version) => ({
      major: Number(version[1]),
      minor: Number(version.split('.')[1]),
      contract: 'c',
    }));
    const path = pathTo(
      { name: 'kubeadm', type: 'BootstrapProvider' },
      { versions, series },
      'v1.10.0',
      'v2.2.0',
    );
    expect(path).toEqual(['v1.12.1', 'v1.14.2', 'v2.0.3', 'v2.2.0']);
  });

  it.each([
    [{ core: ['cluster-api:v1.6.3'] }, 'provider-downgrade'],
    [{ core: ['cluster-api:v1.10.99'] }, 'provider-version-unknown'],
    [{ core: ['cluster-api:v1.10.10', 'cluster-api:v1.11.2'] }, 'provider-repeated'],
    [{ core: ['other/cluster-api:v1.10.10'] }, 'provider-not-installed'],
    [{ bootstrap: ['tinkerbell:v0.7.0'] }, 'provider-not-installed'],
    [{ infrastructure: ['tinkerbell:v0.7.0'] }, 'provider-contract'],
    [{ contract: 'v1beta3' }, 'provider-contract'],
  ])('blocks %j, and leaves even cert-manager alone', async (flags, code) => {
    expect(await plan(flags, usual({ 'cert-manager': 'v1.14.4' }))).toMatchObject({
      errors: [code],
      steps: [],
    });
  });

  it('checks the contract of a provider that stays behind', async () => {
    const metadata =
      'apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nreleaseSeries: [{minor: 6, contract: v1alpha4}]';
    site.write('infrastructure-tinkerbell/v0.7.0/metadata.yaml', metadata);
    for (const flags of [CORE, { contract: 'v1beta2' }]) {
      expect((await plan(flags)).message('provider-contract')).toContain(
        'tinkerbell v0.6.1 is on contract v1alpha4',
      );
    }
  });

  it("refuses a version from the library's caller that is not one", () => {
    const targets = [{ type: 'CoreProvider', name: 'cluster-api', version: 'latest' }];
    expect(() => providerRequestOf({ documents: [] }, { targets })).toThrow('not of the form v1.2.3');
  });

  it('blocks on an inventory with a provider in two namespaces', async () => {
    const objects = usual();
    const twin = structuredClone(find(objects, 'Provider', 'infrastructure'));
    twin.metadata.namespace = 'elsewhere';
    expect((await plan(CORE, [...objects, twin])).errors).toEqual(['provider-inventory-invalid']);
  });
});

describe('Provider documents', () => {
  const document = (version) =>
    `apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Provider\nmetadata: {name: cluster-api}\nproviderName: cluster-api\ntype: CoreProvider\nversion: ${version}`;

  it('ask for versions as the flags do, and findings point at their line', async () => {
    expect((await plan({}, usual(), { yaml: document('v1.11.2') })).steps).toEqual((await plan(CORE)).steps);
    const { findings } = await plan({}, usual(), { yaml: document('v1.6.3') });
    expect(findings[0].location).toEqual({ file: 'p.yaml', line: 6 });
    await expect(plan({}, usual(), { yaml: document('1.11') })).rejects.toThrow(
      'p.yaml:6: Provider/cluster-api has a version',
    );
  });

  it("can be planned against a pull request's base, which names only some providers", async () => {
    const base = usual().filter(
      ({ kind, providerName }) => kind === 'Provider' && providerName === 'tinkerbell',
    );
    const made = await plan({ infrastructure: ['tinkerbell:v0.7.0'] }, base, {
      yaml: document('v1.11.2'),
      isLive: false,
    });
    expect(made).toMatchObject({ errors: [], hops: ['tinkerbell v0.7.0'], steps: [{ effects: [] }] });
    expect(made.message('providers-not-seen')).toContain('no version of cluster-api');
  });

  it('need no repository when they restate what is installed', async () => {
    for (const label of ['cluster-api', 'cert-manager']) site.remove(label);
    const made = await plan({}, usual({ 'cert-manager': 'v1.14.4' }), { yaml: document('v1.9.4') });
    expect(made).toMatchObject({ steps: [], findings: [] });
  });
});

describe('the step', () => {
  it('lists its files and images, and holds no secret and no path', async () => {
    const made = await plan({ contract: 'v1beta2' });
    expect(made.steps[0].irreversible).toBeDefined();
    expect(made.steps[0].artifacts.map(({ reference }) => reference)).toEqual([
      'cluster-api/v1.11.2/components.yaml',
      'infrastructure-tinkerbell/v0.7.0/components.yaml',
      'registry.example/cluster-api/controller:v1.11.2',
      'registry.example/tinkerbell/capt:v0.7.0',
    ]);
    expect(JSON.stringify(made)).not.toContain(site.folder);
    expect(JSON.stringify(made)).not.toContain(PASSWORD);
    const other = await plan({ contract: 'v1beta2' }, usual(), {
      env: { ...site.env, BMC_PASSWORD: 'another' },
    });
    expect(other.steps).toEqual(made.steps);
  });

  it('shows the settings that it would reset', async () => {
    expect((await plan(CORE)).message('provider-settings-reset')).toBeUndefined();
    const objects = usual();
    const { spec } = find(objects, 'Deployment', 'capi');
    spec.replicas = 2;
    spec.template.spec.containers[0].args.push('--v=4');
    const made = await plan(CORE, objects, { env: { ...site.env, CLUSTER_TOPOLOGY: undefined } });
    expect(made.message('provider-settings-reset')).toContain(
      'replicas (2 -> 1), manager --feature-gates ClusterTopology (true -> false) and manager --v (4 -> unset)',
    );
    expect(made.steps[0].effects[0].after).toMatchObject({
      'manager --feature-gates ClusterTopology': 'false',
    });
  });

  it('is blocked if it would turn off a feature gate that is in use', async () => {
    const metadata = { name: 'standard', namespace: 'default' };
    const objects = [...usual(), { apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'ClusterClass', metadata }];
    const unset = { env: { ...site.env, CLUSTER_TOPOLOGY: undefined } };
    expect((await plan(CORE, objects, unset)).message('provider-gate-in-use')).toMatch(
      /ClusterClass\/standard\. Set CLUSTER_TOPOLOGY=true/,
    );
    expect([(await plan(CORE, objects)).errors, (await plan(CORE, usual(), unset)).errors]).toEqual([[], []]);
  });

  describe('where a release changes its own defaults', () => {
    const runWith = (gates) => {
      const objects = usual();
      find(objects, 'Deployment', 'capi').spec.template.spec.containers[0].args[1] += gates;
      return objects;
    };
    beforeEach(() => {
      const gates = {
        'v1.9.4': ',Queue=${QUEUE:=false},Sets=${SETS:=true}',
        'v1.11.2': ',Queue=${QUEUE:=true}',
      };
      for (const [version, more] of Object.entries(gates)) {
        const path = `cluster-api/${version}/components.yaml`;
        const text = readFileSync(join(site.folder, path), 'utf8');
        site.write(path, text.replace('TOPOLOGY:=false}', `$&${more}`));
      }
    });

    it('shows them without a warning', async () => {
      const made = await plan(CORE, runWith(',Queue=false,Sets=true'));
      expect(made.message('provider-settings-reset')).toBeUndefined();
      expect(made.steps[0].effects[0].after).toMatchObject({ 'manager --feature-gates Queue': 'true' });
    });

    it('warns of a choice that goes with them, though its variable is still set', async () => {
      const made = await plan(CORE, runWith(',Queue=false,Sets=false'), {
        env: { ...site.env, SETS: 'false' },
      });
      expect(made.message('provider-settings-reset')).toContain(
        ': manager --feature-gates Sets (false -> unset).',
      );
    });

    it('warns of them all when the repository lacks the installed release', async () => {
      site.remove('cluster-api/v1.9.4');
      const made = await plan(CORE, runWith(',Queue=false,Sets=true'));
      expect(made.message('provider-settings-reset')).toMatch(/Queue .* Sets .*could not be fetched/);
    });
  });

  it('is blocked by a missing variable', async () => {
    const made = await plan({ contract: 'v1beta2' }, usual(), { env: { HOME: site.folder } });
    expect(made.steps).toEqual([]);
    expect(made.message('provider-variables-missing')).toContain('BMC_PASSWORD');
  });

  it('follows a migration of the stored versions that it drops, in the hop that drops them', async () => {
    const objects = usual({ 'cluster-api': 'v1.6.3' });
    find(objects, 'CustomResourceDefinition', 'widgets').status.storedVersions = ['v1alpha4', 'v1beta1'];
    const { steps } = await plan(CORE, objects);
    expect(steps.map(({ kind }) => kind)).toEqual(['provider.upgrade', 'crd.migrate', 'provider.upgrade']);
    expect(steps[1].storage).toEqual({ version: 'v1beta1', drops: ['v1alpha4'] });
  });

  it('is blocked when it drops the version that is stored now', async () => {
    const objects = usual();
    for (const version of find(objects, 'CustomResourceDefinition', 'widgets').spec.versions)
      version.storage = !version.storage;
    expect((await plan(CORE, objects)).errors).toEqual(['crd-storage-dropped']);
  });

  describe('beside a cluster', () => {
    const apiVersion = 'cluster.x-k8s.io/v1beta1';
    const metadata = { namespace: 'default', name: 'prod' };
    const cluster = { apiVersion, kind: 'Cluster', metadata };
    const owned = (kind, owner) => ({
      apiVersion,
      kind,
      metadata: { ...metadata, ownerReferences: owner && [{ kind: owner, name: 'prod' }] },
      spec: { clusterName: 'prod' },
    });
    const building = [
      owned('MachineDeployment'),
      owned('MachineSet', 'MachineDeployment'),
      owned('Machine', 'MachineSet'),
    ];

    it('requires that no rollout is under way', async () => {
      expect((await plan(CORE, [...usual(), cluster])).steps[0].preconditions).toEqual([
        { check: 'no-rollout', cluster: metadata },
      ]);
      expect((await plan(CORE, [...usual(), cluster, ...building])).errors).toEqual([
        'provider-during-rollout',
      ]);
    });

    it('does not wait for a rollout that stopped controllers cannot finish', async () => {
      const objects = [...usual(), cluster, ...building];
      find(objects, 'Deployment', 'capi').spec.replicas = 0;
      expect(await plan(CORE, objects)).toMatchObject({ errors: [], steps: [{ preconditions: [] }] });
    });

    it('waits all the same when it would not start the stopped ones', async () => {
      const objects = [...usual(), cluster, ...building];
      find(objects, 'Deployment', 'capt').spec.replicas = 0;
      expect((await plan(CORE, objects)).errors).toEqual(['provider-during-rollout']);
    });
  });

  it('finishes an interrupted upgrade although the inventory has the new version', async () => {
    const objects = usual({ 'cluster-api': 'v1.11.2' });
    expect((await plan(CORE, objects)).steps).toEqual([]);
    find(objects, 'Provider', 'cluster-api').metadata.annotations = {
      'refit.dev/upgrading': 'starting v1.11.2 abc',
    };
    expect((await plan(CORE, objects)).steps[0].providers).toMatchObject([
      { from: 'v1.11.2', to: 'v1.11.2' },
    ]);
  });

  it('warns when it goes back over an upgrade that was begun', async () => {
    const objects = usual();
    find(objects, 'Provider', 'cluster-api').metadata.annotations = {
      'refit.dev/upgrading': 'installing v1.10.10 abc',
    };
    const warningOf = async (flags) => (await plan(flags, objects)).message('provider-upgrade-unfinished');
    expect(await warningOf({ core: ['cluster-api:v1.9.4'] })).toContain(
      'puts the older v1.9.4 over the CRDs',
    );
    expect(await warningOf({ infrastructure: ['tinkerbell:v0.6.4'] })).toContain('Name it in this plan too');
    expect(await warningOf(CORE)).toBeUndefined();
  });
});

describe('cert-manager', () => {
  const stepFor = async (objects, settings = {}) =>
    (await plan({ contract: 'v1beta1' }, objects, { path: site.configure(settings) })).steps.find(
      ({ kind }) => kind === 'cert-manager.upgrade',
    );

  it('goes to the configured version, else to the one that suits the core, and never back', async () => {
    expect(await stepFor(usual({ 'cert-manager': 'v1.14.4' }))).toMatchObject({
      to: 'v1.19.1',
      timeoutSeconds: 600,
    });
    const settings = { 'cert-manager': { version: 'v1.20.2', timeout: '15m' } };
    expect(await stepFor(usual({ 'cert-manager': 'v1.14.4' }), settings)).toMatchObject({
      to: 'v1.20.2',
      timeoutSeconds: 900,
    });
    expect(await stepFor(usual({ 'cert-manager': 'v1.20.2' }))).toBeUndefined();
  });

  it.each([
    ['v1.6.3', 'v1.14.4'],
    ['v1.9.11', 'v1.16.3'],
    ['v1.13.3', 'v1.20.2'],
    ['v1.13.4', 'v1.20.3'],
    ['v1.14.0-rc.1', 'v1.21.1'],
  ])('beside Cluster API %s is %s, as in that patch of clusterctl', (to, version) => {
    const hops = [[{ provider: { type: 'CoreProvider' }, to }]];
    expect(certManagerFor(readFleet([]).objects, { hops })).toBe(version);
  });

  it('is reinstalled at the same version only if a part is missing or an image differs', async () => {
    const objects = usual({ 'cert-manager': 'v1.19.1' });
    expect(await stepFor(objects)).toBeUndefined();
    expect(
      await stepFor(objects, { images: { 'cert-manager': { repository: 'mirror.example' } } }),
    ).toBeDefined();
    const step = await stepFor(
      objects.filter((object) => object !== find(objects, 'Deployment', 'cert-manager')),
    );
    expect(step.reasons).toEqual([{ message: 'Deployment/cert-manager is missing' }]);
  });

  it('is left alone when clusterctl did not install it', async () => {
    expect(await stepFor(usual())).toBeUndefined();
    expect((await plan(CORE)).message('cert-manager-managed-elsewhere')).toBeDefined();
  });
});

describe('providers that something else runs', () => {
  const sign = (apiVersion, kind, name) => ({ apiVersion, kind, metadata: { name } });
  it.each([
    [
      'EKS Anywhere',
      [
        ...usual(),
        sign('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'clusters.anywhere.eks.amazonaws.com'),
      ],
    ],
    ['EKS Anywhere', usual({ 'cluster-api': 'v1.9.4+abc123' })],
    ['operator', [...usual(), sign('operator.cluster.x-k8s.io/v1alpha2', 'CoreProvider', 'cluster-api')]],
    ['Helm', []],
  ])('are reported and left alone: %s', async (manager, objects) => {
    site.remove('cluster-api');
    const made = await plan(CORE, objects);
    expect(made.steps).toEqual([]);
    expect(made.message('providers-managed-elsewhere')).toContain(manager);
  });

  it('cannot be ruled out without reading their kinds', async () => {
    const unreadable = ['CoreProvider.operator.cluster.x-k8s.io'];
    expect((await plan(CORE, usual(), { unreadable })).errors).toEqual(['providers-unreadable']);
  });
});

describe('the offers', () => {
  const report = (objects) => {
    const current = [
      site.write('current.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects })),
    ];
    for (const [name, value] of Object.entries(site.env)) vi.stubEnv(name, value);
    return providers({ current, config: site.config }).finally(() => vi.unstubAllEnvs());
  };

  it('are listed by contract, with cert-manager and the hops', async () => {
    expect(
      renderOffers(await report(usual({ 'cluster-api': 'v1.6.3', 'cert-manager': 'v1.18.2' }))),
    ).toMatchInlineSnapshot(`
      "Contract v1beta1
        PROVIDER                    NAMESPACE      INSTALLED   NEXT
        cert-manager                cert-manager   v1.18.2     v1.19.1
        cluster-api                 capi-system    v1.6.3      v1.10.10, by way of v1.9.11
        infrastructure-tinkerbell   capt-system    v0.6.1      v0.6.4

        To take it: refit plan --contract v1beta1 --out plan.json

      Contract v1beta2
        PROVIDER                    NAMESPACE      INSTALLED   NEXT
        cert-manager                cert-manager   v1.18.2     up to date
        cluster-api                 capi-system    v1.6.3      v1.11.2, by way of v1.9.11
        infrastructure-tinkerbell   capt-system    v0.6.1      v0.7.0

        To take it: refit plan --contract v1beta2 --out plan.json"
    `);
  });

  it('include a new contract although one provider has nothing newer', async () => {
    site.remove('infrastructure-tinkerbell/v0.7.0');
    const { offers } = await report(usual({ 'infrastructure-tinkerbell': 'v0.6.4' }));
    expect(offers[1]).toMatchObject({
      contract: 'v1beta2',
      providers: [{ next: 'v1.11.2' }, { next: undefined }],
      findings: [],
    });
  });
});
