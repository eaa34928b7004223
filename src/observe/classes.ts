import { type InputOptions, type Inputs, inputsFrom } from '../inputs/inputs.js';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, keyOf, type ObjectRef, objectKey, refOf, refTo } from '../kube/objects.js';
import { classOf } from '../model/cluster-class.js';
import type { Desired, Document } from '../model/desired.js';
import { Objects } from '../model/objects.js';
import { isReleaseVersion, providerLabel, readInventory } from '../model/provider.js';
import type { Snapshot } from '../model/snapshot.js';
import type { Step } from '../plan/step.js';
import type { ClusterctlConfig, ReleaseFile } from '../repository/repository.js';
import { documentSource, type SecretSource } from '../secrets/redact.js';
import { isDefined, uniqueBy } from '../support/collections.js';
import { badInput, RefitError } from '../support/errors.js';
import { mapTexts } from '../support/fields.js';
import { sameJson } from '../support/json.js';
import { listOf } from '../support/words.js';

/** A release of an infrastructure provider. */
interface Release {
  label: string;
  version: string;
}

interface ClassFile {
  class: ObjectRef;
  release: Release;
  file: ReleaseFile;
}

const fileOf = (className: string) => `clusterclass-${className}.yaml`;

/** The classes that the files' Clusters use, and that are in neither the files nor the cluster. */
export function missingClasses({ documents }: Desired, snapshot?: Snapshot): ObjectRef[] {
  const files = new Objects(documents.map(({ object }) => object));
  if (!files.ofType(Kind.cluster).some(classOf)) return [];
  const live = new Objects(snapshot?.objects ?? []);
  const missing = files.ofType(Kind.cluster).flatMap((cluster) => {
    const wanted = classOf(cluster);
    const current = live.get(refTo(cluster));
    // Old spec files may leave out a class that their cluster already uses.
    const isPresumed = snapshot?.assumed && current && sameJson(classOf(current), wanted);
    return !wanted || isPresumed || files.get(wanted) || live.get(wanted) ? [] : [wanted];
  });
  return uniqueBy(missing, objectKey);
}

/** `name:version`, or the installed version of `name`, or else every installed infrastructure provider. */
export function releasesFor(classFrom: string | undefined, snapshot?: Snapshot): Release[] {
  const installed = readInventory(new Objects(snapshot?.objects ?? []))
    .filter(({ type }) => type === 'InfrastructureProvider')
    .map((provider) => ({ label: providerLabel(provider), version: provider.version }));
  if (classFrom === undefined) return installed;
  const [, name, given] = /^([a-z0-9][a-z0-9.-]*)(?::(.*))?$/.exec(classFrom) ?? [];
  const label = name && providerLabel({ name, type: 'InfrastructureProvider' });
  const version = given ?? installed.find((release) => release.label === label)?.version;
  if (label && version && isReleaseVersion(version)) return [{ label, version }];
  const message =
    '--class-from takes an infrastructure provider and a version, such as docker:v1.11.2. The version may be left out if the provider is installed.';
  throw new RefitError('usage', message);
}

/** With no release to look in, nothing is fetched, and the planner reports each class as missing. */
export async function fetchClasses(classes: ObjectRef[], releases: Release[], config: ClusterctlConfig) {
  return Promise.all(
    releases.length > 0 ? classes.map((wanted) => fetchClass(wanted, releases, config)) : [],
  );
}

async function fetchClass(
  wanted: ObjectRef,
  releases: Release[],
  config: ClusterctlConfig,
): Promise<ClassFile> {
  // The name becomes part of a path or a URL.
  if (!/^[a-z0-9][a-z0-9.-]*$/.test(wanted.name))
    throw badInput(`${JSON.stringify(wanted.name)} cannot be the name of a ClusterClass.`);
  const { openRepository } = await import('../repository/repository.js');
  const lookUp = async (release: Release) => {
    const file = await openRepository(config, release.label).find(release.version, fileOf(wanted.name));
    return file && { class: wanted, release, file };
  };
  const [found, ...rivals] = (await Promise.all(releases.map(lookUp))).filter(isDefined);
  if (found && rivals.length === 0) return found;
  const asked = listOf(releases.map(({ label, version }) => `${label} ${version}`));
  const fault = found ? `more than one of ${asked} has` : `there is none in ${asked} by the name`;
  const message = `ClusterClass ${wanted.namespace}/${wanted.name} is missing, and ${fault} ${fileOf(wanted.name)}. Add the class to your files, or name a provider with --class-from.`;
  throw badInput(message);
}

