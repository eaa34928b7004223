import { describe, expect, test } from 'vitest';
import { verifyPlan } from '../../src/applier/verify.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { typeKey } from '../../src/kube/objects.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { REDACTED } from '../../src/secrets/placeholders.js';
import { applyMergePatch, withValue } from '../../src/support/json.js';
import { inSystem, scene, site } from '../applier/scene.js';
import { Site } from '../cluster-api/site.js';
import { filesOf, inputsOf, upgraded } from '../support/fleet-files.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { errorsOf, hostDocuments, messagesOf, planBetween, planFromFiles, stepOf } from './plans.js';

const fleet = site([{ name: 'w', count: 2 }]);
const without = (sketch, ...names) => ({
  ...sketch,
  hosts: sketch.hosts.filter(({ name }) => !names.includes(name)),
});
const edited = (files, from, to) => files.map(({ file, text }) => ({ file, text: text.replace(from, to) }));
const severitiesOf = (plan, code) =>
  plan.findings.filter((each) => each.code === code).map(({ severity }) => severity);
const warningsOf = (plan) => plan.findings.filter(({ severity }) => severity !== 'info');
const rowOf = (name) => inputsOf(fleet).desired.hosts.find(({ hostname }) => hostname === name);
const asSaved = ({ objects }) => {
  for (const secret of objects.filter(({ kind }) => kind === 'Secret'))
    secret.data = { username: REDACTED, password: REDACTED };
};
const NEW = { name: 'w-09', labels: 'type=w' };

describe('a host that the CSV lacks', () => {
  test.each(['w-03', 'w-01'])('blocks a plan that could wipe %s, and is said by any other', (host) => {
    expect(errorsOf(planBetween(fleet, without(upgraded(fleet), host)))).toEqual([
      expect.stringContaining(`spare-not-listed: This plan could wipe ${host},`),
    ]);
    expect(warningsOf(planBetween(fleet, without(fleet, host)))).toMatchObject([
      { code: 'host-not-listed', severity: 'warning', object: `Hardware/${host}` },
    ]);
  });

  test('is only noted when the CSV lists no host in use', () => {
    const plan = planBetween(fleet, { ...upgraded(fleet), hosts: [NEW] });
    expect([errorsOf(plan), severitiesOf(plan, 'host-not-listed')]).toEqual([[], ['info']]);
  });

  test('is only noted when it runs a cluster that the files say nothing of', () => {
    const other = { name: 'other', manager: 'prod', controlPlane: { count: 1, pool: 'o' }, groups: [] };
    const both = {
      clusters: [...fleet.clusters, other],
      hosts: [...fleet.hosts, { name: 'o-01', labels: 'type=o' }],
    };
    expect(severitiesOf(planBetween(both, fleet), 'host-not-listed')).toEqual(['info']);
  });
});

test.each([
  ['control plane', 'cp-02', /\bKubeadmControlPlane\b/g, 'MicroK8sControlPlane'],
  ['bootstrap', 'w-02', /\bKubeadmConfigTemplate\b/g, 'MicroK8sConfigTemplate'],
])('a host in use is not retired from a %s that refit does not know', (_, host, kubeadm, other) => {
  const current = edited(new Site('cluster-api').files, kubeadm, other);
  const pruning = (name) => {
    const inputs = inputsFrom(edited(current, new RegExp(`^${name},.*\n`, 'm'), ''));
    return makePlan(inputs.desired, snapshotFrom(inputsFrom(current), inputs), { pruneHardware: true });
  };
  expect(errorsOf(pruning(host))).toContainEqual(expect.stringMatching(`^kind-unsupported: .*${other}`));
  expect(errorsOf(pruning('w-04'))).toEqual([]);
});

test('Hardware that cannot be read blocks a plan that claims hosts, and no other', () => {
  const blind = (snapshot) => {
    snapshot.objects = snapshot.objects.filter(({ kind }) => kind !== 'Hardware');
    Object.assign(snapshot, { assumed: false, unreadable: [typeKey(TinkerbellKind.hardware)] });
  };
  const severities = (desired) =>
    severitiesOf(planFromFiles(filesOf(fleet), filesOf(desired), blind), 'spares-not-counted');
  expect(severities(upgraded(fleet))).toEqual(['error']);
  expect(severities(site([{ name: 'w', count: 1 }]))).toEqual([]);
});

