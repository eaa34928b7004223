import type { KubeObject, ResourceType } from '../kube/objects.js';
import type { KnownSpec } from './specs/cluster-api.js';
import type { Views } from './view.js';

/** A field that holds an address which no host may have. */
interface EndpointField {
  type: ResourceType;
  field: string;
  name: string;
  /** The address may be a control-plane host's own, as in a cluster with no virtual IP. */
  mayBeAHost?: boolean;
}

/** Describes an upstream project's objects. Every inventory, control-plane profile and manager is one. */
export interface Upstream {
  /** What messages call it. */
  title: string;
  /** Its API group, if it has kinds outside Cluster API's groups. Subgroups count too. */
  apiGroup?: string;
  /** The kinds that clusters are defined by, which a snapshot holds whole. */
  definitions?: ResourceType[];
  /** Kinds that refit never writes, so it skips their CRDs, which are large. */
  readOnly?: ResourceType[];
  views?: Views;
  /** The fields of its specs in one API version, used when no CRD can be read. */
  knownSpecs?(version: string): KnownSpec[];
  endpoints?: EndpointField[];
  /** One of its objects in another API version, if it is of a kind that refit can convert. */
  inVersion?(object: KubeObject, version: string): KubeObject | undefined;
}
