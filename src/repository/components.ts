import { expand, type Variables, variablesIn } from '../inputs/variables.js';
import { parseDocuments, sourceOf } from '../inputs/yaml.js';
import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, type ResourceType } from '../kube/objects.js';
import { CERT_MANAGER } from '../model/provider.js';
import { crdVersionsOf } from '../model/provider-components.js';
import type { Release } from '../model/provider-inputs.js';
import { containersOf, differingSettings, imagesOf, settingsOf } from '../model/provider-settings.js';
import { kubeObjectSchema } from '../model/snapshot.js';
import { unique } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { formatImage, parseImage } from '../support/image.js';
import type { ClusterctlConfig } from './repository.js';
import { openRepository, type ReleaseFile } from './repository.js';

/** A components file with its variables filled in and its images overridden. */
export interface Components {
  /** May hold secrets. Empty if a required variable is missing. */
  objects: KubeObject[];
  /** A summary without secrets, for the planner. */
  release: Release;
}

/** Without variables, the file is taken as it is. */
type Rendering = Pick<ClusterctlConfig, 'images'> & { variables?: Variables };

const runsPods = (object: KubeObject) => isType(object, Kind.deployment) || isType(object, Kind.daemonSet);

/**
 * Applies the image overrides of `clusterctl.yaml`. For each field the most specific one wins, and a digest is
 * kept. See `cmd/clusterctl/client/config/imagemeta_client.go` in Cluster API.
 */
function overrideImage(reference: string, label: string, { images }: Rendering): string {
  if (images.size === 0) return reference;
  const image = parseImage(reference);
  if (!image) throw new RefitError('bad-input', `${label} names "${reference}", which is not an image.`);
  const overrides = ['all', label, `${label}/${image.name}`].map((key) => images.get(key));
  const field = (name: 'repository' | 'name' | 'tag') => overrides.findLast((entry) => entry?.[name])?.[name];
  const result = formatImage({
    repository: field('repository')?.replace(/\/+$/, '') ?? image.repository,
    name: field('name') ?? image.name,
    tag: field('tag') ?? image.tag,
    digest: image.digest,
  });
  if (parseImage(result)) return result;
  const message = `The "images" in clusterctl.yaml turn ${reference} into something that is not an image. Write a repository as registry.example/path, with no scheme.`;
  throw new RefitError('bad-input', message);
}

function objectsIn({ text, origin }: ReleaseFile, label: string, config: Rendering): KubeObject[] {
  const source = sourceOf(text, origin);
  const documents = parseDocuments(
    config.variables && label !== CERT_MANAGER ? expand(source, config.variables) : source,
  );
  const objects = documents.map(({ value, locate }) => {
    const { data } = kubeObjectSchema.safeParse(value);
    if (data) return structuredClone(data);
    const message = 'expected an object with apiVersion, kind and metadata.name.';
    throw new RefitError('bad-input', message, { location: locate() });
  });
  const refuse = (message: string) => new RefitError('bad-input', message, { location: { file: origin } });
  // Refuse a truncated file, because an upgrade deletes every object that the new file lacks.
  if (!objects.some(runsPods)) throw refuse('these components have no Deployment. Is the file complete?');
  if (objects.filter((object) => isType(object, Kind.namespace)).length > 1) {
    throw refuse('components may have one Namespace at most.');
  }
  for (const container of objects.filter(runsPods).flatMap(containersOf)) {
    if (typeof container.image === 'string') container.image = overrideImage(container.image, label, config);
  }
  return objects;
}

/** cert-manager's file has no variables. See `cmd/clusterctl/client/cluster/cert_manager.go` in Cluster API. */
const usesIn = ({ text, origin }: ReleaseFile, label: string) =>
  label === CERT_MANAGER ? [] : variablesIn(text, origin);

export async function fetchComponents(config: ClusterctlConfig, label: string, version: string) {
  return renderComponents(await openRepository(config, label).read(version), label, config);
}

/** The components as they are installed when nothing is chosen: no image is overridden, and no default. */
export async function fetchAsShipped(config: ClusterctlConfig, label: string, version: string) {
  const file = await openRepository(config, label).read(version);
  const required = usesIn(file, label).filter((use) => use.default === undefined);
  const variables = Object.fromEntries(required.map(({ name }) => [name, config.variables[name]]));
  return renderComponents(file, label, { ...config, variables, images: new Map() });
}

export function renderComponents(file: ReleaseFile, label: string, config: Rendering): Components {
  const uses = config.variables ? usesIn(file, label) : [];
  const missing = uses.filter(
    (use) => use.default === undefined && config.variables?.[use.name] === undefined,
  );
  const objects = missing.length > 0 ? [] : objectsIn(file, label, config);
  const ofType = (kind: ResourceType) => objects.filter((object) => isType(object, kind));
  const release: Release = {
    file: { reference: file.reference, digest: file.digest },
    variables: uses.map(({ name }) => name).filter((name) => config.variables?.[name]),
    missingVariables: missing.map(({ name }) => name),
    images: unique(objects.filter(runsPods).flatMap(imagesOf)).sort(),
    deployments: Object.fromEntries(
      ofType(Kind.deployment).map((object) => [object.metadata.name, settingsOf(object)]),
    ),
    hiddenChanges: {},
    crds: ofType(Kind.crd).map(crdVersionsOf),
    secrets: ofType(Kind.secret).map(({ metadata }) => metadata.name),
  };
  return { objects, release };
}

/** With the cluster at hand, finds which hidden settings of the Deployments would change. */
export async function comparedWithLive(
  { objects, release }: Components,
  namespace: string | undefined,
  api?: KubeReader,
) {
  const hiddenChanges: Release['hiddenChanges'] = {};
  for (const deployment of objects.filter((object) => isType(object, Kind.deployment))) {
    const { name } = deployment.metadata;
    const live = await api?.get({ ...Kind.deployment, namespace, name });
    if (live) hiddenChanges[name] = differingSettings(live, deployment);
  }
  return { ...release, hiddenChanges };
}
