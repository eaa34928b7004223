// Plays scenarios on a back end, and holds it and the plan to their expectations.

import { expect, test } from 'vitest';
import { isBlocked, type Plan } from '../../src/plan/plan.js';
import { sum } from '../../src/support/collections.js';
import { marksIn } from '../support/operator.js';
import type { Backend } from './backend.js';
import { edited } from './files.js';
import type { Act, Expectation, Scenario } from './scenario.js';
import { CONTROL_PLANE, Stage } from './stage.js';

/** One test for each scenario. Real controllers mostly wait, so there the scenarios run side by side. */
export function playAll(scenarios: Scenario[], backend: Backend): void {
  for (const scenario of scenarios) {
    test(scenario.name, { concurrent: backend.isReal && !backend.takesTurns }, async ({ skip }) => {
      const isPlayed = ({ expect: { refused, blocked } }: Act) =>
        backend.isReal || refused !== 'upstream' || blocked;
      if (!scenario.acts.some(isPlayed)) skip('needs a real server');
      const site = (await backend.open(scenario.start)) ?? skip('needs the other API version');
      const stage = new Stage(site, scenario.start.flux);
      try {
        for (const [index, act] of scenario.acts.entries()) {
          if (!isPlayed(act)) continue;
          await play(act, stage, backend).catch((error) => {
            error.message = `Act ${index + 1}${act.name ? `, ${act.name}` : ''}: ${error.message}`;
            throw error;
          });
        }
      } finally {
        await site.close();
      }
    });
  }
}

const errorsOf = (plan: Plan) => plan.findings.filter(({ severity }) => severity === 'error');

async function play(act: Act, stage: Stage, { isReal }: Backend): Promise<void> {
  const { blocked, refused, findings = [], outcome = 'done', stall, message = /^/, also } = act.expect;
  await stage.begin(act.faults);
  const files = edited(stage.files, act.edit, stage.site.clock.now());
  if (act.resume !== true)
    stage.plan = act.resume
      ? stage.plans[act.resume - 1]
      : await stage.makePlan(files, act.replace, act.pruneHardware);
  stage.plans.push(stage.plan);
  const { plan, site } = stage;

  expect(plan.findings.map(({ code }) => code)).toEqual(expect.arrayContaining(findings));
  if (blocked) expect(errorsOf(plan).map(({ code }) => code)).toContain(blocked);
  if (refused) {
    if (refused === 'upstream' && !isReal) return;
    expect(await stage.write(files, true), "the server's refusals").not.toEqual([]);
    if (!isBlocked(plan)) expect((await stage.verify(files)).problems, "verify's refusals").not.toEqual([]);
    return;
  }
  if (!blocked)
    expect(
      errorsOf(plan).map(({ message }) => message),
      "the plan's errors",
    ).toEqual([]);
  else if (!act.byHand) return;

  stage.files = files;
  if (act.byHand) expect(await stage.write(), "the server's refusals").toEqual([]);
  else {
    const hostTimeout = outcome === 'halted' ? site.pace.shortHostTimeout : site.pace.hostTimeout;
    const result = await stage.apply({ hostTimeout, mergeTimeout: act.mergeTimeout });
    expect(result.outcome, result.message).toBe(outcome);
    expect(result.message).toMatch(message);
    expect(stage.faults, 'faults that never struck').toEqual([]);
  }
  await site.settle();

  await expectSeen(act.expect, stage);
  if (!blocked) expectAsPlanned(act, stage);
  if (stall || outcome === 'done') expect(await stage.stall(), "the controllers' stall").toBe(stall);
  if (outcome === 'done' && !stall) {
    expect(marksIn(await stage.objects()), 'marks left').toEqual([]);
    const again = await stage.makePlan(stage.files, [], act.pruneHardware);
    expect([...again.steps.map(({ summary }) => summary), ...errorsOf(again)], 'a second plan').toEqual([]);
  }
  await also?.(stage);
}

