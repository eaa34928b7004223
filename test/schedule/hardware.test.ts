import { describe, expect, it } from 'vitest';
import { diffFields } from '../../src/support/fields.js';
import { type FleetSketch, hostsOf, upgraded } from '../support/fleet-files.js';
import { errorsOf, messagesOf, planBetween, precedes, stepOf } from './plans.js';

const hosts = hostsOf({ cp: 4, w: 5 });
const sized = (count: number, pool?): FleetSketch => ({
  clusters: [{ name: 'prod', groups: [{ name: 'w', count, pool }] }],
  hosts,
});
const fleet = sized(3);
const without = (sketch: FleetSketch, ...names: string[]) => ({
  ...sketch,
  hosts: sketch.hosts.filter(({ name }) => !names.includes(name)),
});
const edited = (name: string, edit: object) => ({
  clusters: [],
  hosts: hosts.map((host) => (host.name === name ? { ...host, ...edit } : host)),
});
const written = (step) => step.writes.map(({ object }) => `${object.kind}/${object.name}`);
const prune = { pruneHardware: true };

describe('a CSV alone', () => {
  it('adds the Secret, then the BMC, then the Hardware, and holds no password', () => {
    const plan = planBetween(fleet, { clusters: [], hosts: [{ name: 'w-09', labels: 'type=w' }] });
    expect(plan.steps.map(({ id }) => id)).toEqual(['hardware/add']);
    expect(written(plan.steps[0])).toEqual(['Secret/bmc-w-09-auth', 'Machine/bmc-w-09', 'Hardware/w-09']);
    expect(JSON.stringify(plan)).not.toMatch(/first-password|Zmlyc3QtcGFzc3dvcmQ/);
  });

  it("rotates the password of a host in use, and wakes its BMC's controller", () => {
    const plan = planBetween(fleet, edited('w-01', { password: 'second-password' }));
    expect(stepOf(plan, 'hardware/update').writes).toMatchObject([
      { object: { kind: 'Secret' }, secrets: { source: 'host/w-01', paths: ['data.password'] } },
      { object: { name: 'bmc-w-01' }, after: { metadata: { annotations: { 'refit.dev/recheck': '1' } } } },
    ]);
    expect(messagesOf(plan, 'host-edit-deferred')).toEqual([]);
  });

  it('writes only the field that changed, and says when a running host will not notice', () => {
    const plan = planBetween(fleet, edited('w-01', { disk: '/dev/nvme0n1' }));
    const [{ before, after }] = stepOf(plan, 'hardware/update').writes;
    expect(after).toEqual({ spec: { disks: [{ device: '/dev/nvme0n1' }] } });
    expect(diffFields(before, after)).toHaveLength(1);
    expect(messagesOf(plan, 'host-edit-deferred')).toEqual([expect.stringContaining('disk')]);
    expect(
      messagesOf(planBetween(fleet, edited('w-05', { disk: '/dev/sdb' })), 'host-edit-deferred'),
    ).toEqual([]);
  });

  it('takes off a label that the row has lost, and keeps the owner labels', () => {
    const plan = planBetween(fleet, edited('w-01', { labels: 'rack=a' }));
    expect(stepOf(plan, 'hardware/update').writes).toMatchObject([
      { before: { metadata: { labels: { type: 'w' } } }, after: { metadata: { labels: { rack: 'a' } } } },
    ]);
    expect(JSON.stringify(plan.steps)).not.toContain('ownerName');
    expect(messagesOf(plan, 'host-edit-deferred')).toEqual([
      expect.stringContaining('no longer match type=w'),
    ]);
  });

  it('keeps the owner labels even when a selector reads them', () => {
    const unowned = { key: 'v1alpha1.tinkerbell.org/ownerName', operator: 'DoesNotExist' };
    const cautious = sized(3, { matchLabels: { type: 'w' }, matchExpressions: [unowned] });
    expect(planBetween(cautious, { clusters: [], hosts }).steps).toEqual([]);
  });

  it('refuses a row that would give a host another owner', () => {
    const plan = planBetween(
      fleet,
      edited('w-01', { labels: 'type=w|v1alpha1.tinkerbell.org/ownerName=old' }),
    );
    expect(errorsOf(plan)).toEqual([expect.stringContaining('host-label-reserved')]);
  });

  it('refuses a new row with the addresses of a live host, at its line', () => {
    const plan = planBetween(fleet, {
      clusters: [],
      hosts: [{ name: 'new', labels: '', addressesOf: 'w-01' }],
    });
    expect(messagesOf(plan, 'host-address-in-use')).toHaveLength(3);
    expect(plan.findings[0].location).toEqual({ file: 'hardware.csv', line: 2 });
  });

  it('refuses a spare that matches two selectors of a cluster', () => {
    const byRack = sized(3, { matchLabels: { rack: 'a' } });
    const current = {
      ...byRack,
      hosts: hosts.map((h) => (h.name.startsWith('w') ? { ...h, labels: 'rack=a' } : h)),
    };
    const plan = planBetween(current, { clusters: [], hosts: [{ name: 'both', labels: 'rack=a|type=cp' }] });
    expect(errorsOf(plan)).toEqual([
      expect.stringMatching(/^host-matches-two-selectors: both .*rack=a and type=cp/),
    ]);
  });
});

