import type { ApplyOptions } from '../engine/options.js';
import { DRILL_FORMS } from '../simulator/drills.js';
import { approveFlags } from './confirm.js';
import type { Variables } from './gate.js';
import {
  clusterFlags,
  configFlags,
  currentFlags,
  defaultsTo,
  digestFlags,
  fileFlags,
  type Parsed,
  textFlag,
} from './options.js';
import { runFlags, runOptionsFrom } from './running.js';
import { durationFlag, parseUntil, timeoutFlag } from './times.js';

/** Those that `fleet apply` has too. */
export const windowFlags = {
  ...approveFlags,
  ...digestFlags,
  window: {
    ...textFlag,
    conflicts: 'until',
    describe: 'Start no host that cannot finish within this time, then park',
  },
  until: { ...textFlag, describe: 'The same, up to a time such as 04:30 or 2027-01-09T04:30Z' },
  'merge-timeout': defaultsTo('30m', 'Under GitOps, how long to wait for the merge'),
  ...runFlags,
  ...configFlags,
  'wait-provider-timeout': defaultsTo(
    '5m',
    "How long to wait for each provider's controllers, in seconds or as a duration",
  ),
  'chart-dir': {
    ...textFlag,
    describe: 'Take charts from this folder, as helm pull names them, and not from a registry',
  },
  'release-dir': {
    ...textFlag,
    describe: "The folder of a release's downloads, if it has moved since the plan",
  },
  'backup-dir': defaultsTo('refit-backups', 'Where to save objects before a release or a CRD is deleted'),
  helm: defaultsTo('helm', 'The helm program, version 3 or 4'),
  'helm-timeout': defaultsTo('10m', 'How long helm waits for a release'),
} as const;

export const resumeFlags = {
  ...windowFlags,
  report: { ...textFlag, describe: 'Write the record of the run, as .html, .md, .json or text' },
  ...fileFlags,
  ...clusterFlags,
} as const;

export const rehearsalFlags = {
  rehearse: { type: 'boolean', describe: 'Apply to a simulation of the cluster, which contacts nothing' },
  current: { ...currentFlags.current, implies: 'rehearse', describe: 'What the rehearsal starts from' },
  fault: {
    ...textFlag,
    array: true,
    implies: 'rehearse',
    describe: `What goes wrong in the rehearsal: ${DRILL_FORMS.join(', ')}`,
  },
} as const;

export type ApplyFlags = Parsed<typeof resumeFlags & typeof rehearsalFlags>;

export function applyOptionsFrom(flags: Parsed<typeof windowFlags>, shared?: Variables): ApplyOptions {
  // clusterctl's flag of the same name takes a bare number of seconds.
  const providerTimeout = flags.waitProviderTimeout?.replace(/^\d+$/, '$&s');
  return {
    ...runOptionsFrom(flags, shared),
    window:
      flags.until === undefined ? durationFlag('window', flags.window) : parseUntil(flags.until, new Date()),
    mergeTimeout: durationFlag('merge-timeout', flags.mergeTimeout),
    providerTimeout: timeoutFlag('wait-provider-timeout', providerTimeout),
    helmProgram: flags.helm,
    helmTimeout: timeoutFlag('helm-timeout', flags.helmTimeout),
    chartDirectory: flags.chartDir,
    releaseDirectory: flags.releaseDir,
    backupDirectory: flags.backupDir,
  };
}
