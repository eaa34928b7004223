import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { readFleet } from '../../src/model/fleet.js';
import { redactValues } from '../../src/model/stack-values.js';
import { DEFAULT_POLICY } from '../../src/plan/policy.js';
import { anyStepSchema } from '../../src/plan/step.js';
import type { PlanContext } from '../../src/planner/context.js';
import { checkStackSkew, planStack } from '../../src/planner/stack/index.js';
import { redact } from '../../src/secrets/redact.js';
import { diffFields } from '../../src/support/fields.js';
import { applyMergePatch, valueAt } from '../../src/support/json.js';
import {
  bundles,
  cluster,
  controllers,
  datacenter,
  inputsOf,
  legacyBmcCrd,
  legacyHost,
  NAMESPACE,
  stackCrds,
  versionIn,
} from './fixtures.js';

const capiCluster = {
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'Cluster',
  metadata: { namespace: NAMESPACE, name: 'mgmt' },
};

function contextOf({ files = [cluster()], live = [], releases = undefined, unreadable = [] }): PlanContext {
  const objects = [cluster(), datacenter(), capiCluster, ...controllers(bundles(90)), ...live].map((object) =>
    redact(object),
  );
  return {
    desired: inputsOf(...files).desired,
    snapshot: {
      kind: 'RefitSnapshot',
      formatVersion: 1,
      assumed: false,
      objects,
      unreadable,
      secretDifferences: {},
      workloads: {},
      helmReleases: releases,
    },
    fleet: readFleet(objects),
    policy: DEFAULT_POLICY,
    pruneHardware: false,
    allowCreate: false,
  };
}

const plan = (situation) => planStack(contextOf(situation));
const ids = ({ steps }) => steps.map((step) => step.id);
const codes = ({ findings }) => findings.map((finding) => finding.code);
const stackStep = ({ steps }) => steps.find((step) => step.skipCrds);

function release(name, number, rest = {}) {
  const version = versionIn(number);
  return { name, namespace: NAMESPACE, chart: name, version, status: 'deployed', values: {}, ...rest };
}

/** The releases as a first installation from those Bundles leaves them, with `extra` set by somebody else. */
function installed(number, { live = [], extra = {}, version = undefined } = {}) {
  const crds = release('tinkerbell-crds', number);
  const step = stackStep(plan({ files: [bundles(number, version)], live, releases: [crds] }));
  return [crds, release(step.release.name, number, { values: applyMergePatch(step.values, extra) })];
}

const changedValues = (result) => diffFields(stackStep(result).from.values, stackStep(result).values);

describe('with nothing to do', () => {
  test.each([
    ['the values agree', { releases: installed(90) }],
    ['the cluster has no stack', { releases: [] }],
    ['releases were not read', {}],
    ['the files say nothing of the management cluster', { files: [], releases: [release('stack', 80)] }],
    [
      'the files hold the older Bundles of a workload cluster',
      { files: [bundles(80)], releases: installed(90) },
    ],
    [
      'an older installer left values out and an operator added some',
      {
        releases: installed(90, {
          extra: { smee: { iso: null, logLevel: 'debug' }, rufio: { additionalArgs: null } },
        }),
      },
    ],
    [
      'the cluster is managed by another',
      { live: [cluster({ managementCluster: { name: 'other' } })], releases: [release('stack', 80)] },
    ],
  ])('plans nothing and says nothing when %s', (_, situation) => {
    expect(plan(situation)).toEqual({ steps: [], findings: [] });
  });
});

