import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { blankStep } from '../../src/plan/steps/base.js';
import { renderDot } from '../../src/render/dot.js';
import { renderText } from '../../src/render/text.js';
import { foldNames } from '../../src/render/view/names.js';
import { planBetween } from '../schedule/plans.js';
import { hostsOf, imageFor, upgraded } from '../support/fleet-files.js';
import { edgeFleet, examplePlan } from './plans.js';

const text = (plan, width = 200) => renderText(plan, { color: false, width });
const summaryOf = (plan) => text(plan).split('\n\n').slice(0, 2).join('\n');

const site = {
  clusters: [{ name: 'prod', controlPlane: { count: 1 }, groups: [{ name: 'gpu', count: 2 }] }],
  hosts: hostsOf({ cp: 2, gpu: 3 }),
};

let upgrade;
beforeAll(async () => {
  upgrade = await examplePlan('upgrade');
});

const withStep = (step) => ({
  ...upgrade,
  clusters: [],
  steps: [{ ...blankStep(), id: 'x', kind: 'future.kind', summary: 'Do a new thing', ...step }],
});

describe('the summary', () => {
  test('says which hosts are wiped, why, for how long, and what cannot be undone', () => {
    const summary = summaryOf(upgrade);
    expect(summary).toMatch(/^prod: Kubernetes 1.33 → 1.34. 12 nodes will be replaced in about 2h/);
    expect(summary).toContain('12 in use: cp-01..cp-03 gpu-01..gpu-03 n-01..n-04 st-01 st-02');
    expect(summary).toContain('4 spares: cp-04 gpu-04 n-05 n-06');
    expect(summary).toMatch(/Why +kubernetesVersion changes from 1.33 to 1.34/);
    expect(summary).toMatch(/No undo +What is on the disk/);
  });

  test('does not promise a rollout that is only possible', () => {
    const steps = upgrade.steps.map((step) =>
      step.group === 'gpu' ? { ...step, certainty: 'possible' } : step,
    );
    const shown = text({ ...upgrade, steps });
    expect(shown).toContain('9 nodes will be replaced and 3 may be replaced');
    expect(shown).toContain('Replace 3 nodes of gpu (possible)');
    expect(shown).toMatch(/kubernetesVersion: .*# replaces control plane, .*; may replace gpu/);
  });

  test('does not say that nothing is wiped when it merely cannot name the hosts', async () => {
    expect(summaryOf(await examplePlan('cluster-class'))).toContain('on hosts that this plan cannot name');
  });

  test('nor that the hosts it names are all, when another group has none to name', () => {
    const steps = upgrade.steps.map((step) =>
      step.group === 'gpu' ? { ...step, pool: undefined, mayWipe: [] } : step,
    );
    expect(summaryOf({ ...upgrade, steps })).toMatch(
      /Wipes +Up to 12 hosts, and others that this plan cannot name/,
    );
  });

  test('counts the nodes of a MachinePool, though they have no names', () => {
    const steps = upgrade.steps
      .filter((step) => step.group === 'gpu')
      .map((step) => ({ ...step, hosts: [] }));
    expect(summaryOf({ ...upgrade, steps })).toContain('3 nodes will be replaced');
  });

  test('names the clusters that change version, when not all do', async () => {
    expect(summaryOf(await examplePlan('cluster-class'))).toContain('v1.33.5 → v1.34.2 in staging.');
  });

  test('counts a node once over several rounds, and a spare as a spare though a later round drains it', () => {
    const policy = { hopImages: [{ kubernetesVersion: '1.34', osImageURL: imageFor('1.34') }] };
    const summary = summaryOf(planBetween(site, { ...upgraded(site, '1.35'), policy }));
    expect(summary).toContain('3 nodes will be replaced twice');
    expect(summary).toContain('2 spares: cp-02 gpu-03');
  });

  test('of a blocked plan names the error, and the steps still show', () => {
    const shown = text(planBetween({ ...site, hosts: hostsOf({ cp: 2, gpu: 2 }) }));
    expect(shown).toMatch(/\n\n +Blocked +By 1 error: spares-short/);
    expect(shown).toContain('needs 1 spare, has 0');
  });

  test('of a plan with nothing to do says so', () => {
    expect(text(planBetween(site, site))).toMatch(/^No changes/);
  });

  test('only a plan tied to no cluster is said not to be applicable', () => {
    expect(text(upgrade)).toContain('cannot be applied');
    expect(text({ ...upgrade, identity: 'uid' })).not.toContain('cannot be applied');
  });
});

describe('diffs', () => {
  test('mark the field that forces replacement, and no other', async () => {
    const shown = text(await examplePlan('cluster-api'));
    expect(shown).toMatch(/spec.version: "v1.33.5" → "v1.34.2" +# replaces control plane/);
    expect(shown).toMatch(/spec.replicas: 3 → 4\n\n/);
  });

  test('tell what a controller will write from what refit does', () => {
    const shown = text(upgrade);
    expect(shown).toContain('~ ConfigMap/kubeadm-config  written by a controller');
    expect(shown).toContain('· Verify kubeadm-config');
    expect(shown).toMatch(/~ Cluster\/prod\n/);
  });

  test('show a rotated template against the one that it succeeds', async () => {
    const shown = text(await examplePlan('cluster-api'));
    expect(shown).toContain('imageLookupOSVersion: "22.04" → "24.04"');
    expect(shown).not.toContain('hardwareAffinity');
  });

  test('show long text by its changed lines, and a secret only as changed', () => {
    const script = Array.from({ length: 30 }, (_, line) => `step ${line}\n`).join('');
    const side = (fields, body) => ({
      metadata: { annotations: { 'refit.dev/fields': fields } },
      spec: { script: body, token: '(secret)' },
    });
    const write = {
      object: { group: '', kind: 'Thing', name: 'a' },
      before: side('old', script),
      after: side('new', script.replace('step 15', 'leap')),
      secrets: { source: 'a', paths: ['spec.token'] },
    };
    const shown = text(withStep({ writes: [write] }));
    expect(shown).toMatch(/step 14\n +- step 15\n +\+ leap\n +step 16/);
    expect(shown).not.toContain('step 3');
    expect(shown).toContain('spec.token: (secret changes)');
    expect(shown).not.toContain('refit.dev/fields');
  });

  test('show many objects that change alike once, and one that does not apart', () => {
    const writes = Array.from({ length: 12 }, (_, index) => ({
      object: { group: '', kind: 'Thing', name: `t-${index}` },
      before: { spec: { size: 1 } },
      after: { spec: { size: index === 11 ? 3 : 2 } },
    }));
    const shown = text(withStep({ writes }));
    expect(shown).toMatch(/11 × Thing: t-0..t-10\n.*size: 1 → 2\n.*Thing\/t-11\n.*size: 1 → 3/);
  });

  test('give a host one line, and hosts that change alike the same line', () => {
    const hosts = [...site.hosts.map((host) => ({ ...host, password: 'rotated' })), ...hostsOf({ new: 1 })];
    const shown = text(planBetween(site, { ...site, hosts }));
    expect(shown).toMatch(/\+ new-01 +type=new, \/dev\/sda, 10\..*BMC 11\./);
    expect(shown).toContain('~ cp-01 cp-02 gpu-01 gpu-02 gpu-03  BMC password (secret changes)');
    expect(shown).toMatch(/Wipes +No host/);
  });
});

test('a step of a kind that no view knows is drawn in full', () => {
  const shown = text(
    withStep({
      effects: [{ subject: 'release a', before: { version: '1' }, after: { version: '2' } }],
      irreversible: 'Its history is deleted.',
      artifacts: [{ type: 'chart', reference: 'oci://registry.example/a:2' }],
    }),
  );
  expect(shown).toContain('Do a new thing');
  expect(shown).toContain('version: "1" → "2"');
  expect(shown).toMatch(/Does +Do a new thing.*No undo +Do a new thing. Its history is deleted/s);
  expect(shown).toContain('chart oci://registry.example/a:2');
});

test('a cluster that has no steps says why it is in the plan', async () => {
  const plan = await examplePlan('cluster-class');
  const steps = plan.steps.filter(({ cluster }) => cluster !== 'shop');
  expect(text({ ...plan, steps })).toMatch(/Cluster shop.*\n +An edit to its class reaches it/);
});

describe('identical clusters', () => {
  test('are shown once, and the odd one stands out', () => {
    const shown = text(planBetween(edgeFleet(20)));
    expect(shown).toContain('19 clusters alike');
    expect(shown).toContain('edge-001..edge-006 edge-008..edge-020');
    expect(shown).toMatch(/Odd ones +1 cluster differs from the rest: edge-007/);
    expect(shown).toContain('Unlike the 19 alike: Replace 2 nodes of gpu');
    expect(shown.match(/~ Cluster\//g)).toHaveLength(2);
  });

  test('do not hide one that is given another image, or is short of spares', () => {
    const fleet = edgeFleet(6);
    const plan = planBetween({ ...fleet, hosts: fleet.hosts.filter(({ name }) => name !== 'edge-002-n-03') });
    const write = plan.steps
      .flatMap((step) => step.writes)
      .find(({ object }) => object.kind === 'TinkerbellDatacenterConfig' && object.name === 'edge-004');
    write.after.spec.osImageURL = 'https://images.example.com/other.gz';
    const shown = text(plan);
    expect(shown).toContain('2 clusters differ from the rest: edge-002 edge-004');
    expect(shown).toContain('Unlike the 4 alike: TinkerbellDatacenterConfig/edge-004 spec.osImageURL');
  });
});

test('colour changes no word, and a narrow terminal is overrun only by what cannot be broken', () => {
  const plan = planBetween(site, upgraded(site));
  const coloured = renderText(plan, { color: true, width: 60 });
  expect(coloured).toContain('\u001b[31m');
  expect(stripVTControlCharacters(coloured)).toBe(text(plan, 60));
  const overrunning = text(plan, 60)
    .split('\n')
    .filter((line) => line.length > 60);
  expect(overrunning.filter((line) => !/https:|sha256:/.test(line))).toEqual([]);
});

test('a folded list unfolds to exactly the names that went in', () => {
  const name = fc
    .tuple(fc.constantFrom('n-', 'r1-n'), fc.nat(14), fc.constantFrom(1, 2), fc.constantFrom('', '.lab'))
    .map(([prefix, number, digits, suffix]) => prefix + String(number).padStart(digits, '0') + suffix);
  const unfold = (entry: string) => {
    const range = /^(.*?)(\d+)(\D*)\.\.\1(\d+)\3$/.exec(entry);
    if (!range) return [entry];
    const [, prefix, from, suffix, to] = range;
    const numbers = Array.from({ length: Number(to) - Number(from) + 1 }, (_, index) => Number(from) + index);
    return numbers.map((number) => prefix + String(number).padStart(from.length, '0') + suffix);
  };
  fc.assert(
    fc.property(fc.uniqueArray(name, { minLength: 1, maxLength: 70, size: 'max' }), (names) => {
      expect(foldNames(names, 100).split(' ').flatMap(unfold).sort()).toEqual(names.toSorted());
    }),
    { seed: 1 },
  );
});

test('DOT has a node for every step and an arrow for every need', () => {
  const dot = renderDot(upgrade);
  for (const { id, needs } of upgrade.steps) {
    expect(dot).toContain(`"${id}" [label=`);
    for (const need of needs) expect(dot).toContain(`"${need}" -> "${id}";`);
  }
});
