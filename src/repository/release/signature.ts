import { createPublicKey, verify } from 'node:crypto';
import { canonicalize } from 'json-canonicalize';
import type { KubeObject } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import { type Json, type JsonObject, objectAt, objectsAt } from '../../support/json.js';

// Mirrors `ValidateSignature` in EKS Anywhere's pkg/signature/manifest.go.

export const SIGNATURE = 'anywhere.eks.amazonaws.com/signature';

/** `KMSPublicKey` in pkg/constants/constants.go, the same from v0.22.0 to v0.26.1. */
export const RELEASE_KEY =
  'MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEFZU/Z6VVMU9HioT7rGkPdJg3frC2xyQZhWFIrz5HeZEfeQ2nAdnJMLrs2Qr3V9xVrJrHA54wnIHDoPGbEhojqg==';

/** Go leaves out an empty text or list, and never a struct. */
function filled(object: JsonObject = {}, names = Object.keys(object)): JsonObject {
  const isSet = (value: Json | undefined) => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  return Object.fromEntries(names.filter((name) => isSet(object[name])).map((name) => [name, object[name]]));
}

function signedDistribution(eksD: JsonObject | undefined): JsonObject {
  const artifact = (path: string) => filled(objectAt(eksD, path));
  return {
    ...filled(eksD, ['name', 'channel', 'kubeVersion', 'gitCommit']),
    ...Object.fromEntries([
      ...['kindNode', 'etcdadm', 'crictl', 'imagebuilder', 'containerd'].map((name) => [
        name,
        artifact(name),
      ]),
      ...['ami', 'ova', 'raw'].map((name) => [name, { bottlerocket: artifact(`${name}.bottlerocket`) }]),
    ]),
  };
}

/** The text that is signed: the typed object as Go writes it, less every component and every manifest's address. */
export function signedText(bundles: KubeObject): string {
  const { apiVersion, kind, metadata } = bundles;
  const { number = 0, cliMinVersion = '', cliMaxVersion = '' } = objectAt(bundles, 'spec') ?? {};
  const versionsBundles = objectsAt(bundles, 'spec.versionsBundles').map((entry) => ({
    ...filled(entry, ['endOfStandardSupport', 'aws']),
    kubeVersion: entry.kubeVersion ?? '',
    eksD: signedDistribution(objectAt(entry, 'eksD')),
  }));
  const spec = { number, cliMinVersion, cliMaxVersion, versionsBundles };
  return canonicalize({ apiVersion, kind, metadata: filled(metadata, ['name', 'labels']), spec }).replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function isSignedBy(publicKey: string, bundles: KubeObject): boolean {
  const key = createPublicKey({ key: Buffer.from(publicKey, 'base64'), format: 'der', type: 'spki' });
  const signature = Buffer.from(annotationOf(bundles, SIGNATURE) ?? '', 'base64');
  return verify('sha256', Buffer.from(signedText(bundles)), key, signature);
}
