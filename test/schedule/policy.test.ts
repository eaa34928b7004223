import { describe, expect, it } from 'vitest';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { DEFAULT_POLICY } from '../../src/plan/policy.js';
import { readPolicy } from '../../src/planner/schedule/policy.js';
import { type FleetSketch, hostsOf, upgraded } from '../support/fleet-files.js';
import { errorsOf, inPlace, messagesOf, planBetween, planFromFiles, precedes } from './plans.js';

const HEAD = 'apiVersion: refit.dev/v1\nkind: Policy\nmetadata:\n  name: fleet\nspec:\n';
const read = (spec: string) => readPolicy(inputsFrom([{ file: 'policy.yaml', text: HEAD + spec }]).desired);

describe('the policy document', () => {
  it.each([
    ['refit.io/v1', 'Policy', '{}', ['policy-invalid']],
    ['v1', 'policy', '{}', ['policy-invalid', 'policy-invalid']],
    ['anywhere.eks.amazonaws.com/v1alpha1', 'Policy', '{maxHostsDown: 1}', ['policy-invalid']],
    ['kyverno.io/v1', 'Policy', '{rules: []}', []],
  ])('under %s is refused if it is meant for refit', (apiVersion, kind, spec, codes) => {
    const text = `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: site}\nspec: ${spec}\n`;
    const { findings } = readPolicy(inputsFrom([{ file: 'policy.yaml', text }]).desired);
    expect(findings.map(({ code }) => code)).toEqual(codes);
  });

  it('fills in what it leaves out', () => {
    expect(read('')).toEqual({ policy: DEFAULT_POLICY, findings: [] });
    expect(read('  window: 1h 30m\n  maxHostsDown: 2\n').policy).toEqual({
      ...DEFAULT_POLICY,
      windowMinutes: 90,
      maxHostsDown: 2,
    });
  });

  it('reads an unquoted 1.30 as it was typed', () => {
    const { policy } = read(
      '  hopImages:\n    - kubernetesVersion: 1.30\n      osImageURL: http://images/1-30.gz\n',
    );
    expect(policy.hopImages[0].kubernetesVersion).toBe('1.30');
  });

  it.each([
    ['  window: 4h\n  maxHostDown: 2\n', 7, 'the nearest is maxHostsDown'],
    ['  window: 4\n', 6, 'such as "4h"'],
    ['  maxHostsDown: 0\n', 6, '1 or more'],
    ['  minutesPerHost: 20m\n', 6, 'a number of minutes'],
    ['  waves:\n    - edge-1\n', 7, 'a list of cluster names'],
    ['  waves: [[a], [a]]\n', 6, 'named twice'],
  ])('blocks on %j with its line', (spec, line, problem) => {
    expect(read(spec).findings).toMatchObject([
      {
        severity: 'error',
        message: expect.stringContaining(problem),
        location: { file: 'policy.yaml', line },
      },
    ]);
  });
});

describe('waves', () => {
  const edges = Array.from({ length: 7 }, (_, index) => ({
    name: `edge-${index}`,
    manager: 'mgmt',
    groups: [{ name: 'w', count: index === 3 ? 1 : 2 }],
  }));
  const fleet = {
    clusters: [...edges, { name: 'mgmt', groups: [{ name: 'w', count: 1 }] }],
    hosts: hostsOf({ cp: 26, w: 16 }),
  };
  const wavesOf = (plan) => Object.fromEntries(plan.clusters.map(({ name, wave }) => [name, wave]));

  it('start with the smallest cluster alone, and end with the management cluster', () => {
    const plan = planBetween(fleet, upgraded(fleet));
    expect(errorsOf(plan)).toEqual([]);
    expect(Object.values(wavesOf(plan))).toEqual([1, 2, 2, 2, 2, 3, 3, 4]);
    expect(wavesOf(plan)).toMatchObject({ 'edge-3': 1, mgmt: 4 });
    expect(precedes(plan, 'edge-3/workers/w/rollout', 'edge-0/spec')).toBe(true);
  });

  it('keep apart the clusters that would compete for spares', () => {
    const clusters = ['east', 'east', 'west', 'west', 'north', 'north', 'south', 'south', 'mid'].map(
      (pool, index) => ({
        name: `site-${index}`,
        controlPlane: { count: 1 },
        groups: [{ name: 'w', count: 1, pool }],
      }),
    );
    const sites = { clusters, hosts: hostsOf({ cp: 10, east: 3, west: 3, north: 3, south: 3, mid: 2 }) };
    const waves = wavesOf(planBetween(sites, upgraded(sites)));
    expect(clusters.map(({ name }) => waves[name])).toEqual([1, 3, 2, 3, 2, 3, 2, 3, 2]);
  });

  it('follow the policy, and warn of a name that matches nothing', () => {
    const plan = planBetween(fleet, {
      ...upgraded(fleet),
      policy: { waves: [['mgmt', 'edge-6', 'egde-5']] },
    });
    expect(wavesOf(plan)).toMatchObject({ mgmt: 1, 'edge-6': 1 });
    expect(wavesOf(plan)['edge-5']).toBeGreaterThan(1);
    expect(messagesOf(plan, 'policy-unknown-name')).toEqual([expect.stringContaining('egde-5')]);
  });
});