describe('values', () => {
  test('an edit to the datacenter changes just the values that follow from it', () => {
    const files = [
      datacenter({ hookImagesURLPath: 'http://10.0.0.5:8080/hook', loadBalancerInterface: 'eno2' }),
    ];
    const result = plan({ files, releases: installed(90) });
    expect(ids(result)).toEqual(['chart/stack/upgrade']);
    expect(changedValues(result).map(({ path, after }) => [path, after])).toEqual([
      ['smee.http.osieUrl.host', '10.0.0.5'],
      ['smee.http.osieUrl.path', '/hook'],
      ['smee.http.osieUrl.port', '8080'],
      ['smee.http.osieUrl.scheme', 'http'],
      ['stack.kubevip.interface', 'eno2'],
    ]);
  });

  test('an interface that the files drop is removed, and one that the spec never had is kept', () => {
    const live = [datacenter({ loadBalancerInterface: 'eno2' })];
    const releases = installed(90, { live });
    expect(changedValues(plan({ files: [datacenter()], live, releases }))).toEqual([
      { path: 'stack.kubevip.interface', before: 'eno2' },
    ]);
    expect(plan({ files: [datacenter()], releases }).steps).toEqual([]);
  });

  test('a new chart gets new images, keeps what an operator set, and lists what to mirror', () => {
    const releases = installed(90, { extra: { stack: { relay: { enabled: false } }, replicas: 2 } });
    const result = plan({ files: [bundles(95)], releases });
    const { values, artifacts } = stackStep(result);
    expect(ids(result)).toEqual(['chart/tinkerbell-crds/upgrade', 'chart/stack/upgrade']);
    expect(values).toMatchObject({ replicas: 2, stack: { relay: { enabled: false } } });
    expect(artifacts.map(({ type }) => type)).toEqual(['chart', ...Array(10).fill('image')]);
    for (const { reference } of artifacts) expect(reference).toContain(versionIn(95));
  });

  const behindWalls = cluster({
    proxyConfiguration: {
      httpProxy: 'http://ops:hunter2@proxy:3128',
      httpsProxy: 'proxy:3128',
      noProxy: ['.corp'],
    },
    registryMirrorConfiguration: {
      endpoint: 'mirror.example',
      authenticate: true,
      ociNamespaces: [{ registry: 'registry.example', namespace: 'aws' }],
    },
  });
  const bypass = '192.168.0.0/16,10.96.0.0/12,.corp,localhost,127.0.0.1,.svc,10.0.0.10,10.0.0.11';
  const kernelArguments = [
    'insecure_registries=mirror.example:443',
    'registry_username=(secret)',
    'registry_password=(secret)',
    'HTTP_PROXY=http://(secret)@proxy:3128',
    'HTTPS_PROXY=proxy:3128',
  ];

  test('a mirror and a proxy reach the kernel arguments, the chart and the image that hosts boot', () => {
    const step = stackStep(plan({ files: [behindWalls], releases: installed(90) }));
    expect(step.values.smee.http.additionalKernelArgs).toEqual([...kernelArguments, `NO_PROXY=${bypass}`]);
    expect(step.chart.repository).toBe('oci://mirror.example:443/aws/eksa/stack');
    expect(step.values.smee.tinkWorkerImage).toMatch(/^mirror\.example:443\/aws\/eksa\/tinkworker:/);
    expect(JSON.stringify(step)).not.toContain('hunter2');
  });

  test('a registry that the mirror does not stand in for is left alone, and is not offered its login', () => {
    const files = [
      cluster({ registryMirrorConfiguration: { endpoint: 'mirror.example', authenticate: true } }),
    ];
    const { chart, values } = stackStep(plan({ files, releases: installed(90) }));
    expect([chart.repository, chart.mirror]).toEqual(['oci://registry.example/eksa/stack', undefined]);
    expect(values.smee.tinkWorkerImage).toMatch(/^registry\.example\//);
  });

  test('what was set by hand in a chart that is replaced is shown as removed', () => {
    const move = (extra) => plan({ files: [bundles(100)], releases: installed(90, { extra }) });
    expect(codes(move({}))).toEqual([]);
    const edited = move({ smee: { logLevel: 'debug' }, stack: { relay: { enabled: false } } });
    const values = { 'smee.logLevel': 'debug', 'stack.relay.enabled': false };
    expect(edited.steps[0].effects).toEqual([
      { subject: 'HelmRelease/stack', before: { version: versionIn(90), values }, after: null },
    ]);
    expect(edited.findings).toMatchObject([
      { code: 'stack-values-dropped', message: expect.stringContaining('smee.logLevel') },
    ]);
  });

  test('a stack two minors above the management cluster is refused', () => {
    const result = plan({ files: [bundles(95, 'v0.24.0')], releases: installed(90) });
    expect([ids(result), codes(result)]).toEqual([[], ['release-skipped']]);
  });

  test("the installer's own address and an operator's argument are no difference, and outlive the chart", () => {
    const additionalKernelArgs = [...kernelArguments, `NO_PROXY=${bypass},10.9.9.9`, 'console=ttyS0'];
    const live = [behindWalls];
    const releases = installed(90, { live, extra: { smee: { http: { additionalKernelArgs } } } });
    expect(plan({ files: live, live, releases }).steps).toEqual([]);
    const { values } = stackStep(plan({ files: [bundles(100)], live, releases }));
    expect(values.deployment.envs.smee.ipxeHttpScriptExtraKernelArgs).toEqual(additionalKernelArgs);
  });

  test('secrets are taken out wherever a chart has kept them', () => {
    const values = {
      args: ['registry_username=hunter2', 'registry_password=a hunter2', 'HTTP_PROXY=ops:hunter2@proxy:3128'],
      env: [{ name: 'REGISTRY_PASSWORD', value: 'hunter2' }],
      ssh: { hostKey: 'hunter2' },
      command: ['login', '--password', 'hunter2'],
      bmc: { pass: 'hunter2', auth: 'hunter2', passphrase: 'hunter2', password: 90210 },
      tolerations: [{ key: 'readable' }],
    };
    const redacted = JSON.stringify(redactValues(values));
    expect(redacted).not.toMatch(/hunter2|90210/);
    expect(redacted).toContain('readable');
  });
});

describe("EKS Anywhere's releases", () => {
  const annotations = { 'anywhere.eks.amazonaws.com/management-components-version': 'v0.22.0' };
  const recentManager = applyMergePatch(cluster({ eksaVersion: 'v0.24.0' }), { metadata: { annotations } });

  /** A site whose controllers and stack both come from these Bundles. */
  function siteAt(number, version, others = []) {
    const live = [recentManager, ...controllers(bundles(number, version)), ...others];
    return { live, releases: installed(number, { live, version }) };
  }
  const upgraded = (version, site = siteAt(92, 'v0.22.0')) =>
    stackStep(plan({ ...site, files: [bundles(99, version)] }));

  test.each([
    ['v0.22.5', 1, false, false, false],
    ['v0.22.8', 2, true, true, false],
    ['v0.23.0', 2, false, false, false],
    ['v0.23.1', 2, true, false, false],
    ['v0.24.1', 2, true, true, false],
    ['v0.24.2', 2, true, true, true],
  ])('an upgrade to %s sets the values that its CLI does', (version, ...expected) => {
    const { values, artifacts } = upgraded(
      version,
      siteAt(92, 'v0.22.0', [datacenter({ loadBalancerInterface: 'eno2' })]),
    );
    expect([
      values.rufio.additionalArgs.length,
      'singleNodeClusterConfig' in values.tink.server,
      values.smee.tinkWorkerImage === '127.0.0.1/embedded/tink-worker',
      values.stack.relay.sourceInterface === 'eno2',
    ]).toEqual(expected);
    expect(JSON.stringify(artifacts)).not.toContain('embedded');
  });

  test("an operator's own list outlives a new default", () => {
    const site = siteAt(92, 'v0.22.0');
    site.releases[1].values.rufio = { additionalArgs: ['-v=2'] };
    expect(upgraded('v0.24.6', site).values.rufio.additionalArgs).toEqual(['-v=2']);
  });

  test('the image inside HookOS is no difference, whatever the Bundles say of their release', () => {
    const extra = { smee: { tinkWorkerImage: '127.0.0.1/embedded/tink-worker' } };
    expect(plan({ releases: installed(90, { extra }) }).steps).toEqual([]);
  });

  test('are ordered by version, and not by the number of their Bundles', () => {
    expect(ids(plan({ ...siteAt(98, 'v0.23.7'), files: [bundles(96, 'v0.24.2')] }))).toHaveLength(2);
    expect(ids(plan({ ...siteAt(96, 'v0.24.2'), files: [bundles(98, 'v0.23.7')] }))).toEqual([]);
  });

  test('a stack from Bundles that are nowhere to be seen is left alone, until they are given', () => {
    const site = { live: siteAt(98, 'v0.23.7').live, releases: siteAt(96, 'v0.24.2').releases };
    expect(plan(site)).toMatchObject({ steps: [], findings: [{ code: 'stack-not-downgraded' }] });
    expect(plan({ ...site, files: [bundles(96, 'v0.24.2')] })).toEqual({ steps: [], findings: [] });
  });
});

describe('order', () => {
  const legacy = release('tinkerbell-chart', 50, { namespace: 'default' });
  const legacyCrds = stackCrds({ 'meta.helm.sh/release-name': 'tinkerbell-chart' });

  test('the legacy release is protected, removed and succeeded, and then Rufio migrates', () => {
    const { steps } = plan({ live: [...legacyCrds, legacyBmcCrd, ...legacyHost('n1')], releases: [legacy] });
    expect(steps.map((step) => [step.kind, step.preconditions.length, 'irreversible' in step])).toEqual([
      ['chart.upgrade', 1, false],
      ['chart.uninstall', 1, true],
      ['crd.adopt', 0, false],
      ['chart.upgrade', 0, false],
      ['chart.upgrade', 0, false],
      ['crd.migrate', 0, false],
      ['crd.delete', 0, true],
    ]);
    expect(steps.slice(1).map((step) => step.needs)).toEqual(steps.slice(0, -1).map((step) => [step.id]));
    for (const step of steps) anyStepSchema.parse(step);
  });

  test('a migration that stopped after the uninstall goes on from the adoption', () => {
    expect(ids(plan({ live: legacyCrds, releases: [] }))).toEqual([
      'chart/tinkerbell-crds/adopt',
      'chart/tinkerbell-crds/upgrade',
      'chart/stack/upgrade',
    ]);
  });

  test('stack makes way for tinkerbell', () => {
    expect(ids(plan({ files: [bundles(100)], releases: installed(90) }))).toEqual([
      'chart/stack/uninstall',
      'chart/tinkerbell-crds/upgrade',
      'chart/tinkerbell/upgrade',
    ]);
  });

  test('a failed release is tried again, without waiting for a rollout that may be waiting for it', () => {
    const [crds, stack] = installed(90);
    const { steps } = plan({ releases: [crds, { ...stack, status: 'failed' }] });
    expect(steps).toMatchObject([{ id: 'chart/stack/upgrade', preconditions: [] }]);
  });
});

describe('findings', () => {
  test.each([
    ['pending-upgrade', 'helm rollback stack -n eksa-system'],
    [
      'pending-install',
      'kubectl delete secret -n eksa-system -l owner=helm,name=stack,status=pending-install',
    ],
  ])('a release in %s blocks the plan, with its remedy', (status, remedy) => {
    expect(plan({ releases: [release('stack', 90, { status })] })).toMatchObject({
      steps: [],
      findings: [{ severity: 'error', message: expect.stringContaining(remedy) }],
    });
  });

  test.each([
    ['stack-not-downgraded', { releases: installed(95) }],
    ['stack-not-downgraded', { releases: installed(100) }],
    ['stack-not-downgraded', { releases: [installed(95)[0], installed(90)[1]] }],
    ['stack-bundles-missing', { live: [cluster({ eksaVersion: 'v0.1.0' })], releases: installed(90) }],
    ['stack-unreadable', { unreadable: ['HelmRelease'] }],
    ['stack-unchecked', { files: [datacenter({ skipLoadBalancerDeployment: true })] }],
    ['bmc-migration-skipped', { live: [legacyBmcCrd] }],
  ])('%s comes without steps', (code, situation) => {
    const result = plan(situation);
    expect([codes(result), result.steps]).toEqual([[code], []]);
  });

  test('node steps are blocked for as long as the stack is ahead of the controllers', () => {
    const skew = (situation, nodeSteps = [{ kind: 'nodes.rollout' }]) => {
      const context = contextOf(situation);
      return checkStackSkew(context, [...planStack(context).steps, ...nodeSteps] as never).map(
        ({ code }) => code,
      );
    };
    const ahead = { files: [bundles(100)], releases: installed(90) };
    const annotations = { 'anywhere.eks.amazonaws.com/management-components-version': 'v0.25.0' };
    const upgraded = { ...cluster(), metadata: { ...cluster().metadata, annotations } };

    expect(skew(ahead)).toEqual(['stack-ahead-of-controllers']);
    expect(skew({ releases: installed(100) })).toEqual(['stack-ahead-of-controllers']);
    expect(skew(ahead, [])).toEqual([]);
    expect(skew({ releases: installed(90) })).toEqual([]);
    expect(skew({ ...ahead, live: [upgraded, ...controllers(bundles(100), 'eksa-v0-25-0')] })).toEqual([]);
  });
});

describe("Rufio's migration", () => {
  const [hardware, bmc] = legacyHost('n1', 'lab');
  const live = [...stackCrds(), legacyBmcCrd, hardware];

  test('keeps the namespace, copies no identity, and touches one field of the Hardware', () => {
    const old = {
      ...bmc,
      metadata: { ...bmc.metadata, uid: 'u', finalizers: ['f'] },
      status: { power: 'on' },
    };
    const [create, repoint] = plan({ files: [], live: [...live, old] }).steps[0].writes;
    expect(create.object).toMatchObject({ kind: 'Machine', namespace: 'lab', name: 'bmc-n1' });
    expect(create.after).toEqual({ metadata: { labels: { rack: 'a' } }, spec: bmc.spec });
    expect(diffFields(repoint.before, repoint.after).map(({ path }) => path)).toEqual(['spec.bmcRef.kind']);
  });

  test('will not choose between two addresses for one BMC', () => {
    const machine = applyMergePatch(bmc, { kind: 'Machine', spec: { connection: { host: 'elsewhere' } } });
    expect(codes(plan({ files: [], live: [...live, bmc, machine] }))).toEqual(['bmc-migration-conflict']);
  });
});

describe.skipIf(!process.env.REFIT_UPSTREAM)("upstream's samples", () => {
  const sample = (path) =>
    parse(readFileSync(join(process.env.REFIT_UPSTREAM, 'samples/eks-anywhere', path), 'utf8'));

  /** The made-up Bundles behind the samples. */
  function sampleBundles(number, boots) {
    const image = (name) => ({ uri: `public.ecr.aws/eks-anywhere/${name}:latest` });
    const hook = 'https://anywhere-assests.eks.amazonaws.com/tinkerbell/hook';
    const result = bundles(number);
    const [entry] = valueAt(result, 'spec.versionsBundles') as object[];
    const tinkerbell = {
      kubeVip: image('kube-vip'),
      tinkerbellStack: {
        boots: image(boots),
        hegel: image('hegel'),
        rufio: image('rufio'),
        tink: {
          nginx: image('nginx'),
          tinkController: image('tink-controller'),
          tinkServer: image('tink-server'),
          tinkWorker: image('tink-worker'),
          tinkRelay: image('tink-relay'),
          tinkRelayInit: image('tink-relay-init'),
        },
        hook: {
          initramfs: { amd: { uri: `${hook}/initramfs-x86_64` } },
          iso: { amd: { uri: `${hook}/hook-x86_64-efi-initrd.iso` } },
        },
      },
    };
    return { ...result, spec: { number, versionsBundles: [applyMergePatch({ ...entry }, { tinkerbell })] } };
  }

  // The samples were made with every option off. A real upgrade turns on the relay and the Service.
  test.each([
    ['stack', 95, 'boots', { stack: { relay: { enabled: true }, service: { enabled: true } } }],
    ['tinkerbell', 100, 'tinkerbell', { deployment: { init: { enabled: true } } }],
  ])("the values of chart %s are upstream's", (name, number, boots, turnedOn) => {
    const site = datacenter({ tinkerbellIP: '1.2.3.4', skipLoadBalancerDeployment: true });
    const files = [site, sampleBundles(number, boots)];
    const expected = sample(`helm-values/${name}_chart_upgrade.yaml`);
    const crds = release('tinkerbell-crds', number);
    expect(stackStep(plan({ files, releases: [crds] })).values).toEqual(applyMergePatch(expected, turnedOn));
    expect(plan({ files, releases: [crds, release(name, number, { values: expected })] }).steps).toEqual([]);
  });

  test("the charts are found in upstream's own Bundles", () => {
    const real = applyMergePatch(sample('bundles/main-bundle-release.yaml'), { spec: { number: 200 } });
    const { steps } = plan({ files: [real], releases: installed(90) });
    expect(stackStep({ steps }).chart.repository).toMatch(/^oci:\/\/.*\/tinkerbell-helm$/);
    expect(stackStep({ steps }).artifacts).toHaveLength(4);
  });
});
