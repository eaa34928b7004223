import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { parse, Scalar, stringify } from 'yaml';
import { applyPlan } from '../../src/applier/apply.js';
import { SKIP_KUBE_PROXY } from '../../src/control-planes/kubeadm/intent.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan } from '../../src/planner/planner.js';
import { blanked } from '../../src/secrets/placeholders.js';
import { systemClock } from '../../src/support/clock.js';
import { MINUTE } from '../../src/support/duration.js';
import { site as fleetSite, scene } from '../applier/scene.js';
import { controlPlane, GENERATIONS, Site, set, topology, upgradeTo, workers } from '../cluster-api/site.js';
import { hasServerTools } from '../support/api-server.js';
import { sweep } from '../support/crash-sweep.js';
import { filesOf, upgraded } from '../support/fleet-files.js';
import { intercepting, planOn } from '../support/operator.js';
import { findTool } from '../support/tools.js';
import { memoryWorld, realWorld } from '../support/world.js';

const CONFIG = { ...Kind.configMap, namespace: 'kube-system', name: 'kubeadm-config' };
const PROXY = { ...Kind.daemonSet, namespace: 'kube-system', name: 'kube-proxy' };
const SECRET = 'made-up-client-secret';
const ARGUMENTS = { 'oidc-client-secret': SECRET, 'audit-log-compress': 'on' };

const quoted = (text) => Object.assign(new Scalar(text), { type: Scalar.QUOTE_DOUBLE });

const edge = (...edits) =>
  new Site('cluster-api').in('v1beta1').edit(
    (site) => {
      controlPlane(site).kubeadmConfigSpec.clusterConfiguration = {
        apiServer: { extraArgs: { ...ARGUMENTS, 'audit-log-compress': quoted('on') } },
      };
    },
    ...edits,
  );
const VERSION = controlPlane(edge()).version;
const NEXT = controlPlane(new Site('cluster-api', 'desired')).version;
const syncsOf = (plan) => plan.steps.filter(({ kind }) => kind === 'kubeadm.sync');
const findingsOf = (plan) => plan.findings.map(({ severity, code }) => `${severity} ${code}`);

/** The hands of somebody who edits the workload cluster behind the controller's back. */
function meddler(api) {
  const text = async () => (await api.get(CONFIG)).data.ClusterConfiguration;
  const store = (ClusterConfiguration) =>
    api.write({ verb: 'patch', ref: CONFIG, patch: { data: { ClusterConfiguration } } });
  return {
    text,
    store,
    configure: async (fields) => store(`# kept\n${stringify({ ...parse(await text()), ...fields })}`),
    image: async () => (await api.get(PROXY)).spec.template.spec.containers[0].image,
    setImage: (image) =>
      api.write({
        verb: 'patch',
        ref: PROXY,
        patch: { spec: { template: { spec: { containers: [{ name: 'kube-proxy', image }] } } } },
      }),
  };
}

async function edgeWorld(site = edge(), clusterApi = 'v1beta2') {
  const world = await memoryWorld({ files: site.files, clusterApi, minutesPerHost: 0.25 });
  const { namespace = 'default', name } = site.get('Cluster').metadata;
  const workload = world.api.workloadStore(`${namespace}/${name}`);
  const editControlPlane = (patch) => {
    const [{ metadata }] = world.api.objects(KubeadmKind.controlPlane);
    return world.api.write({
      verb: 'patch',
      ref: { ...KubeadmKind.controlPlane, namespace, name: metadata.name },
      patch,
    });
  };
  const plan = (...edits) => planOn(world, edge(...edits).files);
  return { world, workload, editControlPlane, plan, ...meddler(workload) };
}

async function drifted() {
  const made = await edgeWorld();
  await made.configure({ apiServer: { futureField: 1 }, networking: { dnsDomain: 'odd.local' } });
  await made.setImage('registry.k8s.io/kube-proxy:v1.0.0');
  return made;
}

const withWorkload = (api, wrap) => ({
  ...intercepting(api, (call) => call()),
  workload: async (cluster) => intercepting(await api.workload(cluster), wrap),
});

