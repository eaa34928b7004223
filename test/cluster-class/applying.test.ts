import { describe, expect, it } from 'vitest';
import { readStatus } from '../../src/applier/status.js';
import { Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { conditionOf } from '../../src/kube/objects.js';
import { rehearse } from '../cluster-api/rehearsal.js';
import { bootstrap, classSpec, set } from '../cluster-api/site.js';
import { marksIn, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import {
  all,
  clusterMetadata,
  define,
  entry,
  fromTemplate,
  fromVariable,
  give,
  missingParent,
  patching,
  rollsOf,
  staging,
  workerClass,
} from './site.js';

const inFleet = (kind, name) => ({ ...kind, namespace: 'fleet', name });
const CLASS = inFleet(Kind.clusterClass, 'standard');
const CLUSTER = inFleet(Kind.cluster, 'staging');

const worldOf = (...edits) => memoryWorld({ files: staging(...edits).files, minutesPerHost: 1 });

/** Writes the patches or the topology that these edits lead to, behind refit's back. */
async function byHand(world, ref, ...edits) {
  const { spec } = staging(...edits).get(ref.kind);
  await world.api.write({ verb: 'patch', ref, patch: { spec } });
  await world.clock.sleep(60_000);
}

/** Applies the edits to the end, with nothing left to do or marked. Gives the plan. */
async function converge(world, ...edits) {
  const { files } = staging(...edits);
  const { plan, apply } = await planOn(world, files);
  const { outcome, message } = await apply();
  expect(outcome, message).toBe('done');
  await world.runUntilIdle();
  const again = (await planOn(world, files)).plan;
  expect([again.steps, again.findings.filter(({ severity }) => severity !== 'info')]).toEqual([[], []]);
  expect(
    marksIn(
      [KubeadmKind.controlPlane, Kind.machineDeployment, Kind.machine].flatMap((kind) =>
        world.api.objects(kind),
      ),
    ),
  ).toEqual([]);
  return plan;
}

describe('a stalled topology', () => {
  const immutable = patching('controlPlane', 'kubeadmConfigSpec/clusterConfiguration/certificatesDir', {
    value: '/pki',
  });
  const unset = all(
    define('level', { type: 'integer' }),
    patching('bootstrap', 'verbosity', fromVariable('level')),
  );

  it.each([
    ['a missing parent', missingParent, 'v1beta2'],
    ['an unset variable', unset, 'v1beta1'],
    ['an immutable field', immutable, 'v1beta2'],
  ])('recovers with no rollout once the patch with %s is taken out', async (_, bad, clusterApi) => {
    const world = await memoryWorld({ files: staging().files, minutesPerHost: 1, clusterApi });
    const { patches, variables } = classSpec(staging(bad));
    const { metadata } = await world.api.get(CLASS);
    const applied = JSON.parse(metadata.annotations['kubectl.kubernetes.io/last-applied-configuration']);
    const annotations = {
      'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({
        ...applied,
        spec: { ...applied.spec, patches, variables },
      }),
    };
    await world.api.write({
      verb: 'patch',
      ref: CLASS,
      patch: { metadata: { annotations }, spec: { patches, variables } },
    });
    await world.clock.sleep(60_000);
    expect(conditionOf(await world.api.get(CLUSTER), 'TopologyReconciled').reason).toBe('ReconcileFailed');

    const unmended = (await planOn(world, staging(bad).files)).plan;
    expect(unmended.findings.map(({ code }) => code)).toContain('topology-stalled');
    const plan = await converge(world);
    expect([rollsOf(plan), world.log.drained]).toEqual([{}, []]);
  });

  it('plans the edits that waited for it', async () => {
    const world = await worldOf(unset, give('level', 1));
    const waiting = all(
      set(entry(0), { failureDomain: 'b' }),
      set(entry(1), { variables: { overrides: [{ name: 'workerImage', value: 'node:next' }] } }),
    );
    await byHand(world, CLUSTER, waiting, give('workerImage', 'images.example.com/node:stable'));
    expect(world.log.events).toEqual([]);
    const plan = await converge(world, unset, give('level', 1), waiting);
    expect([rollsOf(plan), world.log.drained.length]).toEqual([{ web: 'possible', batch: 'possible' }, 3]);
  });

  it('plans a reordering of arguments that waited for it', async () => {
    const kubelet = (site) => bootstrap(site).joinConfiguration.nodeRegistration.kubeletExtraArgs;
    const second = (site) => kubelet(site).push({ name: 'v', value: '2' });
    const world = await worldOf(unset, second, give('level', 1));
    await byHand(world, CLUSTER, give('workerImage', 'images.example.com/node:stable'));
    const plan = await converge(world, unset, second, give('level', 1), (site) => kubelet(site).reverse());
    expect([rollsOf(plan), world.log.drained.length]).toEqual([{ web: 'possible', batch: 'possible' }, 3]);
  });

  it('is told from old files, where only the new ones mend it', async () => {
    const { outcome, message, log } = await rehearse(staging(missingParent).files, staging().files);
    expect([outcome, log.errors.size], message).toEqual(['done', 0]);
  });

  it.each([
    ['a group to roll', []],
    ['nothing to roll', [set(workerClass, { minReadySeconds: 5 })]],
  ])("halts an apply with %s, and gives the controller's reason there and in status", async (_, edits) => {
    const world = await worldOf();
    const hidden = patching(
      'bootstrap',
      'ntp/enabled',
      { value: true },
      { enabledIf: '{{ ne (camelcase .workerImage) "" }}' },
    );
    const { outcome, message } = await (await planOn(world, staging(hidden, ...edits).files)).apply();
    expect([outcome, message]).toEqual(['halted', expect.stringContaining('ReconcileFailed')]);
    const { journals } = await readStatus(world.api, world.clock);
    expect(journals.flatMap(({ cautions }) => cautions).join()).toContain('/spec/template/spec/ntp/enabled');
    expect(world.log.drained).toEqual([]);
  });
});

