import { EKSA_NAMESPACE, EksaKind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, qualifiedName, refTo } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import type { Document } from '../../model/desired.js';
import { type GitOpsTool, gitOpsToolOf } from '../../model/gitops.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import type { ClusterChange, ClusterContribution, Round } from '../../planner/change.js';
import type { PlanContext } from '../../planner/context.js';
import { inCluster, type Outcome } from '../../planner/manifests/outcome.js';
import { documentsOf, type Scope, scopeOf } from '../../planner/scope.js';
import { isReleasedByInventory } from '../../planner/stalled.js';
import { sortedBy, unique, uniqueBy } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import { diffFields, isWithin } from '../../support/fields.js';
import { count, listOf } from '../../support/words.js';
import { planCluster } from './cluster.js';
import { type Loaded, loadSpecs } from './load.js';
import { controllerVersion } from './management-cluster.js';
import { eksAnywhere } from './manager.js';
import { isBareMetal } from './objects.js';
import { configsOf, nameOf, placeOf, type Source, type Specs } from './specs.js';
import { checkValidity } from './validity.js';
import { eksaClusterView } from './views.js';

const CONFIG_KINDS = [
  EksaKind.datacenterConfig,
  EksaKind.machineConfig,
  EksaKind.templateConfig,
  EksaKind.oidcConfig,
  EksaKind.awsIamConfig,
];

/** Plans each EKS Anywhere cluster in the files, and any other whose stalled edit the files' new spares would start. */
export function planEksAnywhere(context: PlanContext): ClusterContribution {
  requireOneManagementCluster(context);
  const scope = scopeOf(context);
  const documents = sortedBy(documentsOf(scope, EksaKind.cluster), ({ object }) => keyOf(object));
  const described = documents.map((document) => planDocument(scope, document));
  const stalled = [...scope.fleet.clusters.values()].flatMap((cluster) => {
    const object = cluster.manager === eksAnywhere ? cluster.source?.object : undefined;
    const isStarted = object && !scope.documentFor(refTo(object)) && isReleasedByInventory(cluster, context);
    return isStarted ? [planSource(context, { object }, loadSpecs(object, scope.fleet.objects))] : [];
  });
  const outcomes = [...described, ...stalled];
  return {
    steps: [],
    clusters: outcomes.flatMap(({ change }) => change ?? []),
    findings: [...outcomes.flatMap(({ findings }) => findings), ...unusedConfigs(context, described)],
  };
}

function planDocument(scope: Scope, document: Document): Outcome & Loaded {
  const { object } = document;
  if (isBareMetal(object)) {
    const loaded = loadSpecs(object, scope.fleet.objects, scope.documentFor);
    return { ...loaded, ...planSource(scope, { object, document }, loaded) };
  }
  const { provider = 'unset' } = eksaClusterView.read(object);
  const message = `${nameOf(document)} has datacenterRef.kind ${provider}. refit plans only bare-metal clusters, whose kind is ${EksaKind.datacenterConfig.kind}.`;
  const place = placeOf({ object, document }, 'spec', 'datacenterRef');
  return { findings: inCluster(object.metadata.name, [blocker('provider-unsupported', message, place)]) };
}

function planSource(context: PlanContext, source: Source, loaded: Loaded): Outcome {
  const { specs: desired } = loaded;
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
  // Groups and rounds that share a config would each report its faults.
  const reported = (findings: Finding[]) =>
    inCluster(
      id.name,
      uniqueBy([...loaded.findings, ...findings], ({ object, message }) => `${object} ${message}`),
    );
  if (live?.controlPlane && current?.specs && desired) {
    const controller = controllerVersion(current.specs, objects);
    const subject = { context, live, current: current.specs, desired, controller, gitOps: gitOpsTool };
    const { rounds, findings } = planCluster(subject);
    return {
      change: { ...change, rounds, changesRelease: changesRelease(rounds) },
      findings: reported(findings),
    };
  }

  const findings = live?.controlPlane ? [] : [notFound(context, source, stored)];
  if (desired) findings.push(...checkValidity(desired), ...(current?.findings ?? []));
  return { change, findings: reported(findings) };
}