describe('after a control plane rolls', () => {
  it.each(GENERATIONS)('plain Cluster API in %s ends as the plan showed', async (generation) => {
    const { plan, text, image } = await edgeWorld(edge(), generation);
    const { plan: made, apply } = await plan(upgradeTo(NEXT));
    const [{ effects }] = syncsOf(made);
    expect(JSON.stringify(made)).not.toContain(SECRET);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect(parse((await text()).replace(SECRET, '(secret)'))).toMatchObject(blanked(effects[0].after));
    expect(effects.map(({ after }) => after.kubernetesVersion ?? after.image)).toEqual([NEXT, await image()]);
    expect((await plan(upgradeTo(NEXT))).plan.steps).toEqual([]);
  });

  it('a cluster from a class is verified', async () => {
    const current = new Site('cluster-class');
    const version = topology(current).version.replace(/\d+$/, '99');
    const { files } = new Site('cluster-class').edit(set(topology, { version }));
    const world = await memoryWorld({ files: current.files, minutesPerHost: 0.25 });
    const { plan, apply } = await planOn(world, files);
    expect(syncsOf(plan).map(({ effects }) => effects[0].after.kubernetesVersion)).toEqual([version]);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect((await planOn(world, files)).plan.steps).toEqual([]);
  });

  it('EKS Anywhere says what is unknown, rides out an outage, and stays done', async () => {
    const current = fleetSite([{ name: 'general', count: 1 }]);
    const { world, plan, apply, events } = await scene(current);
    const [step] = syncsOf(plan);
    expect(step.reasons[0].message).toContain('EKS Anywhere sets the patch version');
    let failures = 12;
    const isDue = () => events.some(({ type, step: id }) => type === 'step-done' && step.needs.includes(id));
    const api = withWorkload(world.api, (call) => {
      if (isDue() && failures-- > 0) throw new KubeError('unavailable', 'No answer.');
      return call();
    });
    expect(await apply({ api })).toMatchObject({ outcome: 'done' });
    expect(events.filter(({ message }) => message?.includes('No answer.'))).toMatchObject([
      { type: 'step-progress', step: step.id },
    ]);
    expect((await planOn(world, filesOf(upgraded(current)))).plan.steps).toEqual([]);
    failures = Number.POSITIVE_INFINITY;
    expect(await apply({ api })).toMatchObject({ outcome: 'done' });
  });

  it.each([
    [
      'kube-proxy image to match',
      (object) =>
        object.kind === 'DaemonSet'
          ? {
              ...object,
              spec: { template: { spec: { containers: [{ name: 'kube-proxy', image: 'kube-proxy:v1' }] } } },
            }
          : object,
    ],
    [
      'to be a Ready control-plane node',
      (object) => (object.kind === 'Node' ? { ...object, status: {} } : object),
    ],
  ])('the workers wait for "%s"', async (awaited, distort) => {
    const { world, apply, drainedOf } = await scene(fleetSite([{ name: 'general', count: 1 }]));
    const api = withWorkload(world.api, async (call) => {
      const answer = await call();
      return Array.isArray(answer) ? answer.map(distort) : answer && distort(answer);
    });
    const { outcome, message } = await apply({ api, hostTimeout: 5 * MINUTE });
    expect([outcome, message]).toEqual([expect.not.stringMatching('done'), expect.stringContaining(awaited)]);
    expect(drainedOf('general')).toEqual([]);
  });

  it('each round starts from what the one before leaves', async () => {
    const current = fleetSite([{ name: 'general', count: 1 }]);
    const { plan } = await scene(current, upgraded(current, '1.35'));
    const versions = syncsOf(plan).map(({ effects: [{ before, after }] }) =>
      [before, after].map((side) => side.kubernetesVersion),
    );
    expect(versions).toHaveLength(2);
    expect(versions[1][0]).toBe(versions[0][1]);
  });
});

