import { stringify } from 'yaml';
import { EksaKind, Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { Annotation, Label } from '../../src/kube/names.js';
import { conditionOf, refTo } from '../../src/kube/objects.js';
import { MINUTE } from '../../src/support/duration.js';
import { memoryWorld } from '../support/world.js';

export const BRAKE = `${Annotation.preDrainHookPrefix}/test`;
export const image = (name: string) => `https://images.example/${name}-1-33.gz`;
export const hostOf = (machine) => machine.spec.providerID.split('/').at(-1);

const namespace = 'eksa-system';
const apiVersion = 'anywhere.eks.amazonaws.com/v1alpha1';

export function group(name: string, count: number, maxSurge = 1, maxUnavailable = 0) {
  return {
    name,
    count,
    machineGroupRef: { kind: 'TinkerbellMachineConfig', name: 'worker' },
    upgradeRolloutStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge, maxUnavailable } },
  };
}

export function hardware(name: string, type: string) {
  return {
    apiVersion: 'tinkerbell.org/v1alpha1',
    kind: 'Hardware',
    metadata: { name, namespace, labels: { type } },
  };
}

function host(name: string, type: string) {
  const bmc = {
    apiVersion: 'bmc.tinkerbell.org/v1alpha1',
    kind: 'Machine',
    metadata: { name: `bmc-${name}`, namespace },
  };
  return [{ ...hardware(name, type), spec: { bmcRef: { kind: 'Machine', name: `bmc-${name}` } } }, bmc];
}

/** An EKS Anywhere cluster `lab` on hosts cp-1.. and w-1.., with ways to poke at it. */
export async function site({
  groups = [group('md', 4)],
  spares = 1,
  controlPlaneSpares = 1,
  sharedPool = false,
  ...options
} = {}) {
  const document = (kind, name, spec) => stringify({ apiVersion, kind, metadata: { name }, spec });
  const machineConfig = (name, type) =>
    document('TinkerbellMachineConfig', name, {
      hardwareSelector: { type },
      osFamily: 'ubuntu',
      osImageURL: image('old'),
    });
  const controlPlaneType = sharedPool ? 'worker' : 'cp';
  const text = [
    document('Cluster', 'lab', {
      kubernetesVersion: '1.33',
      datacenterRef: { kind: 'TinkerbellDatacenterConfig', name: 'lab' },
      controlPlaneConfiguration: {
        count: 3,
        endpoint: { host: '192.0.2.1' },
        machineGroupRef: { name: 'cp' },
      },
      workerNodeGroupConfigurations: groups,
    }),
    document('TinkerbellDatacenterConfig', 'lab', { tinkerbellIP: '192.0.2.2' }),
    machineConfig('cp', controlPlaneType),
    machineConfig('worker', 'worker'),
  ].join('---\n');
  const hosts = (prefix, type, length) =>
    Array.from({ length }, (_, index) => host(`${prefix}-${index + 1}`, type)).flat();
  const workers = groups.reduce((total, { count }) => total + count, spares);
  const objects = [
    ...hosts('cp', controlPlaneType, 3 + controlPlaneSpares),
    ...hosts('w', 'worker', workers),
  ];
  return controls(
    await memoryWorld({ files: [{ file: 'lab.yaml', text }], objects, healthChecks: false, ...options }),
  );
}

export function controls(world) {
  const { api, log, clock } = world;
  const find = (type, name) => api.objects(type).find(({ metadata }) => metadata.name === name);
  const patch = (object, patch) => api.write({ verb: 'patch', ref: refTo(object), patch });
  const annotate = (object, name, value) => patch(object, { metadata: { annotations: { [name]: value } } });
  const machines = (name?: string) =>
    api
      .objects(Kind.machine)
      .filter(({ metadata }) => metadata.labels[Label.deployment] === (name && `lab-${name}`));
  const letters = { created: 'C', ready: 'R', marked: 'D', gone: 'G' };
  return {
    ...world,
    find,
    patch,
    annotate,
    /** A worker group's Machines, or the control plane's. */
    machines,
    marked: (name?: string) => machines(name).filter(({ metadata }) => metadata.deletionTimestamp),
    cluster: () => find(EksaKind.cluster, 'lab'),
    controlPlane: () => find(KubeadmKind.controlPlane, 'lab'),
    deployment: (name = 'md') => find(Kind.machineDeployment, `lab-${name}`),
    sets: () => api.objects(Kind.machineSet),
    templateOf: (name = 'md') =>
      find(Kind.machineDeployment, `lab-${name}`).spec.template.spec.infrastructureRef.name,
    wait: (minutes) => clock.sleep(minutes * MINUTE),
    hold: (object) => annotate(object, Annotation.paused, 'true'),
    release: (object) => annotate(object, Annotation.paused, null),
    brake: (name?: string) => Promise.all(machines(name).map((machine) => annotate(machine, BRAKE, ''))),
    lift: (machine) => annotate(machine, BRAKE, null),
    setImage: (config, name) =>
      patch(find(EksaKind.machineConfig, config), { spec: { osImageURL: image(name) } }),
    setGroups: (groups) =>
      patch(find(EksaKind.cluster, 'lab'), { spec: { workerNodeGroupConfigurations: groups } }),
    /** A change of kubeadm settings alone, which the controller's count of spares does not see. */
    setNtp: (config, ...servers) =>
      patch(find(EksaKind.machineConfig, config), {
        spec: { hostOSConfiguration: { ntpConfiguration: { servers } } },
      }),
    async upgrade() {
      for (const config of api.objects(EksaKind.machineConfig)) {
        await patch(config, { spec: { osImageURL: 'https://images.example/1-34.gz' } });
      }
      await patch(find(EksaKind.cluster, 'lab'), { spec: { kubernetesVersion: '1.34' } });
    },
    order: () => log.events.map(({ type }) => letters[type] ?? '').join(''),
    record: (name = 'lab-md') => log.groups.get(`${namespace}/${name}`),
    status: (object, type) => conditionOf(object, type)?.status,
    reason: (object, type) => conditionOf(object, type)?.reason,
  };
}
