import { expect, it } from 'vitest';
import { Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { hostOf, site } from './site.js';

const remove = (lab, object) => lab.api.write({ verb: 'delete', ref: refTo(object) });

it('does not scale a control plane down while one of its Machines has no Node', async () => {
  const lab = await site({ controlPlaneSpares: 2 });
  lab.faults.breakImage('bad');
  await lab.setImage('cp', 'bad');
  await lab.wait(30);
  await lab.setImage('cp', 'old');
  await lab.wait(300);
  expect(lab.order()).toBe('C');
  const [stuck] = lab.machines().filter(({ status }) => !status.nodeRef);
  await remove(lab, stuck);
  await lab.runUntilIdle();
  expect(lab.order()).toBe(`CDG${'CRDG'.repeat(3)}`);
});

/** An old control-plane Machine waits at its brake, and the Node of another has failed. */
async function withSecondFailure() {
  const lab = await site({ healthChecks: true });
  await lab.brake();
  await lab.setImage('cp', 'new');
  await lab.wait(30);
  const [braked] = lab.marked();
  const failed = lab.machines().find((each) => each !== braked && hostOf(each) !== 'cp-4');
  await lab.lift(failed);
  lab.faults.failNode(hostOf(failed));
  await lab.wait(60);
  return { lab, braked, failed };
}

it('remediates no control-plane Machine while another is deleting', async () => {
  const { lab, braked, failed } = await withSecondFailure();
  expect(lab.marked().map(hostOf)).toEqual([hostOf(braked)]);
  await lab.lift(braked);
  await lab.wait(10);
  expect(lab.log.drained).toEqual([braked, failed].map(hostOf));
});

it('removes the etcd member only of the Machine that was deleted first', async () => {
  const { lab, braked, failed } = await withSecondFailure();
  await remove(lab, failed);
  await lab.wait(60);
  const waiting = lab.find(Kind.machine, failed.metadata.name);
  expect(lab.reason(waiting, 'Deleting')).toBe('WaitingForPreTerminateHook');
  await lab.lift(braked);
  await lab.wait(60);
  const gone = lab.log.events.filter(({ type }) => type === 'gone').map(({ host }) => host);
  expect(gone.slice(0, 2)).toEqual([braked, failed].map(hostOf));
});

it('skips pre-drain hooks once every control-plane Machine is deleting', async () => {
  const lab = await site();
  await lab.brake('md');
  await lab.hold(lab.controlPlane());
  const [worker] = lab.machines('md');
  const [last, ...others] = lab.machines();
  for (const machine of [worker, ...others]) await remove(lab, machine);
  await lab.wait(10);
  expect(lab.reason(lab.marked('md')[0], 'Deleting')).toBe('WaitingForPreDrainHook');
  await remove(lab, last);
  await lab.wait(10);
  expect(lab.find(Kind.machine, worker.metadata.name)).toBeUndefined();
  expect(lab.log.drained).not.toContain(hostOf(worker));
});

it('wipes one spare again and again for MachineSets that are rewritten on admission', async () => {
  const lab = await site();
  lab.faults.rewriteMachineSets();
  await lab.setImage('worker', 'new');
  await lab.wait(60);
  expect([lab.log.wiped.slice(0, 3), lab.log.drained]).toEqual([['w-5', 'w-5', 'w-5'], []]);
});

it.each([
  ['before-writing', 'lab-md-1'],
  ['after-writing', 'lab-md-2'],
])('an EKS Anywhere pass that fails %s says nothing, and never ends', async (when, template) => {
  const lab = await site();
  lab.faults.failEksaPass('new-', when);
  await lab.setImage('worker', 'new');
  const reconciled = lab.cluster().status.childrenReconciledGeneration;
  await lab.wait(120);
  expect(lab.templateOf()).toBe(template);
  expect(lab.cluster().status.childrenReconciledGeneration).toBe(reconciled);
  expect(lab.cluster().status.failureMessage).toBeUndefined();
});