describe('before 1.22', () => {
  it('the kubelet ConfigMap is copied, and the old nodes leave ClusterStatus', async () => {
    const { plan, workload } = await edgeWorld(edge(upgradeTo('v1.20.0')), 'v1beta1');
    const [node] = await workload.list(Kind.node, { labelSelector: 'node-role.kubernetes.io/control-plane' });
    const status = {
      apiVersion: 'kubeadm.k8s.io/v1beta2',
      kind: 'ClusterStatus',
      apiEndpoints: { [node.metadata.name]: {} },
    };
    await workload.write({
      verb: 'patch',
      ref: CONFIG,
      patch: { data: { ClusterStatus: stringify(status) } },
    });
    const { plan: made, apply } = await plan(upgradeTo('v1.21.0'));
    expect(syncsOf(made)[0].effects.slice(1, 3)).toEqual([
      {
        subject: 'ConfigMap/kubeadm-config (ClusterStatus)',
        before: status,
        after: { ...status, apiEndpoints: {} },
      },
      { subject: 'ConfigMap/kubelet-config-1.21', before: null, after: { cgroupDriver: 'systemd' } },
    ]);
    expect(await apply()).toMatchObject({ outcome: 'done' });
  });
});

describe('before anything starts', () => {
  it('what would wedge the controller blocks a rollout, and is a warning otherwise', async () => {
    const { plan, setImage } = await edgeWorld();
    await setImage(`registry.k8s.io/kube-proxy@sha256:${'a'.repeat(64)}`);
    expect(findingsOf((await plan(upgradeTo(NEXT))).plan)).toContain('error kubeadm-wedged');
    expect(findingsOf((await plan()).plan)).toContain('warning kubeadm-wedged');
  });

  it('a garbled kubeadm-config is not copied into the plan', async () => {
    const { plan, store } = await edgeWorld();
    await store(`{ [ ${SECRET}`);
    const { plan: made } = await plan(upgradeTo(NEXT));
    expect(findingsOf(made)).toContain('error kubeadm-wedged');
    expect(JSON.stringify(made)).not.toContain(SECRET);
  });

  it('a denial is unknown and not absent, and matters only where there are steps', async () => {
    const { world } = await edgeWorld();
    const api = withWorkload(world.api, () => Promise.reject(new KubeError('forbidden', 'Denied.')));
    const plan = async ({ inputs }) => makePlan(inputs.desired, await observeCluster(api, inputs));
    const made = await plan(edge(upgradeTo(NEXT)));
    expect(syncsOf(made)).toEqual([]);
    expect(made.findings.filter(({ code }) => /kubeadm|workload/.test(code))).toMatchObject([
      { code: 'workload-unknown', message: expect.stringContaining('Denied.') },
    ]);
    expect(findingsOf(await plan(edge()))).not.toContain('warning workload-unknown');
  });

  it('budgets that cannot be read lose nothing else, and clusters outside the files are not contacted', async () => {
    const { world, workload } = await edgeWorld();
    const list = workload.list.bind(workload);
    workload.list = async (type, options) => {
      if (type.kind === Kind.disruptionBudget.kind) throw new KubeError('forbidden', 'Denied.');
      return list(type, options);
    };
    const { plan } = await planOn(world, edge(upgradeTo(NEXT)).files);
    expect(findingsOf(plan)).toContain('info drains-unknown');
    expect(syncsOf(plan)).toHaveLength(1);
    expect((await observeCluster(world.api, new Site('cluster-class').inputs)).workloads).toEqual({});
    expect(Object.keys((await observeCluster(world.api)).workloads)).toHaveLength(1);
  });
});