describe('a host is approved as that server', () => {
  const swaps = {
    MAC: { spec: { interfaces: [{ dhcp: { mac: '02:00:00:00:00:99' } }] } },
    disk: { spec: { disks: [{ device: '/dev/sdb' }] } },
  };

  test.each(Object.keys(swaps))('so another %s makes verify and apply refuse', async (field) => {
    const s = await scene(fleet);
    await s.patch(inSystem(TinkerbellKind.hardware, 'w-03'), swaps[field]);
    expect((await verifyPlan(s.plan, s.world)).problems).toMatchObject([
      {
        message: expect.stringContaining(
          `w-03: expected the approved server, MAC ${rowOf('w-03').mac} with disk /dev/sda`,
        ),
      },
    ]);
    expect(await s.apply()).toMatchObject({ outcome: 'stale' });
    expect(s.world.log.wiped).toEqual([]);
  });

  test.each(['w-03', 'w-02'])('so %s is not wiped once it changes in mid-run', async (host) => {
    const s = await scene(fleet);
    const clock = s.meanwhile(
      () => s.world.log.wiped.length > 0,
      () => s.patch(inSystem(TinkerbellKind.hardware, host), swaps.disk),
    );
    expect(await s.apply({ clock })).toMatchObject({
      outcome: 'stale',
      message: expect.stringContaining('/dev/sdb'),
    });
    await s.world.runUntilIdle();
    expect([...s.world.log.wiped, ...s.world.log.drained]).not.toContain(host);
  });

  test('as the plan itself will write it', async () => {
    const hosts = [...fleet.hosts.map((host) => ({ ...host, disk: '/dev/nvme0n1' })), NEW];
    const s = await scene(fleet, { ...upgraded(fleet), hosts });
    expect([s.plan.servers['w-03'].disks, s.plan.servers['w-09'].disks]).toEqual([
      ['/dev/nvme0n1'],
      ['/dev/sda'],
    ]);
    expect(await s.apply()).toMatchObject({ outcome: 'done' });
  });
});

describe('a new row', () => {
  const added = { ...fleet, hosts: [...fleet.hosts, NEW] };

  test('is said to stay a spare unless the plan may claim it', () => {
    expect(messagesOf(planBetween(fleet, added), 'hosts-stay-spare')).toEqual([
      expect.stringContaining('w-09 stays a spare'),
    ]);
    expect(messagesOf(planBetween(fleet, upgraded(added)), 'hosts-stay-spare')).toEqual([]);
  });

  const { ip, bmcIp } = inputsOf(added).desired.hosts.at(-1);
  const endpoint = /host: (\S+)/.exec(filesOf(fleet)[0].text)[1];
  test.each([
    [ip, endpoint, 'the control-plane endpoint of Cluster/prod'],
    [bmcIp, endpoint, 'the control-plane endpoint of Cluster/prod'],
    [ip, '10.0.0.3', 'the tinkerbellIP of'],
  ])('may not have %s as %s, even with no cluster in the files', (own, taken, said) => {
    const files = edited(filesOf({ ...added, clusters: [] }), `,${own},`, `,${taken},`);
    expect(errorsOf(planFromFiles(filesOf(fleet), files))).toEqual([expect.stringContaining(said)]);
  });
});

test('a host in use is not retired from a cluster that somebody has paused', () => {
  const inputs = inputsOf(without(fleet, 'w-01'));
  const snapshot = snapshotFrom(inputsOf(fleet), inputs);
  const errors = () => errorsOf(makePlan(inputs.desired, snapshot, { pruneHardware: true }));
  expect(errors()).toEqual([]);
  const { metadata } = snapshot.objects.find(({ kind }) => kind === 'MachineDeployment');
  metadata.annotations = { 'cluster.x-k8s.io/paused': 'true' };
  expect(errors()).toEqual([expect.stringContaining('found one on MachineDeployment/prod-w')]);
});

test.each([
  [{ port: 6231 }, 0],
  [{ providerOptions: { redfish: { systemName: 'blade-2' } } }, 0],
  [{ port: 623, providerOptions: { redfish: { port: 443 } } }, 1],
])("a new host on another's BMC address, with %j, has %i errors", (settings, errors) => {
  const connection = { host: rowOf('w-01').bmcIp, ...settings };
  const shared = (object) =>
    object.kind === 'Machine' ? applyMergePatch(object, { spec: { connection } }) : object;
  const documents = hostDocuments({ clusters: [], hosts: [NEW] }, NEW.name, shared);
  const plan = planFromFiles(filesOf(fleet), [documents]);
  expect(stepOf(plan, 'hardware/add').hosts).toEqual([NEW.name]);
  expect(errorsOf(plan)).toEqual(Array(errors).fill(expect.stringContaining('belongs to w-01')));
});

test("a new endpoint may not be a live host's address", () => {
  const files = edited(filesOf(fleet), 'tinkerbellIP: 10.0.0.3', `tinkerbellIP: ${rowOf('w-03').ip}`);
  expect(messagesOf(planFromFiles(filesOf(fleet), files), 'host-address-in-use')).toEqual([
    expect.stringContaining('w-03 has'),
  ]);
});

