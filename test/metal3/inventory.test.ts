import { describe, expect, test } from 'vitest';
import { exportFrom } from '../../src/engine/export.js';
import { Kind } from '../../src/kube/kinds.js';
import { formatPlan } from '../../src/plan/file.js';
import {
  cell,
  codesOf,
  inRow,
  newImage,
  planFiles,
  policy,
  resize,
  running,
  withoutRow,
  withRow,
} from './site.js';

const secret = (world, name) => world.api.get({ ...Kind.secret, namespace: 'cell', name });

describe('from the CSV', () => {
  test('a host is added, inspected, and then used by the same plan', async () => {
    const world = await running();
    const plan = await world.converge(cell(withRow('storage-3', 'storage', 40), resize('storage', 3)));
    expect(world.inUse('storage')).toContain('storage-3');
    expect(formatPlan(plan)).not.toMatch(/another-password|YW5vdGhlci1wYXNzd29yZA/);
    expect(atob((await secret(world, 'bmc-storage-3-auth')).data.password)).toBe('another-password');
  });

  test('a password and a label are updated, and nothing that the provider set is touched', async () => {
    const world = await running();
    const { spec } = await world.host('storage-1');
    await world.converge(
      cell(
        inRow('storage-1', 'example-password', 'new'),
        inRow('storage-1', 'role=storage', 'role=storage|rack=a'),
      ),
    );
    expect(await world.host('storage-1')).toMatchObject({ metadata: { labels: { rack: 'a' } }, spec });
    expect(atob((await secret(world, 'bmc-storage-1-auth')).data.password)).toBe('new');
  });

  test.each([
    ['MAC', '00:00:5e', '00:00:5f'],
    ["BMC's address", '198.51.100', '198.51.101'],
  ])('a new %s, which Metal3 refuses, blocks', async (what, from, to) => {
    const { plan } = await (await running()).plan(cell(inRow('web-1', from, to)));
    expect(
      plan.findings.filter(({ severity }) => severity === 'error').map(({ message }) => message),
    ).toEqual([expect.stringContaining(what)]);
  });

  test('a host in use is fenced, replaced, and only then deleted', async () => {
    const world = await running();
    const [retired] = world.inUse('web');
    await world.converge(cell(withoutRow(retired), resize('web', 1), newImage('web')), {
      pruneHardware: true,
    });
    expect(world.log.wiped.filter((host) => host === retired)).toHaveLength(1);
    expect([await world.host(retired), await secret(world, `bmc-${retired}-auth`)]).toEqual([
      undefined,
      undefined,
    ]);
  });
});

describe.each([{ image: { url: 'http://192.0.2.5/database.raw' } }, { externallyProvisioned: true }])(
  'an unlisted host with %j and no Machine',
  (spec) => {
    test('is not pruned, whether it is installed before planning or after', async () => {
      const world = await running();
      const host = world.spare('web');
      const prune = () => world.plan(cell(withoutRow(host)), { pruneHardware: true });
      const earlier = await prune();
      await world.patchHost(host, { spec });
      await world.runUntilIdle();

      const { plan } = await prune();
      expect([plan.steps, codesOf(plan, 'info')]).toEqual([[], ['prune-skipped']]);
      expect((await earlier.apply()).outcome).toBe('stale');
      expect(await world.host(host)).toMatchObject({ spec });
    });
  },
);

test('a host can be named with its namespace, whichever namespaces the files are about', () => {
  const codesFor = (name) =>
    codesOf(planFiles(cell(), cell(policy({ protect: [name] })), { replace: ['cell/web-1'] }));
  expect(['cell/web-1', 'lab/web-1'].map(codesFor)).toEqual([['host-protected'], []]);
});

