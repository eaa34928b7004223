import { parseVersion } from '../../support/version.js';

/** A Kubernetes version as EKS Anywhere's specs give it, such as `1.34`. */
export const MINOR = /^1\.[1-9]\d{0,2}$/;

/** How many minors `to` is above `from`. NaN, which fails every comparison, unless they share a major. */
export function minorsBetween(from: string | undefined, to: string | undefined): number {
  const [old, next] = [parseVersion(from), parseVersion(to)];
  return old && next && old.major === next.major ? next.minor - old.minor : Number.NaN;
}

/** One minor up from `from`, but not past `limit`. */
export function stepTowards(from: string, limit: string): string {
  const version = parseVersion(from);
  return version && minorsBetween(from, limit) > 1 ? `${version.major}.${version.minor + 1}` : limit;
}
