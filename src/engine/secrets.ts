import { lastingPaths } from '../inputs/files.js';
import { readInputs } from '../inputs/inputs.js';
import { firstOf, withClassSecrets } from '../observe/classes.js';
import { readClusterctlConfig } from '../observe/clusterctl.js';
import type { Plan } from '../plan/plan.js';
import { traitsOf } from '../plan/step-traits.js';
import type { SecretSource } from '../secrets/redact.js';
import { RefitError } from '../support/errors.js';
import type { SecretOptions } from './options.js';
import type { ClusterOptions } from './snapshot.js';
import { variablesFor } from './variables.js';

/** Where the hidden text that a plan writes comes from: the given files, then those that it was made from. */
export async function secretsFor(
  plan: Plan,
  options: SecretOptions & ClusterOptions,
): Promise<SecretSource | undefined> {
  const { files = [], hardwareCsv } = options;
  const isNeeded = plan.steps.some(
    (step) => traitsOf(step).readsFiles || step.writes.some((write) => write.secrets),
  );
  if (!isNeeded) return undefined;
  const { variables: chosen = plan.context.variables, config } = options;
  const variables = await variablesFor({ variables: chosen, config });
  const given =
    files.length > 0 || hardwareCsv ? await readInputs(files, { hardwareCsv, variables }) : undefined;
  // On another machine the recorded files are gone. That matters only if a secret is still to be written.
  const recorded = await readInputs(await lastingPaths(plan.context.sources), { variables }).catch(
    (error) => {
      if (!(error instanceof RefitError)) throw error;
      if (!given) options.onWarning?.(`The plan's files cannot be read. ${error.message}`);
      return undefined;
    },
  );
  const secrets = firstOf([given?.secrets, recorded?.secrets]);
  return withClassSecrets(secrets, plan.steps, await readClusterctlConfig({ path: config }), { variables });
}
