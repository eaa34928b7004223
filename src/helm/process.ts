import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { maskSecrets, redactWithin } from '../secrets/text.js';
import { formatDuration } from '../support/duration.js';
import { messageOf, RefitError } from '../support/errors.js';

export interface Invocation {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  /** Milliseconds after which the process is killed. */
  lifetime: number;
  /** Standard input. Secrets go here or in a private file, never in `args`. */
  input?: string;
  /** Masked in helm's error output. */
  secrets?: string[];
}

/** Node fires a timer with a longer delay immediately. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Runs helm and returns its standard output. `purpose` completes the error message "helm could not ...". */
export async function runHelm(purpose: string, invocation: Invocation): Promise<string> {
  const { program, args, env, lifetime, input, secrets = [] } = invocation;
  const timeout = Math.min(Math.ceil(lifetime), LONGEST_TIMER);
  // Helm gets its own process group, so that the Ctrl-C that parks the run does not interrupt a release.
  const child = spawn(program, args, { env, detached: true, timeout });
  // Writing fails if helm exits before it reads its input. That failure is reported from the exit code.
  child.stdin.on('error', () => {}).end(input);
  const [[code], stdout, stderr] = await Promise.all([
    once(child, 'close'),
    text(child.stdout),
    text(child.stderr),
  ]).catch((cause) => {
    const advice = 'Install helm 3 or 4, or name it with --helm.';
    throw new RefitError('usage', `Could not run helm: ${messageOf(cause)}. ${advice}`, { cause });
  });
  if (code === 0) return stdout;
  // Helm may also quote the values that it replaces, which are not among `secrets`.
  const output = redactWithin(maskSecrets(stderr.trim(), secrets));
  const reason = child.killed ? `it was ended after ${formatDuration(lifetime)}. ${output}` : output;
  throw new RefitError('step-failed', `helm could not ${purpose}: ${reason}`);
}