/** A tool that applies only the machine configs would undo a write to them just the same. */
function gitOpsToolOver(cluster: KubeObject, specs: Specs | undefined): GitOpsTool | undefined {
  const configs = specs ? [specs.datacenter, ...specs.machines.values(), ...specs.templates.values()] : [];
  const owner = gitOpsToolOf(cluster, ...configs.map(({ object }) => object));
  return owner ?? (eksaClusterView.read(cluster).gitOpsRef?.name ? 'Flux' : undefined);
}

function notFound({ fleet }: PlanContext, source: Source, stored: KubeObject | undefined): Finding {
  const { object } = source;
  const place = placeOf(source, 'metadata', 'name');
  if (stored) {
    const message = `${nameOf(source)} has no Cluster API control plane in ${EKSA_NAMESPACE}. Wait until it has been created, or include those objects in the current state.`;
    return blocker('cluster-not-found', message, place);
  }
  const known = fleet.objects.ofType(EksaKind.cluster).map(qualifiedName);
  const others = known.length > 0 ? listOf(known.sort()) : 'no EKS Anywhere cluster at all';
  const message =
    `${nameOf(source)} was not found in namespace ${object.metadata.namespace}; there is ${others}. ` +
    'Check the name, the namespace and the kubeconfig. To create a cluster, use `eksctl anywhere create cluster`.';
  return blocker('cluster-not-found', message, place);
}

function unusedConfigs(context: PlanContext, clusters: Loaded[]): Finding[] {
  // A Cluster that could not be read may be the one that uses them.
  if (clusters.some(({ specs }) => !specs)) return [];
  const configs = clusters.flatMap(({ specs }) => (specs ? configsOf(specs) : []));
  const used = new Set(configs.map(({ document }) => document));
  return sortedBy(documentsOf(context, ...CONFIG_KINDS), ({ object }) => keyOf(object))
    .filter((document) => !used.has(document))
    .map((document) => {
      const { object } = document;
      const message = `No Cluster in the files refers to ${nameOf(document)} in namespace ${object.metadata.namespace}, so it is left alone. To change it, give its Cluster too.`;
      return warning('config-unused', message, placeOf({ object, document }));
    });
}

function changesRelease(rounds: Round[]): boolean {
  return rounds
    .flatMap((round) => round.writes)
    .flatMap(({ before, after }) => diffFields(before, after))
    .some(({ path }) => isWithin(path, 'spec.eksaVersion') || isWithin(path, 'spec.bundlesRef'));
}

const managerNameOf = (cluster: KubeObject) =>
  eksaClusterView.read(cluster).managementCluster ?? cluster.metadata.name;

/** Each management cluster has hardware of its own, and one plan would pool the spares of all. */
function requireOneManagementCluster(context: PlanContext): void {
  const { fleet, snapshot } = context;
  const documents = documentsOf(context, EksaKind.cluster);
  // Clusters that were found on one API server do share its hardware.
  if (!snapshot.assumed && documents.every(({ object }) => fleet.objects.get(refTo(object)))) return;
  const assumed = snapshot.assumed ? fleet.objects.ofType(EksaKind.cluster) : [];
  const managers = unique([...documents.map(({ object }) => object), ...assumed].map(managerNameOf));
  if (managers.length < 2) return;
  const message =
    `the files describe ${count(managers.length, 'management cluster')}: ${listOf(managers)}. ` +
    'Make a plan for each, from its own files. A workload cluster names its manager in spec.managementCluster.name.';
  const second = documents.find(({ object }) => managerNameOf(object) !== managers[0]);
  throw new RefitError('bad-input', message, { location: second?.locate(['spec', 'managementCluster']) });
}
