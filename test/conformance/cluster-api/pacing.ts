import { type Scenario, times } from '../scenario.js';
import { plain, topology } from './starts.js';

const upgrade = {
  KubeadmControlPlane: { 'spec.version': 'v1.34.2' },
  MachineDeployment: { 'spec.template.spec.version': 'v1.34.2' },
};
export const pacing: Scenario[] = [
  {
    name: 'an upgrade replaces the control plane, then the workers',
    start: plain({ web: 2 }),
    acts: [
      {
        edit: upgrade,
        expect: { gone: ['cp-1', ...times(2, 'web')], bounds: { web: { peak: 3, floor: 2 } } },
      },
    ],
  },
  {
    name: 'a killed run of a topology upgrade ends as a clean one would',
    start: topology({ web: 1 }),
    acts: [
      {
        edit: { Cluster: { 'spec.topology.version': 'v1.34.2' } },
        faults: [
          { at: 'held', do: 'kill' },
          { at: { group: 'web', event: 'marked' }, do: 'kill' },
        ],
        expect: { gone: ['control-plane', 'web'] },
      },
    ],
  },
  {
    name: 'Flux merges an upgrade',
    start: { ...plain(), flux: true },
    acts: [{ edit: upgrade, expect: { gone: ['cp-1', 'w-1'] } }],
  },
];
