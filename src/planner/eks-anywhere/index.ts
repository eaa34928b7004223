import { EKSA_NAMESPACE, Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, keyOf, refTo } from '../../kube/objects.js';
import { clusterKey } from '../../model/cluster.js';
import type { Document } from '../../model/desired.js';
import { isOwnedByFlux } from '../../model/flux.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { groupBy, sortedBy } from '../../support/collections.js';
import { textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange, ClusterContribution } from '../change.js';
import type { PlanContext } from '../context.js';
import { planCluster } from './cluster.js';
import { type Loaded, loadSpecs } from './load.js';
import { nameOf, placeOf } from './specs.js';
import { checkValidity } from './validity.js';

const CONFIG_KINDS = [
  Kind.datacenterConfig,
  Kind.machineConfig,
  Kind.templateConfig,
  Kind.oidcConfig,
  Kind.awsIamConfig,
];

/** The rounds that bring each EKS Anywhere cluster in the files to what they say. */
export function planEksAnywhere(context: PlanContext): ClusterContribution {
  const { objects } = context.fleet;
  const documents = new Map(context.desired.documents.map((document) => [keyOf(document.object), document]));
  const ofTypes = (types: (typeof Kind.eksaCluster)[]) =>
    sortedBy(documents.values(), ({ object }) => keyOf(object)).filter(({ object }) =>
      types.some((type) => isType(object, type)),
    );

  const stored = objects.ofType(Kind.eksaCluster).map((object) => ({
    object,
    ...loadSpecs(refTo(object), { documents: new Map(), objects }),
  }));
  const current = new Map(stored.map((loaded) => [keyOf(loaded.object), loaded]));
  const uses = groupBy(
    stored.flatMap(({ object, keys }) => keys.map((key) => ({ key, cluster: object.metadata.name }))),
    ({ key }) => key,
  );
  const usersOf = (key: string) => (uses.get(key) ?? []).map(({ cluster }) => cluster).sort();

  const clusters: ClusterChange[] = [];
  const findings: Finding[] = [];
  const used = new Set<string>();
  let isComplete = true;
  for (const document of ofTypes([Kind.eksaCluster])) {
    const { object } = document;
    const inCluster = (all: Finding[]) =>
      distinct(all).map((finding) => ({ ...finding, cluster: object.metadata.name }));
    const provider = textAt(object, 'spec.datacenterRef.kind');
    if (provider !== Kind.datacenterConfig.kind) {
      const message = `${nameOf(document)} has datacenterRef.kind ${provider ?? 'unset'}. refit plans only bare-metal clusters, whose kind is ${Kind.datacenterConfig.kind}.`;
      findings.push(
        ...inCluster([
          blocker('provider-unsupported', message, placeOf({ object, document }, 'spec', 'datacenterRef')),
        ]),
      );
      isComplete = false;
      continue;
    }
    const desired = loadSpecs(refTo(object), { documents, objects });
    for (const key of desired.keys) used.add(key);
    isComplete &&= desired.specs !== undefined;
    const planned = planDocument(context, document, {
      desired,
      current: current.get(keyOf(object)),
      usersOf,
    });
    clusters.push(planned.change);
    findings.push(...inCluster([...desired.findings, ...planned.findings]));
  }

  const unused = isComplete ? ofTypes(CONFIG_KINDS).filter(({ object }) => !used.has(keyOf(object))) : [];
  return { steps: [], clusters, findings: [...findings, ...unused.map(unusedConfig)] };
}

function planDocument(
  context: PlanContext,
  document: Document,
  { desired, current, usersOf }: { desired: Loaded; current?: Loaded; usersOf: (key: string) => string[] },
): { change: ClusterChange; findings: Finding[] } {
  const id = { namespace: EKSA_NAMESPACE, name: document.object.metadata.name };
  const stored = context.fleet.objects.get(refTo(document.object));
  const live = stored && context.fleet.clusters.get(clusterKey(id));
  const change: ClusterChange = {
    ...id,
    manager: 'eks-anywhere',
    object: refTo(document.object),
    gitOps: stored !== undefined && isUnderFlux(stored),
    from: current?.specs?.cluster.spec.kubernetesVersion,
    to: desired.specs?.cluster.spec.kubernetesVersion,
    live,
    rounds: [],
    needs: [],
  };
  if (!live?.controlPlane || !current?.specs || !desired.specs) {
    const findings = [
      ...(live?.controlPlane ? [] : [notFound(context, document, stored)]),
      ...(desired.specs ? [...checkValidity(desired.specs), ...(current?.findings ?? [])] : []),
    ];
    return { change, findings };
  }
  const subject = { context, live, current: current.specs, desired: desired.specs };
  const { rounds, findings } = planCluster(subject, { gitOps: change.gitOps, usersOf });
  return { change: { ...change, rounds }, findings };
}

function isUnderFlux(cluster: KubeObject): boolean {
  return textAt(cluster, 'spec.gitOpsRef.name') !== undefined || isOwnedByFlux(cluster);
}

function notFound({ fleet }: PlanContext, document: Document, stored: KubeObject | undefined): Finding {
  const { object } = document;
  const known = fleet.objects
    .ofType(Kind.eksaCluster)
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  const message = stored
    ? `${nameOf(document)} has no Cluster API control plane in ${EKSA_NAMESPACE}. Wait until it has been created, or include those objects in the current state.`
    : `${nameOf(document)} was not found in namespace ${object.metadata.namespace}; ` +
      `${known.length > 0 ? `there is ${listOf(known.sort())}` : 'there is no EKS Anywhere cluster at all'}. ` +
      'Check the name, the namespace and the kubeconfig. To create a cluster, use `eksctl anywhere create cluster`.';
  return blocker('cluster-not-found', message, placeOf({ object, document }, 'metadata', 'name'));
}

function unusedConfig(document: Document): Finding {
  const { object } = document;
  const message = `No Cluster in the files refers to ${nameOf(document)} in namespace ${object.metadata.namespace}, so it is left alone. To change it, give its Cluster too.`;
  return warning('config-unused', message, placeOf({ object, document }));
}

/** Groups and rounds that share a config would each report its faults. */
function distinct(findings: Finding[]): Finding[] {
  return [...new Map(findings.map((finding) => [`${finding.object} ${finding.message}`, finding])).values()];
}
