import { once } from 'node:events';
import { appendFileSync, cpSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { rehearse } from '../../src/engine/rehearse.js';
import { gatherReleaseInputs } from '../../src/engine/release.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { EksaKind, Kind } from '../../src/kube/kinds.js';
import { EksaAnnotation } from '../../src/kube/names.js';
import { refTo } from '../../src/kube/objects.js';
import { isBraked } from '../../src/model/machine.js';
import { Objects } from '../../src/model/objects.js';
import { CONTROLLER, runningRelease, UPGRADERS } from '../../src/model/release.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { systemNetwork } from '../../src/observe/clusterctl.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { planSchema } from '../../src/plan/plan.js';
import { makePlan } from '../../src/planner/planner.js';
import { renderText } from '../../src/render/text.js';
import { signedText } from '../../src/repository/release/signature.js';
import { sweep } from '../support/crash-sweep.js';
import { intercepting, marksIn, POLL_INTERVAL } from '../support/operator.js';
import {
  installedObjects,
  NEW,
  OLD,
  publicKey,
  releaseFiles,
  site,
  siteFiles,
  writeRelease,
} from './site.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-release-'));
afterAll(() => rmSync(folder, { recursive: true }));
const directory = writeRelease(folder, NEW);

const ids = ({ steps }) => steps.map(({ id }) => id);
const found = ({ findings }, severity) => findings.filter((finding) => finding.severity === severity);
const errorsOf = (plan) => found(plan, 'error').map(({ code, message }) => `${code}: ${message}`);
const outlooks = ({ findings }) =>
  findings.filter(({ code }) => code.startsWith('release-rolls')).map(({ message }) => message);
const managerIn = ({ api }) => api.objects(EksaKind.cluster).find(({ metadata }) => metadata.name === 'mgmt');

function apply({ world, options }, plan, around = (call, _write) => call(), more = {}) {
  const api = intercepting(world.api, around);
  return applyPlan(plan, { api, clock: world.clock, pollInterval: POLL_INTERVAL, ...options(api), ...more });
}

