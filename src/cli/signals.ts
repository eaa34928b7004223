import { fstatSync } from 'node:fs';
import { basename } from 'node:path';
import { isatty } from 'node:tty';
import type { RunOptions } from '../engine/options.js';
import type { Watcher } from '../render/live.js';
import { SECOND } from '../support/duration.js';
import { Exit } from './command.js';
import { tell } from './output.js';
import { outputFailed } from './streams.js';

/** How long a run may take to hold the workers, end its children and release the lock. A pod is given 30 seconds. */
const LEAVING_GRACE = 25 * SECOND;

const PARKING =
  'Parking: no further worker is drained, and hosts that are already moving will finish. Press Ctrl-C again to leave now.';
const LEAVING = 'Leaving: holding the worker groups, with the brakes on.';
const CUT_SHORT =
  'refit: left before the worker groups were known to be held, so claims may still be open. Run "refit status".';

/**
 * Whether the run was started so as to outlive its terminal. Node resets the ignored SIGHUP that it inherits from
 * `nohup`, so this goes by what else `nohup` does: it leaves no stream on a terminal, and sends the output to a file
 * unless that is piped. A shell also puts the program that it started in `_`.
 */
function isUnderNohup(): boolean {
  if ([0, 1, 2].some(isatty)) return false;
  const output = fstatSync(1);
  return !(output.isFIFO() || output.isSocket()) || basename(process.env._ ?? '') === 'nohup';
}

/** Ctrl-C parks, unless the run is parking already. Then it leaves, as on any other signal to end. */
export function listenForSignals(
  watcher: Watcher,
  { isParking = false } = {},
): Pick<RunOptions, 'park' | 'leave'> {
  const [park, leave] = [new AbortController(), new AbortController()];
  const say = (message: string) =>
    watcher.onEvent({ at: new Date().toISOString(), type: 'notice', severity: 'warning', message });
  const exitNow = () => {
    tell(CUT_SHORT);
    process.exit(Exit.failed);
  };
  const startLeaving = () => {
    if (leave.signal.aborted) return;
    say(LEAVING);
    leave.abort();
    setTimeout(exitNow, LEAVING_GRACE).unref();
  };

  process.on('SIGINT', () => {
    if (leave.signal.aborted) return exitNow();
    if (isParking || park.signal.aborted) return startLeaving();
    say(PARKING);
    park.abort();
  });
  process.on('SIGTERM', startLeaving);
  process.on('SIGQUIT', startLeaving);
  process.on('SIGHUP', isUnderNohup() ? () => {} : startLeaving);
  return { park: park.signal, leave: AbortSignal.any([leave.signal, outputFailed]) };
}
