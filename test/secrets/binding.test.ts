import { createHmac, randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { applyPlan } from '../../src/applier/apply.js';
import { verifyPlan } from '../../src/applier/verify.js';
import { readPlan, rehearse, renderPlan, verify, writeSnapshot } from '../../src/index.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { Kind, KubeadmKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { observeFiles } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { exampleFiles, POLL_INTERVAL, planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { releasedEdit, siteFiles, workflow } from './site.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-binding-'));
afterAll(() => rmSync(folder, { recursive: true }));

const CONTROL_PLANE = { ...KubeadmKind.controlPlane, namespace: 'metal', name: 'edge-control-plane' };
const secretsIn = (edit) => inputsFrom(siteFiles(edit)).secrets;
const unchanged = () => {};

async function site(start = unchanged) {
  const world = await memoryWorld({ files: siteFiles(start), identity: 'released' });
  const { api, clock } = world;
  const inUse = async (kind, pick) => {
    const [{ spec }] = await api.list(Kind.machineDeployment);
    return api.get({ ...kind, namespace: 'metal', name: pick(spec.template.spec).name });
  };
  return {
    world,
    plan: async (edit) => (await planOn(world, siteFiles(edit))).plan,
    apply: (plan, secrets?, extra = {}) =>
      applyPlan(plan, { api, clock, secrets, pollInterval: POLL_INTERVAL, ...extra }),
    problems: async (plan, secrets?) =>
      (await verifyPlan(plan, { api, secrets })).problems.map(({ message }) => message).join('\n'),
    patch: (ref, patch) => api.write({ verb: 'patch', ref, patch }),
    controlPlane: async () => (await api.get(CONTROL_PLANE)).spec.kubeadmConfigSpec,
    bootstrap: () => inUse(KubeadmKind.bootstrapTemplate, (spec) => spec.bootstrap.configRef),
    machine: () => inUse(TinkerbellKind.machineTemplate, (spec) => spec.infrastructureRef),
    async saveSnapshot(name) {
      await writeSnapshot(join(folder, name), await observeCluster(api));
      return join(folder, name);
    },
  };
}

const planFrom = async (current, edit) =>
  makePlan(inputsFrom(siteFiles(edit)).desired, await observeFiles([current]));
const codesOf = ({ findings }) =>
  findings.filter(({ severity }) => severity !== 'info').map(({ code }) => code);

/** Each sets one hidden text to `text`. */
const EDITS = {
  'a command':
    (text) =>
    ({ controlPlane }) =>
      controlPlane.preKubeadmCommands.splice(1, 1, text),
  'a file of a new template':
    (text) =>
    ({ workers }) =>
      Object.assign(workers.files[1], { content: text }),
  "an action's variable":
    (token) =>
    ({ machine }) =>
      Object.assign(machine, { templateOverride: workflow({ token }) }),
  'a BMC password':
    (text) =>
    ({ hardware }) => {
      hardware.text = hardware.text.replace('example-password', text);
    },
};

describe('hidden text that is edited after approval', () => {
  test.each(Object.entries(EDITS))('makes the plan stale, in the files: %s', async (_, edit) => {
    const s = await site();
    const plan = await s.plan(edit('approved'));
    const edited = secretsIn(edit('slipped-in'));
    expect(await s.problems(plan, edited)).toContain('has changed in the files');
    expect(await s.apply(plan, edited)).toMatchObject({ outcome: 'stale' });
    await expect(s.apply(plan)).rejects.toThrow('is in none of the files');

    expect(await s.apply(plan, secretsIn(edit('approved')))).toMatchObject({ outcome: 'done' });
    expect((await s.plan(edit('approved'))).steps).toEqual([]);
    expect((await s.apply(plan, edited)).message).toContain('Nothing to do');
  });

  test('makes the plan stale, in a variable', async () => {
    const s = await site();
    const inputs = (WORD) =>
      inputsFrom(siteFiles(EDITS['a command']('greet ${WORD}')), { variables: { WORD } });
    const approved = inputs('one');
    const plan = makePlan(approved.desired, await observeCluster(s.world.api, approved));
    expect(await s.problems(plan, approved.secrets)).toBe('');
    expect(await s.problems(plan, inputs('two').secrets)).toContain('preKubeadmCommands[1]');
  });

  test('makes the plan stale, when its entry is taken out of the files', async () => {
    const s = await site();
    const plan = await s.plan(({ controlPlane }) => controlPlane.preKubeadmCommands.push('added'));
    expect(await s.problems(plan, secretsIn(unchanged))).toContain('preKubeadmCommands[3]');
  });

  test('makes the plan stale, on an object that it writes, copies from or rests on', async () => {
    const s = await site();
    const upgrade = await s.plan(({ kcp }) => Object.assign(kcp, { version: 'v1.33.6' }));
    const newTemplate = await s.plan(({ workers }) => workers.preKubeadmCommands.reverse());
    const newImage = await s.plan(({ machine }) =>
      Object.assign(machine, { templateOverride: workflow({ image: 'b' }) }),
    );
    const preKubeadmCommands = ['by hand', 'and again', 'swapoff -a'];
    await s.patch(CONTROL_PLANE, { spec: { kubeadmConfigSpec: { preKubeadmCommands } } });
    expect(await s.problems(upgrade)).toContain('preKubeadmCommands[0]: its hidden text is not the one');
    await s.patch(refTo(await s.bootstrap()), { spec: { template: { spec: { preKubeadmCommands } } } });
    expect(await s.problems(newTemplate)).toContain('takes hidden text from edge-workers');
    const problems = await s.problems(newImage);
    expect(problems).toContain('KubeadmConfigTemplate/edge-workers');
    expect(problems).not.toContain('by hand');
  });

  test('halts a merge that brings other text, which needs no file', async () => {
    const labels = {
      'kustomize.toolkit.fluxcd.io/name': 'site',
      'kustomize.toolkit.fluxcd.io/namespace': 'flux',
    };
    const underFlux = ({ objects }) => objects.map(({ metadata }) => Object.assign(metadata, { labels }));
    for (const [merged, outcome] of [
      ['approved', 'done'],
      ['slipped-in', 'stale'],
    ]) {
      const s = await site(underFlux);
      const plan = await s.plan((parts) => [underFlux(parts), EDITS['a command']('approved')(parts)]);
      const preKubeadmCommands = (await s.controlPlane()).preKubeadmCommands.with(1, merged);
      const onEvent = ({ message }) =>
        message?.includes('It is safe to merge') &&
        s.patch(CONTROL_PLANE, { spec: { kubeadmConfigSpec: { preKubeadmCommands } } });
      expect(await s.apply(plan, undefined, { onEvent })).toMatchObject({ outcome });
    }
  });
});

describe('unchanged hidden text', () => {
  test('needs no file, though it moves in its list or into a new template', async () => {
    const s = await site();
    const edit = ({ controlPlane, workers, machine }) => {
      controlPlane.preKubeadmCommands.reverse();
      workers.files[0].path = '/etc/moved';
      machine.templateOverride = workflow({ image: 'ubuntu-b' });
    };
    const plan = await s.plan(edit);
    expect(plan.steps.flatMap(({ writes }) => writes.flatMap(({ secrets }) => secrets ?? []))).toEqual([]);
    expect(await renderPlan(plan)).not.toContain('secret changes');
    expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
    expect(await s.apply(plan)).toMatchObject({ outcome: 'done' });
    expect((await s.controlPlane()).preKubeadmCommands[2]).toBe('enrol cp-alpha');
    expect((await s.bootstrap()).spec.template.spec.files[0].content).toBe('worker content a');
    expect((await s.machine()).spec.template.spec.templateOverride).toBe(workflow({ image: 'ubuntu-b' }));
  });

  test('needs no file in an EKS Anywhere workflow that is renamed, whose changed entry is told', async () => {
    const files = (name, token) =>
      exampleFiles('upgrade/current', (text) => {
        if (!text.includes('apiVersion')) return text;
        const template = {
          ...parse(workflow({ image: `${name}-1-33`, token })),
          version: '0.1',
          global_timeout: 600,
        };
        const config = {
          apiVersion: 'anywhere.eks.amazonaws.com/v1alpha1',
          kind: 'TinkerbellTemplateConfig',
          metadata: { name },
          spec: { template },
        };
        const reference = `  templateRef: { kind: TinkerbellTemplateConfig, name: ${name} }\n`;
        return `${text.replace('    type: gpu\n', (line) => line + reference).replace(/(name: gpu\n +count:) 3/, '$1 1')}---\n${stringify(config)}`;
      });
    const world = await memoryWorld({ files: files('old', 'kept') });
    const edited = await planOn(world, files('new', 'other'));
    expect(await renderPlan(edited.plan)).toContain('environment.BADGE: (secret changes)');
    const { plan } = await planOn(world, files('new', 'kept'));
    const { api, clock } = world;
    expect(await applyPlan(plan, { api, clock, pollInterval: POLL_INTERVAL })).toMatchObject({
      outcome: 'done',
    });
    expect((await planOn(world, files('new', 'kept'))).plan.steps).toEqual([]);
  });

  test('is not shown, while the entry that changes is, with what it rolls', async () => {
    const s = await site();
    const plan = await s.plan(({ controlPlane, workers, machine }) => {
      controlPlane.preKubeadmCommands.splice(1, 1, 'other');
      controlPlane.files[1].content = 'other';
      workers.preKubeadmCommands.push(workers.preKubeadmCommands.shift(), 'new');
      machine.templateOverride = workflow({ token: 'other' });
    });
    const lines = (await renderPlan(plan, 'text', { width: 200 }))
      .split('\n')
      .filter((line) => /\(secret|moved/.test(line));
    expect(lines.map((line) => line.trim())).toEqual([
      '~ spec.template.spec.templateOverride.tasks[install].actions[enrol].environment.BADGE: (secret changes)',
      '~ spec.template.spec.preKubeadmCommands[2]: (moved from [0])',
      '+ spec.template.spec.preKubeadmCommands[3]: "(secret)"',
      '~ spec.kubeadmConfigSpec.files[/etc/b].content: (secret changes)  # replaces control plane',
      '~ spec.kubeadmConfigSpec.preKubeadmCommands[1]: (secret changes)  # replaces control plane',
    ]);
  });
});

describe('the key', () => {
  test('is in neither plan nor snapshot, and no text in them gives a digest', async () => {
    const s = await site();
    const plan = await s.plan(EDITS['a command']('approved'));
    const saved = JSON.stringify(plan) + readFileSync(await s.saveSnapshot('key.json'), 'utf8');
    const { uid } = (await s.world.api.get(plan.bindings.key)).metadata;
    const digestUnder = (key) =>
      createHmac('sha256', key).update('text swapoff -a').digest('hex').slice(0, 32);
    expect(saved).toContain(digestUnder(uid));
    expect([...new Set(saved.split('"'))].filter((text) => saved.includes(digestUnder(text)))).toEqual([]);
  });

  test('is not left in an owner, when it is the uid of a Cluster that the plan leaves alone', async () => {
    const s = await site();
    const uid = randomUUID();
    const { apiVersion } = await s.world.api.get({ ...Kind.cluster, namespace: 'metal', name: 'edge' });
    const first = { apiVersion, kind: 'Cluster', metadata: { namespace: 'a', name: 'a', uid }, spec: {} };
    const owned = {
      apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1',
      kind: 'TinkerbellCluster',
      metadata: {
        namespace: 'a',
        name: 'a',
        ownerReferences: [{ apiVersion, kind: 'Cluster', name: 'a', uid }],
        managedFields: [
          { fieldsV1: { 'f:metadata': { 'f:ownerReferences': { [`k:{"uid":"${uid}"}`]: {} } } } },
        ],
      },
    };
    const dump = join(folder, 'owners.json');
    const items = [first, owned, ...s.world.api.objects().filter(({ kind }) => kind !== Kind.crd.kind)];
    writeFileSync(dump, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    const plan = await planFrom(dump, EDITS['a command']('new'));
    expect(plan.bindings.key).toMatchObject({ kind: 'Cluster', name: 'a' });
    expect(JSON.stringify(plan)).toContain('f:ownerReferences');
    expect(JSON.stringify(plan)).not.toContain(uid);
  });

  test('makes the digest cover the text, and is the same each time', async () => {
    const s = await site();
    const plans = await Promise.all(['one', 'one', 'two'].map((text) => s.plan(EDITS['a command'](text))));
    expect(plans[0]).toEqual(plans[1]);
    expect(plans[0].steps).toEqual(plans[2].steps);
    expect(plans[0].digest).not.toBe(plans[2].digest);
  });

  test('does not tell that a password is its own user name', async () => {
    const s = await site();
    const plan = await s.plan(({ hardware }) => {
      hardware.text = hardware.text
        .replace('admin,example-password', 'same,same')
        .replace('example-password', 'admin');
    });
    const secrets = plan.steps.flatMap(({ writes }) => writes).filter(({ after }) => after.data);
    const data = secrets.map(({ after }) => Object.values(after.data));
    expect(data).toEqual([
      ['(secret)<1>', '(secret)<2>'],
      ['(secret)', '(secret)<3>'],
    ]);
    expect(new Set(Object.values(plan.bindings.digests)).size).toBe(3);
  });
});

describe('a plan made from a snapshot', () => {
  test('says that it could not compare, and binds what it takes to be unchanged', async () => {
    const s = await site();
    const snapshot = await s.saveSnapshot('a.json');
    const silent = await planFrom(snapshot, EDITS['a command']('cannot be seen'));
    expect(silent.steps).toEqual([]);
    expect(codesOf(silent)).toContain('secrets-not-compared');
    expect(await renderPlan(silent)).not.toContain('No changes');

    const upgrade = ({ kcp }) => Object.assign(kcp, { version: 'v1.33.6' });
    const [offline, live] = [await planFrom(snapshot, upgrade), await s.plan(upgrade)];
    expect([offline.steps, offline.bindings]).toEqual([live.steps, live.bindings]);
    expect(await verify(live, { current: [snapshot] })).toMatchObject({ problems: [] });
    await s.patch(CONTROL_PLANE, { spec: { kubeadmConfigSpec: { preKubeadmCommands: ['a', 'b', 'c'] } } });
    expect(await s.problems(offline)).toContain('its hidden text is not the one');
    expect((await verify(live, { current: [await s.saveSnapshot('b.json')] })).problems).not.toEqual([]);
  });

  test('binds new text too, with the same digest each time', async () => {
    const s = await site();
    const snapshot = await s.saveSnapshot('c.json');
    const adding =
      (text) =>
      ({ controlPlane }) =>
        controlPlane.preKubeadmCommands.unshift(text);
    const plan = await planFrom(snapshot, adding('approved'));
    expect((await planFrom(snapshot, adding('approved'))).digest).toBe(plan.digest);
    expect(await s.apply(plan, secretsIn(adding('slipped-in')))).toMatchObject({ outcome: 'stale' });
    const unbound = { ...plan, context: { sources: [] } };
    expect(await s.apply(unbound, secretsIn(adding('slipped-in')))).toMatchObject({ outcome: 'stale' });
    expect(await s.apply(plan, secretsIn(adding('approved')))).toMatchObject({ outcome: 'done' });
    expect((await s.controlPlane()).preKubeadmCommands.slice(0, 2)).toEqual(['approved', 'enrol cp-alpha']);
  });
});

test("a plan made from kubectl's output is bound like one made from the cluster", async () => {
  const s = await site();
  const dump = join(folder, 'dump.json');
  writeFileSync(dump, JSON.stringify({ apiVersion: 'v1', kind: 'List', items: s.world.api.objects() }));
  const edit = EDITS['a command'];
  const plan = await planFrom(dump, edit('approved'));
  expect(await verify(plan, { current: [dump] })).toMatchObject({ problems: [], done: [] });
  expect(await rehearse(plan, { current: [dump] })).toMatchObject({ outcome: 'done' });
  expect(await s.problems(plan, secretsIn(edit('approved')))).toBe('');
  expect(await s.problems(plan, secretsIn(edit('slipped-in')))).toContain('has changed in the files');
});

test('a placeholder that was copied into a file blocks', async () => {
  const s = await site();
  for (const text of ['(secret)', '(secret)<3>'])
    expect(codesOf(await s.plan(EDITS['a command'](text)))).toContain('secret-placeholder');
  expect(codesOf(await s.plan(EDITS["an action's variable"]('(secret)')))).toContain('secret-placeholder');
  expect(codesOf(await s.plan(EDITS['a command']('print(secret)')))).toEqual([]);
  const named = ({ machine }) =>
    Object.assign(machine, { templateOverride: workflow().replace('enrol', 'enrol (secret)') });
  expect(codesOf(await s.plan(named))).toEqual([]);
});

describe('what the first release saved', () => {
  const open = () => readPlan('test/secrets/first-release.plan');

  test('a plan with readable commands is shown, verified, rehearsed, parked and finished', async () => {
    const [s, plan, secrets] = [await site(), await open(), secretsIn(releasedEdit)];
    expect(await renderPlan(plan)).toMatch(/echo added[\s\S]*files\[\/etc\/a\].content: \(secret changes\)/);
    expect(await s.problems(plan, secrets)).toBe('');
    expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
    const park = new AbortController();
    const onEvent = ({ type }) => type === 'host' && park.abort();
    expect(await s.apply(plan, secrets, { park: park.signal, onEvent })).toMatchObject({ outcome: 'parked' });
    expect(await s.apply(plan, secrets)).toMatchObject({ outcome: 'done' });
    expect((await s.plan(releasedEdit)).steps).toEqual([]);
  });

  test('such a plan is stale once a command has been edited by hand', async () => {
    const s = await site();
    const preKubeadmCommands = (await s.controlPlane()).preKubeadmCommands.with(0, 'by hand');
    await s.patch(CONTROL_PLANE, { spec: { kubeadmConfigSpec: { preKubeadmCommands } } });
    expect(await s.problems(await open())).toContain('expected "enrol cp-alpha", found "(secret)"');
  });

  test('a snapshot gives a plan that hides its commands, sees an edit to one, and runs', async () => {
    const file = join(folder, 'old.json');
    writeFileSync(file, JSON.stringify((await open()).context.observed));
    const edit = ({ workers }) => workers.preKubeadmCommands.splice(0, 1, 'other');
    const plan = await planFrom(file, edit);
    expect(JSON.stringify(plan)).not.toMatch(/-alpha|worker token/);
    // Its key is the uid that the Cluster had then.
    const s = await site();
    const cluster = (await open()).context.observed.objects.find(({ kind }) => kind === 'Cluster');
    expect((await s.world.api.get(refTo(cluster))).metadata.uid).toBe(cluster.metadata.uid);
    expect(await s.apply(plan, secretsIn(edit))).toMatchObject({ outcome: 'done' });
    expect((await s.plan(edit)).steps).toEqual([]);
  });
});
