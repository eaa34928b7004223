import { describe, expect, test } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { freeAddresses } from '../../src/hosts/metal3/address-pools.js';
import { Metal3Kind } from '../../src/kube/kinds.js';
import { groupsOf } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import { digestOf } from '../../src/plan/digest.js';
import { MINUTE } from '../../src/support/duration.js';
import { Site } from '../cluster-api/site.js';
import { sweep } from '../support/crash-sweep.js';
import { shapeOf } from '../support/operator.js';
import {
  cell,
  codesOf,
  group,
  machines,
  newImage,
  planFiles,
  resize,
  running,
  stepOf,
  template,
  withoutRow,
  withRow,
} from './site.js';

const annotated = (name) => ({ metadata: { annotations: { [name]: '' } } });

test.each([1, 2])('the example upgrades, whichever spares the provider picks (seed %i)', async (seed) => {
  const world = await running(cell(), seed);
  const plan = await world.converge(new Site('metal3', 'desired'));
  expect(codesOf(plan, 'warning')).toEqual([]);
  expect(world.log.drained).toHaveLength(7);
  expect(stepOf(plan, 'workers/web/rollout').mayWipe).toEqual(['web-1', 'web-2', 'web-3']);
});

test('a rollout that cleans and one that reuses its hosts survive a crash at any write', async () => {
  const small = (...edits) =>
    cell(
      resize('web', 1),
      resize('storage', 1),
      (site) => Object.assign(site.get('RKE2ControlPlane').spec, { replicas: 1 }),
      ...edits,
    );
  const setUp = async () => {
    const world = await running(small());
    const { plan, secrets } = await world.plan(small(newImage('web'), newImage('storage')));
    return { world, plan, options: { secrets } };
  };
  expect(await sweep(setUp, ({ world }) => shapeOf(world.api.objects()))).toBeGreaterThan(20);
});

describe('a spare', () => {
  test.each([
    ['is paused', annotated('baremetalhost.metal3.io/paused'), undefined, false],
    ['is marked unhealthy', annotated('capi.metal3.io/unhealthy'), undefined, false],
    [
      'is reserved for another group',
      { metadata: { labels: { 'infrastructure.cluster.x-k8s.io/node-reuse': 'md-other' } } },
      undefined,
      false,
    ],
    [
      'is held by something else',
      { spec: { consumerRef: { kind: 'Agent', name: 'other' } } },
      undefined,
      false,
    ],
    ['has an error', { status: { errorType: 'inspection error', errorMessage: 'no disks' } }, 'status', true],
    ['is being inspected', { status: { provisioning: { state: 'inspecting' } } }, 'status', true],
  ])('that %s is not counted', async (_, patch, subresource, isAtRisk) => {
    const world = await running();
    const spare = world.spare('web');
    await world.patchHost(spare, patch, subresource);
    const { plan } = await world.plan(cell(newImage('web')));
    expect(codesOf(plan)).toEqual(['spares-short']);
    expect(stepOf(plan, 'workers/web/rollout').mayWipe.includes(spare)).toBe(isAtRisk);
  });

  test.each([
    ['is detached', annotated('baremetalhost.metal3.io/detached'), undefined, 'spare-detached'],
    [
      'has lost its BMC',
      { status: { conditions: [{ type: 'Manageable', status: 'False', reason: 'PowerFailure' }] } },
      'status',
      'bmc-unreachable',
    ],
  ])('that %s blocks, since it would be claimed and hang', async (_, patch, subresource, code) => {
    const world = await running();
    await world.patchHost(world.spare('web'), patch, subresource);
    expect(codesOf((await world.plan(cell(newImage('web')))).plan)).toEqual([code]);
  });

  test('whose BMC fails with an error is passed over, and blocks nothing while there is another', async () => {
    const site = (...edits) => cell(withRow('web-4', 'web', 40), ...edits);
    const world = await running(site());
    const broken = world.spare('web');
    world.faults.killBmc(broken);
    await world.clock.sleep(MINUTE);
    await world.converge(site(newImage('web')));
    expect(world.log.wiped).not.toContain(broken);
  });

  test('in another namespace is neither counted nor at risk', () => {
    const elsewhere = (site) =>
      site.objects.push({
        apiVersion: 'metal3.io/v1alpha1',
        kind: 'BareMetalHost',
        metadata: { name: 'web-9', namespace: 'other', labels: { role: 'web' } },
        spec: { online: true },
      });
    const site = (...edits) => cell(withoutRow('web-3'), elsewhere, ...edits);
    const plan = planFiles(site(), site(newImage('web')));
    expect(codesOf(plan)).toEqual(['spares-short']);
    expect(stepOf(plan, 'workers/web/rollout').mayWipe).toEqual(['web-1', 'web-2']);
  });

  test('that is registered after planning stops the run while it is still being inspected', async () => {
    const world = await running();
    const { apply } = await world.plan(cell(newImage('web')));
    const { apiVersion, kind, spec } = await world.host(world.spare('web'));
    const metadata = { name: 'late', namespace: 'cell', labels: { role: 'web' } };
    await world.api.write({ verb: 'create', object: { apiVersion, kind, metadata, spec } });
    expect((await apply()).message).toMatch(/found late free as well/);
    expect(world.log.wiped).toEqual([]);
  });

  test('that one group reserves by surging is lost to the next', () => {
    const sharing = (site) => {
      Object.assign(group(site, 'storage').rollout.strategy.rollingUpdate, {
        maxSurge: 1,
        maxUnavailable: 0,
      });
      site.csv = site.csv.replaceAll('role=storage', 'role=web');
      machines(site, 'storage').hostSelector.matchLabels.role = 'web';
    };
    const change = (...both) =>
      planFiles(cell(sharing, ...both), cell(sharing, ...both, newImage('web'), newImage('storage')));
    expect(codesOf(change())).toEqual(['spares-short']);
    expect([
      codesOf(change(withRow('web-4', 'web', 40))),
      codesOf(change(withRow('web-4', 'web', 40)), 'warning'),
    ]).toEqual([[], []]);
    expect(codesOf(change((site) => delete template(site, 'storage').nodeReuse))).toEqual([]);
  });
});