/** What the controllers did. */
async function expectSeen(expected: Expectation, stage: Stage) {
  const { rotated = [], gone = [], wipesAtMost, sizes = {}, bounds = {} } = expected;
  const { before, site } = stage;
  const after = await stage.groups();
  const groups = new Map([...before, ...after]);

  const renamed = [...after].flatMap(([name, group]) =>
    ['infrastructure', 'bootstrap']
      .filter((template) => before.has(name) && before.get(name)[template] !== group[template])
      .map((template) => `${name}/${template}`),
  );
  expect(renamed.sort(), 'rotated templates').toEqual(rotated.toSorted());

  const resized = [...groups.keys()]
    .map((name) => [name, after.get(name)?.size ?? 0] as const)
    .filter(([name, size]) => size !== (before.get(name)?.size ?? 0));
  expect(Object.fromEntries(resized), 'new sizes').toEqual(sizes);

  const names = new Map([...groups].map(([name, { key }]) => [key, name]));
  const isRace = wipesAtMost !== undefined;
  if (isRace) expect(site.log.wiped.length, 'wipes').toBeLessThanOrEqual(wipesAtMost);
  const racing = site.log.events
    .filter(({ type }) => isRace && type === 'created')
    .map(({ machine }) => machine);
  const went = site.log.events
    .filter(({ type, machine }) => type === 'gone' && !racing.includes(machine))
    .map(({ host, group }) => (gone.flat().includes(host) ? host : names.get(group)));
  const turns = gone.map((turn) => [turn].flat().sort());
  const seen = [...turns.map(({ length }) => went.splice(0, length).sort()), went];
  expect(seen.flat(), 'Machines that went').toEqual(turns.flat());

  for (const [name, { peak, floor }] of Object.entries(bounds)) {
    const { peakMachines, fewestAvailable } = site.log.groups.get(groups.get(name).key);
    expect(peakMachines, `most Machines of ${name}`).toBe(peak);
    expect(fewestAvailable, `fewest serving Nodes of ${name}`).toBeGreaterThanOrEqual(floor);
  }
}

/** What the plan said of it, and that no healthy node was drained without a run's consent. */
function expectAsPlanned({ byHand, faults, expect: { possible = [], outcome } }: Act, stage: Stage): void {
  const { plan, site, before } = stage;
  const rollouts = plan.steps.filter(({ kind }) => kind === 'nodes.rollout');
  const groupsWith = (certainty: string) =>
    rollouts.filter((step) => step.certainty === certainty).map((step) => step.group ?? CONTROL_PLANE);
  expect(groupsWith('possible').sort(), 'rollouts that are only possible').toEqual(possible.toSorted());

  const hosts = plan.steps.flatMap((step) => step.hosts ?? []);
  const mayWipe = plan.steps.flatMap((step) => step.mayWipe ?? []);
  expect(mayWipe, 'hosts that the plan may wipe').toEqual(expect.arrayContaining(site.log.wiped));

  const ofGroup = (name: string) => site.log.events.filter(({ group }) => group === before.get(name)?.key);
  const drained = site.log.drained.filter((host) => !stage.failed.has(host));
  if (!byHand)
    expect([...stage.gated], 'hosts that passed the gate').toEqual(expect.arrayContaining(drained));
  // By hand the controllers choose which Machines a smaller group loses.
  if (!byHand || !plan.steps.some(({ kind }) => kind === 'nodes.scale')) {
    // Without hosts, a plan has no name for a Machine that one of its own rounds builds.
    const nameless = sum(rollouts.map((step) => (step.pool ? 0 : step.nodes - step.hosts.length)));
    const unnamed = drained.filter((host) => !hosts.includes(host));
    expect(unnamed.slice(nameless), 'drained hosts that the plan lacks').toEqual([]);
  }
  // An upgrade in place leaves no trace in the Machines' log.
  if (!outcome && !faults && rollouts.every(({ strategy }) => strategy !== 'InPlace'))
    for (const name of groupsWith('certain')) expect(ofGroup(name), `the rollout of ${name}`).not.toEqual([]);
}
