import { describe, expect, test } from 'vitest';
import { renderPlan } from '../../src/index.js';
import { Kind, Metal3Kind } from '../../src/kube/kinds.js';
import { Metal3Name } from '../../src/kube/names.js';
import { MINUTE } from '../../src/support/duration.js';
import {
  cell,
  codesOf,
  group,
  inRow,
  machines,
  newImage,
  planFiles,
  policy,
  resize,
  running,
  stepOf,
  template,
  withRow,
} from './site.js';

const cleaning = (name, mode) => (site) =>
  Object.assign(machines(site, name), { automatedCleaningMode: mode });
const textOf = async (plan) => (await renderPlan(plan)).replace(/\s+/g, ' ');

test('a scale-down wipes the host that it releases, unless cleaning is off', async () => {
  const world = await running();
  const cleaned = await world.converge(cell(resize('web', 1)));
  const { hosts, mayWipe } = stepOf(cleaned, 'workers/web/scale');
  expect([mayWipe, world.log.wiped]).toEqual([hosts, hosts]);
  expect(await textOf(cleaned)).toMatch(/Up to 1 host.*every disk/s);

  const kept = await world.converge(cell(resize('web', 1), resize('storage', 1)));
  expect([stepOf(kept, 'workers/storage/scale').mayWipe, world.log.wiped]).toEqual([[], []]);
});

test('--replace says that the drained host is erased wherever the new node goes', async () => {
  const world = await running();
  const { plan } = await world.plan(cell(), { replace: world.inUse('web').slice(0, 1) });
  expect(await textOf(plan)).toMatch(/the drained host is erased even if it takes a spare/);
});

test('maxHostsWiped counts a scale-down whose hosts are not known', () => {
  const withoutHosts = (site) => Object.assign(site, { csv: undefined });
  const limited = policy({ maxHostsWiped: 1 });
  const codesFor = (edit) => codesOf(planFiles(cell(withoutHosts), cell(withoutHosts, limited, edit)));
  expect([resize('web', 0), resize('web', 1), resize('storage', 0)].map(codesFor)).toEqual([
    ['too-many-wiped'],
    [],
    [],
  ]);
});

describe('cleaning is turned off', () => {
  test('in place, with no rollout', async () => {
    const world = await running();
    const plan = await world.converge(
      cell(cleaning('web', 'disabled'), (site) => Object.assign(template(site, 'web'), { nodeReuse: true })),
    );
    expect(plan.steps.map(({ kind }) => kind)).toEqual(['spec.update']);
    await world.runUntilIdle();
    for (const host of world.inUse('web'))
      expect((await world.host(host)).spec.automatedCleaningMode).toBe('disabled');
  });

  test('before the hosts that leave in the same plan are released', async () => {
    const world = await running();
    const plan = await world.converge(cell(cleaning('web', 'disabled'), newImage('web'), resize('web', 1)));
    // The one wipe is the new machine's installation.
    expect([world.log.drained.length, world.log.wiped.length]).toEqual([2, 1]);
    expect(await textOf(plan)).not.toMatch(/every disk/);
  });

  test('too late by a template with a new name, which blocks', () => {
    const renamed = (site) => {
      site.get('Metal3MachineTemplate', 'web').metadata.name = 'web-2';
      group(site, 'web').template.spec.infrastructureRef.name = 'web-2';
    };
    expect(codesOf(planFiles(cell(), cell(cleaning('web', 'disabled'), renamed)))).toEqual([
      'cleaning-still-on',
    ]);
  });
});

test('a host on which cleaning has been turned on since planning is not drained', async () => {
  const own = (site) => delete machines(site, 'storage').automatedCleaningMode;
  const world = await running(cell(own));
  const setMode = (automatedCleaningMode) =>
    Promise.all(
      world.inUse('storage').map((host) => world.patchHost(host, { spec: { automatedCleaningMode } })),
    );
  await setMode('disabled');
  const { plan, apply } = await world.plan(cell(own, newImage('storage')));
  expect(stepOf(plan, 'workers/storage/rollout').disks.keepsData).toBe(true);
  await setMode('metadata');
  expect((await apply({ hostTimeout: 5 * MINUTE })).message).toMatch(/would be cleaned/);
  expect(world.log.drained).toEqual([]);
});

