import semver from 'semver';
import * as z from 'zod';
import { parseYaml } from '../inputs/yaml.js';
import type { Catalog } from '../model/provider-inputs.js';
import { RefitError } from '../support/errors.js';
import type { ClusterctlConfig } from './repository.js';
import { openRepository, type ReleaseFile } from './repository.js';

const metadataSchema = z.object({
  apiVersion: z.literal('clusterctl.cluster.x-k8s.io/v1alpha3'),
  kind: z.literal('Metadata').optional(),
  releaseSeries: z
    // Go leaves a zero out when it writes this file.
    .array(z.object({ major: z.int().default(0), minor: z.int().default(0), contract: z.string() }))
    .min(1),
});

/** A release can be listed a while before its files are uploaded. */
const RELEASES_TRIED = 5;

function seriesIn({ text, origin }: ReleaseFile): Catalog['series'] {
  const { data, error } = metadataSchema.safeParse(parseYaml(text, origin)[0] ?? {});
  if (data) return data.releaseSeries;
  const [issue] = error.issues;
  const message = `not a provider's metadata: ${issue?.path.join('.') || 'the file'}: ${issue?.message}.`;
  throw new RefitError('bad-input', message, { location: { file: origin } });
}

/**
 * Lists a provider's versions. Contracts come from the metadata of the highest one, even a pre-release, since
 * only that lists every release series. See `cmd/clusterctl/client/cluster/upgrader_info.go` in Cluster API.
 */
export async function fetchCatalog(config: ClusterctlConfig, label: string): Promise<Catalog> {
  const repository = openRepository(config, label);
  const versions = semver.rsort(await repository.versions());
  for (const [index, version] of versions.slice(0, RELEASES_TRIED).entries()) {
    const metadata = await repository.find(version, 'metadata.yaml');
    if (metadata) return { versions: versions.slice(index), series: seriesIn(metadata) };
  }
  const lack = versions[0] ? `no metadata.yaml in ${versions[0]}` : 'no release named like v1.2.3';
  throw new RefitError('bad-input', `The repository of ${label} has ${lack}.`);
}
