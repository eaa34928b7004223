import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { everyGroup, groupIn, imageFor, kubelet, outcome, plan, workflow, written } from './scenario.js';

const set = Object.assign;
const hop = (minor, more = {}) => ({ kubernetesVersion: minor, osImageURL: imageFor(minor), ...more });
const clusterAfter = (round) => round.writes.find(({ object }) => object.kind === 'Cluster').after.spec;

function sound(scenario) {
  const planned = plan(scenario);
  expect(planned.errors).toEqual([]);
  return planned;
}

test('scaling with an upgrade shrinks, rolls, then grows', () => {
  const { rounds } = sound({
    edit: (f) => [
      f.upgrade('1.34'),
      set(f.group('gpu'), { count: 2 }),
      set(f.group('general'), { count: 6 }),
    ],
  });
  expect(rounds.map(({ title }) => title)).toEqual(['Shrink', 'Upgrade to 1.34', 'Grow']);
  expect(rounds.map(outcome)).toEqual([{ gpu: '3>2' }, everyGroup('roll machine'), { general: '4>6' }]);
  expect(rounds[1].writes.at(-1).before).toEqual(rounds[0].writes.at(-1).after);
  const later = rounds.slice(1).flatMap(({ writes, preconditions }) => [...writes, ...preconditions]);
  expect(later.filter(({ exact }) => exact)).toEqual([]);
});

test('scaling with a new image is split too, so that no spare is counted twice', () => {
  const { rounds } = sound({ edit: (f) => [f.newImage(), set(f.group('gpu'), { count: 4 })] });
  expect(rounds.map(outcome)).toEqual([everyGroup('roll machine'), { gpu: '3>4' }]);
});

test('shrinking and growing share a round unless the growth needs the freed hosts', () => {
  const move = (count) => (f) => [set(f.group('general'), { count: 1 }), f.addGroup('batch', count)];
  expect(sound({ edit: move(2) }).rounds.map(outcome)).toEqual([
    { general: '4>1', batch: '0>2 machine bootstrap' },
  ]);
  expect(sound({ edit: move(3) }).rounds.map(outcome)).toEqual([
    { general: '4>1' },
    { batch: '0>3 machine bootstrap' },
  ]);
});

test('a new group starts at its first template, with its machine config written first', () => {
  const edit = (f) => {
    f.add('TinkerbellMachineConfig', 'prod-edge', {
      ...f.machine('gpu'),
      hardwareSelector: { type: 'edge' },
    });
    f.addGroup('edge', 2, 'edge');
    f.keepGroups('general', 'gpu', 'edge');
  };
  const [round] = sound({ edit }).rounds;
  expect(round.writes.map(({ object, before }) => [object.name, before === null])).toEqual([
    ['prod-edge', true],
    ['prod', false],
  ]);
  expect(groupIn(round, 'edge').target).toMatchObject({
    edited: 'created',
    replicas: 2,
    infrastructureTemplate: { oneOf: ['prod-edge-1'] },
  });
  expect(groupIn(round, 'storage')).toMatchObject({
    target: { edited: 'removed' },
    replicas: { from: 2, to: 0 },
  });
});

test("an autoscaled group's size is neither drift nor a target", () => {
  const given = (f) => set(f.group('gpu'), { autoscalingConfiguration: { minCount: 1, maxCount: 9 } });
  const live = (get) => set(get('MachineDeployment', 'prod-gpu').spec, { replicas: 2 });
  expect(plan({ given, live }).rounds).toEqual([]);
  const { rounds } = sound({
    given,
    live,
    edit: (f) => [f.upgrade('1.34'), set(f.group('gpu'), { count: 4 })],
  });
  expect(rounds.map(outcome)).toEqual([everyGroup('roll machine'), {}]);
  expect(groupIn(rounds[0], 'gpu').target.replicas).toBeUndefined();
});

