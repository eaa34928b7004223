import { describe, expect, it } from 'vitest';
import { conditionOf } from '../../src/kube/objects.js';
import { simulate } from '../../src/simulator/simulation.js';
import { controls, group, hostOf, site } from './site.js';

const lastByName = (machines) =>
  machines.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)).at(-1);

describe.each([
  ['v1beta1', 'NodeConditionsFailed', 'False'],
  ['v1beta2', 'NodeHealthyUnknown', 'Unknown'],
])("a Machine's health in %s", (clusterApi, silentReason, beforeJoining) => {
  it('follows its Node while it waits at a brake, and is unknown when the Node is silent', async () => {
    const lab = await site({ clusterApi });
    await lab.brake('md');
    await lab.setImage('worker', 'new');
    await lab.wait(30);
    const health = () => conditionOf(lab.marked('md')[0], 'NodeHealthy');
    expect(health().status).toBe('True');
    lab.faults.silenceNode(hostOf(lab.marked('md')[0]));
    await lab.wait(1);
    expect(health()).toMatchObject({ status: 'Unknown', reason: silentReason });
  });

  it(`is ${beforeJoining} before it has a Node`, async () => {
    const lab = await site({ clusterApi });
    await lab.setImage('worker', 'new');
    await lab.wait(5);
    const building = lab.machines('md').filter(({ status }) => !status.nodeRef);
    expect(building.map((machine) => lab.status(machine, 'NodeHealthy'))).toEqual([beforeJoining]);
  });

  it('is false for a while after its Node has registered', async () => {
    const lab = await site({ clusterApi, groups: [group('md', 1)] });
    const health = () =>
      lab
        .machines('md')
        .filter(({ status }) => status.nodeRef)
        .map((machine) => lab.status(machine, 'NodeHealthy'))
        .sort();
    await lab.setImage('worker', 'new');
    await lab.wait(15.5);
    expect([health(), lab.order()]).toEqual([['False', 'True'], 'C']);
    await lab.wait(1);
    expect([health(), lab.order()]).toEqual([['True', 'True'], 'CRD']);
  });

  it('has passed its health check when all is well', async () => {
    const lab = await site({ clusterApi, healthChecks: true });
    const [machine] = lab.machines('md');
    expect(lab.status(machine, 'HealthCheckSucceeded')).toBe('True');
    expect(conditionOf(machine, 'OwnerRemediated')).toBeUndefined();
  });
});

it.each([
  ['failNode', false, true],
  ['silenceNode', true, true],
  ['silenceNode', false, false],
])(
  'after %s, with health checks %s, a rollout takes that Machine first: %s',
  async (fault, healthChecks, first) => {
    const lab = await site({ healthChecks });
    const host = hostOf(lastByName(lab.machines('md')));
    await lab.setImage('worker', 'new');
    await lab.wait(1);
    lab.faults[fault](host);
    await lab.wait(30);
    expect(lab.log.drained[0] === host).toBe(first);
  },
);

it('keeps a Node silent that was silent in the snapshot', async () => {
  const lab = await site();
  lab.faults.silenceNode('w-1');
  await lab.wait(1);
  const copy = controls(await simulate(lab.api.objects(), { healthChecks: false }));
  await copy.wait(1);
  const machine = copy.machines('md').find((each) => hostOf(each) === 'w-1');
  expect(copy.status(machine, 'NodeHealthy')).toBe('Unknown');
});

it('calls Machines outdated under a hold, while their group still counts them up to date', async () => {
  const lab = await site();
  await lab.hold(lab.deployment());
  await lab.setImage('worker', 'new');
  await lab.wait(1);
  expect(lab.machines('md').map((machine) => lab.status(machine, 'UpToDate'))).toEqual(
    Array(4).fill('False'),
  );
  expect([lab.sets()[0], lab.deployment()].map(({ status }) => status.upToDateReplicas)).toEqual([0, 4]);
});

it('calls a group Running as soon as it has enough Machines, with or without Nodes', async () => {
  const lab = await site({ groups: [group('md', 4, 0, 1)] });
  await lab.setImage('worker', 'new');
  await lab.wait(10);
  expect(lab.deployment().status).toMatchObject({ phase: 'Running', availableReplicas: 3 });
});
