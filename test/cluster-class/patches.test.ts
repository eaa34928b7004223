import { describe, expect, it } from 'vitest';
import { bootstrap, classSpec, set, topology } from '../cluster-api/site.js';
import {
  all,
  clusterMetadata,
  define,
  entry,
  fromTemplate,
  fromVariable,
  give,
  missingParent,
  patching,
  plan,
  planFromFiles,
  rollsOf,
  SCHEDULER,
  workerClass,
} from './site.js';

const WORKERS = { web: 'certain', batch: 'certain' };
const MAYBE_WORKERS = { web: 'possible', batch: 'possible' };
const KUBELET = 'joinConfiguration/nodeRegistration/kubeletExtraArgs';
const level = define('level', { type: 'integer' });
const lastPatch = (site) => classSpec(site).patches.at(-1);
const selector = (site) => lastPatch(site).definitions[0].selector;
const operation = (site) => lastPatch(site).definitions[0].jsonPatches[0];
const findingsOf = ({ findings }) =>
  findings.filter(({ severity }) => severity !== 'info').filter(({ code }) => code !== 'class-reach');

describe('a patch that the controller cannot apply', () => {
  it.each([
    [
      'has no parent',
      missingParent,
      'needs /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/scheduler,',
    ],
    [
      'appends to no list',
      patching('bootstrap', 'postKubeadmCommands/-', { value: 'date' }),
      'needs /spec/template/spec/postKubeadmCommands,',
    ],
    [
      'removes nothing',
      patching('bootstrap', 'verbosity', { op: 'remove' }),
      'needs /spec/template/spec/verbosity,',
    ],
    [
      'replaces nothing',
      patching('machines', 'disk', { op: 'replace', value: 1 }),
      'needs /spec/template/spec/disk,',
    ],
    [
      'writes under text',
      patching('machines', 'customImage/tag', { value: 1 }),
      'needs /spec/template/spec/customImage,',
    ],
    ['gives a list a member', patching('machines', 'preLoadImages/first', { value: 1 }), 'has a list'],
    [
      'copies an unset variable',
      all(level, patching('bootstrap', 'verbosity', fromVariable('level'))),
      'level, which has no value',
    ],
    [
      "copies another group's builtin",
      patching('machines', 'version', fromVariable('builtin.controlPlane.version')),
      'has no value',
    ],
    [
      'repeats an argument',
      patching('bootstrap', `${KUBELET}/-`, { value: { name: 'max-pods', value: '9' } }),
      'max-pods more than once',
    ],
    [
      'puts a number among commands',
      patching('bootstrap', 'preKubeadmCommands', { value: [7] }),
      'preKubeadmCommands[0] must be text',
    ],
  ])('blocks when it %s', (_, edit, words) => {
    expect(findingsOf(plan(edit))).toMatchObject([
      { severity: 'error', code: 'patch-fails', cluster: 'staging', message: expect.stringContaining(words) },
    ]);
  });

  it('is reported at its operation', () => {
    const result = plan(missingParent);
    expect(result.lineOf(findingsOf(result)[0])).toBe('- op: add');
  });

  it('blocks when the edit is to the template or to the Cluster', () => {
    const append = patching('bootstrap', `${KUBELET}/-`, { value: { name: 'v', value: '2' } });
    const emptied = set(bootstrap, { joinConfiguration: undefined, verbosity: 1 });
    expect(plan(emptied, { both: append }).errors).toEqual(['patch-fails']);
    const both = all(level, patching('bootstrap', 'verbosity', fromVariable('level')));
    expect(plan(undefined, { both, old: give('level', 2) }).errors).toEqual(['patch-fails']);
  });

  it('only warns where it depends on a condition that refit cannot work out', () => {
    const edit = all(missingParent, set(lastPatch, { enabledIf: '{{ ne (camelcase .workerImage) "" }}' }));
    expect(findingsOf(plan(edit))).toMatchObject([{ severity: 'warning', code: 'patch-fails' }]);
  });

  it.each([
    [
      'an earlier patch makes its parent',
      all(patching('bootstrap', 'ntp', { value: {} }), patching('bootstrap', 'ntp/enabled', { value: true })),
      WORKERS,
    ],
    [
      'a Go template makes its parent',
      all(
        patching('bootstrap', 'ntp', fromTemplate('{{ fromJson .workerImage }}')),
        patching('bootstrap', 'ntp/enabled', { value: true }),
      ),
      MAYBE_WORKERS,
    ],
    ['it is switched off', all(missingParent, set(lastPatch, { enabledIf: 'false' })), {}],
    [
      'a condition guards its variable',
      all(
        level,
        patching('bootstrap', 'verbosity', fromVariable('level'), {
          enabledIf: '{{ if .level }}true{{ end }}',
        }),
      ),
      {},
    ],
  ])('is none when %s', (_, edit, rolls) => {
    const result = plan(edit);
    expect([findingsOf(result), result.rolls()]).toEqual([[], rolls]);
  });

  it("is none where v1beta1's webhook fills in the parent", () => {
    const v1beta1 = (site) => {
      site.in('v1beta1');
      classSpec(site).controlPlane.ref.apiVersion = site.get('KubeadmControlPlaneTemplate').apiVersion;
    };
    const result = plan(patching('controlPlane', SCHEDULER, { value: { v: '2' } }), { both: v1beta1 });
    expect([findingsOf(result), result.rolls()]).toEqual([[], { 'control plane': 'certain' }]);
  });

  it("is none where a reconciled cluster has it, since a provider's defaults must supply the parent", () => {
    const both = patching('machines', 'disk/size', { value: 1 });
    expect(plan(undefined, { both }).findings).toEqual([]);
    expect(plan(set(topology, { version: 'v1.34.2' }), { both }).errors).toEqual([]);
  });

  it("expects a provider's defaults in a renamed template", () => {
    const renamed = (site) => {
      site.get('DockerMachineTemplate', 'standard-general').metadata.name = 'renamed';
      workerClass(site).infrastructure.templateRef.name = 'renamed';
    };
    const stored =
      (defaults) =>
      ({ get }) => {
        const { metadata, spec } = get('DockerMachineTemplate', 'standard-general');
        metadata.uid = 'stored';
        Object.assign(spec.template.spec, defaults);
      };
    const both = patching('machines', 'disk/size', { value: 1 });
    const result = plan(renamed, { both, live: stored({ disk: {} }) });
    expect([result.errors, result.rolls()]).toEqual([[], {}]);
    expect(plan(renamed, { live: stored({ cleaning: 'metadata' }) }).rolls()).toEqual(MAYBE_WORKERS);
  });
});

