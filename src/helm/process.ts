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
  /** Milliseconds after which it is ended. */
  lifetime: number;
  /** The only way in for a secret, besides a private file. */
  input?: string;
  /** Taken out of whatever helm says. */
  secrets?: string[];
}

/** Node fires a longer one at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** What helm printed. `purpose` completes "helm could not". */
export async function runHelm(purpose: string, invocation: Invocation): Promise<string> {
  const { program, args, env, lifetime, input, secrets = [] } = invocation;
  const timeout = Math.min(Math.ceil(lifetime), LONGEST_TIMER);
  // In a group of its own, helm is spared the Ctrl-C that parks the run, and finishes the release.
  const child = spawn(program, args, { env, detached: true, timeout });
  // A helm that gives up early never reads its input, and its exit code says why.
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
  const said = redactWithin(maskSecrets(stderr.trim(), secrets));
  const reason = child.killed ? `it was ended after ${formatDuration(lifetime)}. ${said}` : said;
  throw new RefitError('step-failed', `helm could not ${purpose}: ${reason}`);
}
