// Strategies, and runs that are stopped and carried on.
import { expect } from 'vitest';
import { Kind } from '../../../src/kube/kinds.js';
import { refTo } from '../../../src/kube/objects.js';
import { HOME_NAMESPACE } from '../../../src/model/plan-marks.js';
import { marksIn } from '../../support/operator.js';
import { type Edit, edited, withoutHost } from '../files.js';
import { killedAt, rolls, type Scenario, through, times } from '../scenario.js';
import type { Stage } from '../stage.js';
import {
  controlPlane,
  copy,
  entry,
  image,
  nodeImage,
  strategy,
  theTopology,
  upgrade,
  web,
  webMachines,
} from './edits.js';
import { plain, topology } from './starts.js';
import { inBothVersions, inVersion } from './versions.js';

const NEXT = webMachines({ version: 'v1.33.6' });

const policy = (spec: object): Edit => ({
  'Policy/site': {
    apiVersion: 'refit.dev/v1',
    kind: 'Policy',
    metadata: { name: 'site', namespace: undefined },
    spec,
  },
});

/** A second group of two, which draws on the same hosts. */
const batch: Edit = [
  copy('MachineDeployment/web', 'batch'),
  {
    'MachineDeployment/batch': {
      'spec.selector.matchLabels.pool': 'batch',
      'spec.template.metadata.labels.pool': 'batch',
    },
  },
];

async function deleteJournals({ site: { api } }: Stage): Promise<void> {
  const journals = await api.list(Kind.configMap, { namespace: HOME_NAMESPACE });
  expect(journals).not.toEqual([]);
  for (const journal of journals) await api.write({ verb: 'delete', ref: refTo(journal) });
}

const eitherVersion: Scenario[] = [
  {
    name: 'a surge of 1, of 2 and of 0',
    start: plain({ web: 2, spares: 2 }),
    acts: [
      { edit: NEXT, expect: rolls(2, 3, 2) },
      { edit: [web(strategy(2, 0)), webMachines({ version: 'v1.33.7' })], expect: rolls(2, 4, 2) },
      { edit: [web(strategy(0, 1)), webMachines({ version: 'v1.33.8' })], expect: rolls(2, 2, 1) },
    ],
  },
  {
    name: 'a control plane of three, with no surge',
    start: plain({ controlPlane: 3, web: 0 }, controlPlane(strategy(0))),
    acts: [
      {
        edit: controlPlane({ version: 'v1.33.6' }),
        expect: { gone: ['cp-1', 'cp-2', 'cp-3'], bounds: { 'control-plane': { peak: 3, floor: 2 } } },
      },
    ],
  },
  {
    name: 'OnDelete',
    start: plain({ web: 2 }, web({ 'rollout.strategy.type': 'OnDelete' })),
    acts: [{ edit: NEXT, expect: rolls(2, 2, 1) }],
  },
  {
    name: 'a run that is parked and resumed',
    start: plain({ web: 3 }),
    acts: [
      {
        edit: image('web', '24.04'),
        faults: [{ at: { group: 'web', event: 'drained' }, do: 'park' }],
        expect: { outcome: 'parked', rotated: ['web/infrastructure'], ...rolls(1, 4, 3) },
      },
      { resume: true, expect: rolls(2, 4, 3) },
    ],
  },
  {
    name: 'a run that is killed in each phase of an upgrade',
    start: plain(),
    acts: [
      {
        edit: upgrade('v1.34.2'),
        faults: killedAt('braked', 'held', 'spec written', 'released', 'brake lifted', ...through('web')),
        expect: { gone: ['cp-1', 'w-1'] },
      },
    ],
  },
  {
    name: 'a scale-down that names its host',
    start: plain({ web: 3, spares: 0 }),
    acts: [
      { edit: [web({ replicas: 2 }), withoutHost('w-2')], expect: { gone: ['w-2'], sizes: { web: 2 } } },
    ],
  },
];

const v1beta2: Scenario[] = [
  {
    name: "a run that is killed in each phase of a topology's upgrade",
    start: topology({ web: 1 }),
    acts: [
      {
        edit: theTopology({ version: 'v1.34.2' }),
        faults: killedAt(
          'held',
          'spec written',
          ...through('control-plane'),
          { group: 'control-plane', event: 'gone' },
          { group: 'web', event: 'marked' },
        ),
        expect: { gone: ['control-plane', 'web'] },
      },
    ],
  },
  {
    name: 'a surge of 2 and of 0 under a class',
    start: topology({ web: 2 }),
    acts: [
      {
        edit: [entry(0, strategy(2, 0)), nodeImage('general', 'node:2')],
        expect: { ...rolls(2, 4, 2), rotated: ['web/infrastructure'] },
      },
      {
        edit: [entry(0, strategy(0, 1)), nodeImage('general', 'node:3')],
        expect: { ...rolls(2, 2, 1), rotated: ['web/infrastructure'] },
      },
    ],
  },
  {
    name: 'Ctrl-C while a replacement joins starts no further drain',
    start: plain({ web: 2 }),
    acts: [
      {
        edit: NEXT,
        faults: [{ at: { group: 'web', event: 'created' }, do: 'park' }],
        expect: { outcome: 'parked' },
      },
      { resume: true, expect: rolls(2, 3, 2) },
    ],
  },
  {
    name: 'SIGTERM holds the workers, so that no further host is claimed',
    start: plain({ web: 2 }),
    acts: [
      {
        edit: NEXT,
        faults: [{ at: { group: 'web', event: 'created' }, do: 'leave' }],
        expect: {
          outcome: 'interrupted',
          also: async (stage) =>
            expect(marksIn(await stage.objects())).toContain('MachineDeployment/web cluster.x-k8s.io/paused'),
        },
      },
      { resume: true, expect: { gone: times(2, 'web') } },
    ],
  },
  {
    name: 'a hand edit under a park does not roll, even once the journal is gone',
    start: plain({ web: 2 }),
    acts: [
      {
        edit: NEXT,
        faults: [{ at: { group: 'web', event: 'drained' }, do: 'park' }],
        expect: { outcome: 'parked', gone: ['web'] },
      },
      {
        resume: true,
        faults: [
          { do: (stage) => stage.write(edited(stage.files, webMachines({ failureDomain: 'rack-2' }))) },
          { do: deleteJournals },
        ],
        expect: { outcome: 'stale' },
      },
    ],
  },
  {
    name: 'a scale-down that a later plan has undone does not run again',
    start: plain({ web: 2 }),
    acts: [
      { edit: web({ replicas: 1 }), expect: { gone: ['web'], sizes: { web: 1 } } },
      { edit: web({ replicas: 2 }), expect: { sizes: { web: 2 } } },
      { resume: 1, expect: { outcome: 'stale' } },
    ],
  },
  {
    name: 'groupOrder finishes one group before the next takes its slot',
    start: plain({ web: 2, spares: 4 }, [batch, policy({ groupOrder: ['web', 'batch'], maxHostsDown: 1 })]),
    acts: [
      {
        edit: { MachineDeployment: { 'spec.template.spec.version': 'v1.33.6' } },
        expect: { gone: ['web', 'web', 'batch', 'batch'] },
      },
    ],
  },
];

export const pacingScenarios = [...inBothVersions(eitherVersion), ...inVersion('v1beta2', v1beta2)];
