// What random edits found and no scenario can hold. Most need a cluster's CRDs or field managers, which the simulator lacks.
import { expect, test } from 'vitest';
import { snapshotFrom } from '../../../src/observe/files.js';
import { makePlan } from '../../../src/planner/planner.js';
import { withValue } from '../../../src/support/json.js';
import { kubeadm, patch, workerClass } from '../cluster-api/edits.js';
import { plain, topology, writtenIn } from '../cluster-api/starts.js';
import { lab } from '../eks-anywhere/starts.js';
import { edited, inputsOf } from '../files.js';

function errorsOf(start, edit, schemas) {
  const inputs = inputsOf(edited(start, edit));
  const { findings } = makePlan(inputs.desired, { ...snapshotFrom(inputsOf(start), inputs), schemas });
  return findings.filter(({ severity }) => severity === 'error').map(({ message }) => message);
}

test('a class may name its template only in a version that is served', () => {
  const group = 'infrastructure.cluster.x-k8s.io';
  const schemas = { [`DockerMachineTemplate.${group}`]: { v1beta1: {}, v1beta2: {} } };
  const naming = (version) => workerClass({ 'infrastructure.templateRef.apiVersion': `${group}/${version}` });
  expect(errorsOf(topology({ web: 1 }), naming('v1beta1'), schemas)).toEqual([]);
  expect(errorsOf(topology({ web: 1 }), naming('v1beta22'), schemas)).toEqual([
    expect.stringContaining('in v1beta22, and the cluster serves only v1beta1 and v1beta2'),
  ]);
});

test("a patch to a control plane's template is held to the schema of the control plane", () => {
  const group = 'controlplane.cluster.x-k8s.io';
  const withFields = (...names) => ({ properties: Object.fromEntries(names.map((name) => [name, {}])) });
  const schemas = {
    [`KubeadmControlPlane.${group}`]: { v1beta2: withFields('kubeadmConfigSpec', 'machineNaming') },
    [`KubeadmControlPlaneTemplate.${group}`]: {
      v1beta2: withValue({}, 'properties.template.properties.spec', withFields('kubeadmConfigSpec')),
    },
  };
  const errors = (path, value) =>
    errorsOf(topology({ web: 1 }), patch('controlPlane', path, { value }), schemas);
  expect(errors('postKubeadmCommands', ['true'])).toEqual([
    expect.stringContaining('postKubeadmCommands is not a known field'),
  ]);
  expect(errors('machineNaming', { template: 'cp-{{ .random }}' })).toEqual([]);
});

test('a known kind in another API group is named with that group', () => {
  const edit = { Cluster: { 'spec.controlPlaneRef.apiGroup': 'example.com' } };
  expect(errorsOf(plain(), edit, {}).join()).toContain(
    'KubeadmControlPlane of example.com, and refit supports',
  );
});

test('a field that v1beta2 has dropped is held to the schema of v1beta1', () => {
  const path = 'properties.kubeadmConfigSpec.properties.joinConfiguration.properties.kind';
  const schemas = {
    'KubeadmControlPlane.controlplane.cluster.x-k8s.io': { v1beta1: withValue({}, path, { type: 'string' }) },
  };
  const errors = (kind) =>
    errorsOf(plain(), [writtenIn('v1beta1'), kubeadm({ 'joinConfiguration.kind': kind })], schemas).join();
  expect(errors(1.5)).toContain('joinConfiguration.kind must be text');
  expect(errors('JoinConfiguration')).not.toContain('must be text');
});

test.each([
  ['eks-a-cli', [expect.stringMatching(/drop spec.hostOSConfiguration of .*, which eks-a-cli also owns/)]],
  ['kubectl-client-side-apply', []],
])('a field that Flux is to remove, and that %s also owns', (other, errors) => {
  const ntp = (servers) => ({
    'TinkerbellMachineConfig/cp': {
      'spec.hostOSConfiguration': servers && { ntpConfiguration: { servers } },
    },
  });
  const labels = { 'kustomize.toolkit.fluxcd.io/name': 'site' };
  const start = lab({ web: 1 }, [ntp(['ntp.example.com']), { Cluster: { 'metadata.labels': labels } }]);
  const fieldsV1 = { 'f:spec': { 'f:osFamily': {}, 'f:hostOSConfiguration': { 'f:ntpConfiguration': {} } } };
  const managedFields = ['kustomize-controller', other].map((manager) => ({ manager, fieldsV1 }));
  const live = edited(start, { TinkerbellMachineConfig: { 'metadata.managedFields': managedFields } });
  const inputs = inputsOf(edited(start, ntp(undefined)));
  const { findings } = makePlan(inputs.desired, snapshotFrom(inputsOf(live), inputs));
  expect(findings.filter(({ code }) => code === 'field-kept').map(({ message }) => message)).toEqual(errors);
});