test.each([
  ['In', ['web'], []],
  ['==', ['web'], []],
  ['DoesNotExist', [], ['host-selector-invalid']],
])('the operator %s is read as the provider reads it', (operator, values, errors) => {
  const plan = planFiles(
    cell(),
    cell((site) => {
      machines(site, 'web').hostSelector.matchExpressions = [{ key: 'role', operator, values }];
    }),
  );
  expect(codesOf(plan)).toEqual(errors);
});

test('a misspelt selector, which would match every host, blocks', () => {
  const misspelt = (site) => {
    const spec = machines(site, 'web');
    spec.hostSelecter = spec.hostSelector;
    delete spec.hostSelector;
  };
  expect(codesOf(planFiles(cell(), cell(misspelt)))).toContain('unknown-field');
});

test('files without hosts plan, with their spares not counted', () => {
  const bare = (site) => Object.assign(site, { csv: undefined });
  const plan = planFiles(cell(bare), cell(bare, newImage('web')));
  expect([codesOf(plan), codesOf(plan, 'warning')]).toEqual([[], ['spares-not-counted']]);
});

test('a plan that names Machines, as those of 0.1.0 do, still runs', async () => {
  const world = await running();
  const added = (site) => Object.assign(site.copy('MachineDeployment', 'web', 'more').spec, { replicas: 1 });
  const { plan, secrets } = await world.plan(cell(added, resize('web', 1), newImage('storage')));
  const machines = [...readFleet(world.api.objects()).clusters.values()]
    .flatMap(groupsOf)
    .flatMap((each) => each.machines);
  const steps = plan.steps.map(({ pool, disks, ...step }) => ({
    ...step,
    ...(pool && {
      mayWipe: [],
      hosts: step.hosts.map((id) => machines.find(({ host }) => host === id).name),
    }),
    preconditions: step.preconditions.filter(({ check }) => check === 'content' || check === 'not-paused'),
  }));
  const old = { ...plan, steps, servers: undefined };
  const { api, clock } = world;
  const { outcome, message } = await applyPlan(
    { ...old, digest: digestOf(old) },
    { api, clock, secrets, pollInterval: 10_000 },
  );
  expect([outcome, world.log.drained.length], message).toEqual(['done', 3]);
});

