import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { EksaKind, Kind } from '../../src/kube/kinds.js';
import { desk } from '../e2e/support.js';
import { hasServerTools } from '../support/api-server.js';
import { exampleFiles } from '../support/operator.js';
import { realWorld } from '../support/world.js';

describe.skipIf(!hasServerTools)('on a real API server', () => {
  let world;
  const PLAN = 'plan -f cluster.yaml -z hardware.csv --out plan.json';
  const deskWith = (from, to) =>
    desk(
      world,
      exampleFiles('upgrade/current', (text) => text.replace(from, to)),
    );
  const withField = (field) => deskWith('osFamily:', `${field}\n  osFamily:`);

  beforeAll(async () => {
    world = await realWorld({ files: 'examples/upgrade/current' });
    // A release that is newer than refit.
    const ref = { ...Kind.crd, name: 'tinkerbellmachineconfigs.anywhere.eks.amazonaws.com' };
    const [version] = (await world.api.get(ref)).spec.versions;
    const root = version.schema.openAPIV3Schema;
    const spec = root.properties?.spec ?? { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    spec.properties = { ...spec.properties, bootRetries: { type: 'integer', maximum: 5 } };
    root.properties = { ...root.properties, spec };
    await world.api.write({ verb: 'patch', ref, patch: { spec: { versions: [version] } } });
  });
  afterAll(() => world?.stop());

  test("a field that only the cluster's CRD knows is written, as a possible rollout", async () => {
    const { code, stdout } = await withField('bootRetries: 3').run(`${PLAN} -o json`);
    const { steps } = JSON.parse(stdout);
    expect(code).toBe(0);
    expect(steps.flatMap(({ writes }) => writes)).toMatchObject([{ after: { spec: { bootRetries: 3 } } }]);
    expect(steps.filter(({ kind }) => kind === 'nodes.rollout')).toMatchObject([{ certainty: 'possible' }]);
  });

  test.each([
    ['bootRetries: 9', /spec.bootRetries must be at most 5/],
    ['bootRetrys: 3', /spec.bootRetrys is not a known field/],
  ])('%s blocks', async (field, message) => {
    const { code, stdout } = await withField(field).run(PLAN);
    expect([code, stdout.replace(/\s+/g, ' ')]).toEqual([3, expect.stringMatching(message)]);
  });

  test('verify gives the refusal that apply would meet, stores nothing, and says when it may not ask', async () => {
    const operator = deskWith('count: 4', 'count: 5');
    expect((await operator.run(PLAN)).code).toBe(0);
    const before = await world.api.list(EksaKind.cluster);
    expect(await operator.run('verify plan.json')).toMatchObject({ code: 0, stderr: '' });
    expect(await world.api.list(EksaKind.cluster)).toMatchObject(before.map(({ spec }) => ({ spec })));

    const rule = {
      apiGroups: [EksaKind.cluster.group],
      apiVersions: ['*'],
      resources: ['clusters'],
      operations: ['UPDATE'],
    };
    const create = (kind, spec) =>
      world.api.write({
        verb: 'create',
        object: { apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name: 'quota' }, spec },
      });
    await create('ValidatingAdmissionPolicy', {
      matchConstraints: { resourceRules: [rule] },
      validations: [
        {
          expression: 'object.spec.workerNodeGroupConfigurations[0].count < 5',
          message: 'over quota',
          reason: 'Forbidden',
        },
      ],
    });
    await create('ValidatingAdmissionPolicyBinding', { policyName: 'quota', validationActions: ['Deny'] });
    await vi.waitFor(
      async () =>
        expect(await operator.run('verify plan.json')).toMatchObject({
          code: 4,
          stdout: expect.stringContaining('over quota'),
        }),
      { timeout: 60_000, interval: 500 },
    );

    const reader = await world.kubeconfigFor('reader', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
    ]);
    expect(await operator.run('verify plan.json --kubeconfig', reader)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('not asked about Cluster/prod: this role may not write'),
    });
  });
});