describe('the forecast', () => {
  const fleet = (surge: number, gpu: number, policy?: object): FleetSketch => ({
    clusters: [
      {
        name: 'prod',
        groups: [
          { name: 'gpu', count: 20, surge },
          { name: 'web', count: 4, surge: 0, unavailable: 2 },
        ],
      },
    ],
    hosts: hostsOf({ cp: 4, gpu, web: 4 }),
    policy,
  });
  const planOf = (sketch: FleetSketch) => planBetween(sketch, upgraded(sketch));

  it('gives the duration, the windows and the steps that decide them', () => {
    const { forecast } = planOf(fleet(1, 21));
    expect(forecast).toMatchObject({ minutes: 460, windows: 3 });
    expect(forecast.criticalPath.filter((id) => id.endsWith('rollout'))).toEqual([
      'prod/control-plane/rollout',
      'prod/workers/gpu/rollout',
    ]);
  });

  it('gives advice that comes true when it is taken', () => {
    const { minutes, advice } = planOf(fleet(1, 21)).forecast;
    expect(advice[0].message).toBe('One more type=gpu spare, with maxSurge 2 on prod gpu, saves 3h 20m.');
    expect(planOf(fleet(2, 22)).forecast.minutes).toBe(minutes - advice[0].savesMinutes);
  });

  it('grows under a cap on hosts down', () => {
    const [free, capped] = [undefined, { maxHostsDown: 1 }].map(
      (policy) => planOf(fleet(10, 30, policy)).forecast,
    );
    expect(capped.minutes).toBeGreaterThan(free.minutes);
    expect(capped.advice.map(({ message }) => message)).toContainEqual(
      expect.stringContaining('maxHostsDown'),
    );
  });

  it('warns of a control plane that fits no window', () => {
    expect(messagesOf(planOf(fleet(1, 21, { window: '45m' })), 'window-too-short')).toHaveLength(1);
  });

  it('warns of a window that has no room for one host', () => {
    const current = fleet(1, 22, { window: '1h', minutesPerHost: 90 });
    const grown = structuredClone(current);
    grown.clusters[0].groups[0].count += 1;
    expect(messagesOf(planBetween(current, grown), 'window-too-short')).toEqual([
      expect.stringMatching(/One host takes about 1h 30m.*window of 1h/),
    ]);
  });

  it('counts on two hosts at least from a group that drains before it builds', () => {
    const site = (window: string) => ({
      clusters: [
        {
          name: 'prod',
          controlPlane: { count: 1 },
          groups: [{ name: 'w', count: 3, surge: 0, unavailable: 1 }],
        },
      ],
      hosts: hostsOf({ cp: 2, w: 3 }),
      policy: { window },
    });
    expect(planOf(site('45m')).forecast).toMatchObject({ minutes: 80, windows: 3 });
    expect(messagesOf(planOf(site('30m')), 'window-too-short')).toEqual([
      expect.stringContaining('prod w takes about 40m before it can be parked'),
    ]);
  });

  it('warns of a worker group that has no brakes and fits no window', () => {
    const current = fleet(1, 21, { window: '1h' });
    const plan = planFromFiles(inPlace(current), inPlace(upgraded(current)));
    expect(messagesOf(plan, 'window-too-short')).toEqual([expect.stringMatching(/^prod gpu takes about/)]);
  });

  it("gives the spares to groups in the policy's order, and otherwise to the longest", () => {
    const groups = [
      { name: 'short', count: 1, pool: 'n' },
      { name: 'long', count: 3, pool: 'n' },
    ];
    const firstOf = (policy?: object) => {
      const { timeline } = planOf({
        clusters: [{ name: 'prod', groups }],
        hosts: hostsOf({ cp: 4, n: 5 }),
        policy,
      }).forecast;
      return timeline.find(({ step, start }) => /workers.*rollout/.test(step) && start === 60)?.step;
    };
    expect(firstOf()).toBe('prod/workers/long/rollout');
    expect(firstOf({ groupOrder: ['short'] })).toBe('prod/workers/short/rollout');
  });
});