describe('under nodeReuse with cleaning off', () => {
  const volume = (node, source) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `data-${node}` },
    spec: {
      ...source,
      claimRef: { namespace: 'db', name: 'data' },
      nodeAffinity: {
        required: {
          nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }],
        },
      },
    },
  });
  async function holding(source, site = cell()) {
    const world = await running(site);
    const workload = await world.api.workload({ namespace: 'cell', name: 'cell' });
    await workload.write({ verb: 'create', object: volume('storage-1', source) });
    return world;
  }

  test.each([
    [{ local: { path: '/dev/nvme0n10' } }, []],
    [{ local: { path: '/dev/disk/by-id/wwn-0x5000c500a1' } }, []],
    [{ local: { path: '/mnt/disks/a' } }, ['/mnt/disks/']],
    [{ csi: { driver: 'topolvm.io' } }, ['topolvm.io']],
  ])('each node returns to its host, and %j is kept with dataDisks %j', async (source, dataDisks) => {
    const world = await holding(source);
    const plan = await world.converge(cell(newImage('storage'), policy({ dataDisks })));
    expect(world.log.wiped).toEqual(world.log.drained);
    expect(await textOf(plan)).toMatch(/data disks are kept.*root disk is still written/s);
    expect(codesOf(plan, 'warning')).toEqual([]);
  });

  test.each([
    ['on the root disk', { local: { path: '/var/lib/data' } }, undefined],
    ['in a folder that may be on the root disk', { hostPath: { path: '/mnt/data' } }, undefined],
    ['beside a listed folder', { local: { path: '/mnt/disks2/a' } }, policy({ dataDisks: ['/mnt/disks'] })],
    ['on a partition of an unknown disk', { local: { path: '/dev/disk/by-id/wwn-0x5-part4' } }, undefined],
    ['on a logical volume', { local: { path: '/dev/disk/by-id/dm-name-vg-data' } }, undefined],
    [
      'on a partition of the root disk',
      { local: { path: '/dev/nvme0n1p5' } },
      policy({ dataDisks: ['/dev'] }),
    ],
    [
      'on a disk that becomes the root disk',
      { local: { path: '/dev/sdc' } },
      inRow('storage-1', 'nvme0n1', 'sdb'),
    ],
    ['of a driver that may use the root disk', { csi: { driver: 'topolvm.io' } }, undefined],
    [
      'of a group that surges',
      { local: { path: '/dev/sdb' } },
      (site) => Object.assign(group(site, 'storage').rollout.strategy.rollingUpdate, { maxSurge: 1 }),
    ],
    ['when cleaning comes back on', { local: { path: '/dev/sdb' } }, cleaning('storage', 'metadata')],
    [
      'when reuse is turned off',
      { local: { path: '/dev/sdb' } },
      (site) => Object.assign(template(site, 'storage'), { nodeReuse: false }),
    ],
  ])('data %s still blocks', async (_, source, edit) => {
    const world = await holding(source);
    expect(codesOf((await world.plan(cell(newImage('storage'), edit))).plan)).toContain('local-volumes');
  });

  test('a hint may change to another name of the disk that was installed', async () => {
    const world = await holding({ local: { path: '/dev/sdc' } });
    const storage = [
      { name: '/dev/nvme0n1', alternateNames: ['/dev/disk/by-path/a'], serialNumber: 'A' },
      { name: '/dev/sdb', alternateNames: ['/dev/disk/by-path/b'], serialNumber: 'B' },
    ];
    const provisioning = { rootDeviceHints: { serialNumber: 'A' } };
    await world.patchHost('storage-1', { status: { hardware: { storage }, provisioning } }, 'status');
    const codesFor = async (disk) =>
      codesOf((await world.plan(cell(newImage('storage'), inRow('storage-1', 'nvme0n1', disk)))).plan);
    expect([await codesFor('disk/by-path/a'), await codesFor('disk/by-path/b')]).toEqual([
      [],
      ['local-volumes'],
    ]);
  });

  test('data on a host without hints blocks, unless only one disk can be the default', async () => {
    const unhinted = inRow('storage-1', '/dev/nvme0n1', '');
    const world = await holding({ local: { path: '/dev/sdc' } }, cell(unhinted));
    const codesWith = async (...names) => {
      const storage = names.map((name) => ({ name: `/dev/${name}` }));
      await world.patchHost('storage-1', { status: { hardware: { storage } } }, 'status');
      return codesOf((await world.plan(cell(unhinted, newImage('storage')))).plan);
    };
    expect(await codesWith()).toEqual(['local-volumes']);
    expect(await codesWith('sda', 'sdb')).toEqual(['local-volumes']);
    expect(await codesWith('sda', 'nvme0n1')).toEqual([]);
  });

  test('a hint of /dev/sda is as unsure on a host with several such disks, and one by path is not', async () => {
    const byPath = '/dev/disk/by-path/pci-0000:00:11.5-ata-1';
    const hinted = (disk) => inRow('storage-1', '/dev/nvme0n1', disk);
    const world = await holding({ local: { path: '/dev/sdb' } }, cell(hinted('/dev/sda')));
    const storage = [{ name: '/dev/sda', alternateNames: [byPath] }, { name: '/dev/sdb' }];
    await world.patchHost('storage-1', { status: { hardware: { storage } } }, 'status');
    const codesWith = async (disk) =>
      codesOf((await world.plan(cell(hinted(disk), newImage('storage')))).plan);
    expect([await codesWith('/dev/sda'), await codesWith(byPath)]).toEqual([['local-volumes'], []]);
  });

  test('a host that a scale-down leaves reserved could take the place of one with data', async () => {
    const third = withRow('storage-3', 'storage', 40);
    const world = await holding({ local: { path: '/dev/sdb' } }, cell(third, resize('storage', 3)));
    const verdict = async () => {
      const { plan } = await world.plan(cell(third, newImage('storage')));
      return [codesOf(plan), codesOf(plan, 'warning')];
    };
    expect(await verdict()).toEqual([['local-volumes'], ['data-disks-not-kept']]);
    await world.converge(cell(third));
    expect(await verdict()).toEqual([['local-volumes'], ['data-disks-not-kept']]);

    await world.patchHost('storage-3', { metadata: { labels: { [Metal3Name.reuse]: null } } });
    await world.converge(cell(third, newImage('storage')));
    expect(world.inUse('storage')).toEqual(['storage-1', 'storage-2']);
  });

  test('software RAID is rebuilt, so its data still blocks', async () => {
    const world = await holding({ local: { path: '/dev/md1' } });
    await world.patchHost('storage-1', { spec: { raid: { softwareRAIDVolumes: [{ level: '1' }] } } });
    expect(codesOf((await world.plan(cell(newImage('storage')))).plan)).toContain('local-volumes');
  });
});