describe("the class's webhook", () => {
  const valid = patching('bootstrap', 'verbosity', { value: 2 });
  const names = (...list) => set(selector, { matchResources: { machineDeploymentClass: { names: list } } });
  const from = (valueFrom) => set(operation, { value: undefined, valueFrom });

  it.each([
    [set(lastPatch, { name: 'workerImage' }), 'patches[1].name repeats', '- name: workerImage'],
    [set(lastPatch, { definitions: undefined }), 'either definitions or external', '- name: extra-1'],
    [set(operation, { op: 'move' }), 'op must be one of', '- op: move'],
    [set(operation, { path: 'metadata' }), 'must start with /spec', 'path: metadata'],
    [set(operation, { path: '/spec/files/1' }), 'names a list item', 'path: /spec/files/1'],
    [set(operation, { op: 'remove', path: '/spec/files/0' }), 'names a list item', 'path: /spec/files/0'],
    [set(operation, fromVariable('workerImage')), 'just one of', '- op: add'],
    [from({ variable: 'typo.size' }), 'reads typo', 'variable: typo.size'],
    [
      from({ variable: 'builtin.cluster.metadata.labels.a' }),
      'not a built-in',
      'variable: builtin.cluster.metadata.labels.a',
    ],
    [from({ template: '{{ .a-b }}' }), 'not a Go template, at its line 1', 'template: "{{ .a-b }}"'],
    [set(lastPatch, { enabledIf: '{{ end }}' }), 'not a Go template', 'enabledIf: "{{ end }}"'],
    [names('general', 'gpu'), 'names[1] names no worker class', '- gpu'],
    [names(), 'selects nothing', 'matchResources:'],
    [
      set(selector, { matchResources: { controlPlane: true } }),
      'built from a KubeadmConfigTemplate',
      'controlPlane: true',
    ],
  ])('would refuse patch %#', (edit, words, line) => {
    const { findings, lineOf } = plan(all(valid, edit));
    const finding = findings.find(({ code }) => code === 'class-invalid');
    expect([finding.message, lineOf(finding)]).toEqual([expect.stringContaining(words), line]);
  });

  it('takes a pattern for worker classes', () => {
    const result = plan(all(valid, names('gen*')));
    expect([result.errors, result.rolls()]).toEqual([[], WORKERS]);
  });
});

