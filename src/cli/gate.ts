import { spawn } from 'node:child_process';
import type { Gate } from '../applier/options.js';
import { redactWithin } from '../model/secret-text.js';

const MOST_OUTPUT = 2000;

/**
 * The operator's own command line, so it runs in a shell. The names that come from the cluster reach it only
 * through its environment, where they stay text.
 */
export function commandGate(command: string): Gate {
  return ({ cluster, group, host, node = '' }, signal) =>
    new Promise((resolve, reject) => {
      const env = {
        ...process.env,
        REFIT_CLUSTER: cluster,
        REFIT_GROUP: group,
        REFIT_HOST: host,
        REFIT_NODE: node,
      };
      // In a group of its own, the gate is spared the Ctrl-C that parks the run, and can be ended with its children.
      const child = spawn(command, { shell: true, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
      const end = () =>
        child.pid !== undefined && child.exitCode === null && process.kill(-child.pid, 'SIGKILL');
      signal.addEventListener('abort', end, { once: true });

      let output = '';
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding('utf8').on('data', (text: string) => {
          output = (output + text).slice(-MOST_OUTPUT);
        });
      }
      child.on('error', reject);
      child.on('close', (code) => {
        signal.removeEventListener('abort', end);
        const lastLine = output.trim().split('\n').at(-1);
        resolve({ passed: code === 0, detail: lastLine ? redactWithin(lastLine) : `exit code ${code}` });
      });
    });
}