describe('hosts without a BMC', () => {
  const bare = (sketch) => edited(filesOf(sketch), /,11\.[\d.]+,admin,first-password/g, ',,,');

  test('are named by a plan that moves them, and by no other', () => {
    expect(messagesOf(planFromFiles(bare(fleet), bare(upgraded(fleet))), 'host-without-bmc')).toEqual([
      expect.stringMatching(/cp-01, .* w-03\. Somebody must power-cycle .* does not support upgrades/),
    ]);
    expect(warningsOf(planFromFiles(bare(fleet), bare(fleet)))).toEqual([]);
    expect(messagesOf(planFromFiles(bare(fleet), filesOf(upgraded(fleet))), 'host-without-bmc')).toEqual([]);
  });
});

describe('an edit to a CSV', () => {
  const CELLS = {
    hostname: ['x-1', 'x-2'],
    mac: ['02:00:00:00:00:01', '02:00:00:00:00:02'],
    ip_address: ['10.9.0.1', '10.9.0.2'],
    netmask: ['255.0.0.0', '255.255.0.0'],
    gateway: ['10.0.0.1', '10.0.0.9'],
    nameservers: ['10.0.0.2', '10.0.0.2|10.0.0.8'],
    disk: ['/dev/sda', '/dev/sdb'],
    labels: ['type=x|example.com/rack=a', 'type=y|example.com/rack=a', 'example.com/rack=a', 'type=x'],
    vlan_id: ['40', '41', ''],
    bmc_ip: ['11.9.0.1', '11.9.0.2'],
    bmc_username: ['admin', 'root'],
    bmc_password: ['one', 'two'],
  };
  const csv = (edits = {}, header = Object.keys(CELLS).join()) => {
    const row = Object.entries(CELLS).map(([column, [cell]]) => edits[column] ?? cell);
    return [{ file: 'hardware.csv', text: `${header}\n${row}\n` }];
  };
  const edits = Object.entries(CELLS).flatMap(([column, [, ...others]]) =>
    others.map((cell) => ({ [column]: cell })),
  );

  test.each([...edits, { bmc_ip: '', bmc_username: '', bmc_password: '' }])(
    'is written or warned about: %j',
    (edit) => {
      const plan = planFromFiles(csv(), csv(edit));
      expect(plan.steps.length + warningsOf(plan).length).toBeGreaterThan(0);
    },
  );

  test('is warned about when the credentials cannot be compared', () => {
    const plan = planFromFiles(csv(), csv(), asSaved);
    expect(warningsOf(plan)).toMatchObject([{ code: 'bmc-credentials-unknown', object: 'Hardware/x-1' }]);
  });

  test('is refused when it misspells an optional column', () => {
    expect(() => inputsFrom(csv({}, Object.keys(CELLS).join().replace('vlan_id', 'vlanid')))).toThrow(
      'vlanid and no vlan_id',
    );
  });

  test('is blocked when Flux would undo it', () => {
    const plan = planFromFiles(csv(), csv({ disk: '/dev/sdb' }), ({ objects }) => {
      objects.find(({ kind }) => kind === 'Hardware').metadata.labels['kustomize.toolkit.fluxcd.io/name'] =
        'hosts';
    });
    expect(errorsOf(plan)).toEqual([expect.stringContaining('host-in-git: Flux applies Hardware/x-1')]);
  });
});

