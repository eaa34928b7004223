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
import { isInMirror, type Management, type Mirror, mirrored } from './site.js';

const ARTIFACT = { name: text('name'), uri: text('uri') };

/** The Bundles of EKS Anywhere's running controllers. */
export function controllersBundles(
  { fleet }: PlanContext,
  { live, release }: Management,
): KubeObject | undefined {
  return bundlesOf(release ? { eksaVersion: release } : live.object.spec, fleet.objects);
}

/** The version of EKS Anywhere that the Bundles belong to. Those of a development build say 0.0.0. */
export function releaseIn(bundles: KubeObject | undefined): string | undefined {
  const version = semver.coerce(bundles && bundlesView.read(bundles).versions[0]?.release)?.version;
  return version === '0.0.0' ? undefined : version;
}

const numberOf = (bundles: KubeObject) => bundlesView.readField(bundles, 'number') ?? 0;
const givenBundles = (context: PlanContext) =>
  documentsOf(context, EksaKind.bundles).map(({ object }) => object);

/** One counter numbers the builds of all release branches, so it orders only Bundles that name no release. */
function compareBundles(a: KubeObject, b: KubeObject): number {
  const [mine, theirs] = [a, b].map(releaseIn);
  return (mine && theirs && semver.compare(mine, theirs)) || numberOf(a) - numberOf(b);
}

/** The newest of the installed Bundles and those among the files. An older one there is some workload cluster's. */
export function newestBundles(context: PlanContext, management: Management): KubeObject | undefined {
  return [...givenBundles(context), controllersBundles(context, management)]
    .filter(isDefined)
    .sort((a, b) => compareBundles(b, a))[0];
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
  const source = mirrored(`${image.repository}/${image.name}`, mirror);
  const chart = {
    repository: `oci://${source}`,
    // A registry's tags cannot hold a plus.
    version: image.tag.replaceAll('_', '+'),
    // The mirror's login must not be offered to another registry.
    mirror: mirror && isInMirror(source, mirror) ? mirror.access : undefined,
  };
  return { release, chart };
}

/**
 * Many releases share one upstream chart, so its versions are ordered by the Bundles whose number they end in. A
 * version from Bundles that are neither in the cluster nor in the files may be of any release.
 */
export function mayBeNewerChart(version: string, than: string, context: PlanContext): boolean {
  if (version === than) return false;
  const known = [...givenBundles(context), ...context.fleet.objects.ofType(EksaKind.bundles)];
  const numbers = [version, than].map((text) => Number(/-eks-a-(\d+)$/.exec(text)?.[1]));
  const [mine, theirs] = numbers.map((number) => known.find((bundles) => numberOf(bundles) === number));
  if (mine && theirs) return compareBundles(mine, theirs) > 0;

  const upstream = semver.compare(semver.coerce(version) ?? '0.0.0', semver.coerce(than) ?? '0.0.0');
  if (upstream !== 0) return upstream > 0;
  return releaseIn(theirs) !== undefined || Number(numbers[0]) > Number(numbers[1]);
}
