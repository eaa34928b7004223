import { blocker, type Finding } from '../../plan/finding.js';
import { unique } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import { minorNumberOf, minorOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import type { Subject } from './subject.js';

/**
 * An API server sets one of these to 1 for each deprecated API that it has served since it started. See
 * `deprecatedRequestGauge` in `pkg/endpoints/metrics/metrics.go` of k8s.io/apiserver.
 */
const REQUESTED = /^apiserver_requested_deprecated_apis\{(.*)\} 1$/gm;

export async function checkRemovedApis({ cluster, from, to = '', workload }: Subject): Promise<Finding[]> {
  if (!(minorNumberOf(to) > minorNumberOf(from))) return [];
  const metrics = await (await workload()).metrics?.();
  if (metrics === undefined) throw new RefitError('request-failed', 'Only a live API server knows of them.');
  const removed = [...metrics.matchAll(REQUESTED)].flatMap(([, labels = '']) => {
    const label = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(labels)?.[1] ?? '';
    const apiVersion = [label('group'), label('version')].filter(Boolean).join('/');
    const release = label('removed_release');
    return minorNumberOf(release) <= minorNumberOf(to)
      ? `${label('resource')} in ${apiVersion} (removed in ${release})`
      : [];
  });
  if (removed.length === 0) return [];
  const message =
    `Since the API server of ${cluster.name} started, something has called APIs that Kubernetes ${minorOf(to)} does not serve: ` +
    `${listOf(unique(removed).sort(), 20)}. Find the callers by k8s.io/removed-release in the audit log, and update them.`;
  return [blocker('api-removed', message)];
}
