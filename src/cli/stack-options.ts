import type { Options } from 'yargs';
import type { ChartOptions } from '../engine/options.js';
import { parseDuration } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import { textFlag } from './options.js';

export const stackFlags = {
  'chart-dir': {
    ...textFlag,
    describe: 'Take charts from this folder, as helm pull names them, and not from a registry',
  },
  'backup-dir': {
    ...textFlag,
    defaultDescription: 'refit-backups',
    describe: 'Where to save objects before a release or a CRD is deleted',
  },
  helm: { ...textFlag, defaultDescription: 'helm', describe: 'The helm program, version 3 or 4' },
  'helm-timeout': { ...textFlag, defaultDescription: '10m', describe: 'How long helm waits for a release' },
} as const satisfies Record<string, Options>;

type Flags = { [Name in keyof typeof stackFlags]?: string };

function timeoutOf(text: string): number {
  const timeout = parseDuration(text);
  if (timeout) return timeout;
  throw new RefitError('usage', `--helm-timeout takes a time such as 10m, not "${text}".`);
}

export function chartOptionsFrom(flags: Flags): ChartOptions {
  return {
    helmProgram: flags.helm,
    helmTimeout: flags['helm-timeout'] === undefined ? undefined : timeoutOf(flags['helm-timeout']),
    chartDirectory: flags['chart-dir'],
    backupDirectory: flags['backup-dir'],
  };
}
