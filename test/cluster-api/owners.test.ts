import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan } from '../../src/planner/planner.js';
import { diffFields } from '../../src/support/fields.js';
import { hasServerTools, startApiServer } from '../support/api-server.js';
import { controlPlane, Site } from './site.js';

describe.skipIf(!hasServerTools)("before refit's first write", () => {
  let server;
  beforeAll(async () => {
    server = await startApiServer({ crds: 'v1beta1' });
  }, 120_000);
  afterAll(() => server?.stop());

  it.each([
    ['client-side', ['apply']],
    ['server-side', ['apply', '--server-side']],
    ['created', ['create']],
  ])(
    "tells the user's fields from a colleague's on objects that are %s",
    async (namespace, verb) => {
      const site = Object.assign(new Site('cluster-api'), { csv: undefined });
      for (const { metadata } of site.objects) metadata.namespace = namespace;
      await server.kubectl(['create', 'namespace', namespace]);
      await server.kubectl([...verb, '-f', '-'], { input: site.yaml });
      const patch =
        '{"spec":{"kubeadmConfigSpec":{"clusterConfiguration":{"apiServer":{"extraArgs":{"v":"2"}}}}}}';
      await server.kubectl([
        'patch',
        '-n',
        namespace,
        'kubeadmcontrolplane',
        'edge-control-plane',
        '--type=merge',
        '-p',
        patch,
      ]);
      const changes = async () => {
        const { inputs } = site;
        const { steps } = makePlan(inputs.desired, await observeCluster(server.api, inputs));
        return steps
          .flatMap(({ writes }) => writes)
          .flatMap(({ before, after }) => diffFields(before?.spec, after?.spec));
      };

      expect(await changes()).toEqual([]);
      delete controlPlane(site).kubeadmConfigSpec.clusterConfiguration;
      expect(await changes()).toEqual([
        { path: 'kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs.audit-log-maxage', before: '30' },
      ]);
    },
    60_000,
  );
});
