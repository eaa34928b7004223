// One act for each way in which random edits showed refit and Cluster API's controllers to differ.
import { atTime, bootstrap, controlPlane, copy, kubeadm, web, webMachines } from '../cluster-api/edits.js';
import { plain, topology, writtenIn } from '../cluster-api/starts.js';
import type { Scenario } from '../scenario.js';

const DAY = 86_400;
const rolloutAfter = (time?: string) =>
  [controlPlane, web].map((group) => group({ rollout: time && { after: time } }));
const LABELS = 'machineTemplate.metadata.labels';
const FROM_FIELD = {
  name: 'POD',
  valueFrom: { fieldRef: { apiVersion: 'one', fieldPath: 'metadata.name' } },
};

export const foundInClusterApi: Scenario[] = [
  {
    name: 'edits that look as if they replaced machines',
    start: { ...plain(), clusterApi: 'v1beta2' },
    acts: [
      {
        name: 'a rollout time from before they were built',
        edit: atTime(-400 * DAY, rolloutAfter),
        byHand: true,
        expect: {},
      },
      { name: 'no rollout time', edit: rolloutAfter(), byHand: true, expect: {} },
      {
        name: "a provider id in the workers' template",
        edit: webMachines({ providerID: 'none' }),
        byHand: true,
        expect: {},
      },
      {
        name: 'the feature gate that the controller adds, written out',
        edit: kubeadm({ 'clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode': true }),
        byHand: true,
        expect: { possible: ['control-plane'] },
      },
    ],
  },
  {
    name: 'a v1beta1 template that says nothing, for controllers that store v1beta2',
    start: { ...writtenIn('v1beta1')(plain()), clusterApi: 'v1beta2' },
    acts: [
      {
        edit: [
          bootstrap({ joinConfiguration: undefined }),
          copy('KubeadmConfigTemplate/web', 'empty'),
          { 'KubeadmConfigTemplate/web': null },
          webMachines({ 'bootstrap.configRef.name': 'empty' }),
        ],
        expect: { gone: ['web'], rotated: ['web/bootstrap'] },
      },
    ],
  },
  {
    name: 'a v1beta1 file with a bad value in a field that v1beta2 has dropped',
    start: { ...writtenIn('v1beta1')(plain({ web: 0 })), clusterApi: 'v1beta2' },
    acts: [{ edit: kubeadm({ 'joinConfiguration.kind': 1.5 }), expect: { refused: 'upstream' } }],
  },
  {
    name: "an apiVersion in a pod's field reference",
    start: { ...topology({ web: 0 }), clusterApi: 'v1beta2' },
    acts: [
      {
        edit: bootstrap({ 'clusterConfiguration.scheduler.extraEnvs': [FROM_FIELD] }),
        expect: { rotated: ['web/bootstrap'] },
      },
    ],
  },
  {
    name: 'certificate settings reach kubeadm-config',
    start: { ...plain({ web: 0 }), clusterApi: 'v1beta2' },
    acts: [
      {
        edit: kubeadm({
          'clusterConfiguration.encryptionAlgorithm': 'ECDSA-P384',
          'clusterConfiguration.certificateValidityPeriodDays': 90,
        }),
        expect: { gone: ['control-plane'] },
      },
    ],
  },
  {
    name: 'a section that loses its last member under Flux',
    start: {
      ...plain({ web: 0 }, controlPlane({ [LABELS]: { rack: 'a' } })),
      clusterApi: 'v1beta2',
      flux: true,
    },
    acts: [
      {
        name: 'left empty',
        edit: controlPlane({ [LABELS]: {} }),
        expect: { blocked: 'spec-invalid', refused: 'upstream' },
      },
      {
        name: "a provider's spec, left empty",
        edit: { TinkerbellCluster: { spec: {} } },
        expect: { blocked: 'spec-invalid', refused: 'upstream' },
      },
      { name: 'taken out', edit: controlPlane({ 'machineTemplate.metadata': undefined }), expect: {} },
    ],
  },
];
