import yargs, { type Arguments } from 'yargs';
import { hideBin } from 'yargs/helpers';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, RefitError } from '../support/errors.js';
import { plainText } from '../support/terminal.js';
import { type Command, EXIT_OF_ERROR, Exit } from './command.js';
import { watchOutput } from './streams.js';

const COMMANDS: [usage: string, summary: string, load: () => Promise<{ command: Command }>][] = [
  ['plan', 'Say what a change would do, and to which hosts', () => import('./plan.js')],
  ['show <plan>', 'Print a saved plan', () => import('./show.js')],
  ['verify <plan>', 'Check that a saved plan still holds. Changes nothing', () => import('./verify.js')],
  ['apply <plan>', 'Apply a saved plan, or resume it', () => import('./apply.js')],
  ['resume', 'Carry on an unfinished plan, with no plan file', () => import('./resume.js')],
  ['status', 'Show what is done, moving and held', () => import('./status.js')],
  ['park', 'Finish the hosts that a crashed or halted run left moving', () => import('./park.js')],
  ['abandon', "Remove refit's holds and brakes, after saying what will roll", () => import('./abandon.js')],
  ['history', 'List the runs that this management cluster has seen', () => import('./history.js')],
  ['report', 'Write the report of a past run', () => import('./report.js')],
  ['export', 'Write the live clusters and inventory as files to edit', () => import('./export.js')],
  ['fleet', 'Plan, verify, apply and follow one change at many sites', () => import('./fleet/index.js')],
  ['snapshot', 'Save what plan would read from the cluster, without secrets', () => import('./snapshot.js')],
  ['providers', 'List the available Cluster API provider upgrades', () => import('./providers.js')],
];

const NEGATABLE = ['gate', 'after-host'];

/** Whatever a flag's type, yargs gives a list if it is repeated, and `false` if it has `--no-` in front. */
function requireTexts(argv: Arguments, declared: Record<string, string | string[]>): true {
  for (const flag of [declared.string ?? []].flat()) {
    if (Array.isArray(argv[flag]) && !declared.array?.includes(flag))
      throw new RefitError('usage', `--${flag} can be given only once.`);
    if ([argv[flag]].flat().includes(false) && !NEGATABLE.includes(flag))
      throw new RefitError('usage', `There is no --no-${flag}. Leave --${flag} out instead.`);
  }
  return true;
}

async function main(words: string[]): Promise<void> {
  // yargs would take a lone dash for a flag.
  const parser = yargs(words.map((word) => (word === '-' ? '/dev/stdin' : word)))
    .scriptName('refit')
    .usage('Plan and apply for bare-metal Kubernetes.\n\nUsage: $0 <command> [options]')
    .locale('en')
    .parserConfiguration({
      'dot-notation': false,
      'parse-numbers': false,
      'parse-positional-numbers': false,
    });

  // Load only the command that was asked for, to keep start-up fast.
  for (const [usage, summary, load] of COMMANDS) {
    if (words.includes(usage.replace(/ .*/, ''))) (await load()).command(parser, usage, summary);
    else parser.command(usage, summary);
  }

  await parser
    .completion('completion', 'Print a completion script for bash or zsh')
    .demandCommand(1, 'Name a command')
    .recommendCommands()
    .strict()
    .check(requireTexts)
    .version(manifest.version)
    .alias('help', 'h')
    .wrap(Math.min(process.stdout.columns || 100, 110))
    .epilogue(
      'Exit codes: 0 done, 1 could not run, 2 changes (with --detailed-exitcode), 3 blocked, 4 refused, 5 parked.',
    )
    .exitProcess(false)
    .fail((message, error) => {
      if (error && error.name !== 'YError') throw error;
      throw new RefitError('usage', `${message}\nAdd --help to see the options and examples.`);
    })
    .parseAsync();
}

watchOutput();

await main(hideBin(process.argv)).catch((error) => {
  const isExpected = error instanceof RefitError;
  const message = isExpected
    ? error.message
    : `this is a fault in refit: ${error?.stack ?? messageOf(error)}`;
  process.stderr.write(`refit: ${plainText(message)}\n`);
  process.exitCode = (isExpected && EXIT_OF_ERROR[error.code]) || Exit.failed;
});
