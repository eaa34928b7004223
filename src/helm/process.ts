import { HELM_GRACE } from '../model/stack.js';
import { maskSecrets, redactWithin } from '../secrets/text.js';
import { runChild } from '../support/child.js';
import { formatDuration } from '../support/duration.js';
import { messageOf, RefitError } from '../support/errors.js';

export interface Invocation {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  /** Milliseconds after which the process is ended. */
  lifetime: number;
  /** Standard input. Secrets go here or in a private file, never in `args`. */
  input?: string;
  /** Masked in helm's error output. */
  secrets?: string[];
  signal?: AbortSignal;
}

/** Node fires a timer with a longer delay immediately. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Runs helm and returns its standard output. `purpose` completes the error message "helm could not ...". */
export async function runHelm(purpose: string, invocation: Invocation): Promise<string> {
  const { program, args, env, lifetime, input, secrets = [] } = invocation;
  const overdue = AbortSignal.timeout(Math.min(Math.ceil(lifetime), LONGEST_TIMER));
  const printed = { stdout: '', stderr: '' };
  const { code } = await runChild(program, args, {
    env,
    input,
    signal: AbortSignal.any([overdue, invocation.signal ?? overdue]),
    grace: HELM_GRACE,
    onOutput(text, stream) {
      printed[stream] += text;
    },
  }).catch((cause) => {
    const advice = 'Install helm 3 or 4, or name it with --helm.';
    throw new RefitError('usage', `Could not run helm: ${messageOf(cause)}. ${advice}`, { cause });
  });
  if (code === 0) return printed.stdout;
  // Helm may also quote the values that it replaces, which are not among `secrets`.
  const output = redactWithin(maskSecrets(printed.stderr.trim(), secrets));
  const reason = overdue.aborted ? `it was ended after ${formatDuration(lifetime)}. ${output}` : output;
  throw new RefitError('step-failed', `helm could not ${purpose}: ${reason}`);
}
