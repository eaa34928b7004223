import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { maskSecrets } from '../model/secret-text.js';
import { messageOf, RefitError } from '../support/errors.js';

export interface Invocation {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  /** The only way in for a secret, besides a private file. */
  input?: string;
  /** Taken out of whatever helm says. */
  secrets?: string[];
}

/** What helm printed. `purpose` completes "helm could not". */
export async function runHelm(purpose: string, invocation: Invocation): Promise<string> {
  const { program, args, env, input, secrets = [] } = invocation;
  const child = spawn(program, args, { env });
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
  throw new RefitError('step-failed', `helm could not ${purpose}: ${maskSecrets(stderr.trim(), secrets)}`);
}
