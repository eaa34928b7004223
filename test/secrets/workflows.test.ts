import { describe, expect, test } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { Site } from '../cluster-api/site.js';
import { exampleFiles } from '../support/operator.js';
import { siteFiles } from './site.js';

const SOUND = `name: edge
global_timeout: 6000
tasks:
  - name: install
    worker: {{.device_1}}
    actions:
      - name: stream
        image: registry.example/image2disk:1
        timeout: 600
        environment:
          DEST_DISK: {{ index .Hardware.Disks 0 }}
      - name: write
        image: registry.example/writefile:1
        environment:
          DEST_DISK: '{{ formatPartition ( index .Hardware.Disks 0 ) 2 }}'
          CONTENTS: |
            {{- if .Hardware.UserData }}
            hunter2: {{ .Hardware.UserData }}
            {{- end }}
`;

const onDisk = (disk) => SOUND.replace('{{ index .Hardware.Disks 0 }}', disk);

function findingsOf(current, desired) {
  const { findings } = makePlan(inputsFrom(desired).desired, snapshotFrom(inputsFrom(current)));
  expect(JSON.stringify(findings)).not.toContain('hunter2');
  return findings.filter(({ code }) => code.startsWith('workflow-'));
}

const summary = (findings) =>
  findings.map(({ severity, code, message }) => `${severity} ${code}: ${message}`).join('\n');

function plain(templateOverride, disk = '/dev/sda') {
  const withDisk = ({ hardware }) =>
    Object.assign(hardware, { text: hardware.text.replace(/\/dev\/\w+/g, disk) });
  return findingsOf(
    siteFiles(withDisk),
    siteFiles((parts) => [withDisk(parts), Object.assign(parts.machine, { templateOverride })]),
  );
}

describe('a workflow that Tinkerbell would refuse blocks', () => {
  test.each([
    ['not valid YAML at its line 12', SOUND.replace('      - name: write', '     - name: write')],
    ['its line 10 repeats a key', SOUND.replace('timeout: 600\n', '$&        timeout: 1\n')],
    ['it has no name', SOUND.replace('name: edge', 'name:')],
    ['a name of over 199 bytes', SOUND.replace('name: edge', `name: ${'é'.repeat(100)}`)],
    ['it has no task', 'name: edge\ntasks: []\n'],
    ['its top level', 'hunter2'],
    ['has no worker', SOUND.replace('{{.device_1}}', '""')],
    ['repeats the name "stream"', SOUND.replace('name: write', 'name: stream')],
    ['repeats the name "install"', `${SOUND}  - { name: install, worker: a }\n`],
    ['"write" has no valid image name', SOUND.replace('writefile', 'WriteFile')],
    ['timeout: expected a number of seconds', SOUND.replace('timeout: 600\n', 'timeout: 10m\n')],
    ['actions[0].command', SOUND.replace('timeout: 600\n', 'command: hunter2\n')],
    ['never closed', `${SOUND}            {{ .a\n`],
    ['{{ end }}', SOUND.replace('{{- end }}', '')],
  ])('%s', (fault, text) => {
    const [finding, ...others] = plain(text);
    expect([finding.severity, finding.code, others]).toEqual(['error', 'workflow-invalid', []]);
    expect(finding.message).toContain(fault);
    expect([finding.object, finding.location.file]).toEqual([
      'TinkerbellMachineTemplate/edge-workers',
      'cluster.yaml',
    ]);
  });
});

test.each([
  ['actions', SOUND],
  [
    'branches',
    SOUND.replace(
      '      - name: write\n',
      '{{ if .a }}\n      - { name: x, image: a }\n{{ else }}\n      - { name: x, image: b }\n{{ end }}\n$&',
    ),
  ],
  ['an image that an action names', SOUND.replace('registry.example/writefile', '{{ .registry }}/writefile')],
  [
    'anchors',
    `name: a\nbase: &base { image: a, timeout: 1 }\ntasks: [{ name: b, worker: c, actions: [{ <<: *base, name: d }] }]\n`,
  ],
  ['nulls', SOUND.replace('timeout: 600\n', 'timeout: ~\n        command: null\n')],
  ['no workflow', ''],
])('%s are no fault', (_, text) => expect(plain(text)).toEqual([]));

