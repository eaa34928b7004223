import { describe, expect, test } from 'vitest';
import { exportFrom } from '../../src/engine/export.js';
import { readHardware } from '../../src/inputs/hardware-csv.js';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { exampleFiles, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';

const textOf = (files) => files.map(({ text }) => text).join('\n');
const edited = (files, from, to) => files.map((file) => ({ ...file, text: file.text.replace(from, to) }));
const troubles = ({ findings }) => findings.filter(({ severity }) => severity !== 'info');
const inSystem = (kind, name) => ({ ...kind, namespace: 'eksa-system', name });

async function expectEmptyPlan(world, files) {
  const { plan } = await planOn(world, files);
  expect(plan.steps).toEqual([]);
  expect(troubles(plan)).toEqual([]);
}

test.each([
  ['upgrade', 'v1beta2', ['cluster-prod.yaml', 'hardware.csv']],
  ['cluster-api', 'v1beta1', ['cluster-edge.yaml', 'hardware.csv']],
  ['cluster-api', 'v1beta2', ['cluster-edge.yaml', 'hardware.csv']],
  ['metal3', 'v1beta2', [expect.stringMatching(/^cluster-/), 'hardware.yaml']],
  ['cluster-class', 'v1beta2', expect.arrayContaining([expect.stringMatching(/^class-/)])],
])('the %s example on %s gives tidy files, whose plan is empty', async (name, clusterApi, names) => {
  const world = await memoryWorld({ files: `examples/${name}/current`, clusterApi });
  const { files, differences } = await exportFrom(world.api);
  expect(files.map(({ file }) => file)).toEqual(names);
  expect(differences).toEqual([]);
  await expectEmptyPlan(world, files);
  expect(textOf(files)).not.toMatch(
    /status:|uid:|generation|finalizers|last-applied|ownerName|components-version|maxUnhealthy|example-password/,
  );
});

test('the files of a Metal3 cluster have its pool, and its data template with only the metadata hidden', async () => {
  const withMetaData = (text) =>
    text.replace('  networkData:', '  metaData: { strings: [{ key: join, value: hunter2 }] }\n$&');
  const world = await memoryWorld({ files: exampleFiles('metal3/current', withMetaData) });
  const { files } = await exportFrom(world.api);
  expect(textOf(files)).toMatch(
    /^kind: Metal3DataTemplate$.*value:\s+onlyForRefit: \(kept\).*link: eno1$.*^kind: IPPool$/ms,
  );
  expect(textOf(files)).not.toContain('hunter2');
  await expectEmptyPlan(world, files);
});

describe('hidden text', () => {
  const COMMANDS = '$&    preKubeadmCommands: ["login hunter2", "echo $$$${HOME}"]\n';
  const withCommands = () =>
    memoryWorld({
      files: exampleFiles('cluster-api/current', (text) =>
        text.replace(/ {2}kubeadmConfigSpec:\n/, COMMANDS),
      ),
    });
  const commandsIn = (world) =>
    world.api.objects().find(({ kind }) => kind === 'KubeadmControlPlane').spec.kubeadmConfigSpec
      .preKubeadmCommands;

  test('stays out of the files, and in the cluster when a command is put before it', async () => {
    const world = await withCommands();
    const before = commandsIn(world);
    const { files, withKeptText } = await exportFrom(world.api);
    expect(textOf(files)).not.toContain('hunter2');
    expect(withKeptText).toContainEqual(expect.stringMatching(/^KubeadmControlPlane\//));
    await expectEmptyPlan(world, files);

    const next = edited(files, /(preKubeadmCommands:\n)( +)/, '$1$2- swapoff -a\n$2');
    expect(await (await planOn(world, next)).apply()).toMatchObject({ outcome: 'done' });
    expect(commandsIn(world)).toEqual(['swapoff -a', ...before]);
    await expectEmptyPlan(world, next);
  });

  test('that the object does not have blocks the plan', async () => {
    const world = await withCommands();
    const { plan } = await planOn(world, edited((await exportFrom(world.api)).files, /\(kept\)</, '$&0'));
    expect(troubles(plan)).toContainEqual(
      expect.objectContaining({ code: 'secret-placeholder', severity: 'error' }),
    );
  });

  test('is written on request, with a dollar sign kept from becoming a variable', async () => {
    const world = await withCommands();
    const { files } = await exportFrom(world.api, { reveal: true });
    expect(textOf(files)).toMatch(/login hunter2\n +- echo \$\$\{HOME\}/);
    await expectEmptyPlan(world, files);
  });
});

describe('the inventory', () => {
  const prod = (edit?) => memoryWorld({ files: exampleFiles('upgrade/current', edit) });

  test.each(['=cmd|calc', '@admin', "'+1", '-a,"b'])('keeps the user name %s as text', async (name) => {
    const world = await prod();
    const data = { username: Buffer.from(name).toString('base64') };
    await world.api.write({ verb: 'patch', ref: inSystem(Kind.secret, 'bmc-cp-01-auth'), patch: { data } });
    const { files } = await exportFrom(world.api);
    expect(textOf(files)).not.toMatch(/,"?[=+@-]/);
    expect(readHardware(files.slice(-1))[0].credentials.username).toBe(name);
    await expectEmptyPlan(world, files);
  });

  test('has a host that no row can describe as documents', async () => {
    const world = await prod();
    const patch = { spec: { disks: [{ device: '/dev/sda' }, { device: '/dev/sdb' }] } };
    await world.api.write({ verb: 'patch', ref: inSystem(TinkerbellKind.hardware, 'st-01'), patch });
    const { files } = await exportFrom(world.api);
    expect(files.filter(({ text }) => text.includes('st-01')).map(({ file }) => file)).toEqual([
      'hardware.yaml',
    ]);
    await expectEmptyPlan(world, files);
  });

  test('changes only the password that is filled in, and only the user name that is edited', async () => {
    const world = await prod();
    const { files } = await exportFrom(world.api);
    const next = edited(edited(files, /^(cp-01,.*admin,)/m, '$1new-one'), /^(cp-02,.*)admin/m, '$1root');
    expect(await (await planOn(world, next)).apply()).toMatchObject({ outcome: 'done' });
    const loginOf = async (host) => {
      const { data } = await world.api.get(inSystem(Kind.secret, `bmc-${host}-auth`));
      return [data.username, data.password].map((text) => Buffer.from(text, 'base64').toString()).join(':');
    };
    expect(await Promise.all(['cp-01', 'cp-02', 'cp-03'].map(loginOf))).toEqual([
      'admin:new-one',
      'root:example-password',
      'admin:example-password',
    ]);
  });

  test('refuses an empty password for a new host', async () => {
    const world = await prod();
    const row =
      'n-99,198.51.100.99,admin,,00:00:5e:00:53:99,192.0.2.99,255.255.255.0,192.0.2.1,192.0.2.2,type=gpu,/dev/sda\n';
    const { plan } = await planOn(world, edited((await exportFrom(world.api)).files, /^cp-01,/m, `${row}$&`));
    expect(troubles(plan)).toMatchObject([
      { code: 'bmc-login-missing', location: { file: 'hardware.csv', line: 2 } },
    ]);
  });
});

test.each(['“Hello”', 'Orl\ufffdans'])(
  'a live text of %s is exported so that a plan takes it as meant',
  async (content) => {
    const withFile = (text) =>
      text.replace(
        /^( +)kubeadmConfigSpec:\n/m,
        `$&$1  files: [{ path: /etc/motd, content: "${content.replace('\ufffd', '\\uFFFD')}" }]\n`,
      );
    const world = await memoryWorld({ files: exampleFiles('cluster-api/current', withFile) });
    const { files } = await exportFrom(world.api, { reveal: true });
    expect(textOf(files)).toContain('/etc/motd');
    await expectEmptyPlan(world, files);
  },
);
