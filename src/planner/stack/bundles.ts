import semver from 'semver';
import { EksaKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import { bundlesOf } from '../../managers/eks-anywhere/objects.js';
import { annotationOf } from '../../model/marks.js';
import type { Objects } from '../../model/objects.js';
import type { Chart } from '../../plan/steps/stack.js';
import { parseImage } from '../../support/image.js';
import { type JsonObject, numberAt, objectAt, textAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { type Mirror, mirrored } from './site.js';

/** The release that EKS Anywhere's running controllers came from. It may be ahead of every cluster's own. */
export function controllersBundles(cluster: KubeObject, objects: Objects): KubeObject | undefined {
  const version =
    annotationOf(cluster, EksaAnnotation.componentsVersion) ?? textAt(cluster, 'spec.eksaVersion');
  return bundlesOf(version ? { eksaVersion: version } : cluster.spec, objects);
}

/** The newest of the installed Bundles and those among the files. An older one there is some workload cluster's. */
export function newestBundles({ desired }: PlanContext, installed?: KubeObject): KubeObject | undefined {
  const given = desired.documents
    .map(({ object }) => object)
    .filter((object) => isType(object, EksaKind.bundles));
  const number = (bundles: KubeObject) => numberAt(bundles, 'spec.number') ?? 0;
  return [...given, ...(installed ? [installed] : [])].sort((a, b) => number(b) - number(a))[0];
}

/** Management components come from the first entry, whatever Kubernetes version the cluster runs. */
export function tinkerbellOf(bundles: KubeObject | undefined): JsonObject | undefined {
  return objectAt(bundles, 'spec.versionsBundles.0.tinkerbell');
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
  const release = textAt(tinkerbell, `tinkerbellStack.${key}.name`);
  const uri = textAt(tinkerbell, `tinkerbellStack.${key}.uri`);
  const image = uri === undefined ? undefined : parseImage(uri);
  if (release === undefined || !image?.repository || !image.tag) return undefined;
  const chart = {
    repository: `oci://${mirrored(`${image.repository}/${image.name}`, mirror)}`,
    // A registry's tags cannot hold a plus.
    version: image.tag.replaceAll('_', '+'),
    mirror: mirror && {
      authenticate: mirror.authenticate,
      insecure: mirror.insecure,
      certificate: mirror.certificate,
    },
  };
  return { release, chart };
}

/** A chart's version holds a commit, which has no order, and ends in the number of its Bundles, which has. */
export function isNewerChart(version: string, than: string): boolean {
  const [mine, theirs] = [version, than].map((text) => /-eks-a-(\d+)$/.exec(text)?.[1]);
  if (mine && theirs) return Number(mine) > Number(theirs);
  return semver.gt(semver.coerce(version) ?? '0.0.0', semver.coerce(than) ?? '0.0.0');
}
