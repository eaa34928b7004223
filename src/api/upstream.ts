import type { ResourceType } from '../kube/objects.js';
import type { KnownSpec } from './specs/cluster-api.js';
import type { Views } from './view.js';

/** A field that holds an address which no host may have. */
export interface EndpointField {
  type: ResourceType;
  field: string;
  name: string;
  /** Without a virtual address, a cluster may be reached at a control-plane host's own. */
  mayBeAHost?: boolean;
}

/** What an inventory, a kind of control plane and a manager can each say of their upstream project's objects. */
export interface Upstream {
  /** What messages call it. */
  title: string;
  /** Where it has kinds outside Cluster API's groups. Subgroups count too. */
  apiGroup?: string;
  /** The kinds that clusters are defined by, which a snapshot holds whole. */
  definitions?: ResourceType[];
  /** Those whose CRDs are not worth reading: refit never writes them, and their schemas are huge. */
  readOnly?: ResourceType[];
  views?: Views;
  /** The fields of its specs in one API version, for where no CRD says. */
  knownSpecs?(version: string): KnownSpec[];
  endpoints?: EndpointField[];
}
