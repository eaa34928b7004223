import semver from 'semver';
import { parseFields, text } from '../../api/view.js';
import { EksaKind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import { bundlesOf } from '../../managers/eks-anywhere/objects.js';
import { bundlesView } from '../../managers/eks-anywhere/views.js';
import type { Chart } from '../../plan/steps/stack.js';
import { isDefined } from '../../support/collections.js';
import { parseImage } from '../../support/image.js';
import { type JsonObject, valueAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { documentsOf } from '../scope.js';
import { type Management, type Mirror, mirrored } from './site.js';

const ARTIFACT = { name: text('name'), uri: text('uri') };

/** The Bundles of EKS Anywhere's running controllers. */
export function controllersBundles(
  { fleet }: PlanContext,
  { live, release }: Management,
): KubeObject | undefined {
  return bundlesOf(release ? { eksaVersion: release } : live.object.spec, fleet.objects);
}

/** The newest of the installed Bundles and those among the files. An older one there is some workload cluster's. */
export function newestBundles(context: PlanContext, management: Management): KubeObject | undefined {
  const given = documentsOf(context, EksaKind.bundles).map(({ object }) => object);
  const numberOf = (bundles: KubeObject) => bundlesView.readField(bundles, 'number') ?? 0;
  return [...given, controllersBundles(context, management)]
    .filter(isDefined)
    .sort((a, b) => numberOf(b) - numberOf(a))[0];
}

/** Management components come from the first entry, whatever Kubernetes version the cluster runs. */
export function tinkerbellOf(bundles: KubeObject | undefined): JsonObject | undefined {
  return bundles && bundlesView.read(bundles).versions[0]?.tinkerbell;
}

export interface ChartEntry {
  release: string;
  chart: Chart;
}

export function chartOf(
  tinkerbell: JsonObject | undefined,
  key: 'tinkerbellChart' | 'tinkerbellCrds' | 'stack',
  mirror?: Mirror,
): ChartEntry | undefined {
  const { name: release, uri } = parseFields(ARTIFACT, valueAt(tinkerbell, `tinkerbellStack.${key}`));
  const image = uri === undefined ? undefined : parseImage(uri);
  if (release === undefined || !image?.repository || !image.tag) return undefined;
  const chart = {
    repository: `oci://${mirrored(`${image.repository}/${image.name}`, mirror)}`,
    // A registry's tags cannot hold a plus.
    version: image.tag.replaceAll('_', '+'),
    mirror: mirror?.access,
  };
  return { release, chart };
}

/** A chart's version contains a commit hash, so versions are ordered by the Bundles number that they end in. */
export function isNewerChart(version: string, than: string): boolean {
  const [mine, theirs] = [version, than].map((text) => /-eks-a-(\d+)$/.exec(text)?.[1]);
  if (mine && theirs) return Number(mine) > Number(theirs);
  return semver.gt(semver.coerce(version) ?? '0.0.0', semver.coerce(than) ?? '0.0.0');
}
