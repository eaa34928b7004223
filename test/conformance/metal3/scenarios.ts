import { expect } from 'vitest';
import { Kind, Metal3Kind } from '../../../src/kube/kinds.js';
import { Metal3Name } from '../../../src/kube/names.js';
import { type Edit, withoutHost } from '../files.js';
import { type Scenario, times } from '../scenario.js';
import type { Stage } from '../stage.js';
import { imageOf, onMetal3, rowOf } from './starts.js';

const TEMPLATE = 'Metal3MachineTemplate/web';
const newImage = (name: string): Edit => ({ [TEMPLATE]: { 'spec.template.spec.image': imageOf(name) } });
const inCsv =
  (change: (csv: string) => string): Edit =>
  (files) => ({ ...files, csv: change(files.csv) });

const hostsOf = async ({ site }: Stage) =>
  (await site.api.list(Metal3Kind.host)).filter(({ metadata }) => metadata.name.startsWith('web-'));

/** Of the hosts of `web`, by name. */
const statesOf = async (stage: Stage) =>
  Object.fromEntries(
    (await hostsOf(stage)).map(({ metadata, status }) => [
      metadata.name,
      status.errorMessage || status.provisioning.state,
    ]),
  );

/** By the name of each Secret that has one. */
async function passwordsOf({ site }: Stage) {
  const secrets = (await site.api.list(Kind.secret)).filter(({ data }) => data?.password);
  return Object.fromEntries(secrets.map(({ metadata, data }) => [metadata.name, atob(data.password)]));
}

const IN_YAML: Edit = {
  Secret: {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'web-3-login' },
    stringData: { username: 'admin', password: 'example-password' },
  },
  BareMetalHost: {
    apiVersion: 'metal3.io/v1alpha1',
    kind: 'BareMetalHost',
    metadata: { name: 'web-3', labels: { role: 'web' } },
    spec: {
      online: true,
      bootMACAddress: '00:00:5e:00:53:41',
      bmc: { address: 'ipmi://198.51.100.41', credentialsName: 'web-3-login' },
    },
  },
};

const DETACHED = { [Metal3Name.detached]: '' };

const inventory: Scenario = {
  name: 'hosts are added, edited and pruned',
  start: onMetal3(0),
  acts: [
    {
      name: 'a row',
      edit: inCsv((csv) => csv + rowOf('web-2', 40)),
      expect: {
        also: async (stage) =>
          expect(await statesOf(stage)).toEqual({ 'web-1': 'available', 'web-2': 'available' }),
      },
    },
    {
      name: 'a document and its Secret',
      edit: IN_YAML,
      expect: {
        async also(stage) {
          expect(await statesOf(stage)).toMatchObject({ 'web-3': 'available' });
          // The operator adds to both objects. That is neither drift nor worth a word.
          const [host, secret] = await Promise.all([
            hostsOf(stage).then((hosts) => hosts.find(({ metadata }) => metadata.name === 'web-3')),
            stage.site.api.get({
              ...Kind.secret,
              namespace: stage.files.objects[0].metadata.namespace,
              name: 'web-3-login',
            }),
          ]);
          expect([host.spec.architecture, secret.metadata.labels]).toEqual([
            'x86_64',
            { [Metal3Name.watched]: 'baremetal' },
          ]);
          expect((await stage.makePlan()).findings.map(({ code }) => code)).not.toContain('host-not-written');
        },
      },
    },
    {
      name: 'new passwords, one of them for a host in use',
      edit: [
        inCsv((csv) => csv.replace(/^((?:cp-1|web-2),.*)example-password/gm, '$1new-password')),
        { Secret: { 'stringData.password': 'new-password' } },
      ],
      expect: {
        async also(stage) {
          expect(await passwordsOf(stage)).toEqual({
            'bmc-cp-1-auth': 'new-password',
            'bmc-web-1-auth': 'example-password',
            'bmc-web-2-auth': 'new-password',
            'web-3-login': 'new-password',
          });
          expect(stage.site.log.wiped).toEqual([]);
        },
      },
    },
    {
      name: 'another boot MAC',
      edit: { BareMetalHost: { 'spec.bootMACAddress': '00:00:5e:00:53:42' } },
      expect: { blocked: 'host-not-written', refused: 'upstream' },
    },
    {
      name: 'another address for the BMC',
      edit: { BareMetalHost: { 'spec.bmc.address': 'ipmi://198.51.100.42' } },
      expect: { blocked: 'host-not-written', refused: 'upstream' },
    },
    {
      name: 'a root disk by a path that Metal3 does not take',
      edit: { BareMetalHost: { 'spec.rootDeviceHints.deviceName': '/dev/disk/by-id/wwn-0x5000' } },
      expect: { blocked: 'host-not-written', refused: 'upstream' },
    },
    {
      name: 'another address, in the write that detaches the host',
      edit: {
        BareMetalHost: { 'spec.bmc.address': 'ipmi://198.51.100.42', 'metadata.annotations': DETACHED },
      },
      expect: { blocked: 'host-not-written', refused: 'upstream' },
    },
    {
      name: 'the row and the document are removed',
      edit: [withoutHost('web-2'), { BareMetalHost: null, Secret: null }],
      pruneHardware: true,
      expect: {
        async also(stage) {
          expect(await statesOf(stage)).toEqual({ 'web-1': 'available' });
          expect(Object.keys(await passwordsOf(stage)).sort()).toEqual(['bmc-cp-1-auth', 'bmc-web-1-auth']);
        },
      },
    },
  ],
};

