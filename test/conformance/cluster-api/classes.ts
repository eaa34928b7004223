// Which edits replace the machines of a cluster with a ClusterClass, and which stall its topology.
import { expect } from 'vitest';
import { type Edit, edited } from '../files.js';
import type { Act, Scenario } from '../scenario.js';
import type { Stage } from '../stage.js';
import {
  bootstrap,
  copy,
  define,
  echo,
  entry,
  fromVariable,
  give,
  nodeImage,
  noPatch,
  optional,
  patch,
  reorderedKubeletArgs,
  theClass,
  theTopology,
  workerClass,
} from './edits.js';
import { topology } from './starts.js';
import { inBothVersions, inVersion } from './versions.js';

const NEW_BOOTSTRAP = { gone: ['web'], rotated: ['web/bootstrap'] };
const NEW_MACHINES = { gone: ['web'], rotated: ['web/infrastructure'] };
const NO_PARENT = patch('bootstrap', 'ntp/enabled', { value: true });
const VERBOSE = bootstrap({ verbosity: 5 });
const MAYBE = { possible: ['web'] };
const imageVariable = [
  define('image', { type: 'string', default: 'node:1' }),
  patch('machines', 'customImage', fromVariable('image')),
];

/** A client-side apply of the unchanged files drops the stored default, and the new one then replaces the worker. */
async function expectKubectlToRoll(stage: Stage): Promise<void> {
  await stage.write();
  await stage.site.settle();
  expect(stage.site.log.drained).toHaveLength(1);
}

/** The plan blocks it, the server takes it, the topology stops, and undoing it replaces nothing. */
const stalls = (name: string, edit: Edit, undo: Edit = noPatch, blocked = 'patch-fails'): Act[] => [
  { name, edit, byHand: true, expect: { blocked, stall: 'ReconcileFailed' } },
  { name: `${name}, undone`, edit: undo, byHand: true, expect: { findings: ['topology-stalled'] } },
];

const eitherVersion: Scenario[] = [
  {
    name: "edits to a class's templates",
    start: topology({ web: 1 }),
    acts: [
      {
        name: 'a bootstrap template',
        edit: bootstrap({ preKubeadmCommands: ['true'] }),
        expect: NEW_BOOTSTRAP,
      },
      {
        name: 'a machine template',
        edit: nodeImage('general', 'node:2'),
        expect: NEW_MACHINES,
      },
      {
        name: "a template's labels",
        edit: { KubeadmConfigTemplate: { 'spec.template.metadata.labels.rack': 'a' } },
        expect: NEW_BOOTSTRAP,
      },
      {
        name: "the control plane's template",
        edit: {
          KubeadmControlPlaneTemplate: {
            'spec.template.spec.kubeadmConfigSpec.preKubeadmCommands': ['true'],
          },
        },
        expect: { gone: ['control-plane'] },
      },
    ],
  },
  {
    name: 'patches and variables',
    start: topology({ web: 1 }),
    acts: [
      { name: 'a patch that changes nothing', edit: imageVariable, expect: {} },
      { name: 'a new value', edit: give('image', 'node:2'), expect: NEW_MACHINES },
      {
        name: 'the same value, from a patch',
        edit: patch('machines', 'customImage', { value: 'node:2' }),
        expect: {},
      },
      {
        name: 'another value in the patch',
        edit: patch('machines', 'customImage', { value: 'node:3' }),
        expect: NEW_MACHINES,
      },
    ],
  },
  {
    name: 'a topology that is upgraded and resized',
    start: topology({ web: 1, batch: 1 }),
    acts: [
      {
        name: 'groups follow the control plane in list order',
        edit: theTopology({ version: 'v1.34.2' }),
        expect: { gone: ['control-plane', 'web', 'batch'] },
      },
      {
        name: 'one group goes and one grows',
        edit: theTopology({ 'workers.machineDeployments': [{ name: 'web', class: 'general', replicas: 2 }] }),
        expect: { gone: ['batch'], sizes: { web: 2, batch: 0 } },
      },
    ],
  },
  {
    name: 'edits that stall a topology',
    start: topology({ web: 1 }, define('level', { type: 'integer' })),
    acts: [
      ...stalls('a patch with no parent', NO_PARENT),
      ...stalls('a patch that removes nothing', patch('bootstrap', 'verbosity', { op: 'remove' })),
      ...stalls(
        'a patch that copies an unset variable',
        patch('bootstrap', 'verbosity', fromVariable('level')),
      ),
      ...stalls(
        'a patch to an immutable field',
        patch('controlPlane', 'kubeadmConfigSpec/clusterConfiguration/certificatesDir', { value: '/pki' }),
        noPatch,
        'immutable-field',
      ),
      ...stalls(
        'an even control plane',
        theTopology({ 'controlPlane.replicas': 2 }),
        theTopology({ 'controlPlane.replicas': 1 }),
        'replicas-invalid',
      ),
      {
        name: 'and once more',
        edit: NO_PARENT,
        byHand: true,
        expect: { blocked: 'patch-fails', stall: 'ReconcileFailed' },
      },
      { name: 'undone by refit', edit: noPatch, expect: {} },
    ],
  },
  {
    name: 'edits to a class or a topology that the server refuses',
    start: topology({ web: 0 }, define('size', { type: 'string', enum: ['small'] })),
    acts: [
      {
        name: 'a skipped minor',
        edit: theTopology({ version: 'v1.35.0' }),
        expect: { blocked: 'version-skips-minor', refused: true },
      },
      {
        name: 'a lower version',
        edit: theTopology({ version: 'v1.33.4' }),
        expect: { blocked: 'version-downgrade', refused: true },
      },
      {
        name: 'an unknown worker class',
        edit: entry(0, { class: 'gpu' }),
        expect: { blocked: 'topology-invalid', refused: true },
      },
      {
        name: 'a worker class that is in use',
        edit: workerClass({ class: 'other' }),
        expect: { blocked: 'class-in-use', refused: true },
      },
      {
        name: 'an undefined variable',
        edit: give('colour', 'red'),
        expect: { blocked: 'variable-unknown', refused: true },
      },
      {
        name: 'a value outside its schema',
        edit: give('size', 'large'),
        expect: { blocked: 'variable-invalid', refused: true },
      },
      {
        name: 'a patch that copies one label',
        edit: patch('machines', 'customImage', fromVariable('builtin.cluster.metadata.labels.image')),
        expect: { blocked: 'class-invalid', refused: 'upstream' },
      },
      {
        name: 'a patch that copies one item of a built-in list',
        edit: patch('machines', 'customImage', fromVariable('builtin.cluster.network.pods[0]')),
        expect: { blocked: 'class-invalid', refused: 'upstream' },
      },
      {
        name: 'a patch of an undefined variable',
        edit: patch('machines', 'customImage', fromVariable('image')),
        expect: { blocked: 'class-invalid', refused: 'upstream' },
      },
    ],
  },
];

