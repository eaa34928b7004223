// Where a plan depends on what Rufio, Flux or the Tinkerbell stack will do.
import { describe, expect, test } from 'vitest';
import { rehearse } from '../../src/engine/rehearse.js';
import { TinkerbellKind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { planFromFiles } from '../schedule/plans.js';
import { filesOf, hostsOf } from '../support/fleet-files.js';
import { intercepting, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { clusterFile, HARDWARE, imageFor, outcome, plan, workflow } from './scenario.js';

const codesOf = ({ findings }, severity) =>
  findings.filter((finding) => finding.severity === severity).map(({ code }) => code);

describe('a BMC', () => {
  const fleet = {
    clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups: [] }],
    hosts: hostsOf({ cp: 2 }),
  };
  const withPassword = filesOf({
    clusters: [],
    hosts: [{ name: 'cp-02', labels: 'type=cp', password: 'next' }],
  });

  /** Like Rufio, the stand-in looks at a BMC again only when that object changes. */
  async function rotate(before: boolean, after: boolean) {
    const world = await memoryWorld({ files: filesOf(fleet) });
    const bmc = refTo(world.api.objects(TinkerbellKind.bmc)[1]);
    const setDead = (isDead) => (isDead ? world.faults.killBmc('cp-02') : world.faults.repair());
    setDead(before);
    await world.clock.sleep(0);
    const api = intercepting(world.api, (call, write) => {
      if (write?.ref?.name === bmc.name && !write.dryRun) setDead(after);
      return call();
    });
    const result = await (await planOn(world, withPassword)).apply({ api });
    return [result.outcome, (await world.api.get(bmc)).status.conditions[0].status];
  }

  test('is tried again at once when its password is corrected', async () => {
    expect(await rotate(true, false)).toEqual(['done', 'True']);
  });

  test('that does not answer is taken to do so in the rehearsal of a corrected password', async () => {
    const world = await memoryWorld({ files: filesOf(fleet) });
    world.faults.killBmc('cp-02');
    await world.clock.sleep(0);
    expect((await rehearse((await planOn(world, withPassword)).plan)).message).toMatch(/^Done/);
  });

  test('does not pass on its old answer when its new password is wrong', async () => {
    expect(await rotate(false, true)).toEqual(['halted', 'False']);
  });

  test('does not pass on its old answer in the run after one that was killed while it waited', async () => {
    const world = await memoryWorld({ files: filesOf(fleet) });
    const { apply } = await planOn(world, withPassword);
    let isKilled = false;
    const api = intercepting(world.api, (call) => (isKilled ? Promise.reject(new Error('killed')) : call()));
    const isWaiting = ({ message }) => message?.includes('tried again');
    await expect(apply({ api, onEvent: (event) => (isKilled ||= isWaiting(event)) })).rejects.toThrow(
      'killed',
    );
    const onEvent = (event) => isWaiting(event) && world.faults.killBmc('cp-02');
    expect(await apply({ onEvent })).toMatchObject({ outcome: 'halted' });
  });

  test('that a row adds is warned of where the others go through RPC', () => {
    const more = filesOf({ clusters: [], hosts: hostsOf({ cp: 3 }) });
    const warnings = (edit) => codesOf(planFromFiles(filesOf(fleet), more, edit), 'warning');
    const overRpc = (snapshot) => {
      snapshot.objects = JSON.parse(JSON.stringify(snapshot.objects));
      const bmc = snapshot.objects.find(({ metadata }) => metadata.name === 'bmc-cp-01');
      bmc.spec.connection.providerOptions = { rpc: { consumerURL: 'https://rpc.example' } };
    };
    expect([warnings(undefined), warnings(overRpc)]).toEqual([[], ['host-not-written']]);
  });
});

describe('the metadata port', () => {
  const askingAt = (...ports) => {
    const spec = workflow(imageFor('1.33'));
    const urls = ports.map((port) => `http://10.0.0.3:${port}`).join(',');
    spec.template.tasks[0].actions[0].environment.HEGEL_URLS = urls;
    return spec;
  };

  test.each([
    ['v0.25.0', [50061], ['workflow-metadata-port']],
    ['v0.25.0', [50061, 7172], []],
    ['v0.25.0', [7172], []],
    ['v0.24.6', [50061], []],
  ])('on %s, a workflow that asks at %j gives %j', (eksaVersion, ports, expected) => {
    const given = ({ cluster, useWorkflow }) => {
      Object.assign(cluster, { eksaVersion, managementCluster: { name: 'prod' } });
      useWorkflow('general', 'custom', askingAt(...ports));
    };
    const files = (edit) => [{ file: 'cluster.yaml', text: clusterFile(given, edit) }, HARDWARE];
    const grown = planFromFiles(
      files(),
      files(({ group }) => group('general').count++),
    );
    expect(codesOf(grown, 'error')).toEqual(expected);
  });

  test('in a default workflow makes the next edit under a newer controller a certain rollout', () => {
    const { rounds } = plan({
      given: ({ cluster }) =>
        Object.assign(cluster, { eksaVersion: 'v0.24.6', managementCluster: { name: 'prod' } }),
      edit: ({ group }) => group('general').count++,
      live(get, objects) {
        const manager = objects.find(
          ({ apiVersion, kind }) => kind === 'Cluster' && apiVersion.startsWith('anywhere'),
        );
        manager.metadata.annotations = {
          'anywhere.eks.amazonaws.com/management-components-version': 'v0.25.0',
        };
        get('TinkerbellMachineTemplate', 'prod-gpu-1').spec.template.spec.templateOverride +=
          '\n# http://10.0.0.3:50061';
      },
    });
    expect(outcome(rounds[0]).gpu).toMatch(/^roll machine /);
    expect(outcome(rounds[0]).general).toMatch(/roll\? machine\?/);
  });
});

test('a merge is not awaited while Flux is switched off for the object', () => {
  const { errorCodes } = plan({
    edit: ({ newImage }) => newImage(),
    live(get) {
      Object.assign(get('TinkerbellDatacenterConfig', 'prod').metadata, {
        labels: { 'kustomize.toolkit.fluxcd.io/name': 'site' },
        annotations: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' },
      });
    },
  });
  expect(errorCodes).toEqual(['gitops-disabled']);
});

test('a manager that leaves a cluster two minors behind is warned', () => {
  const at =
    (eksaVersion) =>
    ({ cluster }) =>
      Object.assign(cluster, { eksaVersion, managementCluster: { name: 'prod' } });
  const warningsWith = (eksaVersion) =>
    plan({
      stored: at('v0.24.0'),
      edit: at('v0.25.0'),
      live(_, objects) {
        const spec = { eksaVersion, managementCluster: { name: 'prod' } };
        const metadata = { namespace: 'default', name: 'edge' };
        objects.push({ apiVersion: 'anywhere.eks.amazonaws.com/v1alpha1', kind: 'Cluster', metadata, spec });
      },
    }).warningCodes;
  expect(warningsWith('v0.24.0')).not.toContain('version-skew');
  expect(warningsWith('v0.23.5')).toContain('version-skew');
});
