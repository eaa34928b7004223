import { describe, expect, it } from 'vitest';
import { Site, topology } from '../cluster-api/site.js';
import {
  type FleetSketch,
  filesOf,
  type GroupSketch,
  hostsOf,
  imageFor,
  upgraded,
} from '../support/fleet-files.js';
import { errorsOf, messagesOf, planBetween, planFromFiles, precedes, stepOf } from './plans.js';

const prod = (groups: GroupSketch[], pools: Record<string, number>): FleetSketch => ({
  clusters: [{ name: 'prod', groups }],
  hosts: hostsOf({ cp: 4, ...pools }),
});
const neededOf = (plan, selector) => plan.forecast.pools.find((pool) => pool.selector === selector)?.needed;

describe('an upgrade', () => {
  const fleet = prod([{ name: 'gpu', count: 3 }], { gpu: 4 });

  it('rolls the control plane, then the workers, and names every host that could be wiped', () => {
    const plan = planBetween(fleet, upgraded(fleet));
    expect(errorsOf(plan)).toEqual([]);
    expect(precedes(plan, 'prod/spec', 'prod/control-plane/rollout')).toBe(true);
    expect(precedes(plan, 'prod/control-plane/rollout', 'prod/workers/gpu/rollout')).toBe(true);
    expect(stepOf(plan, 'prod/workers/gpu/rollout')).toMatchObject({
      hosts: ['gpu-01', 'gpu-02', 'gpu-03'],
      mayWipe: ['gpu-01', 'gpu-02', 'gpu-03', 'gpu-04'],
      pool: { needed: 1, free: 1 },
    });
  });

  it('has no steps when nothing changes', () => {
    expect(planBetween(fleet, fleet)).toMatchObject({ steps: [], forecast: { minutes: 0, windows: 0 } });
  });

  it('is blocked without a spare, keeps its steps, and counts a spare that the CSV adds', () => {
    const tight = prod([{ name: 'gpu', count: 3 }], { gpu: 3 });
    const plan = planBetween(tight, upgraded(tight));
    expect(messagesOf(plan, 'spares-short')).toEqual([
      expect.stringMatching(
        /type=gpu: needed 1, free 0, missing 1.*Add 1 host.*maxSurge 0 \(with maxUnavailable 1\)/,
      ),
    ]);
    expect(stepOf(plan, 'prod/workers/gpu/rollout').hosts).toHaveLength(3);

    const mended = planBetween(tight, upgraded(fleet));
    expect(errorsOf(mended)).toEqual([]);
    expect(precedes(mended, 'hardware/add', 'prod/spec')).toBe(true);
  });

  it('is blocked, and does not fill the memory, when a count is absurd', () => {
    const plan = planBetween(fleet, prod([{ name: 'gpu', count: 400_000_000 }], { gpu: 4 }));
    expect(errorsOf(plan)).toEqual([expect.stringMatching(/^group-too-large: .*gpu.* 400000000 nodes/)]);
  });

  it('says that it counted nothing when it has seen no hardware', () => {
    const blind = { ...fleet, hosts: undefined };
    const plan = planBetween(blind, upgraded(blind));
    expect(errorsOf(plan)).toEqual([]);
    expect(messagesOf(plan, 'spares-not-counted')).toHaveLength(1);
  });
});

it("a group that leaves a class's topology says that a waiting machine may wipe its hosts", () => {
  const onMetal = (edit?) => {
    const site = new Site('cluster-class').edit(edit);
    const text = site.yaml.replaceAll('DockerMachineTemplate', 'TinkerbellMachineTemplate');
    return [{ file: 'site.yaml', text }, ...filesOf({ clusters: [], hosts: hostsOf({ n: 7 }) })];
  };
  const withoutBatch = (site) => {
    const { workers } = topology(site);
    workers.machineDeployments = workers.machineDeployments.filter(({ name }) => name !== 'batch');
  };
  const plan = planFromFiles(onMetal(), onMetal(withoutBatch), ({ objects }) => {
    const machine = objects.find(
      ({ kind, metadata }) => kind === 'Machine' && /^shop-web/.test(metadata.name),
    );
    objects.push({
      ...machine,
      metadata: { ...machine.metadata, name: 'waiting' },
      spec: { ...machine.spec, providerID: undefined, infrastructureRef: undefined },
      status: {},
    });
  });
  const { hosts, mayWipe } = stepOf(plan, 'staging/workers/batch/scale');
  expect(hosts).toEqual([expect.stringMatching(/^n-/)]);
  expect(mayWipe).toContain(hosts[0]);
});

