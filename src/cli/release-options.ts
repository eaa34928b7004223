import type { Options } from 'yargs';
import { textFlag } from './options.js';

const releaseFlag = { ...textFlag, group: 'EKS Anywhere releases:' } as const;

export const releasePlanFlags = {
  release: { ...releaseFlag, describe: "Install this release's management components, such as v0.25.3" },
  'release-dir': {
    ...releaseFlag,
    describe: 'Read it from the folder that eksctl anywhere download artifacts makes',
  },
  'release-mirror': { ...releaseFlag, describe: "Read it from this URL, under upstream's paths" },
} as const satisfies Record<string, Options>;
