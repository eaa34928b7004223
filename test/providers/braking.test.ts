import { afterEach, beforeEach, expect, test } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { readStatus } from '../../src/applier/status.js';
import { gatherProviderInputs } from '../../src/engine/providers.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { KubeError } from '../../src/kube/api.js';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { isBraked } from '../../src/model/machine.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { readClusterctlConfig } from '../../src/observe/clusterctl.js';
import { makePlan } from '../../src/planner/planner.js';
import { renderText } from '../../src/render/text.js';
import { HOUR } from '../../src/support/duration.js';
import { Site } from '../cluster-api/site.js';
import { errorsOf, messagesOf } from '../schedule/plans.js';
import { intercepting, marksIn, POLL_INTERVAL } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { installed, makeSite } from './site.js';

let site;
beforeEach(() => {
  site = makeSite();
});
afterEach(() => site.remove());

/** cert-manager and two hops lie ahead of it. */
async function planned() {
  const objects = installed({
    'cluster-api': 'v1.6.3',
    'infrastructure-tinkerbell': 'v0.6.1',
    'cert-manager': 'v1.14.4',
  });
  const world = await memoryWorld({ files: new Site('cluster-api').files, objects, minutesPerHost: 1 });
  return planAgain(world);
}

async function planAgain(world, files = []) {
  const snapshot = await observeCluster(world.api);
  const config = await readClusterctlConfig(site.clusterctl);
  const providers = await gatherProviderInputs({ contract: 'v1beta2' }, snapshot, config, world.api);
  const plan = makePlan(inputsFrom(files).desired, snapshot, { providers });
  const apply = (around) =>
    applyPlan(plan, {
      api: intercepting(world.api, around),
      clock: world.clock,
      pollInterval: POLL_INTERVAL,
      clusterctl: site.clusterctl,
    });
  return { world, plan, apply };
}

const isOfDeployment = (write) => !write?.dryRun && (write?.object ?? write?.ref)?.kind === 'Deployment';
const startsLastCore = (write) => isOfDeployment(write) && JSON.stringify(write).includes(':v1.11.2');

test('the plan says that new controllers may roll a cluster, which is braked for as long as they change', async () => {
  const { world, plan, apply } = await planned();
  const text = renderText(plan, { color: false, width: 1000 });
  expect(text).toMatch(/cannot know whether .* brakes every machine of edge/s);
  expect(text).not.toMatch(/No host|no node is replaced/);

  const braked = new Set();
  let isDead = false;
  const watch = (call, write) => {
    if (isOfDeployment(write))
      braked.add(world.api.objects(Kind.machine).every((object) => isBraked({ object })));
    return call();
  };
  const die = (call, write) => {
    isDead ||= startsLastCore(write);
    return isDead ? Promise.reject(new Error('killed')) : watch(call, write);
  };
  await expect(apply(die)).rejects.toThrow('killed');
  // Until the last core provider is back, a Machine cannot be written.
  const isDown = () => world.api.objects(Kind.provider).every(({ version }) => version !== 'v1.11.2');
  const { outcome, message } = await apply((call, write) =>
    write?.ref?.kind === 'Machine' && isDown()
      ? Promise.reject(new KubeError('unavailable', 'No webhook.'))
      : watch(call, write),
  );
  expect([outcome, [...braked], marksIn(world.api.objects())], message).toEqual(['done', [true], []]);
});

test('a rollout that the new controllers begin halts the run, and drains nothing', async () => {
  const { world, apply } = await planned();
  const { outcome, message } = await apply(async (call, write) => {
    if (startsLastCore(write)) {
      // As when a field gains a default: the template no longer matches any MachineSet.
      const patch = { spec: { template: { spec: { failureDomain: 'default' } } } };
      await world.api.write({
        verb: 'patch',
        ref: refTo(world.api.objects(Kind.machineDeployment)[0]),
        patch,
      });
    }
    return call();
  });
  expect(outcome, message).toBe('halted');
  await world.clock.sleep(HOUR);
  expect(world.log.drained).toEqual([]);
  const { journals } = await readStatus(world.api, world.clock);
  expect(journals).toMatchObject([
    { state: 'halted', held: [expect.any(String)], openClaims: [], shouldPark: false },
  ]);
  expect((await apply((call) => call())).outcome).not.toBe('done');
});

test('a new plan that finishes a halted upgrade takes over its brakes, and lifts them', async () => {
  const { world, apply } = await planned();
  world.faults.breakImage('capt:v0.7.0');
  expect((await apply((call) => call())).outcome).toBe('halted');
  const next = await planAgain(world);
  expect(next.plan.findings.map(({ code }) => code)).not.toContain('marks-left');
  world.faults.repair();
  const { outcome, message } = await next.apply((call) => call());
  expect([outcome, marksIn(world.api.objects())], message).toEqual(['done', []]);
});

test('the spares that new controllers could wipe are named, and may be neither protected nor unlisted', async () => {
  const { world, plan } = await planned();
  expect(messagesOf(plan, 'controllers-change')).toEqual([expect.stringContaining('any of cp-04 and w-04.')]);

  const errorsWith = async (file, text) => errorsOf((await planAgain(world, [{ file, text }])).plan);
  const protecting = (host) =>
    errorsWith(
      'policy.yaml',
      `apiVersion: refit.dev/v1\nkind: Policy\nmetadata: { name: site }\nspec: { protect: [${host}] }`,
    );
  expect(await protecting('w-01')).toEqual([]);
  expect(await protecting('w-04')).toEqual([expect.stringMatching(/^host-protected: .* wipes w-04/)]);

  const { csv } = new Site('cluster-api');
  expect(await errorsWith('hardware.csv', csv)).toEqual([]);
  expect(await errorsWith('hardware.csv', csv.replace(/^w-04,.*\n/m, ''))).toEqual([
    expect.stringMatching(/^spare-not-listed: .* w-04,/),
  ]);
});
