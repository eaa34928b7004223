import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { inputsFrom, readInputs } from '../../src/inputs/inputs.js';
import { isReconciled } from '../../src/managers/eks-anywhere/objects.js';
import { groupsOf } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import { snapshotFrom } from '../../src/observe/files.js';

const [SPEC, CSV] = ['cluster.yaml', 'hardware.csv'].map((name) =>
  readFileSync(`examples/upgrade/current/${name}`, 'utf8'),
);
const site = (spec = SPEC, csv = CSV) =>
  inputsFrom([
    { file: 'a.yaml', text: spec },
    { file: 'a.csv', text: csv },
  ]);
const onlyCluster = (snapshot) => [...readFleet(snapshot.objects).clusters.values()][0];
const hostsOf = (cluster) =>
  groupsOf(cluster).map(({ machines }) => machines.map(({ host }) => host).join(' '));

describe('from old EKS Anywhere files', () => {
  test('the cluster is healthy and reconciled, on the lowest hosts that match', () => {
    const snapshot = snapshotFrom(site());
    const cluster = onlyCluster(snapshot);
    expect(snapshot).toMatchObject({ assumed: true, identity: undefined, unreadable: [] });
    expect(hostsOf(cluster)).toEqual([
      'cp-01 cp-02 cp-03',
      'n-01 n-02 n-03 n-04',
      'gpu-01 gpu-02 gpu-03',
      'st-01 st-02',
    ]);
    expect(
      groupsOf(cluster)
        .flatMap(({ machines }) => machines)
        .every((each) => each.healthy && each.upToDate),
    ).toBe(true);
    const { hosts, objects } = readFleet(snapshot.objects);
    expect(isReconciled(cluster.source.object, objects)).toBe(true);
    expect([...hosts.values()].filter(({ owner }) => !owner).map(({ id }) => id)).toEqual([
      'cp-04',
      'n-05',
      'n-06',
    ]);
  });

  test('BMC passwords are kept out of the snapshot', () => {
    expect(JSON.stringify(snapshotFrom(site()))).not.toContain(btoa('example-password'));
  });

  test('without the old CSV the hardware is unknown, which is not the same as none', () => {
    expect(snapshotFrom(inputsFrom([{ file: 'a.yaml', text: SPEC }])).unreadable).toEqual([
      'Hardware.tinkerbell.org',
    ]);
  });

  test('objects that were really seen are taken as they are', () => {
    const items = snapshotFrom(site()).objects;
    const kubeSystem = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kube-system', uid: 'abc' } };
    const text = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [...items, kubeSystem] });
    const snapshot = snapshotFrom(inputsFrom([{ file: 'all.json', text }]));
    expect(snapshot).toMatchObject({ assumed: false, identity: 'abc' });
    expect(snapshot.objects).toHaveLength(items.length + 1);
  });
});

const TOPOLOGY = `
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: edge}
spec:
  topology:
    class: metal
    version: v1.33.2
    controlPlane: {replicas: 1}
    workers: {machineDeployments: [{class: any, name: pool, replicas: 2}]}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: {name: metal}
spec:
  controlPlane:
    machineInfrastructure:
      ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellMachineTemplate, name: hosts}
  workers:
    machineDeployments:
      - class: any
        template:
          infrastructure:
            ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellMachineTemplate, name: hosts}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachineTemplate
metadata: {name: hosts}
spec:
  template:
    spec:
      hardwareAffinity:
        preferred: [{weight: 50, hardwareAffinityTerm: {labelSelector: {matchLabels: {type: storage}}}}]
`;

test('a topology gets its groups from its class, and preferred hosts go first', () => {
  const cluster = onlyCluster(snapshotFrom(site(TOPOLOGY)));
  expect(cluster).toMatchObject({
    manager: { name: 'cluster-class' },
    workers: [{ name: 'pool', version: 'v1.33.2' }],
  });
  expect(hostsOf(cluster)).toEqual(['st-01', 'st-02 cp-01']);
});

test.skipIf(!process.env.REFIT_UPSTREAM)(
  "upstream's Tinkerbell template becomes a running cluster",
  async () => {
    const variables = {
      CLUSTER_NAME: 'edge',
      CONTROL_PLANE_VIP: '192.0.2.9',
      KUBERNETES_VERSION: 'v1.33.2',
      CONTROL_PLANE_MACHINE_COUNT: '3',
      WORKER_MACHINE_COUNT: '2',
    };
    const template = `${process.env.REFIT_UPSTREAM}/samples/capt/cluster-template.yaml`;
    const inputs = await readInputs([template], {
      hardwareCsv: 'examples/upgrade/current/hardware.csv',
      variables,
    });
    expect(hostsOf(onlyCluster(snapshotFrom(inputs)))).toEqual(['cp-01 cp-02 cp-03', 'cp-04 gpu-01']);
  },
);
