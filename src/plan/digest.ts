import { hash } from 'node:crypto';
import { canonicalize } from 'json-canonicalize';

/** SHA-256 of the RFC 8785 form, so key order and white space play no part. */
export function digestOfJson(value: unknown): string {
  return `sha256:${hash('sha256', canonicalize(value))}`;
}

/** Takes a plan, or a file's content that has not been validated yet. */
export function digestOf<Content extends { findings: readonly object[] }>(plan: Content): string {
  const findings = plan.findings.map((finding) => ({ ...finding, location: undefined }));
  return digestOfJson({ ...plan, findings, digest: undefined, context: undefined });
}

/** As people paste it: in either case, and with or without the name of the hash. */
export function digestAsTyped(text: string): string {
  return `sha256:${text
    .trim()
    .toLowerCase()
    .replace(/^sha256:/, '')}`;
}

export function shortDigest(digest: string): string {
  return digest.slice('sha256:'.length, 'sha256:'.length + 12);
}
