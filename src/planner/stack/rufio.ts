import { hardwareView } from '../../api/tinkerbell.js';
import { TinkerbellKind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { type KubeObject, keyOf, refTo, typeKey } from '../../kube/objects.js';
import { BMC_CRD, crdRef, LEGACY_BMC_CRD } from '../../model/stack.js';
import { connectionOf, needsRepointing } from '../../model/stack-objects.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import type { Step } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import { creation, deletion, update } from '../../plan/write.js';
import { REDACTED } from '../../secrets/placeholders.js';
import { isDefined, sortedBy } from '../../support/collections.js';
import { uncovered } from '../../support/fields.js';
import { count } from '../../support/words.js';
import type { Contribution, PlanContext } from '../context.js';

/** Turns each BaseboardManagement into a Machine, and then deletes the CRD with all of them. */
export function planRufio({ fleet, snapshot }: PlanContext, installsCrds: boolean): Contribution {
  const { objects } = fleet;
  const crd = objects.get(crdRef(LEGACY_BMC_CRD));
  if (!crd) return { steps: [], findings: [] };
  const servesMachines = installsCrds || objects.get(crdRef(BMC_CRD)) !== undefined;
  const obstacle = obstacleTo(snapshot.unreadable, servesMachines);
  if (obstacle) {
    const message = `Rufio's BaseboardManagements are not converted to Machines, since ${obstacle}.`;
    return { steps: [], findings: [warning('bmc-migration-skipped', message)] };
  }

  const machines = sortedBy(objects.ofType(TinkerbellKind.legacyBmc), keyOf).map(asMachine);
  const missing = machines.filter((machine) => !objects.get(refTo(machine)));
  const hardware = sortedBy(objects.ofType(TinkerbellKind.hardware).filter(needsRepointing), keyOf);
  const reasons = [{ message: 'Rufio has replaced BaseboardManagement with Machine' }];
  const migrate: Step = {
    ...blankStep(),
    id: `crd/${LEGACY_BMC_CRD}/migrate`,
    kind: 'crd.migrate',
    summary: `Convert ${count(missing.length, 'BaseboardManagement')} to Machines and repoint ${count(hardware.length, 'host')}`,
    crd: LEGACY_BMC_CRD,
    reasons,
    writes: [...missing.map((machine) => creation(machine)), ...hardware.map(repointing).filter(isDefined)],
  };
  const remove: Step = {
    ...blankStep(),
    id: `crd/${LEGACY_BMC_CRD}/delete`,
    kind: 'crd.delete',
    summary: `Delete the CRD ${LEGACY_BMC_CRD}`,
    crd: LEGACY_BMC_CRD,
    reasons,
    writes: [deletion(crd)],
    irreversible: `The CRD is deleted with its ${count(machines.length, 'object')}.`,
  };
  return {
    steps: migrate.writes.length > 0 ? [migrate, remove] : [remove],
    findings: machines.flatMap((machine) => contradiction(machine, objects.get(refTo(machine)))),
  };
}

function obstacleTo(unreadable: string[], servesMachines: boolean): string | undefined {
  const unseen = [TinkerbellKind.legacyBmc, TinkerbellKind.bmc, TinkerbellKind.hardware]
    .map(typeKey)
    .find((key) => unreadable.includes(key));
  if (unseen) return `${unseen} could not be read. Plan with the right to list it`;
  return servesMachines ? undefined : `the CRD ${BMC_CRD} is missing. Upgrade the Tinkerbell stack first`;
}

function asMachine(old: KubeObject): KubeObject {
  const { name, namespace, labels } = old.metadata;
  // Hidden text could not be written back.
  const kept = Object.entries(old.metadata.annotations ?? {}).filter(
    ([key, text]) => key !== Annotation.lastApplied && !text.includes(REDACTED),
  );
  const annotations = kept.length > 0 ? Object.fromEntries(kept) : undefined;
  return {
    apiVersion: `${TinkerbellKind.bmc.group}/v1alpha1`,
    kind: TinkerbellKind.bmc.kind,
    metadata: { name, namespace, labels, annotations },
    spec: { connection: connectionOf(old) },
  };
}

/** Writes only `bmcRef`. A Hardware's user data and netboot flags belong to the controller that provisions it. */
function repointing(hardware: KubeObject) {
  const { bmcName: name, bmcKind } = hardwareView.read(hardware);
  const pointingAt = (kind: string | undefined) => ({ spec: { bmcRef: { kind, name } } });
  return update(hardware, { before: pointingAt(bmcKind), after: pointingAt(TinkerbellKind.bmc.kind) });
}

function contradiction(wanted: KubeObject, existing: KubeObject | undefined): Finding[] {
  const [field] = existing ? uncovered(connectionOf(existing), connectionOf(wanted)) : [];
  if (!field) return [];
  const { namespace, name } = wanted.metadata;
  const message = `The BaseboardManagement ${namespace}/${name} and the Machine of that name differ in ${field.path}. Delete the one that is wrong, and plan again.`;
  return [blocker('bmc-migration-conflict', message, { object: `${TinkerbellKind.legacyBmc.kind}/${name}` })];
}
