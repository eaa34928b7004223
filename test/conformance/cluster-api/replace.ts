// Nodes that are rebuilt with no edit.
import type { Scenario } from '../scenario.js';
import { plain, topology } from './starts.js';

export const replaceScenarios: Scenario[] = [
  {
    name: 'a replace of workers that is killed, parked and resumed',
    start: plain({ web: 3, spares: 0 }),
    acts: [
      {
        replace: ['w-1', 'w-3'],
        faults: [
          { at: { group: 'web', event: 'marked' }, do: 'kill' },
          { at: { group: 'web', event: 'drained' }, do: 'park' },
        ],
        expect: { outcome: 'parked', gone: ['web'], bounds: { web: { peak: 3, floor: 2 } } },
      },
      { resume: true, expect: { gone: ['web'], bounds: { web: { peak: 3, floor: 2 } } } },
    ],
  },
  {
    name: 'a replace in a control plane of three, and of a worker',
    start: plain({ controlPlane: 3 }),
    acts: [
      {
        replace: ['cp-1', 'cp-3', 'w-1'],
        expect: { gone: ['cp-1', 'cp-3', 'w-1'], bounds: { 'control-plane': { peak: 3, floor: 2 } } },
      },
    ],
  },
  {
    name: 'a replace under a class, which its lone control plane would not survive',
    start: { ...topology({ web: 2 }), clusterApi: 'v1beta2' },
    acts: [
      { replace: ['control-plane'], expect: { blocked: 'replace-unsafe' } },
      { replace: ['web'], expect: { gone: ['web'], bounds: { web: { peak: 2, floor: 1 } } } },
    ],
  },
];
