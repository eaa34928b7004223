import type { Options } from 'yargs';
import { PROVIDER_TYPES, type ProviderType, TYPE_WORDS } from '../model/provider.js';
import { type ProviderRequest, parseProviderReference } from '../model/provider-request.js';
import { RefitError } from '../support/errors.js';
import { configFlags, textFlag } from './options.js';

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

/** A flag can be repeated or hold a comma-separated list, as in clusterctl's `cmd/upgrade_apply.go`. */
export function providerRequestFrom(flags: PlanFlags): ProviderRequest | undefined {
  const targets = PROVIDER_TYPES.flatMap((type) =>
    (flags[TYPE_WORDS[type]] ?? [])
      .flatMap((list) => list.split(','))
      .map((text) => parseProviderReference(type, text)),
  );
  if (flags.contract === undefined) return targets.length > 0 ? { targets } : undefined;
  if (targets.length > 0) {
    throw new RefitError(
      'usage',
      '--contract chooses every version, so it cannot be combined with a provider flag.',
    );
  }
  return { contract: flags.contract.trim() };
}
