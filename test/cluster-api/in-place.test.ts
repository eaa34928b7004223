import { expect, it } from 'vitest';
import { renderPlan } from '../../src/index.js';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { bootstrap, controlPlane, Site, set, upgradeTo, workers } from './site.js';

const small = (...edits) =>
  new Site('cluster-api').edit(set(controlPlane, { replicas: 1 }), set(workers, { replicas: 2 }), ...edits);

async function worldWith(...hooks) {
  const world = await memoryWorld({ files: small().files, minutesPerHost: 1 });
  const handlers = hooks.map((hook) => ({ name: hook.toLowerCase(), requestHook: { hook } }));
  const type = { apiVersion: `${Kind.extension.group}/v1beta2`, kind: Kind.extension.kind };
  const object = { ...type, metadata: { name: 'updater' }, spec: {}, status: { handlers } };
  const created = await world.api.write({ verb: 'create', object });
  await world.api.write({
    verb: 'patch',
    ref: refTo(created),
    subresource: 'status',
    patch: { status: { handlers } },
  });
  return world;
}

it.each([
  [
    ['CanUpdateMachine', 'CanUpdateMachineSet'],
    [true, true],
  ],
  [['CanUpdateMachineSet'], [undefined, true]],
  [['GeneratePatches'], [undefined, undefined]],
])('with an extension for %j, rollouts may be in place: %j', async (hooks, expected) => {
  const { plan } = await planOn(await worldWith(...hooks), small(upgradeTo('v1.34.2')).files);
  const rollouts = plan.steps.filter(({ kind }) => kind === 'nodes.rollout');
  expect(rollouts.map(({ mayBeInPlace }) => mayBeInPlace)).toEqual(expected);
  expect(rollouts.every(({ pool, mayWipe }) => pool.needed === 1 && mayWipe.length > 0)).toBe(true);
  const text = await renderPlan(plan, 'text', { width: 1000 });
  expect([/replaced or updated in place/.test(text), /in-place-possible/.test(text)]).toEqual(
    Array(2).fill(expected.includes(true)),
  );
});

const { files } = small(set(bootstrap, { verbosity: 5 }));

it('does not take such a rollout for the rebuild that --replace asks for', async () => {
  const world = await worldWith('CanUpdateMachineSet');
  const { hosts } = (await planOn(world, files)).plan.steps.find(({ kind }) => kind === 'nodes.rollout');
  const { findings } = (await planOn(world, files, { replace: [hosts[0]] })).plan;
  expect(findings.filter(({ severity }) => severity === 'error')).toMatchObject([{ code: 'replace-unsafe' }]);
});

it('checks every host before the group starts, and again at its brake', async () => {
  const world = await worldWith('CanUpdateMachineSet');
  const { plan, apply } = await planOn(world, files);
  const { hosts } = plan.steps.find(({ kind }) => kind === 'nodes.rollout');
  world.log.reset();
  const asked = [];
  const gate = async ({ host }) => {
    asked.push({ host, hasStarted: world.log.wiped.length > 0 });
    return { passed: true };
  };
  expect(await apply({ gate })).toMatchObject({ outcome: 'done' });
  const askedWhen = (when) => asked.filter(({ hasStarted }) => hasStarted === when).map(({ host }) => host);
  expect([askedWhen(false).sort(), askedWhen(true).sort()]).toEqual([hosts, hosts]);
});

it('is not done while an update is in progress', async () => {
  const world = await worldWith('CanUpdateMachineSet');
  const { apply } = await planOn(world, files);
  const old = world.api.objects(Kind.machine).map(({ metadata }) => metadata.name);
  const setUpdating = async (value) => {
    const annotations = { 'in-place-updates.internal.cluster.x-k8s.io/update-in-progress': value };
    for (const machine of world.api
      .objects(Kind.machine)
      .filter(({ metadata }) => !old.includes(metadata.name)))
      await world.api.write({ verb: 'patch', ref: refTo(machine), patch: { metadata: { annotations } } });
    return { passed: true };
  };
  expect(await apply({ gate: () => setUpdating(''), hostTimeout: 600_000 })).toMatchObject({
    outcome: 'halted',
  });
  await setUpdating(null);
  expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
});
