import { type SiteLine, siteLines } from '../../render/sites/lines.js';
import type { SiteResult } from '../../sites/apply.js';
import type { SiteVerification } from '../../sites/inspect.js';
import { Exit, type ExitCode } from '../command.js';
import { textFlag } from '../options.js';
import { printJson, styleOf } from '../output.js';
import { EXIT_OF_OUTCOME } from '../running.js';

export const folderArgument = {
  type: 'string',
  demandOption: true,
  describe: 'A folder from fleet plan --out',
} as const;

export const kubeconfigFlags = {
  kubeconfig: { ...textFlag, describe: 'The kubeconfig of the sites that name none, as in kubectl' },
} as const;

const BEST_FIRST: ExitCode[] = [
  Exit.done,
  Exit.changes,
  Exit.parked,
  Exit.blocked,
  Exit.refused,
  Exit.failed,
];

export function worstOf(codes: readonly ExitCode[]): ExitCode {
  return BEST_FIRST.findLast((code) => codes.includes(code)) ?? Exit.done;
}

export const EXIT_OF_SITE: Record<(SiteResult | SiteVerification)['outcome'], ExitCode> = {
  ...EXIT_OF_OUTCOME,
  holds: Exit.done,
  'not-started': Exit.parked,
  'not-ready': Exit.refused,
  blocked: Exit.blocked,
  failed: Exit.failed,
  unknown: Exit.failed,
};

export function printSites(digest: string, sites: SiteLine[], output?: string, listed = sites): void {
  if (output === 'json') printJson({ digest, sites });
  else process.stdout.write(siteLines(listed, sites, styleOf(process.stdout)));
}
