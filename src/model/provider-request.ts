import { Kind } from '../kube/kinds.js';
import { isType } from '../kube/objects.js';
import { badInput, type Location, RefitError } from '../support/errors.js';
import type { Desired, Document } from './desired.js';
import {
  isReleaseVersion,
  PROVIDER_TYPES,
  type ProviderId,
  type ProviderType,
  providerTypeOf,
  providerView,
  TYPE_WORDS,
} from './provider.js';

export interface ProviderTarget extends ProviderId {
  /** Without one, the namespace that the provider is installed in. */
  namespace?: string;
  version: string;
  location?: Location;
}

/** The newest releases that fit a contract, or exact versions. */
export type ProviderRequest = { contract: string } | { targets: ProviderTarget[] };

const REFERENCE = /^(?:(?<namespace>[^/:]*)\/)?(?<name>[^/:]*)(?::(?<version>[^/:]*))?$/;
const DNS_LABEL = /^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/;

function versionProblem(version: string): string | undefined {
  if (version === '') return 'names no version';
  return isReleaseVersion(version) ? undefined : 'has a version that is not of the form v1.2.3';
}

/** `[namespace/]name:version`, as clusterctl's flags take it. Only the version keeps its case. */
export function parseProviderReference(type: ProviderType, text: string): ProviderTarget {
  const parts = REFERENCE.exec(text.trim())?.groups ?? {};
  const namespace = parts.namespace?.toLowerCase();
  const name = parts.name?.toLowerCase() ?? '';
  const version = parts.version ?? '';
  const isWellFormed = DNS_LABEL.test(name) && (namespace === undefined || DNS_LABEL.test(namespace));
  const problem = isWellFormed ? versionProblem(version) : 'is malformed';
  if (problem) {
    const flag = `--${TYPE_WORDS[type]} ${JSON.stringify(text)}`;
    throw new RefitError('usage', `${flag} ${problem}. Write [namespace/]name:version.`);
  }
  return { type, name, namespace, version };
}

function readTarget({ object, locate, sourceText }: Document): ProviderTarget {
  const refuse = (field: string, problem: string) =>
    badInput(`Provider/${object.metadata.name} ${problem}.`, locate([field]));
  const { name, ...fields } = providerView.read(object);
  const type = providerTypeOf(fields.type);
  if (!type) throw refuse('type', `needs a top-level type, one of ${PROVIDER_TYPES.join(', ')}`);
  if (!name) throw refuse('providerName', 'needs a top-level providerName');
  const version = String(object.version ?? '');
  const problem = versionProblem(version);
  if (problem) throw refuse('version', problem);
  const namesNamespace = sourceText(['metadata', 'namespace']) !== undefined;
  const namespace = namesNamespace ? object.metadata.namespace : undefined;
  return { type, name, namespace, version, location: locate(['version']) };
}

/** Combines the flags and the `Provider` documents into one request, if either asks for anything. */
export function providerRequestOf(desired: Desired, flags?: ProviderRequest): ProviderRequest | undefined {
  // The CLI has parsed its flags by now. A caller of the library has not.
  for (const { name, version } of flags && 'targets' in flags ? flags.targets : []) {
    const problem = versionProblem(version);
    if (problem) throw new RefitError('usage', `Provider ${name} ${problem}.`);
  }
  const targets = desired.documents.filter(({ object }) => isType(object, Kind.provider)).map(readTarget);
  if (targets.length === 0) return flags;
  if (flags && 'contract' in flags) {
    throw new RefitError('usage', 'A Provider pins a version, so --contract cannot choose one. Use either.', {
      location: targets[0]?.location,
    });
  }
  return { targets: [...targets, ...(flags?.targets ?? [])] };
}
