import type { KubeReader } from '../kube/api.js';
import { Objects } from '../model/objects.js';
import { parseReleaseVersion, type ReleaseInputs } from '../model/release.js';
import type { Snapshot } from '../model/snapshot.js';
import { systemNetwork } from '../observe/clusterctl.js';
import { installedBundles, releaseObstacles } from '../planner/release/obstacles.js';
import type { FetchOptions } from '../repository/release/fetch.js';
import { RefitError } from '../support/errors.js';

type ReleaseRequest = { version: string } & Partial<
  Pick<FetchOptions, 'directory' | 'mirror' | 'network' | 'publicKey'>
>;

export function releaseRequestOf(options: {
  release?: string;
  releaseDirectory?: string;
  releaseMirror?: string;
}): ReleaseRequest | undefined {
  const { release, releaseDirectory: directory, releaseMirror: mirror } = options;
  if (directory !== undefined && mirror !== undefined)
    throw new RefitError(
      'usage',
      'A release is read from one place. Give either --release-dir or --release-mirror.',
    );
  if (release !== undefined) return { version: parseReleaseVersion(release), directory, mirror };
  if ((directory ?? mirror) === undefined) return undefined;
  throw new RefitError('usage', 'Say which release to read from there, with --release.');
}

/** Fetches what the planner will ask for, unless the cluster already rules the release out. */
export async function gatherReleaseInputs(
  { version, ...source }: ReleaseRequest,
  snapshot: Snapshot,
  api?: KubeReader,
): Promise<ReleaseInputs> {
  const objects = new Objects(snapshot.objects);
  const faults = releaseObstacles(version, snapshot, objects);
  if (faults.length > 0) return { version, faults };
  const { fetchRelease } = await import('../repository/release/fetch.js');
  const installed = installedBundles(objects);
  const fetched = await fetchRelease(version, {
    network: systemNetwork(),
    ...source,
    objects,
    installed,
    api,
  });
  return 'severity' in fetched ? { version, faults: [fetched] } : { version, fetched, faults };
}