describe('built-in variables', () => {
  const copying = (variable, target = 'machines') =>
    patching(target, 'note', fromVariable(`builtin.${variable}`));
  const siteLabel = patching(
    'machines',
    'note',
    fromTemplate('{{ index .builtin.cluster.metadata.labels "site" }}'),
  );
  const rack = { metadata: { labels: { rack: 'b' } } };
  const network = (cidr) =>
    set((site) => site.get('Cluster').spec, { clusterNetwork: { pods: { cidrBlocks: [cidr] } } });

  it.each([
    ["a worker class's label", copying('machineDeployment.metadata.labels'), set(workerClass, rack), WORKERS],
    [
      "a group's label",
      copying('machineDeployment.metadata.labels'),
      set(entry(0), rack),
      { web: 'certain' },
    ],
    [
      'a label that the group overrules',
      all(copying('machineDeployment.metadata.labels'), set(entry(0), rack)),
      set(workerClass, rack),
      { batch: 'certain' },
    ],
    [
      'the label that a Go template looks up',
      siteLabel,
      set(clusterMetadata, { labels: { site: 'b' } }),
      WORKERS,
    ],
    ['another label', siteLabel, set(clusterMetadata, { labels: { team: 'b' } }), {}],
    [
      'the pod network',
      all(copying('cluster.network.pods'), network('10.1.0.0/16')),
      network('10.2.0.0/16'),
      WORKERS,
    ],
    [
      "a group's size",
      copying('machineDeployment.replicas'),
      set(entry(0), { replicas: 3 }),
      { web: 'certain' },
    ],
  ])('%s', (_, both, edit, rolls) => {
    const result = plan(edit, { both });
    expect([result.errors, result.rolls()]).toEqual([[], rolls]);
  });
});

describe('what new machines are built from', () => {
  const labelled = patching('bootstrap', `${KUBELET}/-`, {
    value: { name: 'node-labels', value: 'node-role.kubernetes.io/web=' },
  });

  it('must have no label that the kubelet refuses, once a machine is to be built', () => {
    expect(plan(undefined, { both: labelled }).findings).toEqual([]);
    expect(plan(set(entry(0), { replicas: 3 }), { both: labelled }).errors).toEqual(['node-label-refused']);
  });

  it.each([fromVariable('own'), fromTemplate('{{ .own }}')])(
    'cannot be a template outside the class that is edited in place: %j',
    (name) => {
      const both = all(
        define('own', { type: 'string', default: 'own' }),
        (site) => site.copy('DockerMachineTemplate', 'standard-general', 'own'),
        patching('machines', 'base', {
          value: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'DockerMachineTemplate' },
        }),
        patching('machines', 'base/name', name),
      );
      const edit = set((site) => site.get('DockerMachineTemplate', 'own').spec.template.spec, {
        customImage: 'next',
      });
      expect(plan(undefined, { both }).errors).toEqual([]);
      expect(new Set(plan(edit, { both }).errors)).toEqual(new Set(['template-outside-class']));
    },
  );
});

describe('hidden text', () => {
  const commands = (...list) => set(bootstrap, { preKubeadmCommands: list });
  const renamed = (site) => {
    site.get('KubeadmConfigTemplate').metadata.name = 'renamed';
    workerClass(site).bootstrap.templateRef.name = 'renamed';
  };
  const appended = (operation) => patching('bootstrap', 'preKubeadmCommands/-', operation);
  const script = fromTemplate('- path: /etc/run\n  content: |\n    login --password={{ .word }}\n');
  const word = define('word', { type: 'string', default: 'open sesame' });

  it.each([
    ['in a renamed template', commands('mount a'), renamed, {}],
    ['that changes with the name', commands('mount a'), all(renamed, commands('mount b')), WORKERS],
    [
      'that moves into a patch',
      commands('date', 'mount a'),
      all(commands('date'), appended({ value: 'mount a' })),
      {},
    ],
    [
      'that moves into a readable variable',
      commands('date', 'images.example.com/node:stable'),
      all(commands('date'), appended(fromVariable('workerImage'))),
      {},
    ],
    [
      'in a variable that a hidden part of a Go template reads',
      all(word, patching('bootstrap', 'files', script)),
      give('word', 'close sesame'),
      WORKERS,
    ],
  ])('%s', (_, both, edit, rolls) => {
    const result = planFromFiles(edit, both);
    expect([findingsOf(result), rollsOf(result)]).toEqual([[], rolls]);
  });

  it('is held to its schema, and not quoted', () => {
    const findings = findingsOf(
      planFromFiles(give('word', 'open sesame'), define('word', { type: 'string', maxLength: 4 })),
    );
    expect(findings.map(({ code }) => code)).toEqual(['variable-invalid']);
    expect(JSON.stringify(findings)).not.toContain('sesame');
  });
});
