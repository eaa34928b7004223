import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Gate } from '../applier/options.js';
import { redactWithin } from '../secrets/text.js';
import { RefitError } from '../support/errors.js';

const MAX_OUTPUT = 2000;
/** How long to read output after the command exits, since a daemon that it started can keep the pipes open. */
const OUTPUT_GRACE = 200;

/**
 * Runs the operator's `--gate` command in a shell. Names from the cluster are passed only as environment
 * variables, so the shell never parses them.
 */
export function commandGate(command: string): Gate {
  // A shell exits with 0 for an empty command, so `--gate "$UNSET"` would let every host go.
  if (command.trim() === '') throw new RefitError('usage', '--gate takes a command, and this one is empty.');

  return async ({ cluster, group, host, node = '' }, signal) => {
    const env = {
      ...process.env,
      REFIT_CLUSTER: cluster,
      REFIT_GROUP: group,
      REFIT_HOST: host,
      REFIT_NODE: node,
    };
    // The gate gets its own process group, so that Ctrl-C does not reach it and it can be killed with its children.
    const child = spawn(command, { shell: true, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    const end = () => child.pid && process.kill(-child.pid, 'SIGKILL');
    signal.addEventListener('abort', end);
    child.once('exit', () => signal.removeEventListener('abort', end));

    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        output = (output + text).slice(-MAX_OUTPUT);
      });
      child.once('exit', () => setTimeout(() => stream.destroy(), OUTPUT_GRACE).unref());
    }
    const [code, killedBy] = await once(child, 'close');
    const lastLine = output.trim().split('\n').at(-1);
    return {
      passed: code === 0,
      detail: lastLine ? redactWithin(lastLine) : (killedBy ?? `exit code ${code}`),
    };
  };
}