describe('hosts as YAML documents', () => {
  const documented = (sketch, host?, edit?) => [
    ...filesOf({ ...sketch, hosts: undefined }),
    hostDocuments(sketch, host, edit),
  ];
  const setting = (kind, path, value) => (object) =>
    object.kind === kind ? withValue(object, path, value) : object;
  const live = () => memoryWorld({ files: documented(fleet), minutesPerHost: 2 });

  test('are added with their BMCs and Secrets, and count as spares', async () => {
    const world = await memoryWorld({ files: documented(without(fleet, 'w-03')), minutesPerHost: 2 });
    const { plan, apply } = await planOn(world, documented(upgraded(fleet)));
    expect(stepOf(plan, 'hardware/add').writes.map(({ object }) => object.kind)).toEqual([
      'Secret',
      'Machine',
      'Hardware',
    ]);
    expect(JSON.stringify(plan)).not.toMatch(/first-password|Zmlyc3QtcGFzc3dvcmQ/);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect(world.log.wiped).toContain('w-03');
    expect(atob((await world.api.get(inSystem(Kind.secret, 'bmc-w-03-auth'))).data.password)).toBe(
      'first-password',
    );
    const again = (await planOn(world, documented(upgraded(fleet)))).plan;
    expect([again.steps, warningsOf(again)]).toEqual([[], []]);
  });

  test.each([
    ['Hardware', 'spec.disks.0.device', '/dev/sdb'],
    ['Hardware', 'spec.interfaces.0.dhcp.uefi', false],
    ['Hardware', 'spec.interfaces.0.dhcp.name_servers', ['10.0.0.8', '10.0.0.9']],
    ['Hardware', 'spec.interfaces.0.netboot.allowWorkflow', false],
    ['Hardware', 'spec.vendorData', 'planted vendor data'],
    ['Hardware', 'metadata.labels.rack', 'a'],
    ['Hardware', 'metadata.annotations.note', 'moved'],
    ['Machine', 'spec.connection.host', '11.9.9.9'],
    ['Secret', 'stringData.password', 'second-password'],
  ])('have %s %s written, and a running host never netboots for it', async (kind, path, value) => {
    const world = await live();
    const ref = inSystem(TinkerbellKind.hardware, 'w-01');
    const pxe = 'spec.interfaces.0.netboot.allowPXE';
    await world.api.write({ verb: 'replace', object: withValue(await world.api.get(ref), pxe, false) });
    const files = documented(fleet, 'w-01', setting(kind, path, value));
    const { plan, apply } = await planOn(world, files);
    expect(stepOf(plan, 'hardware/update').writes.map(({ object }) => object.kind)).toEqual(
      kind === 'Secret' ? [kind, 'Machine'] : [kind],
    );
    expect(JSON.stringify(plan)).not.toMatch(/planted|second-password/);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect((await world.api.get(ref)).spec.interfaces[0].netboot.allowPXE).toBe(false);
    const again = (await planOn(world, files)).plan;
    expect([again.steps, warningsOf(again)]).toEqual([[], []]);
  });

  test.each([
    ['Hardware', 'spec.interfaces.0.netboot.allowPXE', false],
    ['Hardware', 'spec.userData', 'mine'],
    ['Hardware', 'spec.metadata.facility', undefined],
    ['Machine', 'spec.connection.providerOptions', undefined],
  ])('have %s %s named as not written', (kind, path, value) => {
    const plan = planFromFiles(documented(fleet), documented(fleet, 'w-03', setting(kind, path, value)));
    expect([plan.steps, warningsOf(plan)]).toMatchObject([
      [],
      [
        {
          code: 'host-not-written',
          object: 'Hardware/w-03',
          message: expect.stringContaining(path.split('.').at(-1)),
        },
      ],
    ]);
  });

  test('leave a Secret that cannot be compared as it is, and say so', () => {
    const plan = planFromFiles(documented(fleet), documented(fleet), asSaved);
    expect([plan.steps, severitiesOf(plan, 'bmc-credentials-unknown')]).toEqual([[], ['warning']]);
  });

  test('are an inventory, as a CSV is', () => {
    const plan = planFromFiles(documented(fleet), documented(without(upgraded(fleet), 'w-03')));
    expect(severitiesOf(plan, 'spare-not-listed')).toEqual(['error']);
  });

  test('are not sent to a CSV for more spares', () => {
    const short = without(fleet, 'w-03');
    expect(errorsOf(planFromFiles(documented(short), documented(upgraded(short))))).toEqual([
      expect.stringContaining('Add 1 host matching type=w to the inventory'),
    ]);
  });

  test('may not repeat an address, or bring an owner', () => {
    const twins = { ...fleet, hosts: [...fleet.hosts, NEW, { ...NEW, name: 'w-10' }] };
    const { mac } = inputsOf(twins).desired.hosts.at(-2);
    const errors = (edit) => errorsOf(planFromFiles(documented(fleet), documented(twins, 'w-10', edit)));
    expect(errors(setting('Hardware', 'spec.interfaces.0.dhcp.mac', mac))).toEqual([
      expect.stringContaining('belongs to w-09'),
    ]);
    const owned = setting('Hardware', 'metadata.labels', { 'v1alpha1.tinkerbell.org/ownerName': 'old' });
    expect(errors(owned)).toEqual([expect.stringContaining('host-label-reserved')]);
  });

  test('give way to a row for the same host', () => {
    const csv = filesOf({ clusters: [], hosts: fleet.hosts });
    expect(warningsOf(planFromFiles(filesOf(fleet), [...documented(fleet), ...csv]))).toEqual([]);
    const files = documented(fleet, 'w-03', setting('Hardware', 'spec.disks.0.device', '/dev/sdb'));
    const plan = planFromFiles(filesOf(fleet), [...files, ...csv]);
    expect([plan.steps, severitiesOf(plan, 'host-not-written')]).toEqual([[], ['warning']]);
  });
});
