import type { Upstream } from '../api/upstream.js';
import type { KubeObject, ObjectRef, ResourceType } from '../kube/objects.js';
import type { HostRow } from '../model/desired.js';
import type { Fleet } from '../model/fleet.js';
import type { Group } from '../model/group.js';
import type { Address, Bmc, Host, Standing } from '../model/host.js';
import type { Machine } from '../model/machine.js';
import type { Objects } from '../model/objects.js';
import type { HostSelector } from '../model/selector.js';
import type { Finding } from '../plan/finding.js';
import type { Artifact } from '../plan/steps/base.js';
import type { Disks } from '../plan/steps/nodes.js';
import type { GroupChange } from '../planner/change.js';
import type { PlanContext } from '../planner/context.js';
import type { ExportedRow } from '../planner/export.js';
import type { DocumentRules } from '../planner/hardware/document-writes.js';
import type { Foreseen } from '../planner/hardware/foreseen.js';
import type { HostChange } from '../planner/hardware/host-change.js';
import type { Fence } from '../planner/hardware/retire.js';
import type { Move, Scheduled } from '../planner/schedule/work.js';
import type { JsonObject } from '../support/json.js';
import type { InventoryName } from './registry.js';

/** Identifies the physical server behind a host's name: the MACs that netboot, or else its BMC, and the disks that are overwritten. */
export type Server = { macs: string[]; disks: string[]; bmc?: string };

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
  controllersKeys: string[];
  /** The fields of a host that provisioning changes, which therefore never make a plan stale. */
  volatileFields?: RegExp;
  /** What talks to the BMCs, for messages. */
  bmcController: string;
  /** What to do, other than correcting the inventory, about a host whose BMC will never answer again. */
  lostServerAdvice(host: string): string;
  /** A machine claims only the hosts of its own namespace. Its selectors and its hosts' standings then have one. */
  claimsWithinNamespace?: boolean;
  /** By kind, the fields that take effect where they are edited. `spec` stands for all of them. */
  editedInPlace?: [ResourceType, string[]][];
  /** By kind, the fields that its webhook lets nobody edit, in an object that a template names. */
  immutable?: [ResourceType, string[]][];
  /** Without this argument, its provider can give one host to two machines that ask at once. */
  serialClaimsFlag?: string;
  /** Its provider has no cluster template, so no ClusterClass can use it. */
  refusesClasses?: boolean;

  /** The infrastructure machine that has claimed a host. */
  ownerOf(host: KubeObject): ObjectRef | undefined;
  /** Absent if every host without an owner is a spare. */
  standingOf?(host: KubeObject): Standing;
  /** What would keep the Machine on this host from ever going, in words that end with what to do. */
  whyNotReleasable?(host: KubeObject, infrastructure: KubeObject | undefined): string | undefined;
  cleansOnRelease?(host: KubeObject): boolean;
  /** What one of its objects names by a bare name, and cannot do without. */
  objectsNamedBy?(object: KubeObject): ObjectRef[];
  /** For its kind of address pool. */
  freeAddresses?(pool: KubeObject): number;
  bmcRefOf(host: KubeObject): ObjectRef | undefined;
  readBmc(object: KubeObject): Bmc;
  serverOf(host: KubeObject): Server;
  addressesOf(host: KubeObject): Address[];
  /** The host that a Machine has claimed, if it is one of this inventory's. */
  hostOf(
    providerId: string | undefined,
    infrastructure: KubeObject | undefined,
  ): { namespace?: string; name: string } | undefined;
  selectorOf(template: KubeObject, group?: KubeObject): HostSelector;
  installsImage(template: KubeObject, image: string): boolean;
  /** The objects that `diagnose` needs, for the infrastructure machine of this name. */
  evidenceFor(machine: { namespace: string; name: string }): ObjectRef[];
  diagnose(evidence: Objects): Diagnosis;

  // The rest is for planning from files, where there are no controllers to ask.
  /** The objects that a row of a hardware CSV stands for. */
  objectsOfRow(row: HostRow, namespace: string): KubeObject[];
  /** The weight of each host under the template's preferred affinity. The highest is claimed first. Absent if it has none. */
  weigherFor(template: KubeObject): ((host: Host) => number) | undefined;
  /** What a claim leaves on the infrastructure machine, and on the host. */
  assumeClaim(
    host: KubeObject,
    machine: { namespace: string; name: string },
  ): { spec: JsonObject & { providerID: string }; annotations?: Record<string, string>; host: KubeObject };
}

/** The half that plans changes to the hosts. Pools, order and steps are the same for every inventory. */
export interface InventoryPlanner {
  /** `selectorKeys` are the label keys that some selector reads. */
  compareRow(context: PlanContext, row: HostRow, selectorKeys: ReadonlySet<string>): HostChange;
  documentRules: DocumentRules;
  /** `selectorKeys` are the label keys by which some selector admits hosts. */
  fence(fleet: Fleet, host: Host, selectorKeys: ReadonlySet<string>): Fence;
  /** What is deleted after a host, unless another host has it too. */
  belongingsOf(fleet: Fleet, host: Host): KubeObject[];
  /** What a host must still hold to be deleted, so that another server that has since been given its name is not. */
  identityOf(host: KubeObject): JsonObject;
  /** The name under which a Machine's host is reserved for its group when it is released, if it is. */
  reservationOf?(
    machine: Machine,
    group: Group,
    change: GroupChange | undefined,
    foreseen: Foreseen,
  ): string | undefined;
  /** Absent if a claim writes one disk and a release touches none. */
  disksOf?(move: Move, scheduled: Scheduled): Omit<Disks, 'claimsNone'>;
  /** For `refit export`: the host as a row of a hardware CSV. Without one, its objects are written as documents. */
  rowOf?(host: Host, fleet: Fleet): ExportedRow | undefined;
  /** What the move's new machines download as they are provisioned. One that is no URL or image is left out later. */
  artifactsOf(move: Move, scheduled: Scheduled): Artifact[];
  /** What would keep the hosts that the finished plan builds from being provisioned. */
  check(scheduled: Scheduled): Finding[];
}