const rollout: Scenario = {
  name: 'workers roll through one spare, and shrink',
  start: onMetal3(2),
  acts: [
    {
      name: 'a new image',
      edit: newImage('second'),
      expect: {
        rotated: ['web/infrastructure'],
        gone: times(2, 'web'),
        bounds: { web: { peak: 3, floor: 2 } },
        async also(stage) {
          const images = (await hostsOf(stage)).flatMap(({ spec }) => spec.image?.url ?? []);
          expect(images).toEqual(times(2, imageOf('second').url));
        },
      },
    },
    {
      name: 'a scale-down cleans the host that leaves',
      edit: { MachineDeployment: { 'spec.replicas': 1 } },
      expect: {
        gone: ['web'],
        sizes: { web: 1 },
        async also(stage) {
          const { wiped, drained } = stage.site.log;
          expect(wiped).toEqual(drained);
          expect(await statesOf(stage)).toMatchObject({ [drained[0]]: 'available' });
        },
      },
    },
  ],
};

const retirement: Scenario = {
  name: 'a host in use is pruned',
  // With no spare at first, the worker is known to be on `web-1`.
  start: onMetal3(1, withoutHost('web-2')),
  acts: [
    { name: 'with no spare', edit: newImage('second'), expect: { blocked: 'spares-short' } },
    {
      name: 'for a host that the same plan adds',
      edit: [withoutHost('web-1'), inCsv((csv) => csv + rowOf('web-2', 40)), newImage('second')],
      pruneHardware: true,
      expect: {
        rotated: ['web/infrastructure'],
        gone: ['web-1'],
        bounds: { web: { peak: 2, floor: 1 } },
        async also(stage) {
          expect(await statesOf(stage)).toEqual({ 'web-2': 'provisioned' });
          expect(await passwordsOf(stage)).not.toHaveProperty('bmc-web-1-auth');
        },
      },
    },
  ],
};

const reuse: Scenario = {
  name: 'nodeReuse with cleaning off',
  start: onMetal3(2, {
    MachineDeployment: {
      'spec.rollout.strategy': { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
    },
  }),
  acts: [
    {
      name: 'both are set in place, and the mode reaches the hosts',
      edit: {
        [TEMPLATE]: { 'spec.nodeReuse': true, 'spec.template.spec.automatedCleaningMode': 'disabled' },
      },
      expect: {
        async also(stage) {
          const inUse = (await hostsOf(stage)).filter(({ spec }) => spec.consumerRef);
          expect(inUse.map(({ spec }) => spec.automatedCleaningMode)).toEqual(times(2, 'disabled'));
        },
      },
    },
    {
      name: 'each node returns to its own host',
      edit: newImage('second'),
      expect: {
        rotated: ['web/infrastructure'],
        gone: times(2, 'web'),
        bounds: { web: { peak: 2, floor: 1 } },
        findings: ['data-disks-kept'],
        // Each is written once, at its claim. Cleaning would count again.
        also: ({ site: { log } }) => expect(log.wiped).toEqual(log.drained),
      },
    },
    {
      name: 'a scale-down erases nothing, and reserves the host',
      edit: { MachineDeployment: { 'spec.replicas': 1 } },
      expect: {
        gone: ['web'],
        sizes: { web: 1 },
        async also(stage) {
          const { wiped, drained } = stage.site.log;
          const left = (await hostsOf(stage)).find(({ metadata }) => metadata.name === drained[0]);
          expect([wiped, left.metadata.labels[Metal3Name.reuse]]).toEqual([[], 'md-web']);
        },
      },
    },
  ],
};

export const scenarios = [inventory, rollout, retirement, reuse];
