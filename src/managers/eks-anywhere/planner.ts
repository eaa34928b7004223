import { EKSA_NAMESPACE, EksaKind } from '../../kube/kinds.js';
import { isType, type KubeObject, keyOf, refTo } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import type { Document } from '../../model/desired.js';
import { type GitOpsTool, gitOpsToolOf } from '../../model/gitops.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import type { ClusterChange, ClusterContribution, Round } from '../../planner/change.js';
import type { PlanContext } from '../../planner/context.js';
import { isReleasedByInventory } from '../../planner/stalled.js';
import { sortedBy, uniqueBy } from '../../support/collections.js';
import { diffFields, isWithin } from '../../support/fields.js';
import { textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { planCluster } from './cluster.js';
import { type Loaded, loadSpecs } from './load.js';
import { requireOneManagementCluster } from './management.js';
import { eksAnywhere } from './manager.js';
import { configsOf, nameOf, placeOf, type Source, type Specs } from './specs.js';
import { checkValidity } from './validity.js';

const CONFIG_KINDS = [
  EksaKind.datacenterConfig,
  EksaKind.machineConfig,
  EksaKind.templateConfig,
  EksaKind.oidcConfig,
  EksaKind.awsIamConfig,
];

interface Planned {
  change: ClusterChange;
  findings: Finding[];
}

/** The rounds that bring each EKS Anywhere cluster in the files to what they say, and those that new spares would start. */
export function planEksAnywhere(context: PlanContext): ClusterContribution {
  requireOneManagementCluster(context);
  const inOrder = sortedBy(context.desired.documents, ({ object }) => keyOf(object));
  const documents = new Map(inOrder.map((document) => [keyOf(document.object), document]));
  const clusters: ClusterChange[] = [];
  const findings: Finding[] = [];
  const loaded: Loaded[] = [];

  const add = (object: KubeObject, desired: Loaded, planned?: Planned) => {
    if (planned) clusters.push(planned.change);
    const own = distinct([...desired.findings, ...(planned?.findings ?? [])]);
    findings.push(...own.map((finding) => ({ ...finding, cluster: object.metadata.name })));
  };

  for (const document of inOrder.filter(({ object }) => isType(object, EksaKind.cluster))) {
    const { object } = document;
    const isBareMetal = textAt(object, 'spec.datacenterRef.kind') === EksaKind.datacenterConfig.kind;
    const desired = isBareMetal
      ? loadSpecs(object, context.fleet.objects, documents)
      : { findings: [unsupportedProvider(document)] };
    loaded.push(desired);
    add(object, desired, isBareMetal ? planSource(context, { object, document }, desired) : undefined);
  }
  for (const cluster of context.fleet.clusters.values()) {
    const object = cluster.source?.object;
    if (
      cluster.manager !== eksAnywhere ||
      !object ||
      documents.has(keyOf(object)) ||
      !isReleasedByInventory(cluster, context)
    )
      continue;
    const stored = loadSpecs(object, context.fleet.objects);
    add(object, stored, planSource(context, { object }, stored));
  }
  return { steps: [], clusters, findings: [...findings, ...unusedConfigs(inOrder, loaded)] };
}

function planSource(context: PlanContext, source: Source, { specs: desired }: Loaded): Planned {
  const { objects, clusters } = context.fleet;
  const id = { namespace: EKSA_NAMESPACE, name: source.object.metadata.name };
  const stored = objects.get(refTo(source.object));
  const live = stored && clusters.get(clusterKey(id));
  const current = stored && loadSpecs(stored, objects);
  const gitOpsTool = stored && gitOpsToolOver(stored, current?.specs);
  const change: ClusterChange = {
    ...id,
    manager: eksAnywhere,
    unforeseen: "EKS Anywhere sets the patch version, the etcd and CoreDNS tags and each minor's flags",
    object: refTo(source.object),
    gitOps: gitOpsTool !== undefined,
    gitOpsTool,
    from: current?.specs?.cluster.spec.kubernetesVersion,
    to: desired?.cluster.spec.kubernetesVersion,
    live,
    rounds: [],
    needs: [],
  };
  if (live?.controlPlane && current?.specs && desired) {
    const subject = { context, live, current: current.specs, desired };
    const { rounds, findings } = planCluster(subject, gitOpsTool);
    return { change: { ...change, rounds, changesRelease: changesRelease(rounds) }, findings };
  }

  const findings = live?.controlPlane ? [] : [notFound(context, source, stored)];
  if (desired) findings.push(...checkValidity(desired), ...(current?.findings ?? []));
  return { change, findings };
}

/** A tool that applies only the machine configs would undo a write to them just the same. */
function gitOpsToolOver(cluster: KubeObject, specs: Specs | undefined): GitOpsTool | undefined {
  const configs = specs ? [specs.datacenter, ...specs.machines.values(), ...specs.templates.values()] : [];
  const owner = gitOpsToolOf(cluster, ...configs.map(({ object }) => object));
  return owner ?? (textAt(cluster, 'spec.gitOpsRef.name') === undefined ? undefined : 'Flux');
}

function unsupportedProvider(document: Document): Finding {
  const { object } = document;
  const provider = textAt(object, 'spec.datacenterRef.kind') ?? 'unset';
  const message = `${nameOf(document)} has datacenterRef.kind ${provider}. refit plans only bare-metal clusters, whose kind is ${EksaKind.datacenterConfig.kind}.`;
  return blocker('provider-unsupported', message, placeOf({ object, document }, 'spec', 'datacenterRef'));
}

function notFound({ fleet }: PlanContext, source: Source, stored: KubeObject | undefined): Finding {
  const { object } = source;
  const place = placeOf(source, 'metadata', 'name');
  if (stored) {
    const message = `${nameOf(source)} has no Cluster API control plane in ${EKSA_NAMESPACE}. Wait until it has been created, or include those objects in the current state.`;
    return blocker('cluster-not-found', message, place);
  }
  const known = fleet.objects
    .ofType(EksaKind.cluster)
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  const others = known.length > 0 ? listOf(known.sort()) : 'no EKS Anywhere cluster at all';
  const message =
    `${nameOf(source)} was not found in namespace ${object.metadata.namespace}; there is ${others}. ` +
    'Check the name, the namespace and the kubeconfig. To create a cluster, use `eksctl anywhere create cluster`.';
  return blocker('cluster-not-found', message, place);
}

function unusedConfigs(documents: Document[], clusters: Loaded[]): Finding[] {
  // A Cluster that could not be read may be the one that uses them.
  if (clusters.some(({ specs }) => !specs)) return [];
  const configs = clusters.flatMap(({ specs }) => (specs ? configsOf(specs) : []));
  const used = new Set(configs.map(({ document }) => document));
  return documents
    .filter((document) => !used.has(document) && CONFIG_KINDS.some((kind) => isType(document.object, kind)))
    .map((document) => {
      const { object } = document;
      const message = `No Cluster in the files refers to ${nameOf(document)} in namespace ${object.metadata.namespace}, so it is left alone. To change it, give its Cluster too.`;
      return warning('config-unused', message, placeOf({ object, document }));
    });
}

/** Groups and rounds that share a config would each report its faults. */
function distinct(findings: Finding[]): Finding[] {
  return uniqueBy(findings, (finding) => `${finding.object} ${finding.message}`);
}

function changesRelease(rounds: Round[]): boolean {
  return rounds
    .flatMap((round) => round.writes)
    .flatMap(({ before, after }) => diffFields(before, after))
    .some(({ path }) => isWithin(path, 'spec.eksaVersion') || isWithin(path, 'spec.bundlesRef'));
}
