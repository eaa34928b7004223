import { describe, expect, it } from 'vitest';
import { abandonRuns, previewAbandonment } from '../../src/applier/abandon.js';
import { Kind } from '../../src/kube/kinds.js';
import { classSpec, set, topology } from '../cluster-api/site.js';
import { sweep } from '../support/crash-sweep.js';
import { marksIn, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { all, clusterMetadata, entry, fromTemplate, give, patching, planFromFiles, staging } from './site.js';

const VERSIONS = ['v1.30.1', 'v1.30.9', 'v1.31.2', 'v1.31.7', 'v1.32.4', 'v1.33.5', 'v1.34.2', 'v1.34.3'];
const at = (version) => set(topology, { version });
const listed = set(classSpec, { kubernetesVersions: VERSIONS });
const start = all(listed, at('v1.30.1'));

/** `control plane v1.31.7` for each rollout, in order. */
const rolloutsOf = ({ steps, clusters }) =>
  steps
    .filter(({ kind }) => kind === 'nodes.rollout')
    .map(({ group, round }) => {
      const { version } = clusters[0].rounds[round - 1].groups.find((target) => target.group === group);
      return `${group ?? 'control plane'} ${version}`;
    });
const codesOf = ({ findings }) =>
  findings.filter(({ severity }) => severity !== 'info').map(({ code }) => code);
const TO_1_33 = [
  ...['v1.31.7', 'v1.32.4', 'v1.33.5'].map((version) => `control plane ${version}`),
  ...['web v1.33.5', 'batch v1.33.5'],
];

describe('the plan of a chained upgrade', () => {
  it("takes the control plane through each minor's last version, and the workers only to the target", () => {
    const plan = planFromFiles(at('v1.33.5'), start);
    expect([rolloutsOf(plan), codesOf(plan)]).toEqual([TO_1_33, []]);
    expect(plan.steps.filter(({ certainty }) => certainty === 'possible')).toEqual([]);
  });

  it('moves the workers before they are four minors behind', () => {
    const last = ['control plane v1.34.2', 'web v1.34.2', 'batch v1.34.2'];
    expect(rolloutsOf(planFromFiles(at('v1.34.2'), start))).toEqual([...TO_1_33, ...last]);
  });

  const image = (source) => (site) => {
    patching('controlPlane', 'customImage', fromTemplate(`node:{{ .builtin.${source}.version }}`))(site);
    const { apiVersion, kind } = site.get('DockerMachineTemplate');
    Object.assign(classSpec(site).patches.at(-1).definitions[0].selector, { apiVersion, kind });
  };
  const deferred = set(entry(0), {
    metadata: { annotations: { 'topology.cluster.x-k8s.io/defer-upgrade': '' } },
  });
  const external = set(classSpec, { upgrade: { external: { generateUpgradePlanExtension: 'plan.site' } } });
  const unlisted = set(classSpec, { kubernetesVersions: undefined });
  const byFlux = set(clusterMetadata, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'site' } });
  const failsMidway = patching('controlPlane', 'kubeadmConfigSpec/verbosity', {
    valueFrom: { template: '{{ div 1 (sub (semver .builtin.controlPlane.version).Minor 31) | max 1 }}' },
  });

  it.each([
    ["an image for each hop's version", image('controlPlane'), 'v1.32.4', []],
    ["an image for the topology's version", image('cluster.topology'), 'v1.32.4', ['hop-image-missing']],
    ['a patch that fails only on the way', failsMidway, 'v1.32.4', ['patch-fails']],
    ['a class that lists no versions', unlisted, 'v1.32.4', ['version-skips-minor']],
    ['an extension that chooses the hops', all(unlisted, external), 'v1.32.4', ['chain-unpaced']],
    ['that extension and one minor', all(unlisted, external), 'v1.31.7', ['chain-external']],
    ['Flux', byFlux, 'v1.32.4', ['chain-unpaced']],
    ['a deferred group', deferred, 'v1.32.4', ['version-left-behind']],
    ['a group deferred for too long', deferred, 'v1.34.2', ['version-skew']],
  ])('with %s', (_, both, version, codes) => {
    expect(codesOf(planFromFiles(at(version), all(start, both)))).toEqual(codes);
  });
});

describe('a run of a chained upgrade', () => {
  const worldOf = () => memoryWorld({ files: staging(start).files, minutesPerHost: 1 });
  const versionsIn = (world) => world.api.objects(Kind.machine).map(({ spec }) => spec.version);

  async function finish(world, files) {
    const { plan, apply, events } = await planOn(world, files);
    expect(codesOf(plan).filter((code) => code !== 'class-reach')).toEqual([]);
    expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
    expect([marksIn(world.api.objects()), (await planOn(world, files)).plan.steps]).toEqual([[], []]);
    // A later hop's Machines have no names in the plan, and are counted all the same.
    const totals = events.flatMap(({ total }) => total ?? []);
    expect(Math.min(...totals)).toBe(1);
    return plan;
  }

  /** Parks once the first hop is under way, and leaves the controllers alone for an hour. */
  async function parkedWorld(files) {
    const world = await worldOf();
    const { apply } = await planOn(world, files);
    const stop = new AbortController();
    const gate = async () => {
      stop.abort();
      return { passed: true };
    };
    expect(await apply({ park: stop.signal, gate })).toMatchObject({ outcome: 'parked' });
    await world.clock.sleep(3_600_000);
    expect(versionsIn(world).sort()).toEqual(['v1.30.1', 'v1.30.1', 'v1.30.1', 'v1.31.7']);
    return { world, apply };
  }

  it('ends with every edit in place, whichever hop and group it waits for', async () => {
    const world = await memoryWorld({ files: staging(at('v1.30.1')).files, minutesPerHost: 1 });
    const edits = [start, at('v1.34.2'), give('workerImage', 'node:next'), set(entry(1), { replicas: 2 })];
    await finish(world, staging(...edits).files);
    expect([versionsIn(world), world.log.drained.length]).toEqual([Array(5).fill('v1.34.2'), 4 + 2 * 3]);
  });

  const { files } = staging(start, at('v1.33.5'));

  it('parks between two hops, and carries on', async () => {
    const { world, apply } = await parkedWorld(files);
    expect(await apply({ gate: false })).toMatchObject({ outcome: 'done' });
    expect([versionsIn(world), marksIn(world.api.objects())]).toEqual([Array(4).fill('v1.33.5'), []]);
  });

  it('can be taken over by a new plan', async () => {
    const { world } = await parkedWorld(files);
    expect(rolloutsOf(await finish(world, files))).toEqual(TO_1_33.slice(1));
  });

  it('goes on by itself once it is abandoned', async () => {
    const { world } = await parkedWorld(files);
    const preview = await previewAbandonment(world.api);
    expect(preview[0].consequences[0]).toContain('chained upgrade will go on');
    await abandonRuns(preview, world);
    await world.runUntilIdle();
    expect(versionsIn(world)).toEqual(Array(4).fill('v1.33.5'));
  });

  it('survives a crash at any write to the Cluster or the control plane', async () => {
    const alone = set(topology, { workers: undefined });
    const setUp = async () => {
      const world = await memoryWorld({ files: staging(start, alone).files, minutesPerHost: 0.1 });
      const { plan, secrets } = await planOn(world, staging(start, alone, at('v1.32.4')).files);
      world.log.reset();
      return { world, plan, options: { secrets } };
    };
    expect(
      await sweep(
        setUp,
        ({ world }) => [versionsIn(world), world.log.drained.length],
        /^patch Cluster\/|^patch Kubeadm.*paused/,
      ),
    ).toBeGreaterThan(20);
  });
});
