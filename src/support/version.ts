/** A Kubernetes version without its suffix. `1.31` has no patch. */
export interface Version {
  major: number;
  minor: number;
  patch?: number;
}

export function parseVersion(text: string | undefined): Version | undefined {
  const match = /^v?(\d+)\.(\d+)(?:\.(\d+))?(?:[-+].*)?$/.exec(text ?? '');
  if (!match) return undefined;
  const [, major, minor, patch] = match;
  return { major: Number(major), minor: Number(minor), patch: patch ? Number(patch) : undefined };
}

/** `v1.31.4-eks-1-31-9` gives `1.31`. */
export function minorOf(text: string): string {
  const version = parseVersion(text);
  return version ? `${version.major}.${version.minor}` : text;
}

/** Whether `actual` is the `expected` version. If that is only a minor, any patch matches. */
export function isVersion(actual: string | undefined, expected: string): boolean {
  if (actual === undefined) return false;
  return parseVersion(expected)?.patch === undefined
    ? minorOf(actual) === minorOf(expected)
    : actual === expected;
}

/** NaN for what is no version, so that every comparison with it is false. */
export const minorNumberOf = (version: string | undefined) => parseVersion(version)?.minor ?? Number.NaN;