describe('from YAML', () => {
  const asYaml = (site) => {
    for (const row of site.csv.trim().split('\n').slice(1)) {
      const [name, mac, , label, address] = row.split(',');
      site.objects.push({
        apiVersion: 'metal3.io/v1alpha1',
        kind: 'BareMetalHost',
        metadata: { name, namespace: 'cell', labels: Object.fromEntries([label.split('=')]) },
        spec: { online: true, bootMACAddress: mac, bmc: { address, credentialsName: 'bmc' } },
      });
    }
    const metadata = { name: 'bmc', namespace: 'cell' };
    site.objects.push({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata,
      stringData: { username: 'admin', password: 'shared' },
    });
    site.csv = undefined;
  };
  const edited = (name, edit) => cell(asYaml, (site) => edit(site.get('BareMetalHost', name)));

  test('an export still matches once a spare that was off has been claimed', async () => {
    const world = await running(cell(asYaml));
    await world.patchHost(world.spare('web'), { spec: { online: false } });
    const { files } = await exportFrom(world.api);
    const rebuilt = files.map(({ file, text }) => ({ file, text: text.replaceAll('.5.raw', '.5-2.raw') }));
    expect(rebuilt).not.toEqual(files);
    await world.converge({ files: rebuilt });
    expect(codesOf((await world.plan({ files: rebuilt })).plan, 'warning')).toEqual([]);
  });

  test('unchanged documents match after hosts have been claimed and released', async () => {
    const world = await running(cell(asYaml));
    await world.converge(cell(asYaml, newImage('web')));
    expect(codesOf((await world.plan(cell(asYaml, newImage('web')))).plan, 'warning')).toEqual([]);
  });

  test('a host comes with the Secrets that it names, and a shared one outlives a host', async () => {
    const world = await running(cell(asYaml));
    const spare = world.spare('web');
    const swapped = cell(asYaml, (site) => {
      Object.assign(site.copy('BareMetalHost', spare, 'web-4').spec, {
        bootMACAddress: '00:00:5e:00:53:40',
        bmc: { address: 'ipmi://198.51.100.40', credentialsName: 'bmc' },
        preprovisioningNetworkDataName: 'web-4-network',
      });
      site.copy('Secret', 'bmc', 'web-4-network').stringData = { networkData: 'interfaces: []' };
      site.drop('BareMetalHost', spare);
    });
    await world.converge(swapped, { pruneHardware: true });
    expect(world.spare('web')).toBe('web-4');
    expect([await secret(world, 'bmc'), await secret(world, 'web-4-network')]).not.toContain(undefined);
  });

  test("one namespace's documents prune nothing in another", () => {
    const elsewhere = (site) => {
      const { metadata, spec } = site.copy('BareMetalHost', 'web-3', 'lab-1');
      metadata.namespace = 'lab';
      Object.assign(spec, { bootMACAddress: '00:00:5e:00:53:40', bmc: undefined });
    };
    const onlyElsewhere = (site) => {
      site.objects = site.objects.filter(
        ({ kind, metadata }) => kind !== 'BareMetalHost' || metadata.namespace === 'lab',
      );
    };
    const plan = planFiles(cell(asYaml, elsewhere), cell(asYaml, elsewhere, onlyElsewhere), {
      pruneHardware: true,
    });
    expect([plan.steps, codesOf(plan)]).toEqual([[], []]);
  });

  test('what would install, restart or power off a running host is never written', async () => {
    const world = await running(cell(asYaml));
    const planOf = async (edit) => (await world.plan(edited('storage-1', edit))).plan;
    for (const spec of [{ image: { url: 'http://192.0.2.5/other.raw' } }, { online: false }]) {
      const plan = await planOf((host) => Object.assign(host.spec, spec));
      expect([plan.steps, codesOf(plan, 'warning')]).toEqual([[], ['host-not-written']]);
    }
    const rebooted = await planOf((host) =>
      Object.assign(host.metadata, { annotations: { 'reboot.metal3.io': '' } }),
    );
    expect(codesOf(rebooted)).toEqual(['host-not-written']);
  });

  test('new RAID volumes on a spare are announced as a wipe', async () => {
    const world = await running(cell(asYaml));
    const spare = world.spare('web');
    const { plan } = await world.plan(
      edited(spare, (host) => Object.assign(host.spec, { raid: { hardwareRAIDVolumes: [{ level: '1' }] } })),
    );
    expect(plan.steps.map(({ mayWipe }) => mayWipe)).toEqual([[spare]]);
  });
});
