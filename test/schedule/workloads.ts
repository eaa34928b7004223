// What a workload cluster holds, as its API server would accept it.
export const SECRET = 'planted-hunter2';

export const pinnedTo = (key, ...values) => ({
  nodeAffinity: {
    required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values }] }] },
  },
});

export const csi = (driver) => ({ csi: { driver, volumeHandle: 'v1', volumeAttributes: { key: SECRET } } });

export function volume(spec, { claim = 'data', phase = 'Bound' } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `pv-${claim}`, annotations: { note: SECRET } },
    spec: {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      claimRef: { namespace: 'default', name: claim },
      ...spec,
    },
    status: { phase },
  };
}

export function pod(nodeName, source, { mount = {}, metadata = {}, phase = 'Running', name = 'data' } = {}) {
  const container = {
    name: 'app',
    image: 'app',
    env: [{ name: 'GREETING', value: SECRET }],
    volumeMounts: [{ name, mountPath: '/data', ...mount }],
  };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'db-0', namespace: 'default', annotations: { note: SECRET }, ...metadata },
    spec: { nodeName, containers: [container], volumes: [{ name, ...source }] },
    status: { phase },
  };
}

export const claiming = (claimName = 'data') => ({ persistentVolumeClaim: { claimName } });
export const hostPath = (path = '/var/lib/db', type?) => ({ hostPath: { path, type } });
