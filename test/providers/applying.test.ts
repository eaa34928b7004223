import { readFileSync } from 'node:fs';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { writeComponents } from '../../src/applier/handlers/providers/replace.js';
import { gatherProviderInputs } from '../../src/engine/providers.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind, TinkerbellKind } from '../../src/kube/kinds.js';
import { hasCondition } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { readClusterctlConfig } from '../../src/observe/clusterctl.js';
import { makePlan } from '../../src/planner/planner.js';
import { simulate } from '../../src/simulator/simulation.js';
import { sweep } from '../support/crash-sweep.js';
import { intercepting, POLL_INTERVAL } from '../support/operator.js';
import { installed, makeSite } from './site.js';

let site;
beforeEach(() => {
  site = makeSite();
});
afterEach(() => site.remove());

const cluster = {
  apiVersion: 'cluster.x-k8s.io/v1beta1',
  kind: 'Cluster',
  metadata: { namespace: 'default', name: 'prod' },
};

/** cert-manager, a hop, a storage migration and a last hop lie ahead of it. */
function oldWorld(...more) {
  const objects = installed({
    'cluster-api': 'v1.6.3',
    'infrastructure-tinkerbell': 'v0.6.1',
    'cert-manager': 'v1.14.4',
  });
  objects
    .find(({ metadata }) => metadata.name.startsWith('widgets.'))
    .status.storedVersions.unshift('v1alpha4');
  return simulate([...objects, ...more], { minutesPerHost: 1 });
}

async function planFor(world) {
  const snapshot = await observeCluster(world.api);
  const config = await readClusterctlConfig(site.clusterctl);
  const providers = await gatherProviderInputs({ contract: 'v1beta2' }, snapshot, config, world.api);
  return makePlan({ documents: [] }, snapshot, { providers });
}

const apply = (plan, { api, clock }, more = {}) =>
  applyPlan(plan, { api, clock, pollInterval: POLL_INTERVAL, clusterctl: site.clusterctl, ...more });

const componentsIn = ({ api }) =>
  api
    .objects()
    .filter(({ metadata }) => metadata.labels?.['clusterctl.cluster.x-k8s.io'] === '')
    .map(({ metadata: { name, namespace, labels, annotations }, status, ...content }) => ({
      ...content,
      metadata: { name, namespace, labels, annotations },
      status: { ...status, observedGeneration: undefined },
    }))
    .sort((a, b) => `${a.kind}/${a.metadata.name}`.localeCompare(`${b.kind}/${b.metadata.name}`));

const versionsIn = ({ api }) => api.objects(Kind.provider).map(({ version }) => version);

/** Dies at the first write that `isLast` picks, just before it. */
async function interrupt(plan, world, isLast) {
  let isDead = false;
  const api = intercepting(world.api, (call, write) => {
    isDead ||= Boolean(write && !write.dryRun && isLast(write));
    return isDead ? Promise.reject(new Error('killed')) : call();
  });
  await expect(apply(plan, world, { api })).rejects.toThrow('killed');
  await world.clock.sleep(600_000);
}

const creates = (image) => (write) => write.verb === 'create' && JSON.stringify(write.object).includes(image);

