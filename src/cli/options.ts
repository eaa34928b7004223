import type { ArgumentsCamelCase, InferredOptionTypes, Options } from 'yargs';
import { digestAsTyped } from '../plan/digest.js';
import { RefitError } from '../support/errors.js';
import { warn } from './output.js';

/** The values that yargs parses from these flags. */
export type Parsed<Flags extends Record<string, Options>> = ArgumentsCamelCase<InferredOptionTypes<Flags>>;

export const textFlag = { type: 'string', requiresArg: true } as const satisfies Options;
export const textsFlag = { ...textFlag, array: true } as const satisfies Options;

/** A text flag whose default is only shown in the help. The library applies it. */
export function defaultsTo(defaultDescription: string, describe: string) {
  return { ...textFlag, defaultDescription, describe };
}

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

export const configFlags = {
  config: { ...textFlag, describe: "clusterctl's configuration file, as a path or a URL" },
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

export const planOutputFlags = {
  output: {
    ...textOrJsonFlags.output,
    choices: ['text', 'json', 'markdown', 'html', 'dot'],
    describe: 'How to print the plan',
  },
  'max-length': {
    ...defaultsTo('65000', 'The most characters of Markdown. Details are dropped to fit, but never findings'),
    coerce: parseLength,
  },
} as const satisfies Record<string, Options>;

export const artifactFlags = {
  'check-artifacts': { type: 'boolean', describe: 'Also ask for each OS image, chart and container image' },
} as const satisfies Record<string, Options>;

export const digestFlags = {
  digest: { ...textFlag, describe: 'Refuse the plan unless it has this digest' },
} as const satisfies Record<string, Options>;

function parseLength(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new RefitError('usage', '--max-length takes one whole number of characters, such as 65000.');
}

export function clusterOptionsFrom({ kubeconfig, context }: Parsed<typeof clusterFlags>) {
  return { kubeconfig, context, onWarning: warn };
}

type InputFlags = Parsed<typeof clusterFlags & typeof fileFlags & typeof configFlags & typeof currentFlags>;

/** The cluster and the files that `plan`, `verify` and `apply` read. */
export function inputOptionsFrom(flags: InputFlags) {
  const { filename: files, hardwareCsv, config } = flags;
  const variables = flags.variables ? undefined : (false as const);
  return { ...clusterOptionsFrom(flags), files, hardwareCsv, config, variables };
}

export function inputPathsOf({ filename, current, hardwareCsv, kubeconfig, config }: InputFlags) {
  return [filename, current, hardwareCsv, kubeconfig, config].flat();
}

export function requireDigest(plan: { digest: string }, approved: string | undefined): void {
  if (approved === undefined || plan.digest === digestAsTyped(approved)) return;
  throw new RefitError(
    'plan-altered',
    `This is not the approved plan: expected ${approved}, found ${plan.digest}.`,
  );
}
