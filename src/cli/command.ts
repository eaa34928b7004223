import type { ArgumentsCamelCase, Argv } from 'yargs';
import type { ErrorCode } from '../support/errors.js';

export const Exit = { done: 0, failed: 1, changes: 2, blocked: 3, refused: 4, parked: 5 } as const;
export type ExitCode = (typeof Exit)[keyof typeof Exit];

export const EXIT_OF_ERROR: Partial<Record<ErrorCode, ExitCode>> = {
  'plan-blocked': Exit.blocked,
  'plan-altered': Exit.refused,
  'plan-stale': Exit.refused,
  'wrong-cluster': Exit.refused,
};

/** Registers a command with the parser. Its usage and summary come from `main`, which lists them without loading it. */
export type Command = (parser: Argv, usage: string, summary: string) => void;

export function defineCommand<Flags>(
  flags: (parser: Argv) => Argv<Flags>,
  run: (argv: ArgumentsCamelCase<Flags>) => Promise<ExitCode>,
): Command {
  return (parser, usage, summary) => {
    parser.command(usage, summary, flags, async (argv) => {
      // yargs now lays out the help, which refit will not print. Wrapping it would take longer than all the parsing.
      parser.wrap(null);
      process.exitCode = await run(argv);
    });
  };
}
