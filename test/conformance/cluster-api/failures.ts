// Images that do not work, and nodes that die.
import { expect } from 'vitest';
import { type Act, type Fault, type Scenario, times } from '../scenario.js';
import { controlPlane, healthCheck, image, nodeImage, webMachines } from './edits.js';
import { plain, topology } from './starts.js';
import { inBothVersions, inVersion } from './versions.js';

/** The new host never becomes a node, the run halts, and the old image frees that host and replaces no other. */
function badImage(group: string, template: string, spare: string, fault: Fault['do']): Act[] {
  const rotated = [`${group}/infrastructure`];
  return [
    {
      edit: image(template, '24.04'),
      faults: [{ do: fault }],
      expect: { outcome: 'halted', message: new RegExp(spare), rotated },
    },
    { name: 'the revert', edit: image(template, '22.04'), expect: { rotated, gone: [spare] } },
  ];
}

/** A topology gives the old image a new template, so the revert replaces the healthy Machine too. */
function badImageInClass(group: string, template: string): Act[] {
  const rotated = [`${group}/infrastructure`];
  return [
    {
      edit: nodeImage(template, 'node:2'),
      faults: [{ do: { breakImage: 'node:2' } }],
      expect: { outcome: 'halted', stall: 'no Node', rotated },
    },
    { name: 'the revert', edit: nodeImage(template, 'node:1'), expect: { rotated, gone: times(2, group) } },
  ];
}

const NEVER_JOINS = { breakImage: '24.04' };
const NEVER_READY = ({ site }) => site.faults.breakNetworking('24.04');

const eitherVersion: Scenario[] = [
  {
    name: 'a worker image that never joins',
    start: plain(),
    acts: badImage('web', 'web', 'w-2', NEVER_JOINS),
  },
  {
    name: 'a control-plane image that never joins',
    start: plain({ controlPlane: 3, web: 0 }),
    acts: badImage('control-plane', 'cp', 'cp-4', NEVER_JOINS),
  },
  {
    name: 'a worker that dies in the middle of a rollout',
    start: plain({ web: 3 }, healthCheck('web', { pool: 'web' })),
    acts: [
      {
        edit: webMachines({ version: 'v1.33.6' }),
        faults: [{ at: { group: 'web', event: 'drained' }, do: { silenceNode: 'web' } }],
        expect: { gone: times(3, 'web') },
      },
    ],
  },
];

const v1beta2: Scenario[] = [
  {
    name: 'a worker image whose Node is never ready',
    start: plain(),
    acts: badImage('web', 'web', 'w-2', NEVER_READY),
  },
  {
    name: "a class's worker image that never joins",
    start: topology({ web: 1 }),
    acts: badImageInClass('web', 'general'),
  },
  {
    name: "a class's control-plane image that never joins",
    start: topology({ web: 0 }),
    acts: badImageInClass('control-plane', 'cp'),
  },
  {
    name: "a worker that dies in the middle of a topology's rollout",
    start: topology({ web: 2 }, healthCheck('web', { 'topology.cluster.x-k8s.io/deployment-name': 'web' })),
    acts: [
      {
        edit: nodeImage('general', 'node:2'),
        faults: [{ at: { group: 'web', event: 'drained' }, do: { silenceNode: 'web' } }],
        expect: { gone: times(2, 'web'), rotated: ['web/infrastructure'] },
      },
    ],
  },
  {
    name: 'a BMC that stops answering keeps its host from being drained',
    start: plain(),
    acts: [
      {
        edit: webMachines({ version: 'v1.33.6' }),
        faults: [{ at: { group: 'web', event: 'created' }, do: { killBmc: 'w-1' } }],
        expect: {
          outcome: 'halted',
          message: /BMC/,
          also: ({ site }) => expect(site.log.drained).toEqual([]),
        },
      },
      { resume: true, faults: [{ do: 'repair' }], expect: { gone: ['w-1'] } },
    ],
  },
  {
    name: 'a controller keeps deleting new Machines before they join',
    start: plain(),
    acts: [
      {
        edit: webMachines({ version: 'v1.33.6' }),
        faults: [{ do: ({ site }) => site.faults.rewriteMachineSets() }],
        expect: { outcome: 'halted', message: /Failure domain/, wipesAtMost: 2 },
      },
    ],
  },
  {
    name: 'a dead worker goes first, with no health check',
    start: plain({ web: 2 }),
    acts: [
      {
        edit: webMachines({ version: 'v1.33.6' }),
        faults: [{ do: { silenceNode: 'w-2' } }],
        expect: { gone: ['w-2', 'w-1'] },
      },
    ],
  },
  {
    name: 'a control-plane node fails while another waits at its brake',
    start: plain({ controlPlane: 3, web: 0 }, healthCheck('cp', { 'cluster.x-k8s.io/control-plane': '' })),
    acts: [
      {
        edit: controlPlane({ version: 'v1.33.6' }),
        faults: [{ at: { group: 'control-plane', event: 'marked' }, do: { failNode: 'control-plane' } }],
        expect: { gone: ['cp-1', 'cp-3', 'cp-2'] },
      },
    ],
  },
];

export const failureScenarios = [...inBothVersions(eitherVersion), ...inVersion('v1beta2', v1beta2)];