test('a data template and its pool are created before the machines that need them', async () => {
  const world = await running();
  const plan = await world.converge(
    cell((site) => {
      site.copy('IPPool', 'nodes', 'more').spec.pools = [{ start: '192.0.2.200', end: '192.0.2.201' }];
      site.copy(
        'Metal3DataTemplate',
        'cell-network',
        'web-network',
      ).spec.networkData.networks.ipv4[0].ipAddressFromIPPool = 'more';
      machines(site, 'web').dataTemplate.name = 'web-network';
    }),
  );
  expect(codesOf(plan, 'warning')).toEqual([]);
  expect(stepOf(plan, 'spec').writes.map(({ object }) => object.kind)).toEqual([
    'IPPool',
    'Metal3DataTemplate',
    'MachineDeployment',
  ]);
  const pool = await world.api.get({ ...Metal3Kind.addressPool, namespace: 'cell', name: 'more' });
  expect(Object.keys(pool.status.indexes)).toHaveLength(2);
});

test('an edit to a data template, which Metal3 refuses, blocks, and a default that the server adds does not', async () => {
  const mtu = (value) => (site) => {
    site.get('Metal3DataTemplate').spec.networkData.links.ethernets[0].mtu = value;
  };
  const world = await running(cell(mtu(1500)));
  expect(codesOf((await world.plan(cell(mtu(9000), newImage('web')))).plan)).toEqual(['immutable-field']);
  expect(codesOf((await world.plan(cell(newImage('web')))).plan)).toEqual([]);
});

describe('under GitOps', () => {
  const byFlux = (site) => {
    for (const { metadata } of site.objects) metadata.labels = { 'kustomize.toolkit.fluxcd.io/name': 'cell' };
  };
  const poolEnds = (end) => (site) => Object.assign(site.get('IPPool').spec.pools[0], { end });

  test('one merge can grow a pool and use it', async () => {
    const world = await running(cell(byFlux, poolEnds('192.0.2.106')));
    const desired = cell(byFlux, resize('web', 3));
    const { plan, apply } = await world.plan(desired);
    expect([codesOf(plan), codesOf(plan, 'warning')]).toEqual([[], []]);
    const merge = () =>
      [
        [Metal3Kind.addressPool, 'nodes', { pools: desired.get('IPPool').spec.pools }],
        [Kind.machineDeployment, 'web', { replicas: 3 }],
      ].map(([kind, name, spec]) =>
        world.api.write({ verb: 'patch', ref: { ...kind, namespace: 'cell', name }, patch: { spec } }),
      );
    const { outcome, message } = await apply({
      onEvent: (event) => event.message?.includes('safe to merge') && merge(),
    });
    expect(outcome, message).toBe('done');
    expect(world.inUse('web')).toHaveLength(3);
  });

  test('the pool of a data template that the merge brings is counted', async () => {
    const full = poolEnds('192.0.2.106');
    const renamed = (site) => {
      site.copy('Metal3DataTemplate', 'cell-network', 'web-network');
      site.copy('Metal3MachineTemplate', 'web', 'web-2');
      machines(site, 'web-2').dataTemplate.name = 'web-network';
      group(site, 'web').template.spec.infrastructureRef.name = 'web-2';
    };
    const world = await running(cell(byFlux, full));
    expect(codesOf((await world.plan(cell(byFlux, full, renamed))).plan)).toEqual(['addresses-short']);
  });
});

test('files in v1beta1 are compared with a cluster that stores v1beta2', async () => {
  const older = (site) => {
    for (const object of site.objects.filter(({ kind }) => kind.startsWith('Metal3'))) {
      object.apiVersion = object.apiVersion.replace('v1beta2', 'v1beta1');
      const { image } = object.spec.template?.spec ?? {};
      if (image) [image.format, image.diskFormat] = [image.diskFormat, undefined];
    }
  };
  const world = await running();
  const { plan } = await world.plan(cell(older));
  expect([plan.steps, codesOf(plan), codesOf(plan, 'warning')]).toEqual([[], [], []]);
  await world.converge(
    cell(older, (site) => Object.assign(machines(site, 'web').image, { format: 'qcow2' })),
  );
  expect(world.log.drained).toHaveLength(2);
});
