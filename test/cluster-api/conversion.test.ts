import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { inGeneration } from '../../src/api/conversion.js';
import { fieldsOf, recordedFields } from '../../src/planner/manifests/field-record.js';
import { controlPlane, Site, set, workers } from './site.js';

describe('conversion between generations', () => {
  it('moves and reshapes the fields of a control plane', () => {
    const site = new Site('cluster-api').edit(
      set(controlPlane, { rolloutStrategy: { rollingUpdate: { maxSurge: 0 } } }),
    );
    const spec = controlPlane(site.in('v1beta2'));
    expect(spec.machineTemplate).toEqual({
      spec: {
        deletion: { nodeDrainTimeoutSeconds: 1200 },
        infrastructureRef: {
          apiGroup: 'infrastructure.cluster.x-k8s.io',
          kind: 'TinkerbellMachineTemplate',
          name: 'edge-control-plane',
        },
      },
    });
    expect(spec.rollout).toEqual({ strategy: { rollingUpdate: { maxSurge: 0 } } });
    expect(spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs).toEqual([
      { name: 'audit-log-maxage', value: '30' },
    ]);
  });

  it('splits a strategy, and drops what v1beta2 has no place for', () => {
    const strategy = { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', deletePolicy: 'Oldest' } };
    const spec = workers(
      new Site('cluster-api').edit(set(workers, { strategy, revisionHistoryLimit: 3 })).in('v1beta2'),
    );
    expect(spec.rollout.strategy).toEqual({ type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%' } });
    expect(spec.deletion).toEqual({ order: 'Oldest' });
    expect(Object.keys(spec).sort()).toEqual([
      'clusterName',
      'deletion',
      'replicas',
      'rollout',
      'selector',
      'template',
    ]);
  });

  it('drops empty sections, but not an empty list of taints', () => {
    const kubeadmConfigSpec = {
      clusterConfiguration: {},
      joinConfiguration: { nodeRegistration: { taints: [] } },
    };
    const site = new Site('cluster-api').edit(set(controlPlane, { kubeadmConfigSpec })).in('v1beta2');
    expect(controlPlane(site).kubeadmConfigSpec).toEqual({
      joinConfiguration: { nodeRegistration: { taints: [] } },
    });
  });

  it.each(['cluster-api', 'cluster-class'])('takes the %s example there and back', (example) => {
    const { objects } = new Site(example).in('v1beta2');
    expect(new Site(example).in('v1beta2').in('v1beta1').in('v1beta2').objects).toEqual(objects);
  });

  it.skipIf(!process.env.REFIT_UPSTREAM).each([
    ['v1beta1', 'v1beta2'],
    ['v1beta2', 'v1beta1'],
  ])("turns upstream's %s class into fields that the %s schema has", (from, to) => {
    const read = (path) => readFileSync(join(process.env.REFIT_UPSTREAM, path), 'utf8');
    const { versions } = parse(read('crds/capi-v1beta2/cluster.x-k8s.io_clusterclasses.yaml')).spec;
    const unknown = (value, schema, path) => {
      if (!schema) return [path];
      if (Array.isArray(value))
        return value.flatMap((item) => (schema.items ? unknown(item, schema.items, path) : []));
      if (!schema.properties) return [];
      return Object.entries(value).flatMap(([key, member]) =>
        unknown(member, schema.properties[key], `${path}.${key}`),
      );
    };
    const [sample] = parseAllDocuments(read(`samples/capi/${from}/clusterclass-quick-start.yaml`));
    const schema = versions.find(({ name }) => name === to).schema.openAPIV3Schema;
    expect(unknown(sample.toJS(), schema, '')).not.toEqual([]);
    expect(unknown(inGeneration(sample.toJS(), to), schema, '')).toEqual([]);
  });
});

it('leaves out the spec of a template that says nothing, since v1beta2 refuses an empty one', () => {
  const converted = (template) =>
    inGeneration({ ...new Site('cluster-api').get('KubeadmConfigTemplate'), spec: { template } }, 'v1beta2')
      .spec;
  const metadata = { labels: { rack: 'a' } };
  expect(converted({ spec: { joinConfiguration: {} } })).toBeUndefined();
  expect(converted({ metadata, spec: {} })).toEqual({ template: { metadata } });
});

describe('the record of what a file set', () => {
  const file = new Site('cluster-api').get('KubeadmControlPlane');

  it('holds no values', () => {
    expect(JSON.stringify(fieldsOf(file))).not.toMatch(/PROVIDER_ID|v1\.33|20m/);
  });

  it('follows the cluster into the next generation', () => {
    const annotations = { 'refit.dev/fields': JSON.stringify(fieldsOf(file)) };
    const live = { ...inGeneration(file, 'v1beta2'), metadata: { name: 'x', annotations } };
    expect(recordedFields(live).spec.machineTemplate.spec.deletion).toEqual({ nodeDrainTimeoutSeconds: 0 });
  });

  it('is read from the fields of a manager that writes whole files, and of no other', () => {
    const entry = (manager, field) => ({
      manager,
      apiVersion: file.apiVersion,
      fieldsV1: { 'f:spec': { [`f:${field}`]: {} } },
    });
    const managedFields = [entry('kustomize-controller', 'version'), entry('kubectl-edit', 'replicas')];
    expect(recordedFields({ ...file, metadata: { name: 'x', managedFields } }).spec).toEqual({ version: 0 });
  });
});
