import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { GENERATIONS, Site } from './site.js';

const { REFIT_UPSTREAM } = process.env;
const read = (file) => ({ file, text: readFileSync(join(REFIT_UPSTREAM, 'samples', file), 'utf8') });

const CLUSTERS = [
  ['capt/cluster-template.yaml'],
  ...GENERATIONS.flatMap((generation) => [
    [`capi/${generation}/simple-cluster.yaml`],
    ['cluster-template-development', 'clusterclass-quick-start'].map(
      (name) => `capi/${generation}/${name}.yaml`,
    ),
  ]),
];

/** A repository's metadata and clusterctl's settings describe no cluster. */
const NOT_MANIFESTS = {
  'capi/v1beta1/metadata.yaml': 'has no metadata.name',
  'capi/v1beta2/metadata.yaml': 'has no metadata.name',
  'capt/metadata.yaml': 'has no metadata.name',
  'capt/clusterctl-template.yaml': 'has no apiVersion',
};

function filesOf(paths, version) {
  const values = {
    CLUSTER_NAME: 'edge',
    NAMESPACE: 'default',
    CONTROL_PLANE_VIP: '192.0.2.9',
    KUBERNETES_VERSION: version,
    CONTROL_PLANE_MACHINE_COUNT: '1',
    WORKER_MACHINE_COUNT: '1',
  };
  const manifests = paths.map(read).map(({ file, text }) => ({
    file,
    text: text
      .replace(/\$\{(\w+)\}/g, (whole, name) => values[name] ?? whole)
      .replace(/version: v1\.\d+\.\d+/g, `version: ${version}`),
  }));
  const hardware = { file: 'hardware.csv', text: new Site('cluster-api').csv };
  return paths[0].startsWith('capt') ? [...manifests, hardware] : manifests;
}

describe.skipIf(!REFIT_UPSTREAM)("upstream's Cluster API samples", () => {
  it('are all accounted for', () => {
    const found = readdirSync(join(REFIT_UPSTREAM, 'samples'), { recursive: true });
    expect(found.filter((path) => /^cap[it]\/.*\.yaml$/.test(path)).sort()).toEqual(
      [...CLUSTERS.flat(), ...Object.keys(NOT_MANIFESTS)].sort(),
    );
  });

  it.each(CLUSTERS)('%s shows no drift, upgrades, and leaves an empty plan', async (...paths) => {
    const [current, desired] = ['v1.33.1', 'v1.34.1'].map((version) => filesOf(paths, version));
    const world = await memoryWorld({ files: current, minutesPerHost: 1 });
    expect((await planOn(world, current)).plan).toMatchObject({ steps: [], findings: [] });
    const { outcome, message } = await (await planOn(world, desired)).apply();
    expect(outcome, message).toBe('done');
    expect(world.log.drained).toHaveLength(2);
    expect((await planOn(world, desired)).plan.steps).toEqual([]);
  });

  it.each(Object.entries(NOT_MANIFESTS))('%s is refused as a manifest, since it %s', (path, reason) => {
    expect(() => inputsFrom([read(path)])).toThrow(reason);
  });
});