describe('a patch that reads a built-in variable', () => {
  const command = (text) => patching('bootstrap', 'postKubeadmCommands', fromTemplate(`["echo ${text}"]`));

  const name = 'builtin.machineDeployment.infrastructureRef.name';
  it.each([
    ['a Go template', command(`{{ .${name} }}`)],
    [
      'a variable',
      all(
        set(bootstrap, { preKubeadmCommands: ['true'] }),
        patching('bootstrap', 'preKubeadmCommands/-', fromVariable(name)),
      ),
    ],
  ])('rolls once for the machine template whose name it reads through %s', async (_, reads) => {
    const world = await worldOf(reads);
    const plan = await converge(
      world,
      reads,
      set(entry(0), { variables: { overrides: [{ name: 'workerImage', value: 'node:next' }] } }),
    );
    const regenerated = plan.steps.filter(({ kind }) => kind === 'template.regenerate');
    expect(regenerated.map((step) => step.certainty).sort()).toEqual(['certain', 'certain']);
    expect([rollsOf(plan), world.log.drained.length]).toEqual([{ web: 'certain' }, 2]);
  });

  describe("and so sees refit's record of fields", () => {
    const reads = all(
      set(clusterMetadata, { annotations: { team: 'shop' } }),
      patching('machines', 'notes', fromVariable('builtin.cluster.metadata.annotations')),
    );

    it('rolls nothing while there is nothing new to record', async () => {
      const world = await worldOf(reads);
      const plan = await converge(world, reads, set(entry(1), { replicas: 2 }));
      expect([rollsOf(plan), world.log.drained]).toEqual([{}, []]);
    });

    it('rolls as planned when the file gains a field', async () => {
      const world = await worldOf(reads);
      const plan = await converge(world, reads, set(entry(1), { minReadySeconds: 5 }));
      expect([rollsOf(plan), world.log.drained.length]).toEqual([{ web: 'certain', batch: 'certain' }, 3]);
      expect(plan.findings.map(({ code }) => code)).toContain('record-read-by-patch');
    });
  });
});

it("finds a class's template that was edited in the cluster, and plans its rollout with the next write", async () => {
  const world = await worldOf();
  const edit = set(bootstrap, { verbosity: 5 });
  const ref = inFleet(KubeadmKind.bootstrapTemplate, 'standard-general');
  await world.api.write({ verb: 'patch', ref, patch: { spec: staging(edit).get(ref.kind).spec } });
  await world.clock.sleep(60_000);
  const { plan: unchanged } = await planOn(world, staging(edit).files);
  expect([unchanged.steps, unchanged.findings.map(({ code }) => code)]).toEqual([
    [],
    ['template-not-rendered', 'template-not-rendered'],
  ]);
  const plan = await converge(world, edit, set(entry(1), { minReadySeconds: 5 }));
  expect([rollsOf(plan), world.log.drained.length]).toEqual([{ web: 'possible', batch: 'possible' }, 3]);
});

it('moves a value into a new variable with no rollout, although the class alone cannot be rendered', async () => {
  const world = await worldOf(set(bootstrap, { verbosity: 2 }));
  const patch = patching('bootstrap', 'verbosity', fromVariable('level'));
  const plan = await converge(
    world,
    set(bootstrap, { verbosity: 2 }),
    define('level', { type: 'integer' }),
    patch,
    give('level', 2),
  );
  expect([rollsOf(plan), world.log.drained]).toEqual([{}, []]);
});
