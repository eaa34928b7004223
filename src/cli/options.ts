import type { Options } from 'yargs';

export const pathFlag = { type: 'string', requiresArg: true } as const satisfies Options;
const pathsFlag = { ...pathFlag, array: true } as const satisfies Options;

export const planArgument = {
  type: 'string',
  demandOption: true,
  describe: 'A file from plan --out',
} as const;

export const clusterFlags = {
  kubeconfig: { ...pathFlag, describe: "The management cluster's kubeconfig, as in kubectl" },
  context: { type: 'string', requiresArg: true, describe: 'The kubeconfig context to use' },
} as const satisfies Record<string, Options>;

export const fileFlags = {
  filename: { ...pathsFlag, alias: 'f', describe: 'Files or folders of YAML, JSON and hardware CSV' },
  'hardware-csv': { ...pathFlag, alias: 'z', describe: 'The hardware inventory' },
  variables: {
    type: 'boolean',
    default: true,
    describe: 'Fill in variables in Cluster API files. --no-variables takes the files as they are',
  },
} as const satisfies Record<string, Options>;

export const currentFlags = {
  current: {
    ...pathsFlag,
    describe: 'Contact no cluster. Read a snapshot, kubectl output, or the old spec files and CSV',
  },
} as const satisfies Record<string, Options>;