describe('a scale-down', () => {
  it('lets go the host whose row was deleted, and deletes nothing', () => {
    const plan = planBetween(fleet, without(sized(2), 'w-02'));
    expect(stepOf(plan, 'prod/workers/w/scale').hosts).toEqual(['w-02']);
    expect(plan.steps.filter(({ kind }) => kind.startsWith('hardware'))).toEqual([]);
  });

  it('reads nothing into a CSV that lists none of the group', () => {
    const plan = planBetween(fleet, without(sized(2), 'w-01', 'w-02', 'w-03'));
    expect(stepOf(plan, 'prod/workers/w/scale').hosts).toEqual(['w-03']);
  });
});

describe('a spare that the CSV lacks', () => {
  it('is out of reach once pruned', () => {
    const plan = planBetween(fleet, without(upgraded(fleet), 'w-05'), prune);
    expect(written(stepOf(plan, 'hardware/remove'))).toEqual([
      'Hardware/w-05',
      'Machine/bmc-w-05',
      'Secret/bmc-w-05-auth',
    ]);
    expect(stepOf(plan, 'prod/workers/w/rollout').mayWipe).not.toContain('w-05');
  });
});

describe('pruning a host in use', () => {
  it.each([
    ['a scale-down', sized(2), 'prod/workers/w/scale', { hosts: ['w-01'] }],
    ['an upgrade', upgraded(fleet), 'prod/workers/w/rollout', { retires: ['w-01'], pool: { needed: 2 } }],
    [
      'no other change',
      fleet,
      'prod/workers/w/rollout',
      { hosts: ['w-01'], strategy: 'OnDelete', pool: { needed: 1 } },
    ],
  ])('fences it, releases it and deletes it, along with %s', (_, desired, release, expected) => {
    const plan = planBetween(fleet, without(desired, 'w-01'), prune);
    expect(errorsOf(plan)).toEqual([]);
    expect(stepOf(plan, release)).toMatchObject(expected);
    expect(stepOf(plan, release).mayWipe).not.toContain('w-01');
    expect(precedes(plan, 'hardware/fence', release)).toBe(true);
    expect(precedes(plan, release, 'prod/hardware/remove')).toBe(true);
  });

  it('needs a spare to replace it', () => {
    const plan = planBetween(fleet, without(fleet, 'w-01', 'w-04', 'w-05'), prune);
    expect(messagesOf(plan, 'spares-short')).toEqual([expect.stringContaining('needed 1, free 0')]);
  });

  it('never touches what a cluster outside the files owns', () => {
    const [prod] = fleet.clusters;
    const both = {
      clusters: [prod, { ...prod, name: 'test', manager: 'prod' }],
      hosts: hostsOf({ cp: 6, w: 6 }),
    };
    const plan = planBetween(both, { clusters: [prod], hosts: hostsOf({ cp: 3, w: 3 }) }, prune);
    expect(plan.steps).toEqual([]);
    expect(messagesOf(plan, 'prune-skipped')).toEqual([expect.stringContaining('w-06')]);
  });

  it('is refused when no label can keep it from being claimed again', () => {
    const open = sized(3, { matchExpressions: [{ key: 'type', operator: 'NotIn', values: ['cp'] }] });
    expect(messagesOf(planBetween(open, without(open, 'w-01'), prune), 'host-not-fenced')).toHaveLength(1);
  });

  it('is refused for the only node of a control plane', () => {
    const single = { ...fleet, clusters: [{ ...fleet.clusters[0], controlPlane: { count: 1 } }] };
    expect(
      messagesOf(planBetween(single, without(single, 'cp-01'), prune), 'host-irreplaceable'),
    ).toHaveLength(1);
  });

  it('is refused without a CSV', () => {
    expect(errorsOf(planBetween(fleet, { ...fleet, hosts: undefined }, prune))).toEqual([
      expect.stringContaining('prune-without-csv'),
    ]);
  });
});
