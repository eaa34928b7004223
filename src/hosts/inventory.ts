import type { Upstream } from '../api/upstream.js';
import type { KubeObject, ObjectRef, ResourceType } from '../kube/objects.js';
import type { Document, HostRow } from '../model/desired.js';
import type { Fleet } from '../model/fleet.js';
import type { Address, Bmc, Host } from '../model/host.js';
import type { Objects } from '../model/objects.js';
import type { HostSelector } from '../model/selector.js';
import type { Finding } from '../plan/finding.js';
import type { Step } from '../plan/step.js';
import type { PlanContext } from '../planner/context.js';
import type { HostChange } from '../planner/hardware/host-change.js';
import type { Fence, Removal } from '../planner/hardware/retire.js';
import type { Move } from '../planner/schedule/work.js';
import type { JsonObject } from '../support/json.js';
import type { InventoryName } from './registry.js';

/** Identifies the physical server behind a host's name: the MACs that netboot, and the disks that are overwritten. */
export type Server = { macs: string[]; disks: string[] };

/** Why a Machine is stuck, as far as its provider's objects say. */
export interface Diagnosis {
  /** How far its provisioning has come, in a word. */
  progress?: string;
  /** What keeps its host from being released. */
  releaseFault?: string;
  /** What keeps it from getting a Node. */
  buildFault?: string;
}

/** Where an infrastructure provider keeps its hosts, and how it hands them to machines. This half only reads. */
export interface HostInventory extends Upstream {
  name: InventoryName;
  hostKind: ResourceType;
  /** The same as `hostKind` if a host holds its own BMC settings. */
  bmcKind: ResourceType;
  machineKind: ResourceType;
  /** A group draws on the inventory whose kind of machine template it names. */
  templateKind: ResourceType;
  /** Other kinds that grow with the hosts, and which of their objects a snapshot needs. */
  extraLists?: { type: ResourceType; isWanted(object: KubeObject): boolean }[];
  /** The kinds that a host is made of, in the order in which they are created after its Secret. */
  writeOrder: ResourceType[];
  /** The labels that the provider puts on a claimed host, if any. Spares are listed as the hosts without the first label. */
  ownerLabels: string[];
  /** What its controllers' labels and annotations begin with. */
  keyPrefix: string;
  /** The fields of a host that provisioning changes, which therefore never make a plan stale. */
  volatileFields: RegExp;
  /** What talks to the BMCs, for messages. */
  bmcController: string;
  /** Without this argument, its provider can give one host to two machines that ask at once. */
  serialClaimsFlag?: string;
  /** Its provider has no cluster template, so no ClusterClass can use it. */
  refusesClasses?: boolean;

  /** The infrastructure machine that has claimed a host. */
  ownerOf(host: KubeObject): ObjectRef | undefined;
  bmcRefOf(host: KubeObject): ObjectRef | undefined;
  readBmc(object: KubeObject): Bmc;
  serverOf(host: KubeObject): Server;
  addressesOf(host: KubeObject): Address[];
  /** The host that a Machine has claimed, if it is one of this inventory's. */
  hostOf(
    providerId: string | undefined,
    infrastructure: KubeObject | undefined,
  ): { namespace?: string; name: string } | undefined;
  selectorOf(template: KubeObject): HostSelector;
  installsImage(template: KubeObject, image: string): boolean;
  /** The objects that `diagnose` needs, for the infrastructure machine of this name. */
  evidenceFor(machine: { namespace: string; name: string }): ObjectRef[];
  diagnose(evidence: Objects): Diagnosis;

  // The rest is for planning from files, where there are no controllers to ask.
  /** The objects that a row of a hardware CSV stands for. */
  objectsOfRow?(row: HostRow, namespace: string): KubeObject[];
  /** The weight of each host under the template's preferred affinity. The highest is claimed first. Absent if it has none. */
  weigherFor(template: KubeObject): ((host: Host) => number) | undefined;
  /** What a claim leaves on the infrastructure machine, and on the host. */
  assumeClaim(
    host: KubeObject,
    machine: { namespace: string; name: string },
  ): { spec: JsonObject & { providerID: string }; host: KubeObject };
}

/** The half that plans changes to the hosts. Pools, order and steps are the same for every inventory. */
export interface InventoryPlanner {
  /** `selectorKeys` are the label keys that some selector reads. */
  compareRow?(context: PlanContext, row: HostRow, selectorKeys: ReadonlySet<string>): HostChange;
  compareDocuments(context: PlanContext, selectorKeys: ReadonlySet<string>): HostChange[];
  /** The documents that `compareDocuments` answers for. */
  documentsIn(context: PlanContext): Document[];
  /** `selectorKeys` are the label keys by which some selector admits hosts. */
  fence(fleet: Fleet, host: Host, selectorKeys: ReadonlySet<string>): Fence;
  removalsOf(fleet: Fleet, hosts: readonly Host[]): Removal[];
  /** What would keep the hosts that the finished plan builds from being provisioned. */
  check(context: PlanContext, steps: readonly Step[], moves: readonly Move[]): Finding[];
}