describe('the control plane rolls no more than it must', () => {
  const rolls = ({ rounds }) => rounds.filter((round) => round.groups[0].roll).length;
  const onlyGeneral = (f) => f.keepGroups('general');

  test.each([
    [
      'the only group is renamed during an upgrade',
      { given: onlyGeneral, edit: (f) => [f.upgrade('1.34'), set(f.group('general'), { name: 'main' })] },
      1,
    ],
    [
      'it is replaced by one with its own image',
      {
        given: (f) => [f.imagePerMachine(), onlyGeneral(f)],
        edit: (f) => [
          f.upgrade('1.34'),
          f.keepGroups(),
          f.addGroup('main', 1, 'gpu'),
          f.drop('TinkerbellMachineConfig', 'prod-general'),
        ],
      },
      1,
    ],
    [
      'the only group is renamed, short of spares',
      { given: onlyGeneral, edit: (f) => set(f.group('general'), { name: 'main' }) },
      0,
    ],
    ['the last group goes along with a new image', { edit: (f) => [f.newImage(), f.keepGroups()] }, 1],
    [
      'the first group comes along with a new image',
      { stored: (f) => f.keepGroups(), edit: (f) => f.newImage() },
      1,
    ],
  ])('when %s', (_name, scenario, expected) => {
    expect(rolls(sound(scenario))).toBe(expected);
  });

  test('and it is said when twice cannot be avoided', () => {
    const planned = sound({ edit: (f) => [f.upgrade('1.34'), f.keepGroups()] });
    expect(rolls(planned)).toBe(2);
    expect(planned.warningCodes).toContain('control-plane-rolls-twice');
  });
});

test('a control plane keeps its surge until it has the three nodes that going without needs', () => {
  const noSurge = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } };
  const { rounds } = sound({
    stored: (f) => set(f.controlPlane, { count: 1 }),
    edit: (f) => [f.upgrade('1.34'), set(f.controlPlane, { upgradeRolloutStrategy: noSurge })],
  });
  expect(rounds.map(({ groups: [{ strategy, replicas }] }) => [strategy.maxSurge, replicas.to])).toEqual([
    [1, 1],
    [0, 3],
  ]);
});

describe('several minors', () => {
  test('take a round each, with the other edits in the first', () => {
    const edit = (f) => [f.upgrade('1.35'), set(f.group('gpu'), kubelet({ maxPods: 50 }))];
    const { rounds } = sound({ edit, hopImages: [hop('1.34')] });
    expect(rounds.map((round) => outcome(round).gpu)).toEqual(['roll machine bootstrap', 'roll machine']);
    expect(rounds.map((round) => groupIn(round, 'gpu').target)).toMatchObject([
      { version: '1.34', image: imageFor('1.34'), infrastructureTemplate: { oneOf: ['prod-gpu-2'] } },
      { version: '1.35', image: imageFor('1.35'), infrastructureTemplate: { oneOf: ['prod-gpu-3'] } },
    ]);
  });

  test('block without an image for the hop, and are still predicted', () => {
    const { errors, rounds } = plan({ edit: (f) => f.upgrade('1.35') });
    expect(errors).toMatchObject([
      { code: 'hop-image-missing', message: expect.stringContaining('kubernetesVersion: "1.34"') },
    ]);
    expect(rounds).toHaveLength(2);
  });

  test('use the most specific image, in custom workflows too', () => {
    const special = `${imageFor('1.34')}?gpu`;
    const { rounds } = sound({
      given: (f) => f.imagePerMachine(),
      stored: (f) => f.useWorkflow('gpu', 'custom'),
      edit: (f) => [f.upgrade('1.35'), f.useWorkflow('gpu', 'custom', workflow(imageFor('1.35')))],
      hopImages: [
        hop('1.34'),
        hop('1.34', { machineConfig: 'prod-gpu', osImageURL: special }),
        hop('1.34', { cluster: 'other', osImageURL: 'x' }),
      ],
    });
    expect(written(rounds[0])).toMatchObject({
      'TinkerbellTemplateConfig/custom spec.template.tasks[install].actions[stream].environment.IMG_URL':
        special,
      'TinkerbellMachineConfig/prod-general spec.osImageURL': imageFor('1.34'),
    });
  });

  test('block on a hop image that the controller would refuse', () => {
    const hopImages = [hop('1.34', { osImageURL: imageFor('1.33') })];
    expect(plan({ edit: (f) => f.upgrade('1.35'), hopImages }).errorCodes).toEqual(['round-invalid']);
  });
});

