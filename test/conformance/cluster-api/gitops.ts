// Flux writes the specs, by server-side apply, when refit says that it is safe to merge.
import { SECOND } from '../../../src/support/duration.js';
import { edited } from '../files.js';
import type { Scenario } from '../scenario.js';
import type { Stage } from '../stage.js';
import {
  controlPlane,
  entry,
  kubeadm,
  reorderedApiArgs,
  theTopology,
  upgrade,
  web,
  webMachines,
} from './edits.js';
import { plain, topology } from './starts.js';
import { inBothVersions, inVersion } from './versions.js';

const RANGE = {
  'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size': '2',
  'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size': '5',
};
const RESET = { findings: ['replicas-reset'] };

async function editAndRevert(stage: Stage): Promise<void> {
  const { files } = stage.site;
  await stage.write(edited(files, controlPlane({ 'remediation.maxRetry': 3 })));
  await stage.write(files);
}

const eitherVersion: Scenario[] = [
  {
    name: 'Flux merges an upgrade',
    start: { ...plain(), flux: true },
    acts: [
      { name: 'unchanged files', byHand: true, expect: {} },
      { edit: upgrade('v1.34.2'), expect: { gone: ['cp-1', 'w-1'] } },
    ],
  },
  {
    name: "Flux takes out a group's replicas",
    start: { ...plain({ web: 2 }), flux: true },
    acts: [
      { edit: web({ replicas: undefined }), expect: { ...RESET, gone: ['web'], sizes: { web: 1 } } },
      { edit: web({ replicas: 1 }), byHand: true, expect: {} },
      {
        name: "in an autoscaler's range",
        edit: [web({ replicas: undefined }), { MachineDeployment: { 'metadata.annotations': RANGE } }],
        expect: { ...RESET, sizes: { web: 2 } },
      },
    ],
  },
];

const v1beta2: Scenario[] = [
  {
    name: "Flux takes out a control plane's replicas, and reorders its arguments",
    start: { ...plain({ controlPlane: 3, web: 0 }), flux: true },
    acts: [
      {
        edit: controlPlane({ replicas: undefined }),
        expect: { ...RESET, gone: [['cp-2', 'cp-3']], sizes: { 'control-plane': 1 } },
      },
      { edit: kubeadm(reorderedApiArgs), expect: { gone: ['cp-1'] } },
    ],
  },
  {
    name: 'Flux merges edits to a topology',
    start: { ...topology({ web: 2 }), flux: true },
    acts: [
      { edit: entry(0, { replicas: undefined }), expect: { gone: ['web'], sizes: { web: 1 } } },
      { edit: theTopology({ version: 'v1.33.6' }), expect: { gone: ['control-plane', 'web'] } },
    ],
  },
  {
    name: 'a held control plane that is written and ends as it was',
    start: { ...plain(), flux: true },
    acts: [
      {
        edit: webMachines({ version: 'v1.33.6' }),
        faults: [{ at: 'held', do: editAndRevert }],
        expect: { gone: ['web'] },
      },
    ],
  },
  {
    name: 'a merge that arrives after the timeout drains nothing',
    start: { ...plain(), flux: true },
    acts: [
      { edit: webMachines({ version: 'v1.33.6' }), mergeTimeout: 5 * SECOND, expect: { outcome: 'parked' } },
      {
        resume: true,
        faults: [
          { do: (stage) => stage.write() },
          { do: ({ site }) => site.clock.sleep(site.pace.unattended) },
        ],
        expect: { gone: ['web'] },
      },
    ],
  },
];

export const gitOpsScenarios = [...inBothVersions(eitherVersion), ...inVersion('v1beta2', v1beta2)];
