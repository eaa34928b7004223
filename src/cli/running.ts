import type { Options } from 'yargs';
import type { ApplyResult } from '../applier/apply.js';
import type { RunOptions } from '../engine/options.js';
import type { Plan } from '../plan/plan.js';
import type { Outcome } from '../plan/record.js';
import { eventLine } from '../render/events.js';
import type { Watcher } from '../render/live.js';
import { plainText } from '../support/terminal.js';
import { Exit, type ExitCode } from './command.js';
import { commandAfterHost, commandGate, commandNotifier, nameOfCommand, type Variables } from './gate.js';
import { defaultsTo, type Parsed, textFlag } from './options.js';
import { print, styleOf, tell } from './output.js';
import { durationFlag } from './times.js';

export const lockFlags = {
  'lock-timeout': defaultsTo('60s', "How long to wait for another run's lock"),
} as const satisfies Record<string, Options>;

/** The flags of `apply`, `resume` and `park`, the commands that let hosts go. */
export const runFlags = {
  gate: {
    ...textFlag,
    describe:
      'A shell command that must succeed before each host is let go. It gets REFIT_CLUSTER, REFIT_GROUP, REFIT_HOST and REFIT_NODE. --no-gate carries on without the gate that an earlier run had',
  },
  'after-host': {
    ...textFlag,
    describe:
      "A shell command that must succeed once each host's replacement is ready, before its group goes on. It gets the gate's variables, REFIT_NEW_HOST and REFIT_NEW_NODE. --no-after-host carries on without it",
  },
  'gate-timeout': defaultsTo('30m', 'How long to retry the gate, or --after-host, for one host'),
  notify: {
    ...textFlag,
    describe:
      'A shell command that gets each event as JSON on stdin, and its type in REFIT_EVENT. It never holds the run',
  },
  'host-timeout': defaultsTo('1h', 'Halt when no machine of a group has moved for this long'),
  ...lockFlags,
  json: { type: 'boolean', describe: 'Print one JSON event a line' },
} as const satisfies Record<string, Options>;

/** Every command also gets the `shared` variables. */
export function runOptionsFrom(
  flags: Parsed<typeof runFlags> & { rehearse?: boolean },
  shared: Variables = {},
): RunOptions {
  const { notify, rehearse = false } = flags;
  // yargs reads `--no-gate` as false, whatever the flag's type.
  const [gate, afterHost] = [flags.gate, flags.afterHost] as (string | false | undefined)[];
  return {
    ...(typeof gate === 'string'
      ? { gate: commandGate(gate, shared), gateName: nameOfCommand(gate) }
      : { gate }),
    ...(typeof afterHost === 'string'
      ? { afterHost: commandAfterHost(afterHost, shared), afterHostName: nameOfCommand(afterHost) }
      : { afterHost }),
    notify:
      typeof notify === 'string'
        ? commandNotifier(notify, { ...shared, REFIT_REHEARSAL: String(rehearse) })
        : undefined,
    gateTimeout: durationFlag('gate-timeout', flags.gateTimeout),
    hostTimeout: durationFlag('host-timeout', flags.hostTimeout),
    lockTimeout: durationFlag('lock-timeout', flags.lockTimeout),
  };
}

export const EXIT_OF_OUTCOME: Record<Outcome, ExitCode> = {
  done: Exit.done,
  parked: Exit.parked,
  stale: Exit.refused,
  halted: Exit.failed,
  interrupted: Exit.failed,
  abandoned: Exit.failed,
};

export const isLive = (json: boolean | undefined) =>
  !json && process.stderr.isTTY && process.env.TERM !== 'dumb' && !process.env.CI;

export async function watch(plan: Plan, json: boolean | undefined): Promise<Watcher> {
  if (!isLive(json)) return watchByLine(plan, json);
  const { showLive } = await import('../render/live.js');
  return showLive(plan, { stream: process.stderr, color: styleOf(process.stderr).color });
}

export function watchByLine(plan: Pick<Plan, 'steps' | 'clusters'>, json: boolean | undefined): Watcher {
  const style = styleOf(process.stderr);
  return watchLines((event) => eventLine(event, plan, style), json);
}

export function watchLines<Event>(
  lineOf: (event: Event) => string | undefined,
  json: boolean | undefined,
): Watcher<Event> {
  const onEvent = (event: Event) => {
    const line = json ? plainText(JSON.stringify(event)) : lineOf(event);
    if (line !== undefined) (json ? process.stdout : process.stderr).write(`${line}\n`);
  };
  return { onEvent, close: async () => {} };
}

/** Prints how a run ended: to stdout if it finished or parked, and otherwise to stderr as an error. */
export function printOutcome({ outcome, message }: ApplyResult, json: boolean | undefined): void {
  if (outcome !== 'done' && outcome !== 'parked') tell(`refit: ${message}`);
  else if (!json) print(message);
}
