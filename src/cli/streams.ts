import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { RefitError } from '../support/errors.js';
import { Exit } from './command.js';

/** A closed pipe, as in `refit plan | head`, or a lost terminal. It must not stop a run or change its exit code. */
const READER_GONE = ['EPIPE', 'ECONNRESET', 'EIO'];

const failure = new AbortController();

/** Aborted, with a `RefitError`, once output that was meant to be kept is lost, as when its disk is full. */
export const outputFailed: AbortSignal = failure.signal;

export function watchOutput(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error) => {
      if (READER_GONE.includes(error.code) || outputFailed.aborted) return;
      failure.abort(new RefitError('bad-input', `The output cannot be written: ${error.message}.`));
    });
  }
  const terminals = [0, 1, 2].filter(isatty);
  // Node aborts at exit if it cannot restore the settings of a terminal that has hung up.
  process.once('exit', () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
  process.prependOnceListener('exit', (code) => {
    if (!outputFailed.aborted || code === Exit.failed) return;
    process.stderr.write(`refit: ${outputFailed.reason.message}\n`);
    process.exitCode = Exit.failed;
  });
}
