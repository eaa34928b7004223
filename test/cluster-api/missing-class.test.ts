import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { observeWithClasses } from '../../src/engine/classes.js';
import { listVariables } from '../../src/engine/variables.js';
import { KubeadmKind } from '../../src/kube/kinds.js';
import { withClassSecrets } from '../../src/observe/classes.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { readClusterctlConfig } from '../../src/observe/clusterctl.js';
import { makePlan } from '../../src/planner/planner.js';
import { memoryWorld } from '../support/world.js';
import { bootstrap, GENERATIONS, Site, set, topology } from './site.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-classes-'));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name, text) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

const published = new Site('cluster-class').edit(
  set(bootstrap, { files: [{ path: '/etc/token', content: '${JOIN_TOKEN}' }] }),
);
published.objects = published.objects.filter(({ kind }) => kind !== 'Cluster');
const classText = published.yaml.replaceAll('standard', 'offered').replaceAll('  namespace: fleet\n', '');
const publish = (text = classText) => write('infrastructure-docker/v1.11.2/clusterclass-offered.yaml', text);
const components = write('infrastructure-docker/v1.11.2/components.yaml', '');
const config = write(
  'clusterctl.yaml',
  `providers:\n- {name: docker, type: InfrastructureProvider, url: ${components}}\n`,
);
const variables = { JOIN_TOKEN: 'a-planted-token' };
publish();

const installed = {
  apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
  kind: 'Provider',
  metadata: { name: 'infrastructure-docker', namespace: 'fleet' },
  providerName: 'docker',
  type: 'InfrastructureProvider',
  version: 'v1.11.2',
};

/** Two new clusters that share a class which nobody has. */
function wanting(className) {
  const site = new Site('cluster-class');
  site.objects = ['lab', 'test'].map((name) => site.copy('Cluster', 'staging', name));
  for (const name of ['lab', 'test']) topology(site, name).classRef.name = className;
  return site;
}

async function planIn(world, site, classFrom?) {
  const observe = (inputs, providers) => observeCluster(world.api, inputs, { providers });
  const { inputs, snapshot } = await observeWithClasses(site.inputs, observe, {
    config,
    variables,
    classFrom,
  });
  return makePlan(inputs.desired, snapshot, { allowCreate: true });
}

const worldWith = (objects, clusterApi?) =>
  memoryWorld({ files: new Site('cluster-class').files, objects, clusterApi, minutesPerHost: 2 });
const secretsFor = async (plan) =>
  withClassSecrets(() => undefined, plan.steps, await readClusterctlConfig({ path: config }), { variables });
const errorsOf = (plan) =>
  plan.findings.filter(({ severity }) => severity === 'error').map(({ code }) => code);

describe('a missing class', () => {
  it.each(GENERATIONS)(
    'is added once from the installed provider, ahead of its clusters, in %s',
    async (generation) => {
      const world = await worldWith([installed], generation);
      const plan = await planIn(world, wanting('offered'));
      const added = plan.steps.filter(({ kind }) => kind === 'class.apply');
      expect(added).toMatchObject([
        {
          class: { namespace: 'fleet', name: 'offered' },
          artifacts: [{ reference: 'infrastructure-docker/v1.11.2/clusterclass-offered.yaml' }],
        },
      ]);
      expect(JSON.stringify(plan)).not.toContain(variables.JOIN_TOKEN);

      const { outcome, message } = await applyPlan(plan, {
        api: world.api,
        clock: world.clock,
        secrets: await secretsFor(plan),
      });
      expect(outcome, message).toBe('done');
      const template = await world.api.get({
        ...KubeadmKind.bootstrapTemplate,
        namespace: 'fleet',
        name: 'offered-general',
      });
      expect(template.spec.template.spec.files[0].content).toBe(variables.JOIN_TOKEN);
      expect((await planIn(world, wanting('offered'))).steps).toEqual([]);
    },
  );

  it('accepts an object that is there already, unless its content differs', async () => {
    const template = (preLoadImages) => ({
      ...published.get('DockerMachineTemplate'),
      metadata: { name: 'offered-general', namespace: 'fleet' },
      spec: { template: { spec: { preLoadImages } } },
    });
    const planWith = async (images) =>
      planIn(await worldWith([template(images)]), wanting('offered'), 'docker:v1.11.2');
    expect(errorsOf(await planWith(['images.example.com/log-shipper:2.3']))).toEqual([]);
    expect(errorsOf(await planWith(['other']))).toEqual(['class-object-exists']);
  });

  it('says what is wrong when it cannot be had', async () => {
    const world = await worldWith([]);
    expect(errorsOf(await planIn(world, wanting('offered')))).toEqual(['class-missing', 'class-missing']);
    await expect(planIn(world, wanting('absent'), 'docker:v1.11.2')).rejects.toThrow(
      'clusterclass-absent.yaml',
    );
    await expect(planIn(world, wanting('offered'), 'docker')).rejects.toThrow('--class-from takes');
    await expect(planIn(world, wanting('../offered'), 'docker:v1.11.2')).rejects.toThrow(
      'cannot be the name',
    );
  });

  it('is refused at apply if its file has changed since', async () => {
    const plan = await planIn(await worldWith([installed]), wanting('offered'));
    publish(`${classText}# republished\n`);
    await expect(secretsFor(plan).finally(publish)).rejects.toThrow('has changed since the plan was made');
  });

  it('has its secrets at apply when it shares a template with another missing class', async () => {
    const twin = classText.replace(
      'ClusterClass\nmetadata:\n  name: offered',
      'ClusterClass\nmetadata:\n  name: twin',
    );
    write('infrastructure-docker/v1.11.2/clusterclass-twin.yaml', twin);
    const site = wanting('offered');
    topology(site, 'test').classRef.name = 'twin';
    const plan = await planIn(await worldWith([installed]), site);
    const { source, paths } = plan.steps[0].writes.find(({ secrets }) => secrets).secrets;
    expect((await secretsFor(plan))(source, paths[0])).toBe(variables.JOIN_TOKEN);
  });

  it("adds its variables to the files' own", async () => {
    const file = write('cluster.yaml', wanting('offered').yaml.replace('name: lab', 'name: ${CLUSTER_NAME}'));
    const listed = await listVariables([file], { config, variables: {}, classFrom: 'docker:v1.11.2' });
    expect(listed.map(({ name }) => name)).toEqual(['CLUSTER_NAME', 'JOIN_TOKEN']);
  });
});
