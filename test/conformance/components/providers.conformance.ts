// Two sites that clusterctl installed alike are upgraded: one by clusterctl, and one by refit.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { probeWebhooks } from '../../../src/applier/handlers/providers/webhooks.js';
import { refTo } from '../../../src/kube/objects.js';
import { clusterApiManagers, startManagers } from '../real/managers.js';
import { differences } from './differences.js';
import { type Site, startSite, upstream } from './site.js';

const TARGET = 'v1.13.4';
const CONFIG = ['--config', 'clusterctl.yaml'];

const PROVIDERS = [
  { flag: 'core', label: 'cluster-api', name: 'cluster-api', type: 'CoreProvider' },
  { flag: 'bootstrap', label: 'bootstrap-kubeadm', name: 'kubeadm', type: 'BootstrapProvider' },
  { flag: 'control-plane', label: 'control-plane-kubeadm', name: 'kubeadm', type: 'ControlPlaneProvider' },
];

const references = (version: string) => PROVIDERS.map(({ flag, name }) => `--${flag}=${name}:${version}`);

/** The version in cert-manager's URL is ignored, so each program takes the one that it would by default. */
function configure({ folder }: Site, settings: object): void {
  const url = (label: string, version: string, file: string) =>
    join(upstream('components', 'providers', label), version, file);
  const config = {
    providers: PROVIDERS.map(({ flag, label, name, type }) => ({
      name,
      type,
      url: url(label, 'latest', `${flag}-components.yaml`),
    })),
    'cert-manager': { url: url('cert-manager', 'v1.17.2', 'cert-manager.yaml') },
    ...settings,
  };
  writeFileSync(join(folder, 'clusterctl.yaml'), JSON.stringify(config));
}

interface Start {
  /** Each release of clusterctl installs one contract only. */
  clusterctl: string;
  version: string;
  settings?: object;
  flags?: string[];
}

async function install({ clusterctl, version, settings, flags = [] }: Start): Promise<Site> {
  const site = await startSite();
  onTestFinished(site.stop);
  configure(site, settings);
  await site.run(upstream(clusterctl), [
    'init',
    ...CONFIG,
    ...references(version),
    ...flags,
    '--wait-providers',
  ]);
  return site;
}

/** Gives the warnings of refit's plan. */
async function upgradeBoth(theirs: Site, ours: Site): Promise<string[]> {
  const request = [...CONFIG, ...references(TARGET)];
  const { findings } = await ours.plan(request);
  await Promise.all([
    theirs.run(upstream('clusterctl'), ['upgrade', 'apply', ...request, '--wait-providers']),
    ours.apply(CONFIG),
  ]);
  for (const site of [theirs, ours]) expect.soft((await site.plan(request)).steps).toEqual([]);
  return findings.filter(({ severity }) => severity !== 'info').map(({ message }) => message);
}

describe(`providers, upgraded to ${TARGET} beside clusterctl`, () => {
  test('from v1.10.10 with its defaults, cert-manager too', async () => {
    const start = { clusterctl: 'components/clusterctl-1.10', version: 'v1.10.10' };
    const [theirs, ours] = [await install(start), await install(start)];
    expect.soft(await upgradeBoth(theirs, ours)).toEqual([]);
    expect(await differences(theirs.api, ours.api)).toEqual([]);
  });

  test('from v1.12.11 in another namespace, with a mirror, a variable that is forgotten and an edit', async () => {
    const mirror = { images: { all: { repository: 'mirror.example/capi' } } };
    const start = {
      clusterctl: 'clusterctl',
      version: 'v1.12.11',
      settings: { ...mirror, EXP_RUNTIME_SDK: 'true', CLUSTER_TOPOLOGY: 'true' },
      flags: ['--target-namespace=platform'],
    };
    const [theirs, ours] = [await install(start), await install(start)];
    for (const site of [theirs, ours]) {
      configure(site, { ...mirror, CLUSTER_TOPOLOGY: 'true' });
      await site.kubectl(['scale', '-n', 'platform', 'deployment/capi-controller-manager', '--replicas=2']);
      await site.kubectl([
        'label',
        'crd/clusters.cluster.x-k8s.io',
        'clusterrole/capi-manager-role',
        'team=metal',
      ]);
    }
    expect
      .soft(await upgradeBoth(theirs, ours))
      .toEqual([
        expect.stringContaining(
          ': replicas (2 -> 1) and manager --feature-gates RuntimeSDK (true -> false).',
        ),
      ]);
    expect(await differences(theirs.api, ours.api)).toEqual([]);
  });
});

test("the dry runs that end an upgrade get through upstream's webhooks, and notice one that is down", async () => {
  const { api, stop } = await startManagers(clusterApiManagers());
  onTestFinished(stop);
  const group = 'admissionregistration.k8s.io';
  const mutating = await api.list({ group, kind: 'MutatingWebhookConfiguration' });
  const validating = await api.list({ group, kind: 'ValidatingWebhookConfiguration' });
  const probe = () => probeWebhooks({ namespace: 'default' }, [...mutating, ...validating], api);
  expect(await probe()).toBeUndefined();

  const [first] = mutating;
  const webhooks = first.webhooks.map((each) => ({
    ...each,
    clientConfig: { ...each.clientConfig, url: `${each.clientConfig.url}-gone` },
  }));
  await api.write({ verb: 'patch', ref: refTo(first), patch: { webhooks } });
  await expect.poll(probe, { timeout: 60_000 }).toContain('failed calling webhook');
});
