import { expect, it } from 'vitest';
import { rehearse } from '../../src/index.js';
import { nested } from '../../src/support/json.js';
import { classSpec, set } from '../cluster-api/site.js';
import { cell, codesOf, machines, planFiles, running, stepOf, template, withoutRow } from './site.js';

const topology = (site) => site.get('Cluster').spec.topology;
const give = (name, value) => (site) => {
  topology(site).variables = [
    ...topology(site).variables.filter((each) => each.name !== name),
    { name, value },
  ];
};

function patch(site, kind, matchResources, path, valueFrom) {
  const selector = { apiVersion: site.get(kind).apiVersion, kind, matchResources };
  const jsonPatches = [{ op: 'add', path: `/spec/template/spec/${path}`, valueFrom }];
  classSpec(site).patches.push({ name: path, definitions: [{ selector, jsonPatches }] });
}

/** The example as a class, in which variables choose the hosts, the image and the data template of `web`. */
function asClass(site) {
  const ref = (kind, name) => ({ templateRef: { apiVersion: site.get(kind).apiVersion, kind, name } });
  const cluster = site.get('Cluster');
  const { version, rolloutStrategy } = site.get('RKE2ControlPlane').spec;
  for (const [kind, spec] of [
    ['RKE2ControlPlane', { rolloutStrategy }],
    ['Metal3Cluster', site.get('Metal3Cluster').spec],
  ])
    Object.assign(site.get(kind), { kind: `${kind}Template`, spec: { template: { spec } } });
  const groups = site.objects.filter(({ kind }) => kind === 'MachineDeployment');
  const values = { role: 'web', build: 'b1', network: 'cell-network' };
  const spec = {
    infrastructure: ref('Metal3ClusterTemplate', 'cell'),
    controlPlane: {
      ...ref('RKE2ControlPlaneTemplate', 'cell'),
      machineInfrastructure: ref('Metal3MachineTemplate', 'cp'),
    },
    workers: {
      machineDeployments: groups.map(({ metadata: { name }, spec: { rollout } }) => ({
        class: name,
        rollout,
        bootstrap: ref('RKE2ConfigTemplate', 'agent'),
        infrastructure: ref('Metal3MachineTemplate', name),
      })),
    },
    variables: Object.keys(values).map((name) => ({
      name,
      required: true,
      schema: { openAPIV3Schema: { type: 'string' } },
    })),
    patches: [],
  };
  site.objects = [
    { ...structuredClone(cluster), kind: 'ClusterClass', spec },
    ...site.objects.filter((each) => !groups.includes(each)),
  ];
  cluster.spec = {
    topology: {
      classRef: { name: 'cell' },
      version,
      controlPlane: { replicas: 1 },
      workers: {
        machineDeployments: groups.map(({ metadata: { name } }) => ({ name, class: name, replicas: 2 })),
      },
      variables: Object.entries(values).map(([name, value]) => ({ name, value })),
    },
  };
  machines(site, 'web').hostSelector = { matchLabels: { role: 'none' } };
  const forWeb = (...rest) =>
    patch(site, 'Metal3MachineTemplate', { machineDeploymentClass: { names: ['web'] } }, ...rest);
  forWeb('hostSelector/matchLabels', { template: 'role: {{ .role }}' });
  forWeb('image/url', { template: 'http://192.0.2.5/{{ .build }}.raw' });
  forWeb('dataTemplate/name', { variable: 'network' });
}

const classed = (...edits) => cell(asClass, ...edits);
const planOf = (edit, both?) => planFiles(classed(both), classed(both, edit));

it('names the hosts that a patched selector matches, and keeps to them', async () => {
  const edit = give('build', 'b2');
  const expected = { hosts: ['web-1', 'web-2'], mayWipe: ['web-1', 'web-2', 'web-3'], certainty: 'certain' };
  expect(stepOf(planOf(edit), 'workers/web/rollout')).toMatchObject(expected);
  const world = await running(classed());
  await world.converge(classed(edit));
  expect(world.log.drained).toHaveLength(2);
});

it('blocks a rollout that has no spare', () => {
  expect(codesOf(planOf(give('build', 'b2'), withoutRow('web-3')))).toEqual(['spares-short']);
});

it('takes the spares of the selector that a group moves to', async () => {
  const world = await running(classed());
  const plan = await world.converge(classed(give('role', 'cp')));
  expect(stepOf(plan, 'workers/web/rollout').pool.selector).toMatchObject([{ matchLabels: { role: 'cp' } }]);
  expect([world.inUse('web'), world.inUse('cp').length]).toEqual([[], 3]);
});

