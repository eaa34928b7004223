import { SECOND } from '../../../src/support/duration.js';
import { withoutHost } from '../files.js';
import { killedAt, rolls, type Scenario, through, times } from '../scenario.js';
import { BOTH_REIMAGED, CONTROL_PLANE_REIMAGED, WEB_REIMAGED } from './outcomes.js';
import {
  CONTROL_PLANE,
  clusterNameOf,
  IMAGE_PER_GROUP,
  image,
  imageOf,
  lab,
  newImage,
  strategy,
  upgrade,
  WEB,
} from './starts.js';

const reimages = (count: number, peak: number, floor: number) => ({
  ...WEB_REIMAGED,
  ...rolls(count, peak, floor),
});

const QUICK_HEALTH_CHECK = { Cluster: { 'spec.machineHealthCheck.unhealthyMachineTimeout': '20s' } };

function namedScaleDown(): Scenario {
  const start = lab({ web: 3, spares: 0 });
  const host = `${clusterNameOf(start)}-web-2`;
  return {
    name: 'a scale-down that names its host',
    start,
    acts: [
      {
        edit: [{ Cluster: { [`${WEB}.count`]: 2 } }, withoutHost(host)],
        expect: { gone: [host], sizes: { web: 2 } },
      },
    ],
  };
}

export const pacing: Scenario[] = [
  {
    name: 'a replace of one worker',
    start: lab({ web: 2 }),
    acts: [{ replace: ['web'], expect: { gone: ['web'], bounds: { web: { peak: 2, floor: 1 } } } }],
  },
  {
    name: 'a surge of 1, of 2 and of 0',
    start: lab({ web: 2, spares: 2 }, IMAGE_PER_GROUP),
    acts: [
      { edit: imageOf('web', 'b'), expect: reimages(2, 3, 2) },
      {
        edit: [imageOf('web', 'c'), strategy(WEB, { maxSurge: 2, maxUnavailable: 0 })],
        expect: reimages(2, 4, 2),
      },
      {
        edit: [imageOf('web', 'd'), strategy(WEB, { maxSurge: 0, maxUnavailable: 1 })],
        expect: reimages(2, 2, 1),
      },
    ],
  },
  {
    name: 'a control plane of three, with no surge',
    start: lab({ cp: 3, web: 0, spares: 0 }, [IMAGE_PER_GROUP, strategy(CONTROL_PLANE, { maxSurge: 0 })]),
    acts: [
      {
        edit: imageOf('cp', 'b'),
        expect: {
          ...CONTROL_PLANE_REIMAGED,
          gone: times(3, 'control-plane'),
          bounds: { 'control-plane': { peak: 3, floor: 2 } },
        },
      },
    ],
  },
  {
    name: 'two minor versions, and then growth',
    start: lab({ web: 1, spares: 2 }),
    acts: [
      {
        edit: [
          upgrade('1.35'),
          { Cluster: { [`${WEB}.count`]: 2 } },
          {
            'Policy/site': {
              apiVersion: 'refit.dev/v1',
              kind: 'Policy',
              metadata: { name: 'site' },
              spec: { hopImages: [{ kubernetesVersion: '1.34', osImageURL: image('1.34') }] },
            },
          },
        ],
        expect: { ...BOTH_REIMAGED, gone: [...BOTH_REIMAGED.gone, ...BOTH_REIMAGED.gone], sizes: { web: 2 } },
      },
    ],
  },
  {
    name: 'a run that is parked and resumed',
    start: lab({ web: 2 }, IMAGE_PER_GROUP),
    acts: [
      {
        edit: imageOf('web', 'b'),
        faults: [{ at: { group: 'web', event: 'drained' }, do: 'park' }],
        expect: { outcome: 'parked', ...reimages(1, 3, 2) },
      },
      { resume: true, expect: { gone: ['web'] } },
    ],
  },
  {
    name: 'a run that is killed in each phase of an upgrade',
    start: lab(),
    acts: [
      {
        edit: upgrade('1.34'),
        faults: killedAt(
          'braked',
          'held',
          'spec written',
          'released',
          ...through('control-plane'),
          ...through('web'),
        ),
        expect: BOTH_REIMAGED,
      },
    ],
  },
  namedScaleDown(),
  {
    name: "a workers' image that never joins, and its revert",
    start: lab({ web: 1 }, IMAGE_PER_GROUP),
    acts: [
      {
        edit: imageOf('web', 'bad'),
        faults: [{ do: { breakImage: image('1.33', 'bad') } }],
        expect: { outcome: 'halted', rotated: WEB_REIMAGED.rotated },
      },
      { edit: imageOf('web', 'a'), expect: { ...WEB_REIMAGED, gone: ['web', 'web'] } },
    ],
  },
  {
    name: "a control plane's image that never joins, and its revert",
    start: lab({ cp: 3, web: 0 }, IMAGE_PER_GROUP),
    acts: [
      {
        edit: imageOf('cp', 'bad'),
        faults: [{ do: { breakImage: image('1.33', 'bad') } }],
        expect: { outcome: 'halted', rotated: CONTROL_PLANE_REIMAGED.rotated },
      },
      { edit: imageOf('cp', 'a'), expect: { ...CONTROL_PLANE_REIMAGED, gone: times(4, 'control-plane') } },
    ],
  },
  {
    name: 'a worker dies in the middle of a rollout',
    start: lab({ web: 2 }, [IMAGE_PER_GROUP, QUICK_HEALTH_CHECK]),
    acts: [
      {
        edit: imageOf('web', 'b'),
        faults: [{ at: { group: 'web', event: 'drained' }, do: { silenceNode: 'web' } }],
        expect: { ...WEB_REIMAGED, gone: ['web', 'web'] },
      },
    ],
  },
  {
    name: 'a control-plane node fails while another waits at its brake',
    start: lab({ cp: 3, web: 0 }, [IMAGE_PER_GROUP, QUICK_HEALTH_CHECK]),
    acts: [
      {
        edit: imageOf('cp', 'b'),
        faults: [{ at: { group: 'control-plane', event: 'marked' }, do: { failNode: 'control-plane' } }],
        expect: { ...CONTROL_PLANE_REIMAGED, gone: times(3, 'control-plane') },
      },
    ],
  },
  {
    name: 'Flux merges an upgrade',
    start: { ...lab(), flux: true },
    acts: [{ edit: upgrade('1.34'), expect: BOTH_REIMAGED }],
  },
  {
    name: 'a merge that comes after the timeout drains nothing',
    start: { ...lab(), flux: true },
    acts: [
      { edit: newImage('b'), mergeTimeout: 10 * SECOND, expect: { outcome: 'parked' } },
      {
        resume: true,
        faults: [{ do: (stage) => stage.write() }, { do: ({ site }) => site.settle() }],
        expect: BOTH_REIMAGED,
      },
    ],
  },
  {
    name: 'a pass that the controller never finishes halts the run, and the revert runs',
    start: lab({ web: 1 }, IMAGE_PER_GROUP),
    acts: [
      {
        edit: imageOf('web', 'refused'),
        faults: [{ do: ({ site }) => site.faults.failEksaPass(image('1.33', 'refused'), 'before-writing') }],
        expect: { outcome: 'halted', message: /controller/ },
      },
      { edit: imageOf('web', 'a'), expect: {} },
    ],
  },
];
