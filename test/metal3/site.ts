import { expect } from 'vitest';
import { Metal3Kind } from '../../src/kube/kinds.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { Site } from '../cluster-api/site.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';

export const cell = (...edits) => new Site('metal3').edit(...edits);
export const template = (site, name) => site.get('Metal3MachineTemplate', name).spec;
export const machines = (site, name) => template(site, name).template.spec;
export const group = (site, name) => site.get('MachineDeployment', name).spec;

export const newImage = (name) => (site) => {
  machines(site, name).image.url = 'http://192.0.2.5/rebuilt.raw';
};
export const resize = (name, replicas) => (site) => Object.assign(group(site, name), { replicas });
export const withoutRow = (host) => (site) => {
  site.csv = site.csv.replace(new RegExp(`^${host},.*\n`, 'm'), '');
};
export const withRow = (host, role, serial) => (site) => {
  site.csv += `${host},00:00:5e:00:53:${serial},,role=${role},ipmi://198.51.100.${serial},admin,another-password\n`;
};

export const inRow = (host, from, to) => (site) => {
  site.csv = site.csv.replace(new RegExp(`^${host},.*`, 'm'), (row) => row.replace(from, to));
};

export const policy = (spec) => (site) => {
  site.objects.push({ apiVersion: 'refit.dev/v1', kind: 'Policy', metadata: { name: 'site' }, spec });
};

export const codesOf = ({ findings }, severity = 'error') =>
  findings.filter((each) => each.severity === severity).map(({ code }) => code);
export const stepOf = ({ steps }, id) => steps.find((step) => step.id === `cell/${id}`);

export function planFiles(current, desired, options?) {
  return makePlan(desired.inputs.desired, snapshotFrom(current.inputs), options);
}

/** The site in memory, with its controllers. Which hosts they pick depends on the seed. */
export async function running(site = cell(), seed = 0) {
  const world = await memoryWorld({ files: site.files, minutesPerHost: 1, seed });
  const ref = (name) => ({ ...Metal3Kind.host, namespace: 'cell', name });
  const plan = (desired, options?) => planOn(world, desired.files, options);
  const hosts = (role) =>
    world.api.objects(Metal3Kind.host).filter(({ metadata }) => metadata.labels.role === role);
  return {
    ...world,
    plan,
    host: (name) => world.api.get(ref(name)),
    patchHost: (name, patch, subresource?) =>
      world.api.write({ verb: 'patch', ref: ref(name), patch, subresource }),
    inUse: (role) =>
      hosts(role)
        .filter(({ spec }) => spec.consumerRef)
        .map(({ metadata }) => metadata.name)
        .sort(),
    spare: (role) => hosts(role).find(({ spec }) => !spec.consumerRef).metadata.name,

    /** Plans and applies, and holds the plan to what the controllers then did. */
    async converge(desired, options?) {
      world.log.reset();
      const { plan: made, apply } = await plan(desired, options);
      expect(made.findings.filter(({ severity }) => severity === 'error')).toEqual([]);
      const { outcome, message } = await apply();
      expect(outcome, message).toBe('done');
      expect(made.steps.flatMap((step) => step.mayWipe ?? [])).toEqual(
        expect.arrayContaining(world.log.wiped),
      );
      const again = (await plan(desired, options)).plan;
      expect([again.steps, codesOf(again)]).toEqual([[], []]);
      return made;
    },
  };
}