it('lists every spare if the new selector is unknown', () => {
  const unknown = (site) => {
    classSpec(site).patches[0].definitions[0].jsonPatches[0].valueFrom.template = 'role: {{ nospace .role }}';
  };
  expect(stepOf(planOf(unknown), 'workers/web/rollout').mayWipe).toEqual(
    expect.arrayContaining(['cp-4', 'web-3']),
  );
});

it('counts the spares of a new group', () => {
  const added = (replicas) => (site) =>
    topology(site).workers.machineDeployments.push({ name: 'more', class: 'web', replicas });
  expect(stepOf(planOf(added(1)), 'workers/more/scale').mayWipe).toEqual(['web-3']);
  expect(codesOf(planOf(added(2)))).toEqual(['spares-short']);
});

it('creates a data template that a patch names, and blocks without one', async () => {
  const named = give('network', 'next');
  expect(codesOf(planOf(named))).toEqual(['reference-missing']);
  const world = await running(classed());
  await world.converge(classed(named, (site) => site.copy('Metal3DataTemplate', 'cell-network', 'next')));
  expect(world.log.drained).toHaveLength(2);
});

it('says that turning cleaning off replaces machines, and cleans their hosts first', () => {
  const edit = set((site) => machines(site, 'web'), { automatedCleaningMode: 'disabled' });
  expect(codesOf(planOf(edit))).toEqual(['cleaning-still-on']);
});

it('replaces machines for nodeReuse, since the controller copies the template anew', async () => {
  const world = await running(classed());
  await world.converge(classed(set((site) => template(site, 'web'), { nodeReuse: true })));
  expect(world.log.drained).toHaveLength(2);
});

/** The class has no machine template for the control plane, and a variable names one at this path. */
const namedAt = (path) => (site) => {
  classSpec(site).controlPlane.machineInfrastructure = undefined;
  classSpec(site).variables.push({
    name: 'own',
    required: true,
    schema: { openAPIV3Schema: { type: 'string' } },
  });
  give('own', 'cp')(site);
  const { apiVersion, kind } = site.get('Metal3MachineTemplate');
  const type = path.includes('.') ? { apiGroup: apiVersion.split('/')[0], kind } : { apiVersion, kind };
  Object.assign(controlPlane(site), nested(path, { ...type, name: 'none' }));
  patch(site, 'RKE2ControlPlaneTemplate', { controlPlane: true }, `${path.replaceAll('.', '/')}/name`, {
    variable: 'own',
  });
};
const controlPlane = (site) => site.get('RKE2ControlPlaneTemplate').spec.template.spec;
const inV1beta1 = (site) => {
  const { templateRef } = classSpec(site).controlPlane;
  templateRef.apiVersion = templateRef.apiVersion.replace('v1beta2', 'v1beta1');
  site.get('RKE2ControlPlaneTemplate').apiVersion = templateRef.apiVersion;
};

it.each([
  [
    'a failure domain',
    (site) => Object.assign(topology(site).workers.machineDeployments[1], { failureDomain: 'a' }),
  ],
  ['a machine template that a variable names', namedAt('machineTemplate.spec.infrastructureRef')],
  ["that name in RKE2's older field", (site) => site.edit(inV1beta1, namedAt('infrastructureRef'))],
])('names hosts and rehearses from files with %s', async (_, both) => {
  const plan = planOf(set(controlPlane, { preRKE2Commands: ['true'] }), both);
  expect(stepOf(plan, 'control-plane/rollout').hosts).toEqual(['cp-1']);
  expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
});

it('follows a control plane to another template that a variable names, and creates that', async () => {
  const both = namedAt('machineTemplate.spec.infrastructureRef');
  const world = await running(classed(both));
  await world.converge(
    classed(
      both,
      give('own', 'next'),
      (site) => site.copy('Metal3MachineTemplate', 'web', 'next'),
      (site) => {
        machines(site, 'next').hostSelector.matchLabels.role = 'web';
      },
    ),
  );
  expect([world.inUse('cp'), world.inUse('web').length]).toEqual([[], 3]);
});

it('suggests the new name of a field that was renamed', () => {
  const { findings } = planOf((site) => Object.assign(machines(site, 'web').image, { format: 'raw' }));
  expect(findings.find(({ code }) => code === 'unknown-field').message).toContain('name is diskFormat');
});

it('retires a pruned host of one group after a class edit that rolls another', async () => {
  const world = await running(classed());
  const [pruned] = world.inUse('web');
  const newImage = (site) =>
    Object.assign(machines(site, 'storage').image, { url: 'http://192.0.2.5/b2.raw' });
  await world.converge(classed(newImage, withoutRow(pruned)), { pruneHardware: true });
  expect(world.log.drained.at(-1)).toBe(pruned);
});
