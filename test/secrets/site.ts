import { parseAllDocuments, stringify } from 'yaml';
import { exampleFiles } from '../support/operator.js';

export function workflow({ image = 'ubuntu-a', token = 'worker token' } = {}) {
  const environment = {
    IMG_URL: `https://images.example/${image}.gz`,
    DEST_DISK: '{{ index .Hardware.Disks 0 }}',
  };
  const actions = [
    { name: 'stream', image: 'registry.example/image2disk:1', timeout: 600, environment },
    { name: 'enrol', image: 'registry.example/cexec:1', timeout: 90, environment: { BADGE: token } },
  ];
  return stringify({ name: 'edge', tasks: [{ name: 'install', worker: '{{.device_1}}', actions }] });
}

/** The plain Cluster API example with one node a group, and with commands, files and a workflow for `edit` to change. */
export function siteFiles(edit = (_parts) => {}) {
  const [specs, hardware] = exampleFiles('cluster-api/current', (text) =>
    text.replace(/replicas: \d/g, 'replicas: 1'),
  );
  const objects = parseAllDocuments(specs.text).map((document) => document.toJS());
  const find = (kind) => objects.findLast((object) => object.kind === kind);
  const parts = {
    objects,
    hardware,
    kcp: find('KubeadmControlPlane').spec,
    controlPlane: find('KubeadmControlPlane').spec.kubeadmConfigSpec,
    workers: find('KubeadmConfigTemplate').spec.template.spec,
    machine: find('TinkerbellMachineTemplate').spec.template.spec,
  };
  for (const [role, config] of [
    ['cp', parts.controlPlane],
    ['worker', parts.workers],
  ]) {
    config.preKubeadmCommands = [`enrol ${role}-alpha`, `login --password ${role}-bravo`, 'swapoff -a'];
    config.files = ['a', 'b'].map((name) => ({ path: `/etc/${name}`, content: `${role} content ${name}` }));
  }
  parts.machine.templateOverride = workflow();
  edit(parts);
  return [{ file: specs.file, text: objects.map((object) => stringify(object)).join('---\n') }, hardware];
}

/** The edit that the first release made `first-release.plan` of. */
export const releasedEdit = ({ controlPlane, workers }) => {
  controlPlane.files[0].content = 'cp content changed';
  workers.preKubeadmCommands.push('echo added');
};