describe('applying provider upgrades', () => {
  it('ends in the same state whichever write a crash falls on', { timeout: 180_000 }, async () => {
    const plan = await planFor(await oldWorld());
    expect(plan.steps.map(({ kind }) => kind)).toEqual([
      'cert-manager.upgrade',
      'provider.upgrade',
      'crd.migrate',
      'provider.upgrade',
    ]);
    const writes = await sweep(
      async () => ({ world: await oldWorld(), plan, options: { clusterctl: site.clusterctl } }),
      ({ world }) => {
        expect(versionsIn(world)).toEqual(['v1.11.2', 'v0.7.0']);
        expect(JSON.stringify(componentsIn(world))).not.toContain('refit.dev/upgrading');
        return componentsIn(world);
      },
    );
    expect(writes).toBeGreaterThan(40);
  });

  it("never runs one provider's new controller beside another's old one", async () => {
    const world = await oldWorld();
    const together = new Set();
    world.api.onChange(() => {
      const running = world.api
        .objects(Kind.deployment)
        .filter(({ spec, status }) => spec.replicas > 0 || status?.replicas > 0);
      const tags = running.map(({ spec }) => spec.template.spec.containers[0].image.split(':')[1]);
      together.add(tags.slice(0, -1).join(' '));
    });
    expect(await apply(await planFor(world), world)).toMatchObject({ outcome: 'done' });
    expect(together).toContain('v1.11.2 v0.7.0');
    expect(together).not.toContain('v1.11.2 v0.6.1');
    expect((await planFor(world)).steps).toEqual([]);
  });

  it.each([
    [
      'a file that has changed',
      'is not the file that was planned',
      () => {
        const path = 'infrastructure-tinkerbell/v0.7.0/components.yaml';
        site.write(path, `${readFileSync(`${site.folder}/${path}`)}# edited\n`);
      },
    ],
    [
      'a file that has gone',
      'cluster-api v1.11.2 has no components.yaml',
      () => site.remove('cluster-api/v1.11.2'),
    ],
    [
      'a variable that is no longer set',
      'was planned with a value for CLUSTER_TOPOLOGY',
      () => delete site.env.CLUSTER_TOPOLOGY,
    ],
    [
      'a feature gate that has changed',
      'ClusterTopology is false, not true',
      () => Object.assign(site.env, { CLUSTER_TOPOLOGY: 'false' }),
    ],
    [
      'another image override',
      'it would pull mirror.example/',
      () => site.configure({ images: { all: { repository: 'mirror.example' } } }),
    ],
  ])('refuses %s before any write', async (_, message, change) => {
    const world = await oldWorld();
    const plan = await planFor(world);
    const before = world.api.objects();
    change();
    await expect(apply(plan, world)).rejects.toThrow(message);
    expect(world.api.objects()).toEqual(before);
  });

  it('stops no controller while cert-manager does not answer', async () => {
    const path = 'infrastructure-tinkerbell/v0.7.0/components.yaml';
    const issuer =
      'apiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: { name: own, namespace: capt-system }';
    site.write(path, `${readFileSync(`${site.folder}/${path}`)}\n---\n${issuer}\n`);
    const running = installed({ 'cluster-api': 'v1.9.11', 'infrastructure-tinkerbell': 'v0.6.1' });
    const world = await simulate(running, { minutesPerHost: 1 });
    const plan = await planFor(world);
    await world.runUntilIdle();
    const before = componentsIn(world);
    const api = intercepting(world.api, (call, write) =>
      write?.object?.kind === 'Issuer' ? Promise.reject(new KubeError('unavailable', 'no answer')) : call(),
    );
    const issuers = { group: 'cert-manager.io', version: 'v1', kind: 'Issuer', namespaced: true, verbs: [] };
    api.discover = async () => [...(await world.api.discover()), issuers];
    expect(await apply(plan, world, { api })).toMatchObject({
      outcome: 'halted',
      message: expect.stringContaining('needs a working cert-manager'),
    });
    expect(componentsIn(world)).toEqual(before);
  });

  it('is stale, before cert-manager is touched, once somebody else has moved a provider', async () => {
    const world = await oldWorld();
    const plan = await planFor(world);
    const ref = { ...Kind.provider, namespace: 'capt-system', name: 'infrastructure-tinkerbell' };
    await world.api.write({ verb: 'patch', ref, patch: { version: 'v0.6.4' } });
    const before = world.api.objects();
    expect(await apply(plan, world)).toMatchObject({
      outcome: 'stale',
      message: expect.stringContaining('expected v0.6.1 or v0.7.0, found v0.6.4'),
    });
    expect(world.api.objects()).toEqual(before);
  });

  it('brings the core back before it finds a later step stale', async () => {
    const world = await oldWorld();
    const plan = await planFor(world);
    await interrupt(plan, world, creates('cluster-api/controller:v1.9.11'));
    const ref = { ...Kind.provider, namespace: 'capt-system', name: 'infrastructure-tinkerbell' };
    await world.api.write({ verb: 'patch', ref, patch: { version: 'v0.6.4' } });
    expect(await apply(plan, world)).toMatchObject({ outcome: 'stale' });
    expect(versionsIn(world)).toEqual(['v1.9.11', 'v0.6.4']);
  });

  it("deletes no Hardware, though it has the provider's labels and another tool's CRD", async () => {
    const labels = {
      'clusterctl.cluster.x-k8s.io': '',
      'cluster.x-k8s.io/provider': 'infrastructure-tinkerbell',
    };
    const metadata = { namespace: 'capt-system', name: 'n1', labels };
    const world = await oldWorld({ apiVersion: 'tinkerbell.org/v1alpha1', kind: 'Hardware', metadata });
    expect(await apply(await planFor(world), world)).toMatchObject({ outcome: 'done' });
    expect(world.api.objects(TinkerbellKind.hardware)).toHaveLength(1);
  });

  it('refuses a variable that the plan did without, though its value is hidden', async () => {
    const path = 'infrastructure-tinkerbell/v0.7.0/components.yaml';
    const text = readFileSync(`${site.folder}/${path}`, 'utf8');
    site.write(path, text.replace('--bmc-password=${BMC_PASSWORD}', '--address=${ADDRESS:=here}'));
    const world = await oldWorld();
    const plan = await planFor(world);
    site.env.ADDRESS = 'elsewhere';
    await expect(apply(plan, world)).rejects.toThrow('ADDRESS is now set');
  });

  it('halts on a controller that never starts, and carries on once it does', async () => {
    const world = await oldWorld();
    const plan = await planFor(world);
    world.faults.breakImage('capt:v0.7.0');
    const { outcome, message } = await apply(plan, world, { providerTimeout: 120_000 });
    expect(outcome).toBe('halted');
    expect(message).toMatch(/for 2m: waiting for capt-controller-manager.*MinimumReplicasUnavailable/s);
    world.faults.repair();
    expect(await apply(plan, world)).toMatchObject({ outcome: 'done' });
  });

  it.each([
    ['cert-manager has no controller', creates('jetstack/controller:v1.18.2')],
    ['only some providers are replaced', creates('capt:v0.7.0')],
  ])('lets a new plan finish a run that died when %s', async (_, isLast) => {
    const world = await oldWorld();
    await interrupt(await planFor(world), world, isLast);
    expect(await apply(await planFor(world), world)).toMatchObject({ outcome: 'done' });
    expect(versionsIn(world)).toEqual(['v1.11.2', 'v0.7.0']);
    expect(
      world.api.objects(Kind.deployment).filter((each) => hasCondition(each, 'Available', 'True')),
    ).toHaveLength(3);
    expect((await planFor(world)).steps).toEqual([]);
  });

  it('resumes while no cluster can be read for want of the conversion webhook', async () => {
    const world = await oldWorld(cluster);
    const plan = await planFor(world);
    await interrupt(plan, world, creates('cluster-api/controller:v1.9.11'));
    const core = { ...Kind.deployment, namespace: 'capi-system', name: 'capi-controller-manager' };
    const converting = (read) => async (type, options) => {
      if (
        type.group === Kind.cluster.group &&
        !hasCondition(await world.api.get(core), 'Available', 'True')
      ) {
        throw new KubeError('unavailable', 'conversion webhook failed');
      }
      return world.api[read](type, options);
    };
    const api = {
      ...intercepting(world.api, (call) => call()),
      get: converting('get'),
      list: converting('list'),
    };
    const { outcome, message } = await apply(plan, world, { api });
    expect(outcome, message).toBe('done');
  });
});

it('leaves what providers of one version share as the last of them has it, as clusterctl does', async () => {
  const { api } = await simulate([]);
  const stamp = 'v1.11.2 digest';
  for (const label of ['cluster-api', 'bootstrap-kubeadm']) {
    const labels = { 'cluster.x-k8s.io/provider': label };
    const metadata = { name: 'platform', labels, annotations: { 'refit.dev/release': stamp } };
    await writeComponents({ stamp }, [{ apiVersion: 'v1', kind: 'Namespace', metadata }], api);
    expect((await api.get({ ...Kind.namespace, name: 'platform' })).metadata.labels).toMatchObject(labels);
  }
});
