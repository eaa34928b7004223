import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Gate } from '../applier/options.js';
import { redactWithin } from '../secrets/text.js';
import { RefitError } from '../support/errors.js';

const MOST_OUTPUT = 2000;
/** How long its output may stay open after it has exited. A daemon that it left, such as ssh's master, never closes it. */
const OUTPUT_GRACE = 200;

/**
 * The operator's own command line, so it runs in a shell. The names that come from the cluster reach it only
 * through its environment, where they stay text.
 */
export function commandGate(command: string): Gate {
  // An unset variable in a script gives this, and a shell would let it pass.
  if (command.trim() === '') throw new RefitError('usage', '--gate takes a command, and this one is empty.');

  return async ({ cluster, group, host, node = '' }, signal) => {
    const env = {
      ...process.env,
      REFIT_CLUSTER: cluster,
      REFIT_GROUP: group,
      REFIT_HOST: host,
      REFIT_NODE: node,
    };
    // In a group of its own, the gate is spared the Ctrl-C that parks the run, and can be ended with its children.
    const child = spawn(command, { shell: true, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    const end = () => child.pid && process.kill(-child.pid, 'SIGKILL');
    signal.addEventListener('abort', end);
    child.once('exit', () => signal.removeEventListener('abort', end));

    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        output = (output + text).slice(-MOST_OUTPUT);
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
