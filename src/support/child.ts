import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { SECOND } from './duration.js';

interface ChildOptions {
  env: NodeJS.ProcessEnv;
  input?: string;
  /** Ends the program and all that it started. */
  signal?: AbortSignal;
  /** The milliseconds between SIGTERM and SIGKILL. */
  grace: number;
  onOutput(text: string, stream: 'stdout' | 'stderr'): void;
}

/** How long to read output after the exit, since a daemon that left the process group can keep the pipes open. */
const OUTPUT_GRACE = 200;

/**
 * Runs a program in a process group of its own, which the terminal's Ctrl-C does not reach. The group ends with the
 * program, with the signal, or with this process. Rejects if the program cannot be started.
 */
export async function runChild(program: string, args: readonly string[], options: ChildOptions) {
  const { env, input, signal, grace, onOutput } = options;
  if (signal?.aborted) return { code: null, killedBy: 'SIGTERM' };
  const child = spawn(program, args, { env, detached: true });
  const closed = new Promise((resolve) => child.once('close', resolve));
  const group = child.pid;
  if (group === undefined) throw (await once(child, 'error'))[0];
  const reaper = reapAfterExit(group, grace);

  // Writing fails if the program exits before it reads its input, and its exit code then says why.
  child.stdin.on('error', () => {}).end(input);
  for (const stream of ['stdout', 'stderr'] as const)
    child[stream].setEncoding('utf8').on('data', (text: string) => onOutput(text, stream));

  let timer: NodeJS.Timeout | undefined;
  const terminate = () => {
    kill(group, 'SIGTERM');
    timer = setTimeout(() => kill(group, 'SIGKILL'), grace);
  };
  signal?.addEventListener('abort', terminate);
  await once(child, 'exit');
  signal?.removeEventListener('abort', terminate);
  clearTimeout(timer);
  kill(group, 'SIGKILL');
  reaper.kill('SIGKILL');

  timer = setTimeout(() => [child.stdout, child.stderr].map((stream) => stream.destroy()), OUTPUT_GRACE);
  await closed;
  clearTimeout(timer);
  return { code: child.exitCode, killedBy: child.signalCode };
}

function kill(group: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-group, signal);
  } catch {
    // The group is empty, or holds only what runs as another user.
  }
}

/** No handler runs on SIGKILL. So a shell waits for its input to close, as it does however this process ends. */
function reapAfterExit(group: number, grace: number) {
  const script = `read _; kill -s TERM -- -$0 && sleep ${Math.ceil(grace / SECOND)} && kill -s KILL -- -$0`;
  return spawn('/bin/sh', ['-c', script, String(group)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  }).on('error', () => {});
}
