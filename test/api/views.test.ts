import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { machineView, workersView } from '../../src/api/cluster-api.js';
import { KUBERNETES_VIEWS } from '../../src/api/kubernetes.js';
import { kubeadmView } from '../../src/control-planes/kubeadm/views.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { EksaKind, Kind, KubeadmKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { typeKey } from '../../src/kube/objects.js';
import { classView, networkView } from '../../src/managers/cluster-class/views.js';
import * as eksa from '../../src/managers/eks-anywhere/views.js';
import { VIEWS } from '../../src/model/upstreams.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { parseSnapshot } from '../../src/observe/snapshot-file.js';
import { endpointView, membershipView } from '../../src/planner/manifests/edit-checks.js';
import { makePlan } from '../../src/planner/planner.js';
import { siteView } from '../../src/planner/stack/site.js';
import { groupBy } from '../../src/support/collections.js';
import { testCrds } from '../crds/definitions.js';
import { hasServerTools, startApiServer } from '../support/api-server.js';

/** The fields of a shape that none of the schemas has, with that type. `resolve` follows a schema's references. */
function* missingFrom(schemas, shape, generation, resolve = (schema) => schema, at = '') {
  for (const { path, type, members = {} } of Object.values(shape).filter((field) => !field.isLacking)) {
    const dotted = path[generation] ?? path;
    const found = schemas
      .map((root) => dotted.split('.').reduce((schema, key) => resolve(schema?.properties?.[key]), root))
      .filter((schema) => schema && (!type || type === schema.type.replace('integer', 'number')));
    if (found.length === 0) yield `${at}${dotted}`;
    else
      yield* missingFrom(
        found.map((schema) => resolve(schema.items) ?? schema),
        members,
        generation,
        resolve,
        `${at}${dotted}.`,
      );
  }
}

/** The planners check these fields themselves and report findings, so the views are not among those that refuse input. */
const PLANNER_VIEWS = [
  [EksaKind.cluster, eksa.eksaClusterView],
  [EksaKind.cluster, eksa.statusView],
  [EksaKind.cluster, siteView],
  [EksaKind.datacenterConfig, eksa.datacenterView],
  [EksaKind.machineConfig, eksa.machineConfigView],
  [EksaKind.templateConfig, eksa.templateConfigView],
  [EksaKind.release, eksa.releaseView],
  [EksaKind.bundles, eksa.bundlesView],
  [TinkerbellKind.machineTemplate, eksa.bootView],
  [Kind.clusterClass, classView],
  [Kind.cluster, networkView],
  [Kind.cluster, endpointView],
  [Kind.machineDeployment, membershipView],
  [KubeadmKind.controlPlane, kubeadmView],
];

const ADDED_IN_V1BETA2 = [
  'ClusterClass spec.kubernetesVersions',
  'ClusterClass spec.upgrade.external.generateUpgradePlanExtension',
];

describe("the fields that the views read are upstream's", () => {
  test.skipIf(!process.env.REFIT_UPSTREAM).each(['v1beta1', 'v1beta2'])('in the CRDs of %s', (generation) => {
    const schemas = new Map(
      testCrds(generation).map(({ spec }) => [
        typeKey({ group: spec.group, kind: spec.names.kind }),
        spec.versions[0].schema.openAPIV3Schema,
      ]),
    );
    const custom = [...VIEWS, ...PLANNER_VIEWS].filter((entry) => !KUBERNETES_VIEWS.includes(entry));
    const missing = [...groupBy(custom, ([, view]) => view)].flatMap(([{ shape }, uses]) =>
      [
        ...missingFrom(
          uses.map(([type]) => schemas.get(typeKey(type))),
          shape,
          generation,
        ),
      ].map((path) => `${uses[0][0].kind} ${path}`),
    );
    expect(custom.length).toBeGreaterThan(0);
    expect(missing).toEqual(generation === 'v1beta1' ? ADDED_IN_V1BETA2 : []);
  });

  test.skipIf(!hasServerTools)("in an API server's own schemas", async () => {
    const server = await startApiServer({ crds: 'none' });
    try {
      for (const [{ group, kind }, { shape }] of KUBERNETES_VIEWS) {
        const path = `/openapi/v3/${group ? `apis/${group}` : 'api'}/v1`;
        const { schemas } = JSON.parse(await server.kubectl(['get', '--raw', path])).components;
        const resolve = (schema) =>
          schemas[(schema?.allOf?.[0] ?? schema)?.$ref?.split('/').at(-1)] ?? schema;
        const root = schemas[`io.k8s.api.${group || 'core'}.v1.${kind}`];
        expect([...missingFrom([root], shape, 'v1', resolve)], kind).toEqual([]);
      }
    } finally {
      await server.stop();
    }
  });

  test('a misspelt field would be noticed', () => {
    const schema = { properties: { spec: { type: 'object', properties: { version: { type: 'string' } } } } };
    const missing = [...missingFrom([schema], machineView.shape, 'v1beta2')];
    expect(missing).toContain('spec.providerID');
    expect(missing).not.toContain('spec.version');
  });
});

