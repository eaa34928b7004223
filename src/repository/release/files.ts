import { isAbsolute, join } from 'node:path';
import type { PinnedFile } from '../../model/release.js';
import { badInput, RefitError } from '../../support/errors.js';
import { download } from '../http.js';
import { readLocalFile } from '../local.js';
import type { Network } from '../network.js';
import { type ReleaseFile, releaseFile } from '../repository.js';

/** Where a release's files are. With neither a folder nor a mirror, they are where upstream publishes them. */
export interface ReleaseSource {
  /** As `eksctl anywhere download artifacts` makes it. */
  directory?: string;
  /** Serves each file under the path that it has upstream. */
  mirror?: string;
  network: Network;
}

const MANIFEST_URL = 'https://anywhere-assets.eks.amazonaws.com/releases/eks-a/manifest.yaml';

/** The files that the folder has at its top. The others lie at `<minor>/<component>/<file>`. */
const IN_FOLDER = { manifest: 'manifest.yaml', bundles: 'bundle-release.yaml' };

const isUrl = (text: string) => /^https?:\/\//i.test(text) && URL.canParse(text);

/** A file that is not there, or is not what it should be. Planning reports it as a finding. */
export class FileFault extends RefitError {
  constructor(message: string) {
    super('bad-input', message);
  }
}

export const manifestReference = (source: ReleaseSource) =>
  source.directory === undefined ? referenceTo(MANIFEST_URL, source) : IN_FOLDER.manifest;

export const bundlesReference = (url: string, source: ReleaseSource) =>
  source.directory === undefined ? referenceTo(url, source) : IN_FOLDER.bundles;

/** How a plan names the file at an address that the release gives. It is the same wherever the folder lies. */
export function referenceTo(address: string, { directory, mirror }: ReleaseSource): string {
  if (directory !== undefined) {
    if (!isUrl(address)) return address.split('/').slice(-3).join('/');
    throw new FileFault(
      `The folder's Bundles name ${address}, and not a file in it. Make the folder with \`eksctl anywhere download artifacts\`.`,
    );
  }
  if (!isUrl(address))
    throw new FileFault(
      `The release names "${address}", which is not a URL. For downloaded files, use --release-dir.`,
    );
  if (mirror === undefined) return address;
  if (!isUrl(mirror) || /[@?#]/.test(mirror))
    throw new RefitError(
      'usage',
      '--release-mirror must be an http or https URL, with no user, password or query.',
    );
  return mirror.replace(/\/+$/, '') + new URL(address).pathname;
}

export async function readReleaseFile(
  reference: string,
  { directory, network }: ReleaseSource,
): Promise<ReleaseFile> {
  if (isUrl(reference)) {
    if (directory !== undefined)
      throw new RefitError(
        'usage',
        'The plan names its files by URL. To read them from a folder, plan with --release-dir too.',
      );
    const reply = await download(new URL(reference), network);
    if (reply) return releaseFile(reply.bytes, reference, reference);
    throw new FileFault(`${reference} was not found. If that is a mirror, copy the file to it.`);
  }
  if (directory === undefined)
    throw new RefitError(
      'usage',
      'The plan was made from a folder of downloads. Name that with --release-dir.',
    );
  if (isAbsolute(reference) || reference.split(/[\\/]/).includes('..'))
    throw badInput(`${reference} lies outside the release's folder.`);
  const path = join(directory, reference);
  const bytes = await readLocalFile(path);
  if (bytes) return releaseFile(bytes, path, reference);
  throw new FileFault(
    `The release's folder has no ${reference}. Unpack the archive that \`eksctl anywhere download artifacts\` makes, and give that folder to --release-dir.`,
  );
}

/** The signature covers no component, so this digest is all that ties a file to what was approved. */
export async function readPinnedFile(
  { reference, digest }: PinnedFile,
  source: ReleaseSource,
): Promise<ReleaseFile> {
  const file = await readReleaseFile(reference, source);
  if (file.digest === digest) return file;
  const message = `${reference} is not the file that was planned: expected ${digest}, found ${file.digest}. Restore it, or plan again.`;
  throw new RefitError('plan-stale', message);
}
