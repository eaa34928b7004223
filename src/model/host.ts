import { EKSA_NAMESPACE, Kind, TinkerbellKind } from '../kube/kinds.js';
import type { Labels } from '../kube/label-selector.js';
import { TinkerbellLabel } from '../kube/names.js';
import { conditionOf, type KubeObject, type ObjectRef, refOf } from '../kube/objects.js';
import { textAt } from '../support/json.js';
import type { Objects } from './objects.js';

/** A server: its Hardware and its BMC. */
export interface Host {
  /** The Hardware's name, led by its namespace when that is not the fleet's hardware namespace. */
  id: string;
  object: KubeObject;
  labels: Labels;
  /** The TinkerbellMachine that has claimed it. A host without one is a spare. */
  owner?: ObjectRef;
  bmc?: KubeObject;
}

export function hostId(hardware: { namespace?: string; name: string }, hardwareNamespace: string): string {
  const { namespace = hardwareNamespace, name } = hardware;
  return namespace === hardwareNamespace ? name : `${namespace}/${name}`;
}

export function hardwareRef(id: string, hardwareNamespace: string): ObjectRef {
  const slash = id.indexOf('/');
  return {
    ...TinkerbellKind.hardware,
    namespace: slash < 0 ? hardwareNamespace : id.slice(0, slash),
    name: id.slice(slash + 1),
  };
}

export function bmcRefOf(hardware: KubeObject): ObjectRef | undefined {
  const name = textAt(hardware, 'spec.bmcRef.name');
  return name === undefined ? undefined : refOf(TinkerbellKind.bmc, hardware.metadata.namespace, name);
}

export function credentialsRefOf(bmc: KubeObject): ObjectRef | undefined {
  const name = textAt(bmc, 'spec.connection.authSecretRef.name');
  const namespace = textAt(bmc, 'spec.connection.authSecretRef.namespace') ?? bmc.metadata.namespace;
  return name === undefined ? undefined : refOf(Kind.secret, namespace, name);
}

export function readHost(object: KubeObject, objects: Objects, hardwareNamespace = EKSA_NAMESPACE): Host {
  const labels = object.metadata.labels ?? {};
  const owner = labels[TinkerbellLabel.owner];
  const namespace = labels[TinkerbellLabel.ownerNamespace] ?? object.metadata.namespace;
  return {
    id: hostId(object.metadata, hardwareNamespace),
    object,
    labels,
    owner: owner === undefined ? undefined : refOf(TinkerbellKind.machine, namespace, owner),
    bmc: objects.get(bmcRefOf(object)),
  };
}

/** `unchecked` until Rufio has tried it. `exempt` when it is labelled to be left out of the checks. */
export function contactOf(bmc: KubeObject): 'reachable' | 'unreachable' | 'unchecked' | 'exempt' {
  if (bmc.metadata.labels?.[TinkerbellLabel.skipContactCheck] === 'true') return 'exempt';
  const status = conditionOf(bmc, 'Contactable')?.status;
  if (status === 'True') return 'reachable';
  return status === 'False' ? 'unreachable' : 'unchecked';
}