test.each([
  ['/dev/sda', '/dev/sda', undefined],
  ['/dev/sda12', '/dev/sda', undefined],
  ['/dev/nvme0n1p2', '/dev/nvme0n1', undefined],
  ['/dev/md0', '/dev/sda', undefined],
  ['/dev/sda', '/dev/nvme0n1', '/dev/sda'],
  ['/dev/sdaa', '/dev/sda', '/dev/sdaa'],
  ['"{{ index .Hardware.Disks 0 }}2"', '/dev/sda', undefined],
  ['"{{ index .Hardware.Disks 0 }}2"', '/dev/nvme0n1', '/dev/nvme0n12'],
  ['{{ index .Hardware.Disks 1 }}', '/dev/sda', 'its disk number 2'],
])('writing to %s on a host with %s strays to %s', (device, disk, stray) => {
  const said = summary(plain(onDisk(device), disk));
  if (stray)
    expect(said).toMatch(
      new RegExp(`^error workflow-wrong-disk: .* with the disk ${disk}, .* writes to ${stray}\\. `),
    );
  else expect(said).toBe('');
});

test('an unchanged workflow is checked when hosts are added, and not when none is built', () => {
  const sized = (replicas) =>
    siteFiles(({ objects, machine }) => {
      machine.templateOverride = onDisk('/dev/sdz');
      objects.find(({ kind }) => kind === 'MachineDeployment').spec.replicas = replicas;
    });
  expect(summary(findingsOf(sized(2), sized(3)))).toContain('workflow-wrong-disk');
  expect(findingsOf(sized(2), sized(1))).toEqual([]);
});

test("EKS Anywhere's template configs are checked", () => {
  const current = exampleFiles('upgrade/current');
  const using = (text) => {
    const objects = parseAllDocuments(current[0].text).map((document) => document.toJS());
    const machine = objects.findLast(({ kind }) => kind === 'TinkerbellMachineConfig');
    machine.spec.templateRef = { kind: 'TinkerbellTemplateConfig', name: 'own' };
    const template = parse(text.replace(/: (\{\{.*\}\})$/gm, ': "$1"'));
    objects.push({
      ...machine,
      kind: 'TinkerbellTemplateConfig',
      metadata: { name: 'own' },
      spec: { template },
    });
    return summary(
      findingsOf(current, [
        { file: 'a.yaml', text: objects.map((each) => stringify(each)).join('---\n') },
        current[1],
      ]),
    );
  };
  expect(using(SOUND)).toBe('');
  expect(using(SOUND.replace('name: write', 'name: stream'))).toMatch(
    /workflow-invalid.*TinkerbellTemplateConfig\/own/,
  );
  expect(using(onDisk('/dev/sdz'))).toContain('workflow-wrong-disk');
});

test("a topology's workflow is checked as its patches leave it", () => {
  const patchedBy = (source) =>
    new Site('cluster-class').edit((site) => {
      site.objects = JSON.parse(
        JSON.stringify(site.objects).replaceAll('DockerMachineTemplate', 'TinkerbellMachineTemplate'),
      );
      const { jsonPatches } = site.get('ClusterClass').spec.patches[0].definitions[0];
      jsonPatches.push({ op: 'add', path: '/spec/template/spec/templateOverride', ...source });
    }).files;
  const using = (source) => summary(findingsOf(patchedBy({ value: SOUND }), patchedBy(source)));
  expect(using({ value: SOUND.replace('6000', '7000') })).toBe('');
  expect(using({ value: 'name: a' })).toMatch(/^error workflow-invalid.*standard-general.*no task/);
  expect(using({ valueFrom: { template: '{{ .workerImage | b64dec }}' } })).toMatch(
    /^info workflow-unchecked/,
  );
});