describe('the plan of a release', () => {
  let made;
  let plan;
  beforeAll(async () => {
    made = await site(directory);
    plan = await made.planFor();
  });

  test('has cert-manager, the providers, the stack and the controller, in that order', () => {
    expect(errorsOf(plan)).toEqual([]);
    expect(ids(plan)).toEqual([
      'cert-manager/v1.25.0+100',
      'providers/upgrade',
      'chart/stack/uninstall',
      'chart/tinkerbell-crds/upgrade',
      'chart/tinkerbell/upgrade',
      'release/install',
    ]);
    expect(plan.steps.slice(1).map(({ needs }) => needs)).toEqual(
      ids(plan)
        .slice(0, -1)
        .map((id) => [id]),
    );
    expect(planSchema.parse(plan).steps).toEqual(plan.steps);
  });

  test("has the release's own builds and variables, and binds every file by its digest", () => {
    const { providers } = plan.steps[1];
    expect(providers[1].release.deployments['bootstrap-kubeadm-manager']).toMatchObject({
      'manager image': 'registry.example/eksa/kubeadm-bootstrap-controller:v0.25.0-eks-a-100',
      'manager --bootstrap-ttl': '120m',
    });
    const files = plan.steps.flatMap(({ artifacts = [] }) => artifacts).filter(({ type }) => type === 'file');
    expect(files).toHaveLength(8);
    expect(files.filter(({ digest }) => !/^sha256:\w{64}$/.test(digest))).toEqual([]);
  });

  test('shows how the CRDs change, what cannot be undone, and what becomes of each cluster', () => {
    const text = renderText(plan, { color: false, width: 200 });
    expect(text).toContain('Release v0.24.6 → v0.25.0');
    expect(text).toMatch(/\+ .*spec\.added/);
    expect(text).toMatch(/- .*spec\.dropped/);
    expect(text).toContain('no way back from v0.25.0');
    expect(outlooks(plan)).toEqual([
      expect.stringMatching(/leaves edge and mgmt alone now, and replaces nodes at the next edit/),
    ]);
    expect(
      found(plan, 'warning')
        .map(({ code }) => code)
        .sort(),
    ).toEqual(['controllers-change', 'metadata-port-moved', 'release-rolls-later']);
  });

  test('is the same wherever the folder lies', async () => {
    cpSync(directory, join(folder, 'moved'), { recursive: true });
    expect((await made.planFor({ directory: join(folder, 'moved') })).digest).toBe(plan.digest);
  });

  test('of a patch cannot know what the next edit does', async () => {
    const patch = await made.planFor({ version: 'v0.24.7', directory: writeRelease(folder, 'v0.24.7') });
    expect([errorsOf(patch), outlooks(patch)]).toEqual([[], [expect.stringContaining('refit cannot know')]]);
  });

  test.each([
    ['skips a minor', { version: 'v0.26.0' }, /^release-skipped: .*First install a release of v0\.25/],
    ['goes back', { version: 'v0.24.5' }, /^release-downgrade: .*Ask for v0\.24\.6 or later/],
    ['is not published', { version: 'v0.25.9' }, /^release-unknown: .*It has v0\.25\.0/],
    ['is not the one in the folder', { version: 'v0.24.7' }, /^release-file: .*is of EKS Anywhere v0\.25\.0/],
    ['has no folder', { directory: join(folder, 'nowhere') }, /^release-file: .*has no manifest\.yaml/],
    ['is signed by somebody else', { publicKey: undefined }, /^release-signature/],
    [
      'has been edited',
      { directory: writeRelease(folder, NEW, { edit: { spec: { number: 7 } } }) },
      /^release-signature/,
    ],
    [
      'has lost its signature',
      { directory: writeRelease(folder, NEW, { edit: { metadata: { annotations: null } } }) },
      /^release-signature/,
    ],
    [
      'has an empty file',
      { directory: writeRelease(folder, NEW, { more: { '1.34/eks-distro/crd.yaml': '' } }) },
      /^release-file: 1\.34.* holds no Custom/,
    ],
  ])('is blocked if the release %s', async (_, request, expected) => {
    const blocked = await made.planFor(request);
    expect([errorsOf(blocked), ids(blocked)]).toEqual([[expect.stringMatching(expected)], []]);
  });

  test.each([
    ['changed', (path) => appendFileSync(path, '# more\n'), /is not the file that was planned/],
    ['gone', (path) => rmSync(path), /has no 1\.34/],
  ])('makes no write if its last file has %s', async (name, spoil, expected) => {
    const releaseDirectory = join(folder, name);
    cpSync(directory, releaseDirectory, { recursive: true });
    spoil(join(releaseDirectory, '1.34/eks-distro/kubernetes-1-34-eks-100.yaml'));
    const writes = [];
    const record = (call, write) => {
      if (write) writes.push(write);
      return call();
    };
    await expect(apply(made, plan, record, { releaseDirectory })).rejects.toThrow(expected);
    expect(writes).toEqual([]);
  });

  test("is read from a mirror under upstream's paths", async () => {
    const { files } = releaseFiles(NEW, { base: 'https://upstream.example/releases/eks-a' });
    const server = createServer(({ url }, response) => {
      const text = files[url.replace('/copy/releases/eks-a/', '')];
      response.writeHead(text === undefined ? 404 : 200).end(text);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const [mirror, network] = [`http://127.0.0.1:${server.address().port}/copy/`, systemNetwork({})];
    const own = await site(directory, { hasStack: false });
    const mirrored = await own.planFor({ directory: undefined, mirror, network });
    expect(mirrored.steps.at(-1).bundles.file.reference).toBe(`${mirror}releases/eks-a/bundle-release.yaml`);
    const result = await apply(own, mirrored, undefined, {
      releaseDirectory: undefined,
      clusterctl: { network },
    });
    expect(result).toMatchObject({ outcome: 'done' });
  });
});

test('a release is installed under the brakes, rolls nothing, and leaves a pause that it did not set', async () => {
  const made = await site(directory);
  const { api, log } = made.world;
  const edge = refTo(api.objects(EksaKind.cluster).find(({ metadata }) => metadata.name === 'edge'));
  await api.write({
    verb: 'patch',
    ref: edge,
    patch: { metadata: { annotations: { [EksaAnnotation.paused]: 'true' } } },
  });
  const plan = await made.planFor();
  expect(outlooks(plan)).toContainEqual(expect.stringContaining('The pause on edge'));

  const braked = [];
  const { outcome, message } = await apply(made, plan, (call, write) => {
    if (!write?.dryRun && write?.object?.metadata.name === CONTROLLER.name)
      braked.push(...api.objects(Kind.machine).map((object) => isBraked({ object })));
    return call();
  });
  expect([outcome, braked, log.wiped], message).toEqual(['done', [true, true], []]);
  expect(marksIn(api.objects())).toEqual([`Cluster/edge ${EksaAnnotation.paused}`]);
  const { metadata, spec } = api.objects(EksaKind.bundles).find((each) => each.spec.number === 100);
  const { bundles } = releaseFiles(NEW);
  expect([spec, metadata.labels, Object.keys(metadata.annotations)]).toEqual([
    bundles.spec,
    undefined,
    Object.keys(bundles.metadata.annotations),
  ]);
  expect(Object.keys((await api.get(UPGRADERS)).data)).toEqual([
    'v1.33.100-eks-1-33-100',
    'v1.34.100-eks-1-34-100',
  ]);
  expect(ids(await made.planFor())).toEqual([]);
});

test('one plan goes from the release to the last node, the manager first', async () => {
  const made = await site(directory);
  const files = siteFiles({ mgmt: NEW, edge: NEW });
  const plan = await made.planFor({}, files);
  expect([errorsOf(plan), outlooks(plan)]).toEqual([
    [],
    [expect.stringContaining('renders edge and mgmt in this plan')],
  ]);
  expect(found(plan, 'warning').map(({ code }) => code)).not.toContain('metadata-port-moved');
  expect((await rehearse(plan)).message).toMatch(/^Done/);
  expect((await apply(made, plan)).message).toMatch(/^Done/);
  expect(made.world.log.wiped).toEqual(['cp-02', 'edge-02']);
  expect(made.world.api.objects(Kind.machine).map(({ spec }) => spec.version)).toEqual(
    Array(2).fill('v1.33.100-eks-1-33-100'),
  );
  expect(ids(await made.planFor({}, files))).toEqual([]);
});

test('from spec files alone, a release is planned and rehearsed with the edits that follow it', async () => {
  const snapshot = snapshotFrom(inputsFrom(siteFiles()));
  const release = await gatherReleaseInputs({ version: NEW, directory, publicKey }, snapshot);
  const planOf = (files) => makePlan(inputsFrom(files).desired, snapshot, { release });
  const raised = planOf(siteFiles({ mgmt: NEW }));
  expect([errorsOf(raised), ids(raised)[0]]).toEqual([[], 'release/install']);
  expect((await rehearse(raised)).message).toMatch(/^Done/);
  const newImage = siteFiles().map(({ file, text }) => ({ file, text: text.replace('.gz', '-b.gz') }));
  expect(errorsOf(planOf(newImage))).toEqual([]);
});

test('a stack that cannot be read blocks the controller, whose workflows could not run on an old one', async () => {
  const { world } = await site(directory);
  const snapshot = {
    ...(await observeCluster(world.api)),
    helmReleases: undefined,
    unreadable: ['HelmRelease'],
  };
  const release = await gatherReleaseInputs({ version: NEW, directory, publicKey }, snapshot);
  expect(errorsOf(makePlan({ documents: [] }, snapshot, { release }))).toEqual([
    expect.stringMatching(/^stack-unreadable/),
  ]);
});

test('an edit that the old controller has left undone blocks, since the new one would take it up', async () => {
  const made = await site(directory);
  const earlier = await made.planFor();
  made.world.faults.failEksaPass('broken', 'before-writing');
  const ref = { ...EksaKind.datacenterConfig, namespace: 'default', name: 'edge' };
  await made.world.api.write({
    verb: 'patch',
    ref,
    patch: { spec: { osImageURL: 'https://images.example.com/broken-1-33.gz' } },
  });
  await made.world.clock.sleep(60_000);
  expect(errorsOf(await made.planFor())).toEqual([
    expect.stringMatching(/^release-rolls-now: .* an edit to edge/),
  ]);
  expect(await apply(made, earlier)).toMatchObject({
    outcome: 'stale',
    message: expect.stringMatching(/cert-manager.*: edge: expected no unfinished edit/),
  });
  const annotations = { [EksaAnnotation.paused]: 'true' };
  await made.world.api.write({
    verb: 'patch',
    ref: { ...ref, ...EksaKind.cluster },
    patch: { metadata: { annotations } },
  });
  expect((await apply(made, earlier)).message).toMatch(/^Done/);
});

test('an edit that is left undone during the run stops it before the new controller starts', async () => {
  const made = await site(directory, { hasStack: false });
  const { api, faults } = made.world;
  faults.failEksaPass('broken', 'before-writing');
  const ref = { ...EksaKind.datacenterConfig, namespace: 'default', name: 'edge' };
  const patch = { spec: { osImageURL: 'https://images.example.com/broken-1-33.gz' } };
  const { outcome, message } = await apply(made, await made.planFor(), async (call, write) => {
    if (write?.object?.metadata.name === 'cluster-api-manager' && !write.dryRun)
      await api.write({ verb: 'patch', ref, patch });
    return call();
  });
  expect([outcome, runningRelease(new Objects(api.objects()))], message).toEqual(['stale', OLD]);
});

test('no host is rebuilt from a default workflow that still names the old metadata port', async () => {
  const made = await site(directory);
  await apply(made, await made.planFor());
  const snapshot = await observeCluster(made.world.api);
  expect(errorsOf(makePlan({ documents: [] }, snapshot, { replace: ['edge-01'] }))).toContainEqual(
    expect.stringMatching(/^workflow-metadata-port: .*raise the cluster's eksaVersion/),
  );
});

test("a workflow of the user's own is not said to change with the release", async () => {
  const { world } = await site(directory);
  const snapshot = await observeCluster(world.api, undefined, { providers: true });
  snapshot.objects = JSON.parse(JSON.stringify(snapshot.objects));
  for (const { kind, metadata, spec } of snapshot.objects)
    if (kind === EksaKind.machineConfig.kind && metadata.name.startsWith('edge'))
      spec.templateRef = { name: 'own' };
  const release = await gatherReleaseInputs({ version: NEW, directory, publicKey }, snapshot);
  expect(outlooks(makePlan({ documents: [] }, snapshot, { release }))).toEqual([
    expect.stringMatching(/leaves mgmt alone now, and replaces nodes/),
    expect.stringMatching(/leaves edge alone now.*cannot know/),
  ]);
});

test('a controller that does not start halts the run unrecorded, and there is then no way back', async () => {
  const made = await site(directory, { hasStack: false });
  made.world.faults.breakImage('eksa/controller:v0.25.0');
  const plan = await made.planFor();
  expect(await apply(made, plan)).toMatchObject({
    outcome: 'halted',
    message: expect.stringContaining('kubectl get pods -n eksa-system'),
  });
  expect(managerIn(made.world).metadata.annotations[EksaAnnotation.componentsVersion]).toBe(OLD);
  expect(errorsOf(await made.planFor({ version: 'v0.24.7' }))).toEqual([
    expect.stringMatching(/^release-downgrade/),
  ]);
  made.world.faults.repair();
  expect(ids(await made.planFor())).toEqual(['release/install']);
  expect((await apply(made, plan)).message).toMatch(/^Done/);
  expect(marksIn(made.world.api.objects())).toEqual([]);
});

test('a new plan takes over the brakes of a halted one, and lifts them once nothing rolls', async () => {
  const made = await site(directory, { hasStack: false });
  const { api, faults } = made.world;
  faults.breakImage('eksa/controller:v0.25.0');
  await apply(made, await made.planFor());
  const next = await made.planFor();
  expect(next.findings.map(({ code }) => code)).not.toContain('marks-left');
  expect((await apply(made, next)).outcome).toBe('halted');
  expect(api.objects(Kind.machine).map((object) => isBraked({ object }))).toEqual([true, true]);
  faults.repair();
  expect((await apply(made, next)).message).toMatch(/^Done/);
  expect(marksIn(api.objects())).toEqual([]);
});

test('a release survives a crash at every write', async () => {
  // The stack's steps have a sweep of their own.
  const objects = installedObjects(OLD).filter(
    ({ metadata }) => !JSON.stringify(metadata).includes('bootstrap'),
  );
  const setUp = async () => {
    const made = await site(directory, { files: siteFiles({ edge: '' }), hasStack: false, objects });
    return { ...made, plan: await made.planFor() };
  };
  const stateOf = ({ world }) => [
    managerIn(world).metadata.annotations[EksaAnnotation.componentsVersion],
    ...[Kind.deployment, Kind.provider, EksaKind.bundles, EksaKind.release, EksaKind.eksdRelease].map(
      (kind) => world.api.objects(kind).map(({ metadata, spec, version }) => [metadata.name, spec, version]),
    ),
  ];
  expect(await sweep(setUp, stateOf)).toBeGreaterThan(25);
});

test('the signed text is the typed object as Go writes it, without the components', () => {
  const eksD = { name: 'a&b', channel: '', manifestUrl: 'left-out', crictl: { uri: 'u', arch: [] } };
  const metadata = { name: 'bundles-1', namespace: 'left-out', creationTimestamp: 'left-out' };
  const spec = { number: 1, versionsBundles: [{ kubeVersion: '1.31', eksD, eksa: { version: 'left-out' } }] };
  expect(signedText({ apiVersion: 'v', kind: 'Bundles', metadata, spec })).toBe(
    '{"apiVersion":"v","kind":"Bundles","metadata":{"name":"bundles-1"},"spec":{"cliMaxVersion":"","cliMinVersion":"","number":1,' +
      '"versionsBundles":[{"eksD":{"ami":{"bottlerocket":{}},"containerd":{},"crictl":{"uri":"u"},"etcdadm":{},"imagebuilder":{},' +
      '"kindNode":{},"name":"a\\u0026b","ova":{"bottlerocket":{}},"raw":{"bottlerocket":{}}},"kubeVersion":"1.31"}]}}',
  );
});

describe('a feature gate that somebody has turned on', () => {
  const CORE = { ...Kind.deployment, namespace: 'capi-system', name: 'cluster-api-manager' };
  const metadata = { name: 'standard', namespace: 'default' };
  const CLASS = { apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'ClusterClass', metadata };
  const EXTENSION = {
    apiVersion: 'runtime.cluster.x-k8s.io/v1alpha1',
    kind: 'ExtensionConfig',
    metadata: { name: 'hooks' },
  };
  const withGate = (gate, ...users) => {
    const installed = JSON.parse(
      JSON.stringify(installedObjects(OLD)).replace(`${gate}=false`, `${gate}=true`),
    );
    return site(directory, { objects: [...installed, ...users], hasStack: false });
  };

  test('stays on while it is in use', async () => {
    const made = await withGate('ClusterTopology', CLASS);
    const plan = planSchema.parse(await made.planFor());
    expect(plan.findings.filter(({ code }) => code.startsWith('provider-'))).toEqual([]);
    expect(await apply(made, plan)).toMatchObject({ outcome: 'done' });
    expect(JSON.stringify(await made.world.api.get(CORE))).toMatch(
      new RegExp(`ClusterTopology=true.*${NEW}|${NEW}.*ClusterTopology=true`),
    );
  });

  test('is reset with a warning if nothing uses it', async () => {
    const plan = await (await withGate('ClusterTopology')).planFor();
    expect(errorsOf(plan)).toEqual([]);
    expect(found(plan, 'warning').map(({ code }) => code)).toContain('provider-settings-reset');
  });

  test('blocks if it is in use, and the release has no variable for it', async () => {
    const plan = await (await withGate('RuntimeSDK', EXTENSION)).planFor();
    expect(errorsOf(plan)).toEqual([
      expect.stringMatching(/^provider-gate-in-use: .*ExtensionConfig\/hooks/),
    ]);
  });
});
