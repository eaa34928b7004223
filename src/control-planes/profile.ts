import type { GroupFields } from '../api/cluster-api.js';
import type { Upstream } from '../api/upstream.js';
import type { View } from '../api/view.js';
import type { KubeReader } from '../kube/api.js';
import type { KubeObject, ResourceType } from '../kube/objects.js';
import type { Group } from '../model/group.js';
import type { Machine } from '../model/machine.js';
import type { Strategy } from '../model/strategy.js';
import type { Finding, FindingPlace } from '../plan/finding.js';
import type { Step } from '../plan/step.js';
import type { ClusterChange } from '../planner/change.js';
import type { PlanContext } from '../planner/context.js';
import type { Cause, RolloutRule } from '../planner/rollout-rules.js';
import type { Hider } from '../secrets/placeholders.js';
import type { FieldChange } from '../support/fields.js';
import type { Json, JsonObject } from '../support/json.js';
import type { ProfileName } from './registry.js';

/** A kind of control plane, with the bootstrap provider that comes with it. This half only reads. */
export interface ControlPlaneProfile extends Upstream {
  name: ProfileName;
  /** This and `view` need not be listed again under `definitions` and `views`. */
  kind: ResourceType;
  /** The kind of its workers' bootstrap templates, unless they use another profile's. */
  bootstrapKind?: ResourceType;
  view: View<GroupFields>;
  /** Where a control plane keeps what its machines are configured from. */
  settingsPath?: string;
  /** The same settings, where they are not all of one section. */
  settingsOf?(controlPlane: KubeObject): Json | undefined;
  strategyOf(written: Json | undefined, replicas: number): Strategy;
  /** The hook on a Machine at which its controller removes the etcd member, which it does not do while held. */
  cleanupHook?: string;
  /** It runs as pods of the management cluster, so it has no Machines and no hosts. */
  isHosted?: boolean;
  /** It takes a member out of etcd without waiting for hooks, so a brake would only leave the cluster a member short. */
  isUnbrakable?: boolean;
  /** The setting under which it replaces nothing by itself, so that refit can roll it by changing its size. */
  steering?: { path: string; value: string };
  /** The kind of a Machine's bootstrap config, where nothing else shows what the Machine was built with. */
  configKind?: ResourceType;
  /** Whether a Machine has the version and settings that it asks for, where the Machine's own fields do not settle that. */
  fits?(machine: Machine, controlPlane: KubeObject): boolean;
  /** Whether its Machines run no kubelet, and so never have a Node. */
  lacksNodes?(controlPlane: KubeObject, machines: readonly Machine[]): boolean;
  /** Whether its controller has read its spec, where its status has no `observedGeneration`. */
  hasObserved?(controlPlane: KubeObject): boolean;
  /** A control plane's file with what its webhook or controller would rewrite, so that a write can be recognised. */
  asStored?(file: KubeObject): KubeObject;
  /** By path, the values that its controller keeps writing into this spec, given the host of the cluster's endpoint. */
  rewrites?(controlPlane: KubeObject, endpoint: string): Record<string, Json | undefined>;
  /** What is safe depends on its provider's release, so a snapshot needs clusterctl's inventory. */
  needsRelease?: boolean;
  /** What a snapshot keeps of its state in the workload cluster, without secrets. */
  observeWorkload?(workload: KubeReader, hider: Hider): Promise<KubeObject[]>;
}

/** A setting that cannot be stored, or that keeps a node from joining. */
export interface SettingFault {
  code: string;
  /** The API server would refuse it. */
  isRefused: boolean;
  /** Dotted, from the object's root. */
  path: string;
  /** A clause with no full stop. */
  problem: string;
}

/** What its webhooks add to a template. */
export interface TemplateDefaults {
  appliesTo(template: KubeObject): boolean;
  fill(template: KubeObject): KubeObject;
  /** Whether a change only spells out a default, or leaves one out. */
  isToggledBy(change: FieldChange): boolean;
}

/** The half that predicts and checks an edit. */
export interface ControlPlanePlanner {
  /** Which fields of the control plane's spec replace its machines. A field without a rule possibly does. */
  rolloutRules: RolloutRule[];
  /** Its controller asks an extension to update a Machine in place, before it replaces that. */
  asksToUpdateInPlace?: boolean;
  /** Adjusts the causes that those rules give, where they depend on the machines. */
  refineCauses?(causes: Cause[], controlPlane: Pick<Group, 'machines'>): Cause[];
  /** Whether its controller finds a Machine's settings outdated. Nothing if the Machine does not say. */
  hasOutdatedSettings?(machine: Machine, controlPlane: KubeObject): boolean | undefined;
  /** Those of the changed fields that are immutable. */
  immutableFields?(changes: FieldChange[]): string[];
  checkSize?(
    controlPlane: KubeObject,
    places: Record<'replicas' | 'strategy', FindingPlace>,
  ): Iterable<Finding>;
  /** What `checkSize` reads besides the replicas and the strategy. */
  sizePaths?: string[];
  /** Checks a control plane, a bootstrap config, or the template of either. */
  faultsIn?(object: KubeObject, version?: string): SettingFault[];
  /** What follows the Kubernetes version in the name of a release, where the control plane must name one. */
  versionSuffix?: { pattern: RegExp; example: string };
  /** The container images that it is known to run at that version. Unless `isComplete`, a manager may add to its spec. */
  imagesOf?(controlPlane: KubeObject, version: string, isComplete: boolean): string[];
  /** Whether Cluster API builds a group's machines only at the control plane's minor. */
  needsEqualMinor?(group: Group): boolean;
  /** By kind, what the API server puts back into a spec when a field is taken out, as v1beta1 spells it. */
  serverDefaults?: Record<string, JsonObject>;
  templateDefaults?: TemplateDefaults;
  /**
   * Has the last word on a cluster's rounds: checks them, settles how the control plane rolls, and adds the steps that
   * follow. `path` is the part of the control plane that this depends on. `ahead` are the steps before any round.
   */
  followUp?: {
    path: string;
    plan(context: PlanContext, change: ClusterChange, ahead: readonly Step[]): Reviewed;
  };
}

export interface Reviewed {
  change: ClusterChange;
  findings: Finding[];
}
