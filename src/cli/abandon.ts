import type { Abandonment } from '../applier/abandon.js';
import { abandon } from '../engine/runs.js';
import { defineCommand, Exit } from './command.js';
import { approveFlags, confirm } from './confirm.js';
import { clusterChoiceFlags, clusterFlags, clusterOptionsFrom } from './options.js';
import { print, tell } from './output.js';
import { lockFlags } from './running.js';
import { durationFlag } from './times.js';

function describe(abandonments: readonly Abandonment[]): string {
  if (abandonments.length === 0) return "No cluster has any of refit's marks.";
  const lines = abandonments.flatMap(({ cluster, consequences }) => [
    `Without refit's holds and brakes, in ${cluster}:`,
    ...(consequences.length > 0 ? consequences : ['Nothing will roll.']).map((line) => `  ${line}`),
  ]);
  return lines.join('\n');
}

export const command = defineCommand(
  (parser) =>
    parser
      .options({ ...clusterChoiceFlags, ...approveFlags, ...lockFlags, ...clusterFlags })
      .example(
        '$0 abandon --cluster prod',
        'See what would roll in prod, then hand it back to its controllers',
      ),
  async (argv) => {
    const approve = async (abandonments: Abandonment[]) => {
      print(describe(abandonments));
      return abandonments.length === 0 || argv.autoApprove || confirm('Remove the marks?');
    };
    const lockTimeout = durationFlag('lock-timeout', argv.lockTimeout);
    const isDone = await abandon({
      ...clusterOptionsFrom(argv),
      clusters: argv.cluster,
      lockTimeout,
      approve,
    });
    tell(isDone ? 'Done.' : 'Nothing was changed.');
    return isDone ? Exit.done : Exit.failed;
  },
);
