import { describe, expect, it } from 'vitest';
import { Kind } from '../../src/kube/kinds.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { addClass, classSpec, planEdit, Site, set, topology } from './site.js';

const STAGING = { ...Kind.cluster, namespace: 'fleet', name: 'staging' };
const IMAGE = { workerImage: 'images.example.com/node:stable' };

const site = (...edits) => new Site('cluster-class').edit((each) => each.drop('Cluster', 'shop'), ...edits);
const define = (name, value?) => (each) =>
  classSpec(each).variables.push({ name, schema: { openAPIV3Schema: { default: value } } });
const give = (name, value) => set(topology, { variables: [{ name, value }] });
const resize = (index, replicas) =>
  set((each) => topology(each).workers.machineDeployments[index], { replicas });
const newDefault = set((each) => classSpec(each).variables[0].schema.openAPIV3Schema, {
  default: 'node:next',
});
const rebase = set(topology, { classRef: { name: 'next' } });
const upgrade = set(topology, { version: 'v1.34.2' });
const zone = define('zone', 'east');

const patchZone = (each) =>
  classSpec(each).patches[0].definitions[0].jsonPatches.push({
    op: 'add',
    path: '/spec/template/spec/zone',
    valueFrom: { variable: 'zone' },
  });

const worldOf = (edits) => memoryWorld({ files: site(...edits).files, minutesPerHost: 1 });

describe("a class's variables and its Cluster, in one plan", () => {
  it.each([
    ['a changed default', [], [newDefault], {}],
    ['a new default alone', [], [zone], { zone: 'east' }],
    ['new defaults and growth', [], [zone, define('rack', 'a'), resize(1, 2)], { zone: 'east', rack: 'a' }],
    ['a new default and two rounds', [], [zone, resize(0, 1), resize(1, 2)], { zone: 'east' }],
    ['a new default, shrinking and an upgrade', [], [zone, resize(0, 1), upgrade], { zone: 'east' }],
    ['a new secret default', [], [define('joinToken', 'hush'), resize(1, 2)], { joinToken: 'hush' }],
    [
      'a new default that the Cluster overrules',
      [],
      [define('disk', { size: 1 }), give('disk', { device: 'sda' })],
      { disk: { device: 'sda' } },
    ],
    ['a variable taken out', [define('rack'), give('rack', 'a')], [define('rack')], {}],
    [
      'a new default and a variable taken out',
      [define('rack'), give('rack', 'a')],
      [define('rack'), zone],
      { zone: 'east' },
    ],
    ['a dropped default, shrinking and an upgrade', [zone], [resize(0, 1), upgrade], {}],
    [
      'a dropped override, shrinking and an upgrade',
      [
        zone,
        set((each) => topology(each).controlPlane, {
          variables: { overrides: [{ name: 'zone', value: 'west' }] },
        }),
      ],
      [resize(0, 1), upgrade],
      {},
    ],
    [
      'a new required variable, shrinking and an upgrade',
      [],
      [
        (each) => classSpec(each).variables.push({ name: 'rack', required: true }),
        give('rack', 'a'),
        resize(0, 1),
        upgrade,
      ],
      { rack: 'a' },
    ],
    ['a new default and a rebase', [], [zone, addClass, rebase], { zone: 'east' }],
  ])('applies %s', async (_, old, edits, values) => {
    const world = await worldOf(old);
    const { files } = site(...edits);
    const { outcome, message } = await (await planOn(world, files)).apply();
    expect(outcome, message).toBe('done');
    const { variables } = (await world.api.get(STAGING)).spec.topology;
    expect(Object.fromEntries(variables.map(({ name, value }) => [name, value]))).toEqual({
      ...IMAGE,
      ...values,
    });
    expect((await planOn(world, files)).plan.steps).toEqual([]);
  });

  it.each([
    ['carries on', [], 3],
    ['goes back', [zone, patchZone], 0],
  ])(
    '%s after a run that was parked with a dropped variable still in the Cluster',
    async (_, edits, drained) => {
      const world = await worldOf([zone, patchZone]);
      const park = new AbortController();
      const onEvent = ({ type, step }) => type === 'step-done' && step.startsWith('class/') && park.abort();
      const first = await planOn(world, site().files);
      expect(await first.apply({ park: park.signal, onEvent })).toMatchObject({ outcome: 'parked' });
      const { outcome, message } = await (await planOn(world, site(...edits).files)).apply();
      expect([outcome, world.log.drained.length], message).toEqual(['done', drained]);
    },
  );

  it('refuses the plan once somebody has set a variable that it does not foresee', async () => {
    const world = await worldOf([define('rack')]);
    const { apply } = await planOn(world, site(define('rack'), zone, resize(1, 2)).files);
    const patch = { spec: { topology: { variables: [{ name: 'rack', value: 'a' }] } } };
    await world.api.write({ verb: 'patch', ref: STAGING, patch });
    expect(await apply()).toMatchObject({ outcome: 'stale', message: expect.stringContaining('rack') });
  });

  it('blocks a rebase away from a class that gains a default which the next one lacks', () => {
    expect(planEdit('cluster-class', (each) => each.edit(addClass, zone, rebase)).errors).toEqual([
      'class-written-first',
    ]);
  });
});