test('a pin is raised with the cluster, and removed afterwards', () => {
  const { rounds } = sound({
    stored: (f) => set(f.group('gpu'), { kubernetesVersion: '1.33' }),
    edit: (f) => f.upgrade('1.34'),
  });
  expect(
    rounds.map((round) => clusterAfter(round).workerNodeGroupConfigurations[1].kubernetesVersion),
  ).toEqual(['1.34', undefined]);
  expect(rounds.map(outcome)).toEqual([everyGroup('roll machine'), {}]);
});

test("every round of any mix of versions, pins and counts passes the webhook's rules, and the last is the goal", () => {
  const names = ['general', 'gpu', 'storage'];
  const side = fc.record({ behind: fc.option(fc.nat(2), { nil: undefined }), count: fc.nat(3) });
  const groups = fc.array(fc.tuple(side, side), { minLength: 3, maxLength: 3 });
  const shape = (f, minor, sides) => {
    f.upgrade(`1.${minor}`);
    for (const [index, { behind, count }] of sides.entries()) {
      set(f.group(names[index]), {
        count,
        kubernetesVersion: behind === undefined ? undefined : `1.${minor - behind}`,
      });
      f.machine(names[index]).osImageURL = imageFor(`1.${minor - (behind ?? 0)}`);
    }
  };
  const minor = (version) => Number(version.slice(2));
  const property = fc.property(fc.nat(3), groups, (climb, pairs) => {
    fc.pre(pairs.every(([old, next]) => climb - (next.behind ?? 0) + (old.behind ?? 0) >= 0));
    const { rounds } = sound({
      given: (f) => f.imagePerMachine(),
      stored: (f) =>
        shape(
          f,
          33,
          pairs.map(([old]) => old),
        ),
      edit: (f) =>
        shape(
          f,
          33 + climb,
          pairs.map(([, next]) => next),
        ),
      hopImages: ['1.32', '1.33', '1.34', '1.35'].map((version) => hop(version)),
    });
    const writes = rounds.flatMap((round) => round.writes).filter(({ object }) => object.kind === 'Cluster');
    for (const {
      before: { spec: old },
      after: { spec: next },
    } of writes) {
      const rise = minor(next.kubernetesVersion) - minor(old.kubernetesVersion);
      expect([0, 1]).toContain(rise);
      for (const [index, group] of next.workerNodeGroupConfigurations.entries()) {
        const was = old.workerNodeGroupConfigurations[index];
        const effective = minor(group.kubernetesVersion ?? next.kubernetesVersion);
        expect([0, 1]).toContain(effective - minor(was.kubernetesVersion ?? old.kubernetesVersion));
        if (rise) expect(group.count).toBe(was.count);
        if (rise && was.kubernetesVersion) expect(group.kubernetesVersion).toBeDefined();
      }
    }
    const reached = writes
      .at(-1)
      ?.after.spec.workerNodeGroupConfigurations.map((group) => [group.count, group.kubernetesVersion]);
    const goal = pairs.map(([, { count, behind }]) => [
      count,
      behind === undefined ? undefined : `1.${33 + climb - behind}`,
    ]);
    expect(reached ?? goal).toEqual(goal);
  });
  fc.assert(property, { seed: 7, numRuns: 40 });
});

describe('under Flux', () => {
  const labelled = (f) =>
    set(f.find('Cluster', 'prod').metadata, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'fleet' } });
  const referenced = (f) => set(f.cluster, { gitOpsRef: { kind: 'FluxConfig', name: 'fleet' } });

  test.each([labelled, referenced])('one round is planned as usual (%#)', (given) => {
    expect(sound({ given, edit: (f) => f.upgrade('1.34') }).clusters).toMatchObject([
      { gitOps: true, rounds: [{}] },
    ]);
  });

  test('several rounds block, and the finding says what to commit first', () => {
    const { errors } = plan({
      given: labelled,
      edit: (f) => [f.upgrade('1.34'), set(f.group('gpu'), { count: 2 })],
    });
    expect(errors).toMatchObject([
      { code: 'gitops-several-rounds', message: expect.stringContaining('[gpu].count: 2') },
    ]);
  });
});

test("a round that shrinks is not rolled by the next round's edit", () => {
  const edit = (f) => [set(f.datacenter, { isoBoot: true }), set(f.group('general'), { count: 2 })];
  expect(outcome(plan({ edit }).rounds[0])).toEqual({ general: '4>2' });
});
