import semver from 'semver';
import { crdView } from '../../api/kubernetes.js';
import { type KubeReader, unlessForbidden } from '../../kube/api.js';
import { EksaKind, Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, refTo } from '../../kube/objects.js';
import { gateVariablesToKeep } from '../../model/feature-gates.js';
import type { Objects } from '../../model/objects.js';
import { CERT_MANAGER, providerLabel, readInventory } from '../../model/provider.js';
import { crdVersionsOf, readCertManager } from '../../model/provider-components.js';
import { type ProviderInputs, type Release, releaseKey } from '../../model/provider-inputs.js';
import { CONTROLLER, type FetchedRelease, type PinnedFile, recordRef } from '../../model/release.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { isDefined, unique, uniqueBy } from '../../support/collections.js';
import { MINUTE } from '../../support/duration.js';
import { RefitError } from '../../support/errors.js';
import { isObject, type JsonObject, objectAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { comparedWithLive } from '../components.js';
import type { ReleaseFile } from '../repository.js';
import {
  bundlesIn,
  definitionsIn,
  distributionIn,
  type Part,
  readBundles,
  releasesIn,
  renderController,
  renderPart,
} from './documents.js';
import {
  bundlesReference,
  FileFault,
  manifestReference,
  type ReleaseSource,
  readReleaseFile,
  referenceTo,
} from './files.js';
import { isSignedBy, RELEASE_KEY } from './signature.js';

export interface FetchOptions extends ReleaseSource {
  /** The management cluster as it was observed. */
  objects: Objects;
  /** The Bundles of the release that is installed. */
  installed?: KubeObject;
  /** With it, hidden settings and the CRDs' fields are compared too. */
  api?: KubeReader;
  publicKey?: string;
}

const FIRST_SIGNED = '0.22.0-0';
/** As in pkg/executables/config/clusterctl.yaml. */
const CERT_MANAGER_TIMEOUT = 30 * MINUTE;

const pinned = ({ reference, digest }: ReleaseFile): PinnedFile => ({ reference, digest });
const readAt = (address: string, source: ReleaseSource) =>
  readReleaseFile(referenceTo(address, source), source);

/** Fetches every file that installing the release takes, or says why it cannot be installed. */
export async function fetchRelease(
  version: string,
  options: FetchOptions,
): Promise<FetchedRelease | Finding> {
  try {
    return await fetchAll(version, options);
  } catch (error) {
    if (!(error instanceof FileFault)) throw error;
    return blocker('release-file', error.message);
  }
}

async function fetchAll(version: string, options: FetchOptions): Promise<FetchedRelease | Finding> {
  const releases = releasesIn(await readReleaseFile(manifestReference(options), options));
  const entry = releases.find((release) => release.version === version);
  if (!entry) {
    const newest = semver.rsort(
      releases.map((release) => release.version).filter((each) => semver.valid(each)),
    );
    const message = `The release manifest has no ${version}. It has ${listOf(newest, 6) || 'no release'}. Choose one of them, or renew your copy of the manifest.`;
    return blocker('release-unknown', message);
  }
  const bundlesFile = await readReleaseFile(bundlesReference(entry.bundleManifestUrl, options), options);
  const bundles = bundlesIn(bundlesFile);
  const { entries, parts, controller: own } = readBundles(bundles);
  if (!semver.valid(own.version) || semver.neq(own.version, version)) {
    const message = `${bundlesFile.reference} is of EKS Anywhere ${own.version}, and not of ${version}. Download the artifacts with the CLI of ${version}, or ask for that release.`;
    return blocker('release-file', message);
  }
  if (semver.gte(version, FIRST_SIGNED) && !isSignedBy(options.publicKey ?? RELEASE_KEY, bundles)) {
    const message = `${bundlesFile.reference} does not bear EKS Anywhere's signature, so the controller would refuse every cluster that uses it. Download it again, and do not edit it.`;
    return blocker('release-signature', message);
  }

  const former = formerParts(options);
  const [controller, shipped, providers, definitions, distributions] = await Promise.all([
    readAt(own.address, options).then(renderController),
    asShipped(former?.controller, options, (file) =>
      comparedWithLive(renderController(file), CONTROLLER.namespace, options.api),
    ),
    fetchProviders(version, parts, former?.parts, options),
    Promise.all(
      unique(entries.map(({ eksD }) => eksD.components)).map((address) => readAt(address, options)),
    ),
    Promise.all(
      entries.map(
        async ({ kubeVersion: minor, eksD: { name, kubeVersion, channel, manifestUrl }, upgrader }) => {
          const file = await readAt(manifestUrl, options);
          const object = distributionIn(file);
          if (object.metadata.name !== name)
            throw new FileFault(
              `${file.reference} holds ${object.metadata.name}, and not ${name}. Download it again.`,
            );
          const version = `${kubeVersion}-eks-${channel}-${name.split('-').at(-1)}`;
          return { minor, name, version, upgrader: upgrader?.upgrader?.uri, file: pinned(file), object };
        },
      ),
    ),
  ]);
  for (const file of definitions) definitionsIn(file);
  if (!controller.release.deployments[CONTROLLER.name])
    throw new FileFault(
      `${controller.release.file.reference} has no Deployment ${CONTROLLER.name}. Download it again.`,
    );

  const {
    apiVersion,
    metadata: { name, namespace },
  } = bundles;
  const { date: releaseDate, gitCommit, bundleManifestUrl } = entry;
  const record = {
    apiVersion,
    kind: EksaKind.release.kind,
    metadata: { namespace, name: recordRef(version).name },
    spec: { version, releaseDate, gitCommit, bundleManifestUrl, bundlesRef: { apiVersion, name, namespace } },
  };
  return {
    bundles,
    bundlesFile: pinned(bundlesFile),
    record,
    distributions,
    // A folder has a copy for each minor.
    definitions: uniqueBy(definitions, ({ digest }) => digest).map(pinned),
    controller: await comparedWithLive(controller, CONTROLLER.namespace, options.api),
    shipped,
    crds:
      options.api && (await unlessForbidden(compareCrds(controller.objects, options.api), () => undefined)),
    providers,
  };
}

/** A folder holds one release, so the files of the installed one are not to be had there. */
function formerParts({ installed, directory }: FetchOptions) {
  try {
    return installed && directory === undefined ? readBundles(installed) : undefined;
  } catch (error) {
    if (!(error instanceof FileFault)) throw error;
    return undefined;
  }
}

/** A mirror need not hold the installed release. Without it, every setting counts as the operator's choice. */
async function asShipped(
  part: Part | undefined,
  source: ReleaseSource,
  render: (file: ReleaseFile) => Promise<Release>,
) {
  try {
    return part && (await render(await readAt(part.address, source)));
  } catch (error) {
    if (!(error instanceof RefitError)) throw error;
    return undefined;
  }
}

/** The release's builds of cert-manager and of the providers that are installed. */
async function fetchProviders(
  bundledIn: string,
  parts: ReadonlyMap<string, Part>,
  former: ReadonlyMap<string, Part> | undefined,
  options: FetchOptions,
): Promise<ProviderInputs> {
  const { objects, api } = options;
  const inventory = readInventory(objects).filter((provider) => parts.has(providerLabel(provider)));
  const installed = [
    ...(readCertManager(objects) ? [{ label: CERT_MANAGER, namespace: CERT_MANAGER }] : []),
    ...inventory.map((provider) => ({ label: providerLabel(provider), namespace: provider.namespace })),
  ];
  const [releases, shipped] = [new Map<string, Release>(), new Map<string, Release>()];
  const keptGates = gateVariablesToKeep(objects);
  const fetches = installed.map(async ({ label, namespace }) => {
    const [next, old] = [parts.get(label), former?.get(label)];
    const render = (file: ReleaseFile, { images }: Part, gates?: string[]) =>
      comparedWithLive(renderPart(file, label, { images, gates }), namespace, api);
    if (next)
      releases.set(
        releaseKey(label, next.version),
        await render(await readAt(next.address, options), next, keptGates),
      );
    const before = old && (await asShipped(old, options, (file) => render(file, old)));
    if (before) shipped.set(releaseKey(label, old.version), before);
  });
  await Promise.all(fetches);
  const targets = inventory.map(({ name, type }) => ({
    name,
    type,
    version: parts.get(providerLabel({ name, type }))?.version ?? '',
  }));
  const certManager = { version: parts.get(CERT_MANAGER)?.version, timeout: CERT_MANAGER_TIMEOUT };
  return { bundledIn, request: { targets }, catalogs: new Map(), releases, shipped, certManager };
}

async function compareCrds(components: KubeObject[], api: KubeReader): Promise<FetchedRelease['crds']> {
  const compared = components
    .filter((object) => isType(object, Kind.crd))
    .map(async (next) => {
      const live = await api.get(refTo(next));
      if (!live) return undefined;
      const [before, after] = [specSchemaOf(live), specSchemaOf(next)];
      return {
        ...crdVersionsOf(live),
        added: fieldsOnlyIn(after, before),
        removed: fieldsOnlyIn(before, after),
      };
    });
  return (await Promise.all(compared)).filter(isDefined);
}

const specSchemaOf = (crd: KubeObject) =>
  objectAt(crdView.read(crd).versions.find(({ isStorage }) => isStorage)?.schema, 'properties.spec');

function fieldsOnlyIn(
  schema: JsonObject | undefined,
  other: JsonObject | undefined,
  path = 'spec',
): string[] {
  const fieldsOf = (each?: JsonObject) => objectAt(objectAt(each, 'items') ?? each, 'properties') ?? {};
  return Object.entries(fieldsOf(schema)).flatMap(([name, field]) => {
    const counterpart = fieldsOf(other)[name];
    return isObject(field) && isObject(counterpart)
      ? fieldsOnlyIn(field, counterpart, `${path}.${name}`)
      : `${path}.${name}`;
  });
}