const v1beta2: Scenario[] = [
  {
    name: 'a class that is renamed and rebased',
    start: topology({ web: 1 }),
    acts: [
      {
        name: 'a template under a new name',
        edit: [
          copy('DockerMachineTemplate/general', 'general-2'),
          workerClass({ 'infrastructure.templateRef.name': 'general-2' }),
        ],
        expect: {},
      },
      { name: 'arguments in another order', edit: bootstrap(reorderedKubeletArgs), expect: NEW_BOOTSTRAP },
      {
        name: 'an equal class',
        edit: [copy('ClusterClass/standard', 'next'), theTopology({ 'classRef.name': 'next' })],
        expect: {},
      },
    ],
  },
  {
    name: 'Go templates and conditions',
    start: topology({ web: 1 }, [
      define('word', { type: 'string' }),
      give('word', 'one'),
      echo('{{ .word }}'),
    ]),
    acts: [
      {
        name: 'a variable that a template reads',
        edit: give('word', 'two'),
        expect: NEW_BOOTSTRAP,
      },
      { name: 'other text with the same result', edit: echo('{{ .word | lower }}'), expect: {} },
      {
        name: 'a condition that is false',
        edit: theClass({ 'patches.0.enabledIf': '{{ eq .word "one" }}' }),
        expect: NEW_BOOTSTRAP,
      },
      {
        name: 'a condition whose "true" is quoted',
        edit: theClass({ 'patches.0.enabledIf': '{{ eq .word "two" | quote }}' }),
        expect: {},
      },
      ...stalls('a text compared with a number', echo('{{ eq .word 3 }}')),
      {
        name: 'an action with no end',
        edit: echo('{{ if .word }}'),
        expect: { blocked: 'class-invalid', refused: 'upstream' },
      },
    ],
  },
  {
    name: 'Go templates that write what was there',
    start: topology({ web: 1 }, [
      define('size', { type: 'integer', default: 1000000 }),
      bootstrap({ postKubeadmCommands: ['echo 1e+06 <no value> 1.33 a,b'] }),
    ]),
    acts: [
      {
        edit: echo(
          '{{ .size }} {{ .unset.field }} {{ with semver .builtin.machineDeployment.version }}{{ .Major }}.{{ .Minor }}{{ end }} {{ list `b` `a` | sortAlpha | join `,` }}',
        ),
        expect: {},
      },
    ],
  },
  {
    name: 'a Go template that refit cannot evaluate',
    start: topology({ web: 1 }, [
      define('word', { type: 'string' }),
      give('word', 'one'),
      echo('{{ camelcase .word }}'),
    ]),
    acts: [{ edit: give('word', 'two'), expect: { ...NEW_BOOTSTRAP, ...MAYBE } }],
  },
  {
    name: "a patch that reads the Cluster's label",
    start: topology({ web: 1 }, [
      { Cluster: { 'metadata.labels.rack': 'a' } },
      echo('{{ .builtin.cluster.metadata.labels.rack }}'),
    ]),
    acts: [{ edit: { Cluster: { 'metadata.labels.rack': 'b' } }, expect: NEW_BOOTSTRAP }],
  },
  {
    name: "a patch that reads a group's labels and size",
    start: topology({ web: 1 }, [
      workerClass({ 'metadata.labels.rack': 'a' }),
      echo('{{ .builtin.machineDeployment.metadata.labels.rack }} {{ .builtin.machineDeployment.replicas }}'),
    ]),
    acts: [
      {
        name: "the worker class's label",
        edit: workerClass({ 'metadata.labels.rack': 'b' }),
        expect: NEW_BOOTSTRAP,
      },
      {
        name: 'its size',
        edit: entry(0, { replicas: 2 }),
        expect: { ...NEW_BOOTSTRAP, sizes: { web: 2 } },
      },
    ],
  },
  {
    name: "a patch that reads the machine template's name",
    start: topology({ web: 1 }, echo('{{ .builtin.machineDeployment.infrastructureRef.name }}')),
    acts: [
      {
        edit: nodeImage('general', 'node:2'),
        expect: { gone: ['web'], rotated: ['web/infrastructure', 'web/bootstrap'] },
      },
    ],
  },
  {
    name: "a patch that reads all of the Cluster's annotations, and so refit's record of fields",
    start: topology({ web: 1 }, [
      { Cluster: { 'metadata.annotations.team': 'shop' } },
      patch('machines', 'notes', fromVariable('builtin.cluster.metadata.annotations')),
    ]),
    acts: [
      {
        edit: entry(0, { minReadySeconds: 1 }),
        expect: { ...NEW_MACHINES, findings: ['record-read-by-patch'] },
      },
    ],
  },
  {
    name: "a variable's new default",
    start: topology({ web: 1 }, [
      imageVariable,
      theClass({
        variables: [
          optional('image', { type: 'string', default: 'node:1' }),
          optional('word', { type: 'string' }),
        ],
      }),
      give('word', 'one'),
    ]),
    acts: [
      {
        name: 'reaches no existing Cluster',
        edit: theClass({ 'variables.0.schema.openAPIV3Schema.default': 'node:2' }),
        expect: {},
      },
      {
        name: 'until kubectl applies it, as the plan says',
        expect: { findings: ['default-not-followed'], also: expectKubectlToRoll },
      },
    ],
  },
  {
    name: "a class's template that somebody edits in the cluster",
    start: topology({ web: 1 }),
    acts: [
      {
        name: 'rolls with the next write of the Cluster',
        faults: [{ do: (stage) => stage.write(edited(stage.files, VERBOSE)) }],
        edit: [VERBOSE, entry(0, { minReadySeconds: 1 })],
        expect: { ...NEW_BOOTSTRAP, ...MAYBE, findings: ['template-not-rendered'] },
      },
    ],
  },
  {
    name: 'a patch whose failure hides behind a condition',
    start: topology({ web: 1 }, [define('word', { type: 'string' }), give('word', 'one')]),
    acts: [
      {
        name: "halts the run with the controller's reason",
        edit: patch('bootstrap', 'ntp/enabled', { value: true }, '{{ ne (camelcase .word) "" }}'),
        expect: { ...MAYBE, outcome: 'halted', message: /ReconcileFailed/, stall: 'ReconcileFailed' },
      },
      { name: 'and is undone', edit: noPatch, expect: {} },
    ],
  },
  {
    name: 'a chained upgrade',
    start: topology({ web: 1 }, [
      theClass({ kubernetesVersions: ['v1.31.1', 'v1.32.1', 'v1.32.4', 'v1.33.5'] }),
      theTopology({ version: 'v1.31.1' }),
    ]),
    acts: [
      {
        name: 'stays at the hop in which it is parked',
        edit: theTopology({ version: 'v1.33.5' }),
        faults: [{ at: { group: 'control-plane', event: 'drained' }, do: 'park' }],
        expect: { outcome: 'parked', gone: ['control-plane'], findings: ['chained-upgrade'] },
      },
      { name: 'and replaces the workers once', resume: true, expect: { gone: ['control-plane', 'web'] } },
    ],
  },
  {
    name: 'a deferred upgrade',
    start: topology({ web: 1 }),
    acts: [
      {
        edit: [
          theTopology({ version: 'v1.33.6' }),
          entry(0, { metadata: { annotations: { 'topology.cluster.x-k8s.io/defer-upgrade': '' } } }),
        ],
        expect: { gone: ['control-plane'] },
      },
      { edit: entry(0, { metadata: undefined }), expect: { gone: ['web'] } },
    ],
  },
];

export const classScenarios = [...inBothVersions(eitherVersion), ...inVersion('v1beta2', v1beta2)];
