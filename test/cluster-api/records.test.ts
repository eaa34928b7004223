import { expect, test } from 'vitest';
import { Mark } from '../../src/model/marks.js';
import { fieldsOf } from '../../src/planner/manifests/field-record.js';
import { controlPlane, planEdit, Site, set } from './site.js';

const command = set((site) => controlPlane(site).kubeadmConfigSpec, { preKubeadmCommands: ['true'] });
const REFIT_WROTE = '2026-03-02T10:00:00Z';

/** refit's record lacks the command. kubectl's has it, and the files no longer do. */
function rollsWhenKubectlWroteAt(time) {
  const record = JSON.stringify(fieldsOf(new Site('cluster-api').get('KubeadmControlPlane')));
  const live = ({ get }) => {
    const { metadata } = get('KubeadmControlPlane');
    const applied = JSON.stringify(new Site('cluster-api').edit(command).get('KubeadmControlPlane'));
    const recorded = { 'f:metadata': { 'f:annotations': { [`f:${Mark.fields}`]: {} } } };
    metadata.annotations = {
      [Mark.fields]: record,
      'kubectl.kubernetes.io/last-applied-configuration': applied,
    };
    metadata.managedFields = [
      { manager: 'refit', operation: 'Update', time: REFIT_WROTE, fieldsV1: recorded },
      { manager: 'kubectl-client-side-apply', operation: 'Update', time, fieldsV1: { 'f:spec': {} } },
    ];
  };
  return planEdit('cluster-api', undefined, { old: command, live }).rolls();
}

test("a field that kubectl applied after refit's last write is removed when the file drops it", () => {
  expect(rollsWhenKubectlWroteAt('2026-03-03T09:00:00Z')).toEqual({ 'control plane': 'certain' });
});

test("a field that only kubectl's older file had is somebody else's, and stays", () => {
  expect(rollsWhenKubectlWroteAt('2026-03-01T09:00:00Z')).toEqual({});
});
