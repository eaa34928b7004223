import type { PlanOptions } from '../engine/plan.js';
import { fileFlags, type Parsed, textFlag } from './options.js';
import { warn } from './output.js';
import { providerPlanFlags, providerRequestFrom } from './provider-options.js';
import { releasePlanFlags } from './release-options.js';

export const changeFlags = {
  'prune-hardware': { type: 'boolean', describe: 'Remove the hosts that the CSV no longer lists' },
  'allow-create': { type: 'boolean', describe: 'Create a workload cluster that does not exist yet' },
  'class-from': { ...textFlag, describe: 'Take a missing ClusterClass from this provider, as name:version' },
  'detailed-exitcode': { type: 'boolean', describe: 'Exit with 2 when there are changes' },
} as const;

/** The flags that `plan` and `fleet plan` share. */
export const planFlags = {
  ...changeFlags,
  variables: fileFlags.variables,
  ...releasePlanFlags,
  ...providerPlanFlags,
} as const;

export function planOptionsFrom(flags: Parsed<typeof planFlags>): Omit<PlanOptions, 'current'> {
  const {
    pruneHardware,
    allowCreate,
    classFrom,
    config,
    release,
    releaseDir: releaseDirectory,
    releaseMirror,
  } = flags;
  return {
    pruneHardware,
    allowCreate,
    classFrom,
    config,
    release,
    releaseDirectory,
    releaseMirror,
    providers: providerRequestFrom(flags),
    variables: flags.variables ? undefined : false,
    onWarning: warn,
  };
}