describe('a repair', () => {
  it("writes the control plane's values, secrets too, and keeps all else", async () => {
    const { plan, text, image } = await drifted();
    const { plan: made, apply } = await plan();
    expect(made.steps.map(({ summary }) => summary)).toEqual([
      'Repair kubeadm state: apiServer.extraArgs and kube-proxy image',
    ]);
    expect(JSON.stringify(made)).not.toContain(SECRET);
    expect(await apply()).toMatchObject({ outcome: 'done' });
    expect(parse(await text(), { version: '1.1' })).toMatchObject({
      apiServer: {
        futureField: 1,
        extraArgs: expect.arrayContaining(
          Object.entries(ARGUMENTS).map(([name, value]) => ({ name, value })),
        ),
      },
      networking: { dnsDomain: 'odd.local' },
    });
    expect(await text()).toContain('# kept');
    expect(await image()).toBe(`registry.k8s.io/kube-proxy:${VERSION}`);
    expect((await plan()).plan.steps).toEqual([]);
  });

  it('survives a crash at every write', async () => {
    const setUp = async () => {
      const made = await drifted();
      return { ...made, plan: (await made.plan()).plan };
    };
    expect(await sweep(setUp, async ({ text, image }) => [await text(), await image()])).toBeGreaterThan(2);
  });

  it('leaves kube-proxy alone where the control plane opts out', async () => {
    const { plan, editControlPlane } = await drifted();
    await editControlPlane({ metadata: { annotations: { [SKIP_KUBE_PROXY]: '' } } });
    expect(syncsOf((await plan()).plan)[0].repairs.map(({ field }) => field)).toEqual([
      'apiServer.extraArgs',
    ]);
  });

  it('is only mentioned while the cluster has other work', async () => {
    const { plan } = await (await drifted()).plan(set(workers, { replicas: 1 }));
    expect(syncsOf(plan)).toEqual([]);
    expect(findingsOf(plan)).toContain('warning kubeadm-drift');
  });

  it.each([
    [
      'expected no rollout under way',
      ({ editControlPlane }) => editControlPlane({ spec: { version: NEXT } }),
    ],
    [
      'has changed since the plan',
      ({ configure }) => configure({ apiServer: { extraArgs: [{ name: 'v', value: '9' }] } }),
    ],
  ])('is refused with "%s"', async (message, interfere) => {
    const made = await drifted();
    const { apply } = await made.plan();
    await interfere(made);
    const before = await made.text();
    expect((await apply().catch((error) => error)).message).toContain(message);
    expect(await made.text()).toBe(before);
  });

  it('does not overwrite an edit made between its read and its write', async () => {
    const { world, plan, configure, text } = await drifted();
    const { apply } = await plan();
    let edits = 1;
    const api = withWorkload(world.api, async (call, write) => {
      if (write && edits-- > 0) await configure({ clusterName: 'meanwhile' });
      return call();
    });
    expect(await apply({ api })).toMatchObject({ outcome: 'done' });
    expect(parse(await text()).clusterName).toBe('meanwhile');
  });

  it.skipIf(!hasServerTools)(
    "mends a real API server, and sees no drift in kubeadm's own defaults",
    { timeout: 120_000 },
    async () => {
      const { files, inputs } = edge();
      const world = await realWorld({ files, workload: true });
      try {
        const { text, store, image, setImage } = meddler(world.workload.api);
        const plan = async () => makePlan(inputs.desired, await observeCluster(world.api, inputs));
        expect((await plan()).steps).toEqual([]);

        const defaults = execFileSync(findTool('kubeadm'), ['config', 'print', 'init-defaults'], {
          encoding: 'utf8',
        });
        const document = parse(
          defaults.split('---\n').find((part) => part.includes('kind: ClusterConfiguration')),
        );
        await store(stringify({ ...document, kubernetesVersion: VERSION }));
        await setImage('registry.k8s.io/kube-proxy:v1.0.0');
        const repair = await plan();
        expect(repair.steps[0].repairs.map(({ field }) => field)).toEqual([
          'apiServer.extraArgs',
          'kube-proxy image',
        ]);
        expect(
          await applyPlan(repair, { api: world.api, clock: systemClock, pollInterval: 50 }),
        ).toMatchObject({ outcome: 'done' });
        expect(parse(await text())).toMatchObject({ networking: document.networking, etcd: document.etcd });
        expect(await text()).toContain(SECRET);
        expect(await image()).toBe(`registry.k8s.io/kube-proxy:${VERSION}`);
        expect((await plan()).steps).toEqual([]);
      } finally {
        await world.stop();
      }
    },
  );
});