test('a host in use that the operator would never release blocks, and is not drained', async () => {
  const world = await running();
  const { apply } = await world.plan(cell(newImage('web')));
  for (const host of world.inUse('web'))
    await world.patchHost(host, annotated('baremetalhost.metal3.io/detached'));
  expect(codesOf((await world.plan(cell(newImage('web')))).plan)).toContain('host-not-releasable');
  expect((await apply({ hostTimeout: 5 * MINUTE })).message).toMatch(
    /annotated baremetalhost.metal3.io\/detached/,
  );
  expect(world.log.drained).toEqual([]);
});

test('a stall names the host and its state', async () => {
  const world = await running();
  const spare = world.spare('web');
  world.faults.neverBoot(spare);
  const { message } = await (await world.plan(cell(newImage('web')))).apply({ hostTimeout: 5 * MINUTE });
  expect(message).toMatch(
    new RegExp(`${spare} .* provisioning +reachable +none +its host is not being installed`),
  );
});

describe('an address pool', () => {
  const endingAt = (last) => (site) =>
    Object.assign(site.get('IPPool').spec.pools[0], { end: `192.0.2.${last}` });

  test('that a surge would exhaust blocks, and can grow in the same plan', async () => {
    const world = await running(cell(endingAt(106)));
    const short = cell(endingAt(106), newImage('web'));
    expect(codesOf((await world.plan(short)).plan)).toEqual(['addresses-short']);
    expect(codesOf(planFiles(cell(endingAt(106)), short))).toEqual(['addresses-short']);
    // Without a surge, each address is free before it is needed.
    await world.converge(cell(endingAt(106), newImage('storage')));
    await world.converge(cell(endingAt(107), newImage('storage'), newImage('web')));
  });

  test('may shrink only as far as its addresses are free, and keeps its prefix', async () => {
    const world = await running();
    const { plan } = await world.plan(cell(endingAt(105)));
    expect(codesOf(plan)).toEqual(['addresses-in-use']);
    expect(JSON.stringify(plan.findings)).toContain('refuses: 192.0.2.106.');
    const renamed = (site) => Object.assign(site.get('IPPool').spec, { namePrefix: 'other' });
    expect(
      [endingAt(105), endingAt(106), renamed].map((edit) => codesOf(planFiles(cell(), cell(edit)))),
    ).toEqual([['addresses-in-use'], [], ['immutable-field']]);
    await world.converge(cell(endingAt(106)));
  });

  test('that has filled up since planning stops the plan before it begins', async () => {
    const world = await running(cell(endingAt(107)));
    const { apply } = await world.plan(cell(endingAt(107), newImage('web')));
    const ref = { ...Metal3Kind.addressPool, namespace: 'cell', name: 'nodes' };
    await world.api.write({
      verb: 'patch',
      ref,
      subresource: 'status',
      patch: { status: { indexes: { other: '192.0.2.107' } } },
    });
    expect((await apply()).message).toMatch(/IPPool\/nodes: expected 1 free address, found 0/);
    expect(world.log.wiped).toEqual([]);
  });

  test.each([
    [{ pools: [{ subnet: '10.0.0.0/29' }] }, 7],
    [{ pools: [{ start: '10.0.0.250', end: '10.0.1.5', subnet: '10.0.0.0/24' }] }, 6],
    [
      {
        pools: [
          { start: '10.0.0.1', end: '10.0.0.4' },
          { start: '10.0.0.3', end: '10.0.0.6' },
        ],
      },
      6,
    ],
    [
      { pools: [{ start: '10.0.0.1', end: '10.0.0.4' }], preAllocations: { a: '10.0.0.2', b: '10.9.9.9' } },
      3,
    ],
    [{ pools: [{ start: '2001:db8::a', end: '2001:db8:0:0:0:0:0:13' }] }, 10],
    [{ pools: [{ start: 'nonsense' }] }, 0],
  ])('%j has %i free', (spec, free) => {
    expect(
      freeAddresses({ apiVersion: 'ipam.metal3.io/v1alpha1', kind: 'IPPool', metadata: { name: 'p' }, spec }),
    ).toBe(free);
  });
});
