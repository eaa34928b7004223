import type { Options } from 'yargs';
import type { ChartOptions } from '../engine/options.js';
import { textFlag } from './options.js';
import { timeoutFlag } from './times.js';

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

export function chartOptionsFrom(flags: Flags): ChartOptions {
  return {
    helmProgram: flags.helm,
    helmTimeout: timeoutFlag('helm-timeout', flags['helm-timeout']),
    chartDirectory: flags['chart-dir'],
    backupDirectory: flags['backup-dir'],
  };
}
