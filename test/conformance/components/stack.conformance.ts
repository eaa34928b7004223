// Two sites go through EKS Anywhere's releases: one by the helm commands of its CLI, and one by refit.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { refTo } from '../../../src/kube/objects.js';
import { LEGACY_BMC_CRD, STACK_CRDS } from '../../../src/model/stack.js';
import { minimalCrd } from '../../crds/definitions.js';
import { cluster, controllers, datacenter, NAMESPACE } from '../../stack/fixtures.js';
import { inventory } from '../../stack/site.js';
import { installCrds } from '../../support/api-server.js';
import { differences } from './differences.js';
import { type Site, startSite, upstream } from './site.js';

const FIRST = 'v0.19.11';
const LEGACY = 'tinkerbell-chart';
const CRDS = 'tinkerbell-crds';

const fileOf = (release: string, ...name: string[]) => upstream('components', 'stack', release, ...name);
const chartOf = (release: string, name: string) =>
  fileOf(release, readdirSync(fileOf(release)).find((file) => file.startsWith(`${name}-`)) ?? `${name}.tgz`);

/** The CLI brings helm 3 up to v0.24, and helm 4 from then on. */
const helm = (site: Site, release: string, ...args: string[]) =>
  site.run(release < 'v0.25' ? upstream('components', 'helm-3') : 'helm', [...args, '--wait']);

/** See `PreCoreComponentsUpgrade` in pkg/providers/tinkerbell/upgrade.go. */
async function upgradeAsUpstream(site: Site, release: string): Promise<void> {
  const run = (...args: string[]) => helm(site, release, ...args);
  const has = async (name: string, namespace: string) =>
    (await site.run('helm', ['list', '-q', '--filter', name, '-n', namespace])).stdout !== '';
  if (await has(LEGACY, 'default')) {
    await run('upgrade', '--install', LEGACY, chartOf(release, LEGACY));
    await run('uninstall', LEGACY);
    const owner = [`meta.helm.sh/release-name=${CRDS}`, `meta.helm.sh/release-namespace=${NAMESPACE}`];
    await site.kubectl(['annotate', '--overwrite', 'crd', ...STACK_CRDS, ...owner]);
  }
  const [name, chart] = release < 'v0.25' ? ['stack', 'stack'] : ['tinkerbell', 'tinkerbell-helm'];
  if (name !== 'stack' && (await has('stack', NAMESPACE))) await run('uninstall', 'stack', '-n', NAMESPACE);
  await run('upgrade', '--install', CRDS, chartOf(release, CRDS), '-n', NAMESPACE);
  const values = ['--values', fileOf(release, 'values.yaml'), '--skip-crds'];
  await run('upgrade', '--install', name, chartOf(release, chart), '-n', NAMESPACE, ...values);
}

async function upgradeWithRefit(site: Site, release: string): Promise<string[]> {
  const { steps, findings } = await site.plan(['-f', fileOf(release, 'bundles.yaml')]);
  expect(findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
  await site.apply(['--chart-dir', fileOf(release)]);
  return steps.map(({ id }) => id);
}

/** What `upgrade management-components` records once the stack is installed. */
async function recordRelease({ api }: Site, release: string): Promise<void> {
  const bundles = parse(readFileSync(fileOf(release, 'bundles.yaml'), 'utf8'));
  bundles.metadata.namespace = NAMESPACE;
  for (const object of controllers(bundles, `eksa-${release.replaceAll('.', '-')}`))
    await api.write({ verb: 'create', object });
  // These tests pass over some minors, which refit allows only if the cluster's own release is close enough.
  const metadata = { annotations: { 'anywhere.eks.amazonaws.com/management-components-version': release } };
  await api.write({
    verb: 'patch',
    ref: refTo(cluster()),
    patch: { metadata, spec: { eksaVersion: 'v0.26.1' } },
  });
}

const host = (name: string) => ({
  apiVersion: 'tinkerbell.org/v1alpha1',
  kind: 'Hardware',
  metadata: { namespace: NAMESPACE, name },
  spec: { userData: `#cloud-config of ${name}`, interfaces: [{ netboot: { allowPXE: false } }] },
});

async function startWithLegacyChart(): Promise<Site> {
  const site = await startSite();
  const kinds = ['Cluster', 'TinkerbellDatacenterConfig', 'Bundles', 'EKSARelease'];
  await installCrds(
    site.api,
    kinds.map((kind) => minimalCrd('anywhere.eks.amazonaws.com', 'v1alpha1', kind)),
  );
  await site.kubectl(['create', 'namespace', NAMESPACE]);
  await helm(site, FIRST, 'install', LEGACY, chartOf(FIRST, LEGACY), '-f', fileOf(FIRST, 'values.yaml'));
  await site.api.discover();
  for (const object of [cluster({ eksaVersion: FIRST }), datacenter(), host('n1'), host('n2')])
    await site.api.write({ verb: 'create', object });
  return site;
}

describe("the stack, on upstream's charts", () => {
  let theirs: Site;
  let ours: Site;
  let hardware;

  beforeAll(async () => {
    theirs = await startWithLegacyChart();
    ours = await startWithLegacyChart();
    hardware = [await inventory(theirs.api), await inventory(ours.api)];
  });
  afterAll(() => Promise.all([theirs?.stop(), ours?.stop()]));

  async function compareAt(release: string, byHelm: Site, byRefit: Site, expected: string[]) {
    // v0.20 has no such field.
    const spec = release < 'v0.21' ? {} : { loadBalancerInterface: 'eno2' };
    for (const { api } of [theirs, ours])
      await api.write({ verb: 'patch', ref: refTo(datacenter()), patch: { spec } });

    const [, steps] = await Promise.all([
      upgradeAsUpstream(byHelm, release),
      upgradeWithRefit(byRefit, release),
    ]);
    expect.soft(steps).toEqual(expected);
    for (const site of [theirs, ours]) await recordRelease(site, release);
    expect.soft(await differences(byHelm.api, byRefit.api)).toEqual([]);
    expect([await inventory(theirs.api), await inventory(ours.api)]).toMatchObject(hardware);

    for (const site of [theirs, ours]) {
      writeFileSync(join(site.folder, 'datacenter.json'), JSON.stringify(datacenter(spec)));
      expect.soft((await site.plan(['-f', 'datacenter.json'])).steps).toEqual([]);
    }
  }

  const fromLegacy = [`chart/${LEGACY}/upgrade`, `chart/${LEGACY}/uninstall`, `chart/${CRDS}/adopt`];
  const upgrades = (name: string) => [`chart/${CRDS}/upgrade`, `chart/${name}/upgrade`];

  // Each starts where the one before ended.
  test.each([
    [
      'v0.20.11',
      'leaves the legacy chart',
      [...fromLegacy, ...upgrades('stack'), `crd/${LEGACY_BMC_CRD}/delete`],
    ],
    ['v0.22.0', 'has a newer stack chart', upgrades('stack')],
    ['v0.24.6', 'gives the same chart other values', upgrades('stack')],
    ['v0.25.0', 'moves to the tinkerbell chart', ['chart/stack/uninstall', ...upgrades('tinkerbell')]],
  ])('%s %s', (release, _, steps) => compareAt(release, theirs, ours, steps));

  // Upstream's helm 4 installed its release by server-side apply, which refit does not use.
  test('v0.26.1 is installed by each over what the other left', () =>
    compareAt('v0.26.1', ours, theirs, upgrades('tinkerbell')));
});