test('both generations read the same', () => {
  const strategy = { type: 'OnDelete' };
  const deployment = (version, spec, infrastructureRef, status) => ({
    apiVersion: `cluster.x-k8s.io/${version}`,
    kind: 'MachineDeployment',
    metadata: { namespace: 'a', name: 'gpu' },
    spec: {
      ...spec,
      template: { spec: { infrastructureRef: { ...infrastructureRef, kind: 'T', name: 't' } } },
    },
    status,
  });
  const expected = {
    strategy,
    upToDateCount: 2,
    template: { group: 'g', kind: 'T', namespace: 'a', name: 't' },
  };
  expect(
    workersView.read(deployment('v1beta1', { strategy }, { apiVersion: 'g/v1' }, { updatedReplicas: 2 })),
  ).toMatchObject(expected);
  expect(
    workersView.read(
      deployment('v1beta2', { rollout: { strategy } }, { apiGroup: 'g' }, { upToDateReplicas: 2 }),
    ),
  ).toMatchObject(expected);
});

describe('a value of the wrong type', () => {
  const inputsOf = (text) => inputsFrom([{ file: 'a.yaml', text }]);
  const hardware = (spec) =>
    `apiVersion: tinkerbell.org/v1alpha1\nkind: Hardware\nmetadata: {name: n1}\nspec: ${spec}\n`;

  test('in the old files is refused with its line, and not read as the default', () => {
    const text = readFileSync('examples/cluster-api/current/cluster.yaml', 'utf8').replace(
      /replicas: (\d)/,
      'replicas: "$1"',
    );
    const line = text.split('\n').findIndex((each) => each.includes('replicas: "')) + 1;
    expect(() => snapshotFrom(inputsOf(text))).toThrow(
      expect.objectContaining({
        code: 'bad-input',
        message: expect.stringContaining('spec.replicas must be a number'),
        location: expect.objectContaining({ file: 'a.yaml', line }),
      }),
    );
  });

  test.each([
    ['text', 'spec must be a mapping'],
    ['{disks: /dev/sda}', 'spec.disks must be a list'],
    ['{disks: [/dev/sda]}', 'spec.disks[0] must be a mapping'],
    ['{interfaces: [{dhcp: {mac: 7}}]}', 'spec.interfaces[0].dhcp.mac must be text'],
  ])('in a host that the files add is refused: %s', (spec, message) => {
    const snapshot = snapshotFrom(inputsOf(''));
    expect(() => makePlan(inputsOf(hardware(spec)).desired, snapshot)).toThrow(`Hardware/n1: ${message}.`);
  });

  test('in a saved snapshot is refused', () => {
    const volume = {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'data' },
      spec: { local: '/mnt' },
    };
    const snapshot = {
      ...snapshotFrom(inputsOf('')),
      vault: undefined,
      workloads: { 'a/b': { objects: [volume] } },
    };
    expect(() => parseSnapshot(JSON.stringify(snapshot), 's.json')).toThrow(
      'PersistentVolume/data: spec.local must be a mapping.',
    );
  });
});