/** A fetched document's secret source starts with this, so that apply can fetch the same file again. */
const prefixOf = ({ release, class: { name } }: ClassFile) =>
  `class/${release.label}/${release.version}/${name}/`;
const SOURCE_PREFIX = /^class\/([^/]+)\/([^/]+)\/([^/]+)\//;

function movedTo(object: KubeObject, namespace = 'default'): KubeObject {
  const moved = mapTexts(object, (text, path) => (path.endsWith('.ref.namespace') ? namespace : text));
  return { ...moved, metadata: { ...moved.metadata, namespace } };
}

function contentOf(
  found: ClassFile,
  options: InputOptions,
): { documents: Document[]; secrets: SecretSource } {
  const { origin, text, reference, digest } = found.file;
  const { desired, secrets } = inputsFrom([{ file: origin, text }], options);
  const prefix = prefixOf(found);
  const isWanted = ({ object }: Document) =>
    isType(object, Kind.clusterClass) && object.metadata.name === found.class.name;
  if (!desired.documents.some(isWanted))
    throw badInput(`it holds no ClusterClass named ${found.class.name}.`, { file: origin });
  return {
    documents: desired.documents.map((document) => ({
      ...document,
      object: movedTo(document.object, found.class.namespace),
      fetched: { reference, digest, secretSource: `${prefix}${documentSource(document.object)}` },
    })),
    secrets: (source, path) =>
      source.startsWith(prefix) ? secrets(source.slice(prefix.length), path) : undefined,
  };
}

/** Asks each source in turn. */
export function firstOf(sources: (SecretSource | undefined)[]): SecretSource {
  return (source, path) => sources.map((secrets) => secrets?.(source, path)).find(isDefined);
}

/** Adds the classes' documents to the inputs. If the user's files describe the same object, theirs wins. */
export function withClasses(inputs: Inputs, files: ClassFile[], options: InputOptions): Inputs {
  const contents = files.map((found) => contentOf(found, { ...options, vault: inputs.desired.vault }));
  const documents = new Map<string, Document>();
  for (const document of [...contents.flatMap((content) => content.documents), ...inputs.desired.documents]) {
    const rival = documents.get(keyOf(document.object));
    if (rival && document.fetched && !sameJson(rival.object, document.object)) {
      const message = `${keyOf(document.object)} comes with two missing classes, with different content. Put one of them in your files.`;
      throw badInput(message, document.locate());
    }
    documents.set(keyOf(document.object), document);
  }
  const secrets = firstOf([inputs.secrets, ...contents.map((content) => content.secrets)]);
  return {
    ...inputs,
    desired: { ...inputs.desired, documents: [...documents.values()] },
    secrets: (source, path) => secrets(documents.get(source)?.fetched?.secretSource ?? source, path),
  };
}

/** For apply: fetches again the classes that a plan took from a repository, and adds their secrets. */
export async function withClassSecrets(
  secrets: SecretSource,
  steps: readonly Step[],
  config: ClusterctlConfig,
  options: InputOptions = { variables: config.variables },
): Promise<SecretSource> {
  const digests = steps.flatMap(({ artifacts = [] }) => artifacts.map(({ digest }) => digest));
  // Two classes can bring the same template, so a step's secrets need not come from its own class's file.
  const files = steps
    .flatMap(({ writes }) => writes)
    .flatMap(({ secrets, object }) => {
      const [prefix, label = '', version = '', name = ''] = SOURCE_PREFIX.exec(secrets?.source ?? '') ?? [];
      const wanted = refOf(Kind.clusterClass, object.namespace, name);
      return prefix ? [[prefix, { wanted, release: { label, version } }] as const] : [];
    });
  const fetches = [...new Map(files).values()].map(async ({ wanted, release }) => {
    const found = await fetchClass(wanted, [release], config);
    if (digests.includes(found.file.digest)) return contentOf(found, options).secrets;
    const message = `${found.file.reference} has changed since the plan was made. Plan again.`;
    throw new RefitError('plan-stale', message);
  });
  return firstOf([secrets, ...(await Promise.all(fetches))]);
}