describe('groups that share a pool', () => {
  const groups = [
    { name: 'a', count: 4, pool: 'm', surge: 2 },
    { name: 'b', count: 4, pool: 'm' },
  ];

  it('need the largest surge, and take turns with it', () => {
    const [tight, roomy] = [10, 11].map((m) =>
      planBetween(prod(groups, { m }), upgraded(prod(groups, { m }))),
    );
    expect(errorsOf(tight)).toEqual([]);
    expect(neededOf(tight, 'type=m')).toBe(2);
    expect([tight.forecast.minutes, roomy.forecast.minutes]).toEqual([60 + 80 + 40, 60 + 80]);
    expect(messagesOf(tight, 'double-claim')).toHaveLength(1);
  });

  it("may wipe each other's hosts", () => {
    const plan = planBetween(prod(groups, { m: 10 }), upgraded(prod(groups, { m: 10 })));
    expect(stepOf(plan, 'prod/workers/a/rollout').mayWipe).toHaveLength(10);
  });

  it('are short when the first has the larger surge, which upstream overlooks', () => {
    const plan = planBetween(prod(groups, { m: 9 }), upgraded(prod(groups, { m: 9 })));
    expect(messagesOf(plan, 'spares-short')).toEqual([
      expect.stringMatching(/needed 2, free 1, missing 1.*lower maxSurge to 1 on prod a/),
    ]);
  });

  it('add up their growth', () => {
    const grown = groups.map((group, index) => ({ ...group, count: 6 - index }));
    const plan = planBetween(prod(groups, { m: 10 }), prod(grown, { m: 10 }));
    expect(messagesOf(plan, 'spares-short')).toEqual([
      expect.stringContaining('needed 3, free 2, missing 1'),
    ]);
    expect(messagesOf(plan, 'spares-short')[0]).not.toContain('maxSurge');
  });

  it('can roll and grow on the hosts that a shrink frees', () => {
    const traded = [
      { ...groups[0], count: 2 },
      { ...groups[1], count: 5 },
    ];
    const plan = planBetween(prod(groups, { m: 8 }), upgraded(prod(traded, { m: 8 })));
    expect(errorsOf(plan)).toEqual([]);
    expect(stepOf(plan, 'prod/workers/a/scale')).toMatchObject({ hosts: ['m-03', 'm-04'], mayWipe: [] });
  });
});

describe('the count of spares', () => {
  it("follows the controller's gate where that asks for more than is used", () => {
    const fleet = prod([{ name: 'gpu', count: 1, surge: 3 }], { gpu: 2 });
    expect(messagesOf(planBetween(fleet, upgraded(fleet)), 'spares-short')).toEqual([
      expect.stringMatching(/needed 3, free 1, missing 2.*controller/),
    ]);
  });

  it('takes a whole set of hosts for a group that moves to another selector', () => {
    const moved = (pool, next) => prod([{ name: 'w', count: 3, pool }], { old: 3, next });
    expect(messagesOf(planBetween(moved('old', 2), moved('next', 2)), 'spares-short')).toEqual([
      expect.stringContaining('type=next: needed 3, free 2, missing 1'),
    ]);
    const plan = planBetween(moved('old', 3), moved('next', 3));
    expect(errorsOf(plan)).toEqual([]);
    expect(stepOf(plan, 'prod/workers/w/rollout').mayWipe).toEqual(['next-01', 'next-02', 'next-03']);
  });

  it('does not offer maxSurge 0 to a control plane of one node', () => {
    const fleet = {
      clusters: [{ name: 'edge', controlPlane: { count: 1 }, groups: [{ name: 'w', count: 1 }] }],
      hosts: hostsOf({ cp: 1, w: 2 }),
    };
    const [message] = messagesOf(planBetween(fleet, upgraded(fleet)), 'spares-short');
    expect(message).toContain('type=cp');
    expect(message).not.toContain('maxSurge 0');
  });

  it('includes what another cluster takes for good', () => {
    const fleet = (count) => ({
      clusters: [
        { name: 'one', groups: [{ name: 'w', count }] },
        { name: 'two', version: count === 2 ? '1.33' : '1.34', groups: [{ name: 'w', count: 2 }] },
      ],
      hosts: hostsOf({ cp: 7, w: 5 }),
      policy: { waves: [['one'], ['two']] },
    });
    expect(messagesOf(planBetween(fleet(2), fleet(3)), 'spares-short')).toEqual([
      expect.stringMatching(/needed 2, free 1.*one w can take and keep/),
    ]);
  });

  it("allows for a wide selector taking a narrow one's only spare", () => {
    const either = { matchExpressions: [{ key: 'type', operator: 'In', values: ['a', 'b'] }] };
    const fleet = {
      clusters: [
        { name: 'narrow', groups: [{ name: 'w', count: 2, pool: 'b' }] },
        { name: 'wide', groups: [{ name: 'w', count: 2, pool: either }] },
      ],
      hosts: hostsOf({ cp: 7, a: 2, b: 3 }),
    };
    const inOrder = (...waves) => planBetween(fleet, { ...upgraded(fleet), policy: { waves } });
    expect(messagesOf(inOrder(['wide'], ['narrow']), 'spares-short')).toEqual([
      expect.stringContaining('type=b'),
    ]);
    expect(errorsOf(inOrder(['narrow'], ['wide']))).toEqual([]);
  });

  it('is the same for several minors as for one, and later rounds admit any host in reach', () => {
    const fleet = upgraded(prod([{ name: 'gpu', count: 3 }], { gpu: 4 }), '1.32');
    const policy = { hopImages: [{ kubernetesVersion: '1.33', osImageURL: imageFor('1.33') }] };
    const plan = planBetween(fleet, { ...upgraded(fleet), policy });
    expect(errorsOf(plan)).toEqual([]);
    expect(neededOf(plan, 'type=gpu')).toBe(1);
    const second = stepOf(plan, 'prod/round-2/workers/gpu/rollout');
    expect(second.hosts).toEqual(['gpu-01', 'gpu-02', 'gpu-04']);
    expect(second.preconditions.find(({ check }) => check === 'members')).toMatchObject({
      within: ['gpu-01', 'gpu-02', 'gpu-03'],
      mayWipeOf: ['prod/workers/gpu/rollout', second.id],
    });
    expect(precedes(plan, 'prod/workers/gpu/rollout', 'prod/round-2/spec')).toBe(true);
  });
});
