import type { Finding } from '../../plan/finding.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { formatLocation } from '../../support/errors.js';
import { count } from '../../support/words.js';
import { blanking, foldAll } from './names.js';

export type Severity = Finding['severity'];

export type FindingView = {
  severity: Severity;
  code: string;
  message: string;
  /** File and line, object and cluster, as far as they are known. */
  place?: string;
  /** The other clusters that have the same finding. */
  also?: string;
};

export const SEVERITY_WORDS: Record<Severity, string> = { error: 'error', warning: 'warning', info: 'note' };
const ORDER: Severity[] = ['error', 'warning', 'info'];

/** Sorts by severity, errors first, and merges findings that differ only in their cluster. */
export function findingViews(findings: Finding[]): FindingView[] {
  const sorted = findings.toSorted((a, b) => ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity));
  return [...groupBy(sorted, likenessOf).values()].flatMap(([first, ...others]) => {
    if (!first) return [];
    const { severity, code, message } = first;
    const clusters = unique(others.flatMap(({ cluster }) => cluster ?? []));
    const also = `The same for ${count(clusters.length, 'more cluster')}: ${foldAll(clusters)}`;
    return { severity, code, message, place: placeOf(first), also: clusters.length > 0 ? also : undefined };
  });
}

function likenessOf({ severity, code, message, object, cluster, location }: Finding): string {
  if (cluster === undefined) return JSON.stringify([severity, code, message, object, location]);
  return blanking([cluster])(JSON.stringify([severity, code, message, object]));
}

function placeOf({ location, object, cluster }: Finding): string | undefined {
  const parts = [location && formatLocation(location), object ?? (cluster && `cluster ${cluster}`)];
  return parts.filter(isDefined).join(', ') || undefined;
}
