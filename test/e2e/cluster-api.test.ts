import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { Kind, KubeadmKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { hasServerTools } from '../support/api-server.js';
import { refit } from '../support/cli.js';
import { realWorld } from '../support/world.js';

const upstream = process.env.REFIT_UPSTREAM;
const TIMEOUT = 600_000;

const cleanUps = [];
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())), TIMEOUT);

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'refit-cluster-api-'));
  cleanUps.push(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Plans, applies and plans again with the built CLI. Gives the plan, and the world as it was left. */
async function converge(current, desired: string[], variables = {}) {
  const world = await realWorld({ workload: true, ...current });
  cleanUps.push(world.stop);
  const saved = join(scratch(), 'plan.json');
  const run = async (...args) => {
    const { code, stdout, stderr } = await refit(args, {
      env: { ...variables, KUBECONFIG: world.kubeconfig },
    });
    return { code, output: stdout + stderr };
  };

  const planned = await run('plan', '-f', ...desired, '--out', saved, '--detailed-exitcode');
  expect(planned.code, planned.output).toBe(2);
  const applied = await run('apply', saved, '--auto-approve');
  expect(applied.code, applied.output).toBe(0);
  const again = await run('plan', '-f', ...desired, '--detailed-exitcode');
  expect(again.code, again.output).toBe(0);

  const plan = JSON.parse(readFileSync(saved, 'utf8'));
  const rollouts = plan.steps.filter(({ kind }) => kind === 'nodes.rollout');
  expect(world.log.drained.toSorted()).toEqual(rollouts.flatMap(({ hosts }) => hosts).sort());
  return { world, plan };
}

/** The provider's own template, with a new version in the environment and an edit to the workers' kubelet. */
function fromUpstream() {
  const template = join(upstream, 'samples/capt/cluster-template.yaml');
  const edited = join(scratch(), 'cluster.yaml');
  writeFileSync(edited, `${readFileSync(template, 'utf8').trimEnd()}\n            max-pods: "200"\n`);
  const variables = {
    CLUSTER_NAME: 'edge',
    CONTROL_PLANE_VIP: '192.0.2.10',
    CONTROL_PLANE_MACHINE_COUNT: '3',
    WORKER_MACHINE_COUNT: '3',
    KUBERNETES_VERSION: 'v1.33.5',
  };
  const current = { files: [template, 'examples/cluster-api/current/hardware.csv'], variables };
  return converge(current, [edited], { ...variables, KUBERNETES_VERSION: 'v1.34.2' });
}

// Most of the time goes on waiting for controllers to fall silent, so they run side by side.
describe.skipIf(!hasServerTools).concurrent('against a real API server', () => {
  it(
    'upgrades a Tinkerbell cluster, written in v1beta1 and stored in v1beta2, and regenerates its template',
    async () => {
      const { world, plan } = await (upstream
        ? fromUpstream()
        : converge({ files: 'examples/cluster-api/current' }, ['examples/cluster-api/desired']));
      const machines = await world.api.list(Kind.machine);
      expect(new Set(machines.map(({ spec }) => spec.version))).toEqual(new Set(['v1.34.2']));
      expect(plan.steps.flatMap((step) => step.mayWipe ?? [])).toEqual(
        expect.arrayContaining(world.log.wiped),
      );

      const { templateKind, from, to } = plan.steps.find(({ kind }) => kind === 'template.regenerate');
      const templates = await world.api.list(
        templateKind === TinkerbellKind.machineTemplate.kind
          ? TinkerbellKind.machineTemplate
          : KubeadmKind.bootstrapTemplate,
      );
      const names = templates.map(({ metadata }) => metadata.name);
      expect(names).toContain(to);
      expect(names).not.toContain(from);

      const config = await world.workload.api.get({
        ...Kind.configMap,
        namespace: 'kube-system',
        name: 'kubeadm-config',
      });
      expect(config.data.ClusterConfiguration).toContain('v1.34.2');
    },
    TIMEOUT,
  );

  it(
    'upgrades RKE2 on Metal3 hosts',
    async () => {
      const { world, plan } = await converge({ files: 'examples/metal3/current', workload: undefined }, [
        'examples/metal3/desired',
      ]);
      expect(plan.steps.flatMap((step) => step.mayWipe ?? [])).toEqual(
        expect.arrayContaining(world.log.wiped),
      );
      const machines = await world.api.list(Kind.machine);
      expect(new Set(machines.map(({ spec }) => spec.version))).toEqual(new Set(['v1.34.2+rke2r1']));
    },
    TIMEOUT,
  );

  it(
    'edits a ClusterClass and upgrades one of its two clusters',
    async () => {
      // Only staging has a workload server here, so shop's drains cannot be checked for local data.
      const policy = join(scratch(), 'policy.json');
      const spec = { acceptDataLoss: ['shop/web'] };
      writeFileSync(
        policy,
        JSON.stringify({ apiVersion: 'refit.dev/v1', kind: 'Policy', metadata: { name: 'site' }, spec }),
      );
      const { world, plan } = await converge(
        { files: 'examples/cluster-class/current', workload: 'staging' },
        ['examples/cluster-class/desired', '-f', policy],
      );
      expect(plan.steps.find(({ kind }) => kind === 'class.apply').reaches).toHaveLength(2);
      const machines = await world.api.list(Kind.machine);
      expect(new Set(machines.map(({ spec }) => `${spec.clusterName} ${spec.version}`))).toEqual(
        new Set(['staging v1.34.2', 'shop v1.33.4']),
      );
      const templates = await world.api.list(KubeadmKind.bootstrapTemplate);
      for (const { spec } of await world.api.list(Kind.machineDeployment)) {
        const template = templates.find(
          ({ metadata }) => metadata.name === spec.template.spec.bootstrap.configRef.name,
        );
        expect(template.spec.template.spec.joinConfiguration.nodeRegistration.kubeletExtraArgs).toEqual([
          { name: 'max-pods', value: '200' },
        ]);
      }
    },
    TIMEOUT,
  );
});
