import { spawn } from 'node:child_process';
import { devNull } from 'node:os';
import { fileURLToPath } from 'node:url';
import { toolsPath } from './tools.js';

const BIN = fileURLToPath(new URL('../../bin/refit.js', import.meta.url));

export interface CliOptions {
  /** Without a KUBECONFIG here or `--kubeconfig`, the command has no cluster. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string;
}

export interface CliResult {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Starts the built CLI. `output` grows as it prints, and `result` settles when it has ended. */
export function spawnRefit(args: string[], { env, cwd, input }: CliOptions = {}) {
  const child = spawn(process.execPath, [BIN, ...args], {
    cwd,
    env: {
      ...process.env,
      PATH: toolsPath,
      KUBECONFIG: devNull,
      KUBERNETES_SERVICE_HOST: undefined,
      FORCE_COLOR: undefined,
      NO_COLOR: undefined,
      REFIT_STRICT_FIELDS: String(Boolean(process.env.REFIT_UPSTREAM)),
      ...env,
    },
  });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  child.stdin.end(input);
  const result = new Promise<CliResult>((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, ...output }));
  });
  return { child, output, result };
}

/** Runs the built CLI to its end, whatever its exit code. */
export function refit(args: string[], options?: CliOptions): Promise<CliResult> {
  return spawnRefit(args, options).result;
}
