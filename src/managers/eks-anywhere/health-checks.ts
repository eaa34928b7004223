import { parseFields } from '../../api/view.js';
import { parseDuration, SECOND } from '../../support/duration.js';
import { type JsonObject, objectAt, textAt, withValue } from '../../support/json.js';
import { CLUSTER } from './views.js';

/** What the CLI or the controller gives each group of a new cluster. See `pkg/cluster/defaults.go`. */
export const WORKER_MAX_UNHEALTHY = '40%';

const TIMEOUTS = ['nodeStartupTimeout', 'unhealthyMachineTimeout'];

/**
 * A Cluster with its health checks in a form that can be compared. The webhook stores `10m` as `10m0s`, and a GitOps tool
 * writes the whole list of groups, which takes their default away.
 */
export function withHealthChecksAsStored<Holder extends JsonObject>(cluster: Holder): Holder {
  const { workers } = parseFields(CLUSTER, cluster);
  const groups = workers.map((_, index) => `spec.workerNodeGroupConfigurations.${index}`);
  return ['spec', 'spec.controlPlaneConfiguration', ...groups].reduce((filled, holder) => {
    const path = `${holder}.machineHealthCheck`;
    const written = objectAt(filled, path);
    const timeouts = TIMEOUTS.flatMap((field) => {
      const length = parseDuration(textAt(written, field) ?? '');
      return length === undefined ? [] : [[field, `${length / SECOND}s`]];
    });
    const defaults = groups.includes(holder) && { maxUnhealthy: WORKER_MAX_UNHEALTHY };
    return written || defaults
      ? withValue(filled, path, { ...defaults, ...written, ...Object.fromEntries(timeouts) })
      : filled;
  }, cluster);
}
