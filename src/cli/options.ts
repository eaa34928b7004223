import type { Options } from 'yargs';
import { RefitError } from '../support/errors.js';

export const textFlag = { type: 'string', requiresArg: true } as const satisfies Options;
const textsFlag = { ...textFlag, array: true } as const satisfies Options;

export const planArgument = {
  type: 'string',
  demandOption: true,
  describe: 'A file from plan --out',
} as const;

export const clusterFlags = {
  kubeconfig: { ...textFlag, describe: "The management cluster's kubeconfig, as in kubectl" },
  context: { ...textFlag, describe: 'The kubeconfig context to use' },
} as const satisfies Record<string, Options>;

export const fileFlags = {
  filename: { ...textsFlag, alias: 'f', describe: 'Files or folders of YAML, JSON and hardware CSV' },
  'hardware-csv': { ...textFlag, alias: 'z', describe: 'The hardware inventory' },
  variables: {
    type: 'boolean',
    default: true,
    describe: 'Fill in variables in Cluster API files. --no-variables takes the files as they are',
  },
} as const satisfies Record<string, Options>;

export const currentFlags = {
  current: {
    ...textsFlag,
    describe: 'Contact no cluster. Read a snapshot, kubectl output, or the old spec files and CSV',
  },
} as const satisfies Record<string, Options>;

export const clusterChoiceFlags = {
  cluster: { ...textsFlag, describe: 'Only this cluster' },
} as const satisfies Record<string, Options>;

export const textOrJsonFlags = {
  output: {
    alias: 'o',
    ...textFlag,
    choices: ['text', 'json'],
    default: 'text',
    describe: 'How to print it',
  },
} as const satisfies Record<string, Options>;

export const digestFlags = {
  digest: { ...textFlag, describe: 'Refuse any plan but the one with this digest, as on the ticket' },
} as const satisfies Record<string, Options>;

export function requireDigest(plan: { digest: string }, approved: string | undefined): void {
  const typed = approved?.trim().toLowerCase();
  if (typed === undefined || plan.digest === typed || plan.digest === `sha256:${typed}`) return;
  throw new RefitError(
    'plan-altered',
    `This is not the approved plan: expected ${approved}, found ${plan.digest}.`,
  );
}
