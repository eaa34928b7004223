import type { Options } from 'yargs';
import type { TimeOptions } from '../engine/options.js';
import { PROVIDER_TYPES, type ProviderType, TYPE_WORDS } from '../model/provider.js';
import { type ProviderRequest, parseProviderReference } from '../model/provider-request.js';
import { RefitError } from '../support/errors.js';
import { textFlag } from './options.js';
import { timeoutFlag } from './times.js';

export const configFlags = {
  config: { ...textFlag, describe: "clusterctl's configuration file, as a path or a URL" },
} as const satisfies Record<string, Options>;

const upgradeFlag = { ...textFlag, group: 'Provider upgrades:' } as const;
const referencesFlag = (describe: string) => ({ ...upgradeFlag, array: true, describe }) as const;

export const providerPlanFlags = {
  ...configFlags,
  contract: { ...upgradeFlag, describe: 'Upgrade every provider to its newest release for this contract' },
  core: referencesFlag('The core provider, as [namespace/]name:version'),
  bootstrap: referencesFlag('Bootstrap providers, likewise'),
  'control-plane': referencesFlag('Control plane providers'),
  infrastructure: referencesFlag('Infrastructure providers'),
  ipam: referencesFlag('IPAM providers'),
  'runtime-extension': referencesFlag('Runtime extension providers'),
  addon: referencesFlag('Add-on providers'),
} as const satisfies Record<string, Options>;

type PlanFlags = { contract?: string } & { [Word in (typeof TYPE_WORDS)[ProviderType]]?: string[] };

/** As in clusterctl, a flag can be repeated or hold several references between commas. */
export function providerRequestFrom(flags: PlanFlags): ProviderRequest | undefined {
  const targets = PROVIDER_TYPES.flatMap((type) =>
    (flags[TYPE_WORDS[type]] ?? [])
      .flatMap((list) => list.split(','))
      .map((text) => parseProviderReference(type, text)),
  );
  if (flags.contract === undefined) return targets.length > 0 ? { targets } : undefined;
  if (targets.length > 0) {
    throw new RefitError('usage', '--contract chooses every version, so no provider can be named beside it.');
  }
  return { contract: flags.contract.trim() };
}

export const providerApplyFlags = {
  ...configFlags,
  'wait-provider-timeout': {
    type: 'string',
    requiresArg: true,
    defaultDescription: '5m',
    describe: "How long to wait for each provider's controllers, in seconds or as a duration",
  },
} as const satisfies Record<string, Options>;

type ApplyFlags = { 'wait-provider-timeout'?: string };

export function providerOptionsFrom(flags: ApplyFlags): Pick<TimeOptions, 'providerTimeout'> {
  // clusterctl's flag of the same name takes a bare number of seconds.
  const withUnit = flags['wait-provider-timeout']?.replace(/^\d+$/, '$&s');
  return { providerTimeout: timeoutFlag('wait-provider-timeout', withUnit) };
}
