import { stringify } from 'yaml';
import { hostObjects } from '../../src/hosts/tinkerbell/row-objects.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import type { Plan } from '../../src/plan/plan.js';
import { makePlan } from '../../src/planner/planner.js';
import { type FleetSketch, filesOf, inputsOf, upgraded } from '../support/fleet-files.js';

/** From the old files alone, as on a pull request. Unless another is given, the change is an upgrade. */
export function planBetween(
  current: FleetSketch,
  desired: FleetSketch = upgraded(current),
  options: { pruneHardware?: boolean } = {},
) {
  const inputs = inputsOf(desired);
  return makePlan(inputs.desired, snapshotFrom(inputsOf(current), inputs), options);
}

/** The same from files of any kind. `edit` changes what was observed. */
export function planFromFiles(current, desired, edit = (_snapshot) => {}) {
  const inputs = inputsFrom(desired);
  const snapshot = snapshotFrom(inputsFrom(current), inputs);
  edit(snapshot);
  return makePlan(inputs.desired, snapshot);
}

/** The files of a fleet whose groups all upgrade in place. */
export function inPlace(fleet: FleetSketch) {
  return filesOf(fleet).map(({ file, text }) => ({
    file,
    text: text.replace(/type: RollingUpdate\n +rollingUpdate:\n( +max.*\n)+/g, 'type: InPlace\n'),
  }));
}

/** The fleet's hosts as YAML documents. `edit` is given each object of one host. */
export function hostDocuments(fleet: FleetSketch, host?, edit = (object) => object) {
  const objects = inputsOf(fleet).desired.hosts.flatMap((row) => {
    const { hardware, bmc, secret } = hostObjects(row, 'eksa-system');
    const { data: _, ...plain } = secret;
    const all = [hardware, bmc, { ...plain, stringData: { username: 'admin', password: 'first-password' } }];
    return row.hostname === host ? all.map(edit) : all;
  });
  const text = objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');
  return { file: 'hardware.yaml', text };
}

export function stepOf(plan: Plan, id: string) {
  const step = plan.steps.find((each) => each.id === id);
  if (!step) throw new Error(`no step ${id} among ${plan.steps.map((each) => each.id).join(', ')}`);
  return step;
}

export function messagesOf(plan: Plan, code: string): string[] {
  return plan.findings.filter((finding) => finding.code === code).map(({ message }) => message);
}

export function errorsOf(plan: Plan): string[] {
  return plan.findings
    .filter(({ severity }) => severity === 'error')
    .map(({ code, message }) => `${code}: ${message}`);
}

export function precedes(plan: Plan, first: string, second: string): boolean {
  stepOf(plan, first);
  return stepOf(plan, second).needs.some((id) => id === first || precedes(plan, first, id));
}
