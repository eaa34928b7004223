import type { Upstream } from '../api/upstream.js';
import type { KubeObject, ObjectRef, ResourceType } from '../kube/objects.js';
import type { Cluster } from '../model/cluster.js';
import type { Document } from '../model/desired.js';
import type { Objects } from '../model/objects.js';
import type { HostSelector } from '../model/selector.js';
import type { PlannedCluster } from '../plan/cluster.js';
import type { ClusterContribution } from '../planner/change.js';
import type { PlanContext } from '../planner/context.js';
import type { HiddenTexts } from '../secrets/placeholders.js';
import type { FieldChange } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';

/** How far a manager has come with a cluster's specs as they stand. Nothing where its controller does not say. */
export interface Rendering {
  /** It has written every group. */
  isDone?: boolean;
  /** It has been through the specs without fault. */
  hasRead?: boolean;
  /** What it reports, without secrets. */
  failure?: string;
}

/** A manager's own object, from which it renders a Cluster and its groups. */
export interface ClusterSource {
  object: KubeObject;
  /** The other objects that it is rendered from. */
  configs: ObjectRef[];
  /** These tell one edit from the next. */
  generations: number[];
  /** The hosts that its specs ask for. */
  selectors(): HostSelector[];
  /** A failure that a change to the hardware can clear. The controller then carries out the edit by itself. */
  hardwareFailure?: string;
  /** That failure is about a BMC. */
  awaitsBmc: boolean;
  /** The name of the cluster that manages it. */
  managementCluster?: string;
  /** Its spec says that a GitOps tool applies it. */
  namesGitOps: boolean;
}

/** For a manager whose users write its own kinds, in place of Cluster API's: what refit must know about those kinds. */
export interface SourceApi {
  /** The kind of a `ClusterSource`. It has the name of its Cluster. */
  kind: ResourceType;
  /** Where it keeps its Cluster API objects and its hosts. */
  namespace: string;
  /** The Secrets that planning needs. */
  secrets: ObjectRef[];
  /** Stops its controller, with the value `true`. */
  pauseAnnotation: string;
  /** Fields that its samples have and no CRD does. Its planner leaves them out of the write, and says so. */
  toleratedFields: string[];
  /** Kinds of config that are often kept apart from a cluster's files. */
  keptApart: ResourceType[];
  /** Those that other configs name are found through `objects`. */
  configsOf(source: KubeObject, objects: Objects): ObjectRef[];
  hardwareFailureOf(source: KubeObject): string | undefined;
  /** The annotation that goes with refit's hold on one of its objects. */
  holdAnnotationOf(object: KubeObject): string | undefined;
  /** Whether its webhook accepts this change to a config only together with the hold. */
  needsHoldFor(config: KubeObject, changes: FieldChange[]): boolean;
  /** With what its controller writes back, which never makes a plan stale. */
  withDefaults<Content extends JsonObject>(content: Content): Content;
  /** The user's documents as its own tools read them. */
  prepare(documents: Document[]): Document[];
}

/** Who turns the user's files into a control plane and worker groups. This half only reads. */
export interface ClusterManager extends Upstream {
  name: PlannedCluster['manager'];
  sources?: SourceApi;
  /** Its groups can build machines a minor behind the control plane. */
  skipsVersionPreflight?: boolean;
  /** Gives nothing for a Cluster that is another manager's. */
  readerFor(objects: Objects): (cluster: KubeObject) => Pick<Cluster, 'source' | 'rendering'> | undefined;
  /** What its controller would have made of the clusters for which files hold only a spec. */
  assume?(objects: Objects): KubeObject[];
}

/** What a controller insists on before it acts, besides the spares of `Round.gate`. No BMC may be unreachable. */
export interface HardwareGate {
  /** It refuses a spare that matches two of these. */
  selectorsAsRead(selectors: HostSelector[]): HostSelector[];
  /** Why marking a BMC as exempt does not get it past the installed controller, if so. */
  whyNoExemption(objects: Objects): string | undefined;
}

/** The half that says what is written and what that does to each group, in rounds from `buildRounds`. */
export interface ManagerPlanner {
  plan(context: PlanContext): ClusterContribution;
  gate?: HardwareGate;
  /** As the other half's `assume`, where that takes a prediction. */
  assume?(objects: Objects, texts: HiddenTexts): KubeObject[];
  /** For `refit export`: one of its own objects, without what its tools have filled in. */
  asWritten?(live: KubeObject): KubeObject;
}
